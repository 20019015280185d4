"""Whom to credit for each weather model's data."""

_ECMWF = "Based on data of the European Centre for Medium-Range Weather Forecasts (ECMWF, www.ecmwf.int)"
_OPEN_DATA = "which tmgrid has modified. ECMWF's open data are licensed under CC BY 4.0."

CREDITS = {
    "era5": "Contains modified Copernicus Climate Change Service information (ERA5; Hersbach et al. 2020).",
    "gfs": "Weather data from NOAA's National Centers for Environmental Prediction.",
    "ifs": f"{_ECMWF}, from its IFS model, {_OPEN_DATA}",
    "aifs": f"{_ECMWF}, from its AIFS model, {_OPEN_DATA}",
    "dwd": "Based on weather data from Deutscher Wetterdienst.",
    "eccc": "Based on weather data from Environment and Climate Change Canada.",
    "ukmo": "Based on weather data from the Met Office of the United Kingdom.",
    "meteo_france": "Based on weather data from Meteo-France.",
    "jma": "Based on weather data from the Japan Meteorological Agency.",
    "cma": "Based on weather data from the China Meteorological Administration.",
    "nasa": "Based on weather data from NASA's Global Modeling and Assimilation Office.",
    "other": "Forecasts or analyses from the files named in the recipe.",
    "unknown": "Weather data from the files named in the recipe.",
}
