"""The bytes of a Zarr format 2 store, which is what GDAL and QGIS read.

They are made here rather than by the zarr library so that a commit can choose when each file appears.
"""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numcodecs import Blosc

from tmgrid.storage.metadata import WGS84

CODEC = Blosc(cname="lz4", clevel=5, shuffle=Blosc.SHUFFLE)


class Array(NamedTuple):
    dimensions: tuple[str, ...]
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    dtype: np.dtype
    attrs: Mapping[str, Any]


def chunk_key(index: tuple[int, ...]) -> str:
    return ".".join(map(str, index)) or "0"


def encode(values: np.ndarray, shape: tuple[int, ...]) -> bytes:
    """A chunk. One at the array's edge is padded to the full shape."""
    chunk = np.empty(shape, values.dtype)
    if values.shape != shape:
        chunk[...] = np.nan if values.dtype.kind == "f" else 0
    chunk[tuple(map(slice, values.shape))] = values
    return CODEC.encode(chunk.reshape(-1))


def decode(content: bytes, dtype: Any, shape: tuple[int, ...]) -> np.ndarray:
    return np.frombuffer(CODEC.decode(content), dtype).reshape(shape)


def metadata_files(arrays: Mapping[str, Array], attrs: Mapping[str, Any]) -> dict[str, bytes]:
    documents: dict[str, Any] = {".zgroup": {"zarr_format": 2}, ".zattrs": dict(attrs)}
    for name, array in arrays.items():
        # With a fill value, xarray would show status 0, or longitude 0, as NaN.
        filled = array.dtype.kind == "f" and array.dimensions != (name,)
        documents[f"{name}/.zarray"] = {
            "zarr_format": 2,
            "shape": array.shape,
            "chunks": array.chunks,
            "dtype": array.dtype.str,
            "fill_value": "NaN" if filled else None,
            "order": "C",
            "compressor": CODEC.get_config(),
            "filters": None,
        }
        crs = {"_CRS": {"wkt": WGS84}} if "grid_mapping" in array.attrs else {}
        documents[f"{name}/.zattrs"] = {"_ARRAY_DIMENSIONS": array.dimensions, **array.attrs, **crs}
    documents[".zmetadata"] = {"zarr_consolidated_format": 1, "metadata": dict(documents)}
    return {key: json.dumps(document, default=lambda v: v.tolist()).encode() for key, document in documents.items()}
