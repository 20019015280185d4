"""Whom to credit for each weather model's data."""

CREDITS = {
    "era5": "Contains modified Copernicus Climate Change Service information (ERA5; Hersbach et al. 2020).",
    "gfs": "Weather data from NOAA's National Centers for Environmental Prediction.",
    "unknown": "Weather data from the files named in the recipe.",
}
