"""A module for each file format. Each finds the fields in a file, and reads boxes of them."""
