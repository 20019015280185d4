"""Tm models by name, and to and from model files."""

import logging
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from tmgrid.core.errors import InputError, RecipeError
from tmgrid.models.model_file import ModelArrays, read_model_arrays, write_model_file
from tmgrid.models.tm import places, ranges
from tmgrid.models.tm.families import FAMILIES
from tmgrid.models.tm.family import Family, Parameters
from tmgrid.models.tm.harmonic import Harmonic, HarmonicGrid
from tmgrid.models.tm.model import POOLED, TmModel

log = logging.getLogger(__name__)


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


def _layout(family: Family, *, placed: bool) -> dict[str, tuple[str, ...]]:
    """The dimensions of each parameter. A grid is its own limit."""
    if isinstance(family, HarmonicGrid):
        return family.dimensions
    return ranges.RANGE_DIMENSIONS | (places.DIMENSIONS if placed else {}) | family.dimensions


def save_model(model: TmModel, path: Path, scratch: Path | None = None) -> None:
    family, stations = model.family, list(model.stations.values())
    dimensions = _layout(family, placed=model.checks_place)
    values = {name: _stacked([part[name] for part in stations]) for name in dimensions}
    labels = {}
    if "low" in dimensions:  # the limits are for readers in other languages
        labels["guarded"] = [*family.guarded, "tm"]
        dimensions["limits"] = ("guarded", "end")
        values["limits"] = np.array([list(ranges.limits(labels["guarded"], part).values()) for part in stations])
    if any("input" in axes for axes in dimensions.values()):
        labels["input"] = list(family.inputs)
    if model.per_station:
        labels["station"] = list(model.stations)
        dimensions = {name: ("station", *axes) for name, axes in dimensions.items()}
    else:
        dimensions, values = dict(dimensions), {name: stack[0, ...] for name, stack in values.items()}
    for axis, names in labels.items():
        dimensions[f"{axis}_name"], values[f"{axis}_name"] = (axis,), np.array(names)
    attrs = model.attrs | {"model": family.name, "settings": family.model_dump_json(), "rmse": model.rmse}
    arrays = ModelArrays(attrs, dimensions, values)
    write_model_file(arrays, path, target="tm", scratch=scratch, described=family.descriptions)


def _check_arrays(path: Path, family: Family, layout: dict[str, tuple[str, ...]], values: Parameters) -> None:
    """The kernels do not check bounds, so every shape is checked here."""
    sizes = {"input": len(family.inputs), "guarded": len(family.guarded) + 1, "day": 367, "end": 2} | family.sizes
    for name, axes in layout.items():
        array = values.get(name, np.empty(0))
        fits = [sizes.setdefault(axis, size) == size > 0 for axis, size in zip(axes, array.shape)]
        sound = array.ndim == len(axes) and all(fits) and array.dtype.kind in "fi"
        # A grid may have nodes without values.
        sound = sound and bool(np.isfinite(array).any() if axes == ("lat", "lon") else np.isfinite(array).all())
        if not sound:
            raise InputError(f"{path}: the model's {name} is missing or damaged")


def read_model(path: Path, name: str = "") -> TmModel:
    attrs, dimensions, values = read_model_arrays(path, target="tm")
    family = _family(path, attrs)
    if isinstance(family, Harmonic) and dimensions.get("lat") == ("lat",):
        family = HarmonicGrid(label=family.label)
    if int(attrs["tmgrid_format"]) == 1:
        values = family.upgraded(values)
    layout = _layout(family, placed=int(attrs["tmgrid_format"]) > 1)
    if family.is_per_station:
        _check_arrays(path, family, {key: ("station", *axes) for key, axes in layout.items()}, values)
        names = np.atleast_1d(values.get("station_name", []))
        if names.shape != values["low"].shape[:1]:
            raise InputError(f"{path}: the model's station_name is missing or damaged")
        stations = {str(station): {key: values[key][at] for key in layout} for at, station in enumerate(names)}
    else:
        _check_arrays(path, family, layout, values)
        stations = {POOLED: {key: values[key] for key in layout}}
    model = TmModel(name or path.stem, family, stations, float(attrs.get("rmse", np.nan)), attrs)
    if model.is_unplaced:
        log.warning("%s does not say where it was fitted, so it answers anywhere; train it again to guard it", path)
    return model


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
