"""The CF attributes that every product carries."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import yaml

from tmgrid import __version__
from tmgrid.core.addresses import without_secrets
from tmgrid.core.errors import InputError
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.variables import LAYERS, VARIABLES, describe
from tmgrid.physics.constants import REFRACTIVITY

FORMAT_VERSION = 2
WGS84 = (
    'GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563,AUTHORITY["EPSG","7030"]],'
    'AUTHORITY["EPSG","6326"]],PRIMEM["Greenwich",0,AUTHORITY["EPSG","8901"]],'
    'UNIT["degree",0.0174532925199433,AUTHORITY["EPSG","9122"]],AXIS["Latitude",NORTH],AXIS["Longitude",EAST],'
    'AUTHORITY["EPSG","4326"]]'
)
CRS_ATTRS = {
    "long_name": "coordinate reference system",
    "grid_mapping_name": "latitude_longitude",
    "semi_major_axis": 6378137.0,
    "inverse_flattening": 298.257223563,
    "longitude_of_prime_meridian": 0.0,
    "crs_wkt": WGS84,
}
TIME_ENCODING = {"units": "minutes since 1970-01-01 00:00:00", "calendar": "standard"}
_HEIGHT_COMMENT = "Values hold at the height given by the variable `height`, in metres above the geoid."
_TIME_ATTRS: dict[str, Any] = {"standard_name": "time", "long_name": "time (UTC)", "axis": "T"}


def variable_attrs(name: str) -> dict[str, Any]:
    """Empty for a variable that tmgrid does not know."""
    if name in VARIABLES or name.startswith("tm_"):
        return describe(name).attrs
    return {"time": _TIME_ATTRS, "crs": CRS_ATTRS}.get(name, {})


def encode_times(times: np.ndarray) -> np.ndarray:
    return times.astype("M8[m]").astype(np.int32)


def _public(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _public(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_public(item) for item in value]
    return without_secrets(value) if isinstance(value, str) else value


def marked(title: str, attrs: Mapping[str, Any]) -> str:
    """A title that says so when the product with these attributes is of simulated weather."""
    return f"{title} (simulated)" if "simulated" in attrs else title


def product_attrs(recipe: BuildRecipe, title: str, attribution: Iterable[str]) -> dict[str, Any]:
    constants = REFRACTIVITY[recipe.constants]
    simulated = recipe.kind_of_weather == "simulated"
    return {
        "Conventions": "CF-1.8",
        "title": f"{title} (simulated)" if simulated and "simulated" not in title.lower() else title,
        "source": f"tmgrid {__version__}",
        "history": f"tmgrid build {recipe.path.name}",
        "comment": " ".join([_HEIGHT_COMMENT, *(layer.comment for layer in LAYERS.values())]),
        "attribution": "\n".join(dict.fromkeys(line for text in attribution for line in text.splitlines())),
        "recipe": yaml.safe_dump(_public(recipe.written), allow_unicode=True, sort_keys=False),
        "refractivity_constants": recipe.constants,
        **{f"refractivity_{name}": value for name, value in constants._asdict().items()},
        "refractivity_units": "k1 and k2 in K/hPa, k3 in K2/hPa",
        "tmgrid_format": FORMAT_VERSION,
        **({"simulated": "The weather is simulated."} if simulated else {}),
    }


def check_format(path: Path, attrs: Mapping[str, Any]) -> None:
    if "tmgrid_format" not in attrs:
        raise InputError(f"{path}: was not written by tmgrid")
    if int(attrs["tmgrid_format"]) > FORMAT_VERSION:
        raise InputError(f"{path}: has format version {attrs['tmgrid_format']}, from a newer tmgrid; please upgrade")


def with_cf(dataset: xr.Dataset) -> xr.Dataset:
    """A copy with the CRS, the attributes of the variables that tmgrid knows, and encodings that CF-1.8 allows."""
    gridded = {"lat", "lon"} <= set(dataset.dims)
    dataset = dataset.assign(crs=np.int32(0)) if gridded else dataset.copy()
    dataset.attrs = {key: np.int32(value) if type(value) is int else value for key, value in dataset.attrs.items()}
    for key, variable in dataset.variables.items():
        name = str(key)
        variable.attrs = variable_attrs(name) | variable.attrs
        if gridded and name in ("lat", "lon"):
            variable.attrs["axis"] = "Y" if name == "lat" else "X"
        if {"lat", "lon"} <= set(variable.dims):
            variable.attrs["grid_mapping"] = "crs"
        variable.encoding = {"_FillValue": None} if name in dataset.coords else {}
        if variable.dtype.kind == "M":
            variable.encoding |= TIME_ENCODING | {"dtype": "int32"}
        elif variable.dtype == np.int64:
            variable.encoding["dtype"] = "int32"
        if variable.ndim > 1:
            variable.encoding |= {"zlib": True, "complevel": 1}
    return dataset
