"""Tm models by name, and to and from model files."""

from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from tmgrid.core.errors import InputError, RecipeError
from tmgrid.models.model_file import ModelArrays, read_model_arrays, write_model_file
from tmgrid.models.tm import ranges
from tmgrid.models.tm.families import FAMILIES
from tmgrid.models.tm.family import Family, Parameters
from tmgrid.models.tm.model import POOLED, TmModel


def built_in_model(family: Family) -> TmModel | None:
    parameters = family.built_in()
    if parameters is None:
        return None
    return TmModel(family.title, family, {POOLED: parameters}, float(parameters["rmse"]))


def named_model(name: str) -> TmModel:
    models = {key: built_in_model(family.model_validate({})) for key, family in FAMILIES.items()}
    if model := models.get(name.lower()):
        return model
    ready = [key for key, model in models.items() if model]
    if name.lower() in models:
        raise RecipeError(f"{name} comes with no weights: fit it with tmgrid train, and name the model file")
    nearest = "".join(f"; did you mean {near}?" for near in get_close_matches(name.lower(), ready, 1))
    raise RecipeError(f"{name} is neither a built-in model ({', '.join(ready)}) nor a model file{nearest}")


def _family(path: Path, attrs: dict[str, Any]) -> Family:
    if str(attrs.get("model")) not in FAMILIES:
        raise InputError(f"{path}: holds a model that this tmgrid does not know ({attrs.get('model')})")
    try:
        return FAMILIES[attrs["model"]].model_validate_json(str(attrs.get("settings")))
    except ValidationError as error:
        raise InputError(f"{path}: the model's settings are damaged ({error.errors()[0]['msg']})") from error


def _stacked(arrays: list[np.ndarray]) -> np.ndarray:
    """Stations' arrays along a new first axis. Shorter ones end in zeros, which must add nothing to the model."""
    shape = np.max([array.shape for array in arrays], axis=0)
    padded = (np.pad(array, [(0, spare) for spare in shape - array.shape]) if array.ndim else array for array in arrays)
    return np.stack(list(padded))


def save_model(model: TmModel, path: Path, scratch: Path | None = None) -> None:
    family, stations = model.family, list(model.stations.values())
    dimensions = family.dimensions | ranges.RANGE_DIMENSIONS
    values = {name: _stacked([part[name] for part in stations]) for name in dimensions}
    labels = {"guarded": [*family.guarded, "tm"]}
    if any("input" in axes for axes in dimensions.values()):
        labels["input"] = list(family.inputs)
    if model.per_station:
        labels["station"] = list(model.stations)
        dimensions = {name: ("station", *axes) for name, axes in dimensions.items()}
    else:
        values = {name: stack[0, ...] for name, stack in values.items()}
    for axis, names in labels.items():
        dimensions[f"{axis}_name"], values[f"{axis}_name"] = (axis,), np.array(names)
    attrs = model.attrs | {"model": family.name, "settings": family.model_dump_json(), "rmse": model.rmse}
    write_model_file(ModelArrays(attrs, dimensions, values), path, target="tm", scratch=scratch)


def read_model(path: Path, name: str = "") -> TmModel:
    attrs, dimensions, values = read_model_arrays(path, target="tm")
    family = _family(path, attrs)
    names = [str(station) for station in values.get("station_name", np.array(POOLED)).ravel()]
    by_station = ("station",) if family.is_per_station else ()
    sizes = {"station": len(names), "input": len(family.inputs), "guarded": len(family.guarded) + 1, "day": 367}
    sizes |= family.sizes
    stations: dict[str, Parameters] = {station: {} for station in names}
    # The kernels do not check bounds, so every shape is checked here.
    for key, axes in (family.dimensions | ranges.RANGE_DIMENSIONS).items():
        if (
            dimensions.get(key) != by_station + axes
            or any(not size or sizes.get(axis, size) != size for axis, size in zip(dimensions[key], values[key].shape))
            or values[key].dtype.kind not in "fi"
            or not np.isfinite(values[key]).all()
        ):
            raise InputError(f"{path}: the model's {key} is missing or damaged")
        for at, station in enumerate(names):
            stations[station][key] = values[key][at] if by_station else values[key]
    return TmModel(name or path.stem, family, stations, float(attrs.get("rmse", np.nan)), attrs)


def load_model(name_or_path: str | Path) -> TmModel:
    """Load `bevis`, `gpt3` or `anomaly` by name, or a Tm model from a file that `tmgrid train` wrote.

    Examples
    --------
    >>> load_model("bevis").inputs
    ('ts',)
    """
    path = Path(name_or_path).expanduser()
    is_name = isinstance(name_or_path, str) and name_or_path.isidentifier()
    if is_name and (str(path).lower() in FAMILIES or not path.is_file()):
        return named_model(str(path))
    return read_model(path)
