"""Cloud-optimised GeoTIFF: one variable a file, one time step a band."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tmgrid.storage.files import atomic_path

if TYPE_CHECKING:
    import xarray as xr


def node_spacing(field: xr.DataArray) -> float:
    """In degrees. A lone node cannot show it, and takes it from the attribute `step`."""
    longest = max(field.lat.values, field.lon.values, key=len)
    return round(float(np.ptp(longest)) / (len(longest) - 1), 9) if len(longest) > 1 else field.attrs.get("step", 0.25)


def _block_size(side: int) -> int:
    """Tiles of at most 512 pixels that fit the field closely, since their padding is compressed too."""
    return max(128, 16 * math.ceil(side / math.ceil(side / 512) / 16))


def write_geotiff(field: xr.DataArray, path: Path, attrs: dict[str, Any], scratch: Path | None = None) -> None:
    """Writes a field on ascending `lat` and `lon`. Each pixel is a node's cell, and each band is named by its time."""
    from rasterio.io import MemoryFile
    from rasterio.transform import Affine

    rows, columns = field.sizes["lat"], field.sizes["lon"]
    bands = field.transpose(..., "lat", "lon").values.astype(np.float32, copy=False).reshape(-1, rows, columns)
    step = node_spacing(field)
    west, north = float(field.lon[0]) - step / 2, float(field.lat[-1]) + step / 2
    times = [np.datetime_as_string(time, "s", "UTC") for time in np.atleast_1d(field.coords.get("time", []))]
    described = {key: value for key, value in field.attrs.items() if key in ("long_name", "units", "cell_methods")}
    # GDAL only logs a full disk, so it writes to memory and Python to the disk.
    with MemoryFile() as memory:
        with memory.open(
            driver="COG",
            width=columns,
            height=rows,
            count=len(bands),
            dtype="float32",
            nodata=np.nan,
            crs="EPSG:4326",
            transform=Affine(step, 0, west, 0, -step, north),
            compress="deflate",
            level=1,
            blocksize=_block_size(max(rows, columns)),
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
