"""What the tables of `points` and `pwv` share."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tmgrid.core.errors import InputError
from tmgrid.sources.tables.column import as_strings

log = logging.getLogger(__name__)

# Far below each quantity's accuracy, and short to write.
_DECIMALS = dict.fromkeys(["zhd", "zwd", "ztd", "ztd_carry_error"], 6) | {"height_carried": 1, "es": 4}
_BLOCK = 2**15


def words(codes: np.ndarray, choices: Sequence[str]) -> Any:
    """Long stretches of rows say the same, so blocks that hold one word share their memory."""
    texts = pa.array(choices, pa.large_string())
    alike = cache(lambda code: pa.repeat(texts[code], min(_BLOCK, len(codes))))
    blocks = (codes[first : first + _BLOCK] for first in range(0, len(codes), _BLOCK))
    chunks = [alike(int(part[0]))[: len(part)] if (part == part[0]).all() else texts.take(part) for part in blocks]
    return as_strings(pa.chunked_array(chunks, texts.type))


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
    if len(codes) and not codes.any():
        return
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
