"""Nested dataclasses of arrays, numbers and text, to and from the variables and attributes of a model file."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any, get_type_hints

import numpy as np
import xarray as xr

from tmgrid.models.model_file import ModelArrays


def _leaves(value: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    for field in fields(value):
        part = getattr(value, field.name)
        yield from _leaves(part, f"{prefix}{field.name}_") if is_dataclass(part) else [(prefix + field.name, part)]


def pack(value: Any) -> xr.Dataset:
    dataset = xr.Dataset()
    for name, leaf in _leaves(value, ""):
        if isinstance(leaf, str):
            dataset.attrs[name] = leaf
        else:
            numbers = np.asarray(leaf, float)
            dataset[name] = ([f"{name}_{axis}" for axis in range(numbers.ndim)], numbers)
            dataset[name].attrs["long_name"] = name.replace("_", " ")
    return dataset


def unpack(kind: Any, stored: ModelArrays, prefix: str = "", **kinds: type) -> Any:
    """`kinds` gives the classes of fields whose annotation is only a protocol."""
    values = {}
    for field, hint in (get_type_hints(kind) | kinds).items():
        name = prefix + field
        if is_dataclass(hint):
            values[field] = unpack(hint, stored, f"{name}_")
        elif hint is str:
            values[field] = str(stored.attrs[name])
        else:
            values[field] = stored.values[name] if hint is np.ndarray else hint(stored.values[name].item())
    return kind(**values)
