"""Nested dataclasses of arrays, numbers and text, to and from the variables and attributes of a model file."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from types import NoneType
from typing import Any, get_args, get_type_hints

import numpy as np

from tmgrid.models.model_file import ModelArrays


def _leaves(value: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    for field in fields(value):
        part = getattr(value, field.name)
        if is_dataclass(part):
            yield from _leaves(part, f"{prefix}{field.name}_")
        elif part is not None:
            yield prefix + field.name, part


def pack(value: Any) -> ModelArrays:
    leaves = dict(_leaves(value, ""))
    attrs = {name: leaf for name, leaf in leaves.items() if isinstance(leaf, str)}
    values = {name: np.asarray(leaf, float) for name, leaf in leaves.items() if name not in attrs}
    dimensions = {name: tuple(f"{name}_{axis}" for axis in range(each.ndim)) for name, each in values.items()}
    return ModelArrays(attrs, dimensions, values)


def unpack(kind: Any, stored: ModelArrays, prefix: str = "", **kinds: type) -> Any:
    """`kinds` gives the classes of fields whose annotation leaves a choice."""
    values = {}
    for field, hint in (get_type_hints(kind) | kinds).items():
        name = prefix + field
        if NoneType in get_args(hint):
            is_stored = any(key.startswith(f"{name}_") for key in stored.values)
            values[field] = unpack(get_args(hint)[0], stored, f"{name}_") if is_stored else None
        elif is_dataclass(hint):
            values[field] = unpack(hint, stored, f"{name}_")
        elif hint is str:
            values[field] = str(stored.attrs[name])
        else:
            values[field] = stored.values[name] if hint is np.ndarray else hint(stored.values[name].item())
    return kind(**values)
