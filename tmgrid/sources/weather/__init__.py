"""Weather on pressure levels, from files and providers."""
