"""The times that a raster is asked for, and the weather's steps around each."""

import datetime as dt
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from tmgrid.core.errors import InputError, RecipeError
from tmgrid.core.table_options import TableOptions
from tmgrid.rasters.dem import MINTPY_SUFFIX, read_mintpy_attrs
from tmgrid.sources.tables.reader import parse_frame, read_table, state_assumptions

Time = str | Path | dt.date | np.datetime64
LONGEST_GAP = np.timedelta64(6, "h")
_SAME_MOMENT = np.timedelta64(60, "s")
_OVERPASS = "CENTER_LINE_UTC"  # MintPy's second of the day


def _at_overpass(times: np.ndarray, attrs: dict[str, Any]) -> np.ndarray:
    """Bare dates get the radar's time of day, where MintPy's attributes have it."""
    if _OVERPASS in attrs and (times == times.astype("M8[D]")).all():
        return times + np.timedelta64(round(float(attrs[_OVERPASS])), "s")
    return times


def _from_mintpy(path: Path) -> np.ndarray:
    with h5py.File(path) as file:
        attrs = read_mintpy_attrs(file)
        if "date" not in file or _OVERPASS not in attrs:
            raise InputError(f"{path}: is no MintPy time series or stack with dates and {_OVERPASS}")
        dates = np.unique(file["date"][...]).astype(str)
    return _at_overpass(pd.to_datetime(dates, format="ISO8601").to_numpy("M8[s]"), attrs)


def _from_words(label: str, words: list[str], options: TableOptions) -> np.ndarray:
    try:
        table = parse_frame(pd.DataFrame({"time": words}), ["time"], options)
    except InputError as error:
        cause = str(error).split(": ", 1)[-1]
        raise RecipeError(f"{label}: {cause}. Give times, or a file of them with one a line") from None
    state_assumptions(label, [table])
    return table["time"].to_numpy("M8[s]")


def _from_file(path: Path, options: TableOptions) -> np.ndarray:
    """A table with a column of times, or a bare list of them."""
    if path.suffix.lower() == MINTPY_SUFFIX:
        return _from_mintpy(path)
    text = path.read_text(options.encoding, errors="replace")
    lines = [" ".join(line.strip('\ufeff"').split()) for line in text.splitlines()]
    lines = [line for line in lines if line and not line.startswith("#")]
    if lines and all(line[0].isdigit() for line in lines):
        return _from_words(str(path), lines, options)
    return read_table(path, ["time"], options)["time"].to_numpy("M8[s]")


def read_times(given: Time | Iterable[Time], options: TableOptions, mintpy_attrs: dict[str, Any]) -> np.ndarray:
    """Distinct ascending UTC times, to the second. Each of those `given` is a time, or a file of them."""
    items = [given] if isinstance(given, Time) else list(given)
    files = [Path(item) for item in items if isinstance(item, str | Path) and Path(item).is_file()]
    spelled = [str(item) for item in items if not isinstance(item, str | Path) or Path(item) not in files]
    parts = [_from_file(path, options) for path in files]
    parts += [_from_words("--time", spelled, options)] if spelled else []
    if not parts:
        raise RecipeError("no time is given")
    return np.unique(_at_overpass(np.concatenate(parts).astype("M8[s]"), mintpy_attrs))


def steps_around(time: np.datetime64, steps: np.ndarray) -> dict[np.datetime64, float]:
    """The weight of each of the ascending `steps` that serves a time: two, one, or none across a long gap.

    Examples
    --------
    >>> steps = np.array(["2020-01-01T10:00", "2020-01-01T11:00"], "M8[m]")
    >>> list(steps_around(np.datetime64("2020-01-01T10:15"), steps).values())
    [0.75, 0.25]
    """
    before, after = steps[steps <= time][-1:], steps[steps >= time][:1]
    if len(before) and len(after) and before[0] < after[0] <= before[0] + LONGEST_GAP:
        share = float((time - before[0]) / (after[0] - before[0]))
        return {before[0]: 1 - share, after[0]: share}
    near = [step for step in (*before, *after) if abs(step - time) <= _SAME_MOMENT]
    return dict.fromkeys(near[:1], 1.0)
