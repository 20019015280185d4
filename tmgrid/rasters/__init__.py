"""The quantities at each pixel of a DEM, as `tmgrid raster` writes them."""
