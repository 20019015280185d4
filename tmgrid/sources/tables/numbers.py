"""A column of text as numbers in our units."""

import logging
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tmgrid.sources.tables.column import Column, mask
from tmgrid.sources.tables.headers import HEIGHTS
from tmgrid.sources.tables.units import Quantity, is_unit

log = logging.getLogger(__name__)

MISSING = r"(?i)^(|n/?a|#n/a|nan|nat|null|none|missing|-+|/+|\.|—|–|缺测)$"
_FILL_VALUES = [-99, -99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9, -99999, 999.9, 9999, 9999.9, 99999, 999999]
_GRAMMARS = {
    mark: rf"^[-+]?((\d+|[1-9]\d{{0,2}}([{groups}]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"
    for mark, groups in {".": ", '", ",": ". '"}.items()
}
_ANGLE = (
    r"""^(?P<sign>[-+NSEW]?) ?(?P<d>\d+(?:\.\d+)?) ?[°o度:]? ?(?:(?P<m>[0-5]?\d(?:\.\d+)?) ?['′分:] ?"""
    r"""(?:(?P<s>[0-5]?\d(?:\.\d+)?) ?(?:"|′′|''|秒)?)?)? ?(?P<side>[NSEW]?)$"""
)


def decimal_mark(columns: list[Column]) -> str:
    """The mark that a table's first rows show beyond doubt, if they show just one."""
    if all(column.numbers is not None for column in columns):
        return "."
    cells = pa.concat_arrays([column.text[:500].combine_chunks() for column in columns])
    point, comma = (mask(pc.match_substring_regex(cells, _GRAMMARS[mark])) for mark in ".,")
    return {(True, False): ".", (False, True): ","}.get(((point & ~comma).any(), (comma & ~point).any()), "")


def _floats(text: pa.ChunkedArray) -> np.ndarray:
    return text.cast(pa.float64()).to_numpy()


def _with_mark(text: pa.ChunkedArray, mark: str) -> np.ndarray:
    plain = pc.replace_substring_regex(text, "[, ']" if mark == "." else "[. ']", "")
    return _floats(pc.replace_substring(plain, ",", "."))


def _angles(column: Column, text: pa.ChunkedArray, name: str) -> np.ndarray:
    """Degrees with a symbol, a hemisphere, or minutes and seconds."""
    parts = pc.extract_regex(pc.replace_substring(text, ",", "."), _ANGLE)
    part = {key: pc.struct_field(parts, key) for key in ("sign", "d", "m", "s", "side")}
    marks = pc.binary_join_element_wise(part["sign"], part["side"], "")
    positive, negative = "NS" if name == "lat" else "EW"
    wrong = mask(pc.is_valid(text)) & ~mask(pc.is_in(marks, pa.array(["", "+", "-", positive, negative])))
    if wrong.any():
        raise column.error(wrong, "is not a number of degrees")
    degrees = sum(_floats(pc.utf8_lpad(part[key], 1, "0")) / 60**n for n, key in enumerate("dms"))
    return np.where(mask(pc.is_in(marks, pa.array(["-", negative]))), -degrees, degrees)


def _typed_numbers(column: Column, name: str, mark: str) -> np.ndarray:
    text = column.text
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "−", "-")
    text = pc.if_else(pc.match_substring_regex(text, MISSING), None, text)
    if name == "rh":
        text = pc.utf8_rtrim(text, "% ")
    misfit = {m: mask(pc.invert(pc.match_substring_regex(text, grammar))) for m, grammar in _GRAMMARS.items()}
    readings = {m: _with_mark(text, m) for m in misfit if not misfit[m].any()}
    if not readings:
        if name in ("lat", "lon"):
            return _angles(column, text, name)
        if (neither := misfit["."] & misfit[","]).any():
            raise column.error(neither, "is not a number")
        raise column.error(min(misfit.values(), key=np.sum), "has another decimal mark than the rest of its column")
    if len(readings) == 1:
        return readings.popitem()[1]
    doubtful = (readings["."] != readings[","]) & ~np.isnan(readings["."])  # such as 1,234 or 1.234
    commas = pc.any(pc.match_substring(text, ",")).as_py()
    if name in HEIGHTS and doubtful.any() and mark != "." and not (mark and commas):
        raise column.error(doubtful, "could have a decimal mark or a thousands mark; save it without thousands marks")
    if name == "ps":  # never near 1
        return np.fmax(readings["."], readings[","])
    return readings[mark] if mark and commas else readings["," if commas else "."]


def parse_numbers(column: Column, name: str = "", mark: str = "") -> np.ndarray:
    """NaN where a cell is empty or says that it is missing. `mark` is the table's decimal mark, if known."""
    if mark != ",":
        if column.numbers is not None:
            return column.numbers
        with suppress(pa.ArrowInvalid):
            return _floats(column.text)
    distinct, index = column.distinct()
    return _typed_numbers(distinct, name, mark)[index]


def _unit_of_values(column: Column, name: str, known: Quantity, values: np.ndarray, stated: str) -> str:
    """The stated unit, or ours, unless the values say otherwise."""
    unit, sample = stated or known.unit, values[np.isfinite(values)]
    sample = sample[:: len(sample) // 10_000 + 1]
    sample = sample[~np.isin(sample, [0, *_FILL_VALUES])]

    def fits(unit: str) -> bool:
        converted = known.convert(sample, unit)
        return 2 * np.sum(known.possible(converted) & (converted < known.mostly_below)) >= len(sample)

    if name == "rh" and not stated and len(sample) and sample.max() <= 1.1:
        raise column.error(None, "could be a fraction or a percentage; write rh (fraction) or rh (%) in the header")
    if fits(unit) or (stated and name == "ztd_sigma") or name in ("lat", "lon", *HEIGHTS):
        return unit
    if not stated and (evident := next(filter(fits, known.evident), None)):
        log.info("%s: %s is read as %s, the only unit that fits its values", column.label, column.header, evident)
        return evident
    other = next(filter(fits, known.units), None)
    if other is None and known.possible(known.convert(sample, unit)).any():
        return unit
    spelling = {"c": "C", "k": "K", "f": "F", "pa": "Pa", "hpa": "hPa"}.get(other or "", other)
    advice = f"; if the unit is {spelling}, write {name} ({spelling}) in the header or set the option `units`"
    converted = known.convert(values, unit)
    impossible = np.isin(values, sample) & ~(known.possible(converted) & (converted < known.mostly_below))
    raise column.error(impossible, f"is not a possible value in {unit}{advice if other else ''}")


def read_quantity(column: Column, name: str, known: Quantity, stated: str, mark: str) -> np.ndarray:
    """An impossible position is an error. An impossible measurement becomes NaN, and is counted."""
    if stated and not is_unit(name, stated):
        raise column.error(None, f"{stated!r} is not a unit that tmgrid knows for it, such as {known.unit}")
    typed = parse_numbers(column, name, mark)
    with np.errstate(over="ignore", invalid="ignore"):
        values = known.convert(typed, _unit_of_values(column, name, known, typed, stated))
    impossible = ~known.possible(values) & ~np.isnan(values)
    if name == "ztd_sigma":  # which has no upper limit to show a fill value
        impossible |= (typed >= 9999) & np.isin(typed, _FILL_VALUES)
    if (wrong := impossible & ~np.isin(typed, _FILL_VALUES)).any():
        error = column.error(wrong, f"is not between {known.low:g} and {known.high:g} {known.unit}")
        if name in ("lat", "lon", *HEIGHTS):
            raise error
        log.warning("%s; %d implausible values of this column are left out", error, wrong.sum())
    return np.where(impossible, np.nan, values)
