"""Cloud-optimised GeoTIFF: one variable a file, one time step a band."""

from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import xarray as xr

from tmgrid.storage.files import atomic_path


def node_spacing(field: xr.DataArray) -> float:
    """In degrees. A lone node cannot show it, and takes it from the attribute `step`."""
    longest = max(field.lat.values, field.lon.values, key=len)
    return round(float(np.ptp(longest)) / (len(longest) - 1), 12) if len(longest) > 1 else field.attrs.get("step", 0.25)


def write_geotiff(field: xr.DataArray, path: Path, attrs: dict[str, Any], scratch: Path | None = None) -> None:
    """Writes a field on ascending `lat` and `lon`. Each pixel is a node's cell, and each band is named by its time."""
    rows, columns = field.sizes["lat"], field.sizes["lon"]
    bands = field.transpose(..., "lat", "lon").values.astype(np.float32, copy=False).reshape(-1, rows, columns)
    step = node_spacing(field)
    west, north = float(field.lon[0]) - step / 2, float(field.lat[-1]) + step / 2
    times = [np.datetime_as_string(time, "s", "UTC") for time in np.atleast_1d(field.coords.get("time", []))]
    described = {key: value for key, value in field.attrs.items() if key in ("long_name", "units", "cell_methods")}
    # GDAL only logs a full disk, so it writes to memory and Python to the disk.
    with rasterio.MemoryFile() as memory:
        with memory.open(
            driver="COG",
            width=columns,
            height=rows,
            count=len(bands),
            dtype="float32",
            nodata=np.nan,
            crs="EPSG:4326",
            transform=rasterio.Affine(step, 0, west, 0, -step, north),
            compress="deflate",
            level=1,
            blocksize=128,  # small, since a tile's padding is compressed too
            overviews="none",  # they double the time, and even the largest grid is small for a GIS
        ) as file:
            file.write(bands[:, ::-1])
            file.update_tags(**(attrs | described))
            file.units = [field.attrs.get("units", "")] * len(bands)
            file.descriptions = times or [str(field.name or "")] * len(bands)
            for band, time in enumerate(times, 1):
                file.update_tags(band, time=time)
        with atomic_path(path, scratch) as partial:
            partial.write_bytes(memory.getbuffer())
