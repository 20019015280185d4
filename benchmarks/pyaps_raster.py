"""Run in the peers' own environment: python pyaps_raster.py WEATHER.grb DEM.tif OUT.tif

What a PyAPS user writes for a delay map. It prints the seconds that PyAPS itself took.
"""

import sys
import time

import numpy as np
import pyaps3
import rasterio

weather, dem, target = sys.argv[1:]
with rasterio.open(dem) as file:
    height, profile = file.read(1).astype("f4"), file.profile
rows, columns = (np.arange(length, dtype="f4") + 0.5 for length in height.shape)
transform = profile["transform"]
lon, lat = np.meshgrid(transform.c + transform.a * columns, transform.f + transform.e * rows)
start = time.perf_counter()
delay = pyaps3.PyAPS(weather, height, lat, lon).getdelay()
print(time.perf_counter() - start)
with rasterio.open(target, "w", **profile | {"dtype": "float32"}) as file:
    file.write(delay, 1)
