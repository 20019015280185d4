"""A module for each service that weather is downloaded from."""
