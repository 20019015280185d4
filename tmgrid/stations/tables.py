"""What the tables of `points` and `pwv` share."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tmgrid.core.errors import InputError

log = logging.getLogger(__name__)

# Far below each quantity's accuracy, and short to write.
_DECIMALS = dict.fromkeys(["zhd", "zwd", "ztd", "ztd_carry_error"], 6) | {"height_carried": 1, "es": 4}


def words(codes: np.ndarray, choices: Sequence[str]) -> Any:
    """A column of text, from each row's place among the choices."""
    return pd.array(list(choices), dtype="str").take(codes)


def rounded(columns: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: np.round(values.astype(float, copy=False), _DECIMALS.get(name, 3)) if values.dtype.kind == "f" else values
        for name, values in columns.items()
    }


def with_inputs(inputs: Iterable[tuple[Any, pd.Series]], leading: int, results: Mapping[str, Any]) -> pd.DataFrame:
    """The first input columns, the results, then the other inputs. One with a result's name gets `_input`."""
    given = list(inputs)
    columns = dict(given[:leading]) | dict(results)
    for name, values in given[leading:]:
        while name in columns:
            name = f"{name}_input"
        columns[name] = values
    return pd.DataFrame(columns, copy=False)


def log_reasons(table: pd.DataFrame, codes: np.ndarray, failure: str, advice: Mapping[str, str] | None = None) -> None:
    """Count the rows without a value, whose code is not 0, by their reason. If that is all of them, fail."""
    failed, lines = table[["reason", "station"]].iloc[np.flatnonzero(codes)], []
    for reason, stations in failed.groupby("reason")["station"]:
        names = stations.unique()
        where = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
        hint = (advice or {}).get(str(reason))
        lines.append(f"{len(stations):,} of {len(table):,} rows ({where}): {reason}" + (f"; {hint}" if hint else ""))
    if len(failed) == len(table):
        raise InputError("\n  ".join([failure, *lines]))
    for line in lines:
        log.warning("no value in %s", line)
