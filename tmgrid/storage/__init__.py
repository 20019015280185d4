"""The Zarr store, NetCDF access and atomic files."""
