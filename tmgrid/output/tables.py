"""Tables out, as CSV or NetCDF."""

import glob
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import xarray as xr

from tmgrid import __version__
from tmgrid.core.errors import RecipeError
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.variables import VARIABLES, describe
from tmgrid.storage.files import atomic_path
from tmgrid.storage.netcdf import write_netcdf

_FORMULA = r"^\s*[=+\-@]"
_NUMBER = r"^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$|^-$"
_NEEDS_QUOTES = '[",;\t\r\n]'  # a spreadsheet may split at semicolons and tabs too
_BATCH = 100_000
_NETCDF = (".nc", ".nc4")
_CSV = (".csv", ".txt", ".gz")
TABLE_SUFFIXES = _CSV + _NETCDF


def recipe_inputs(recipe: BuildRecipe | None) -> list[object]:
    """The user's files that a recipe names, which no output may replace."""
    if recipe is None:
        return []
    patterns = [pattern for source in (recipe.weather, recipe.terrain) for pattern in getattr(source, "paths", [])]
    # Of the files in a named folder, only NetCDF could be both read and written.
    patterns += [pattern / "**/*.[nN][cC]*" for pattern in patterns]
    return [recipe.stations, *(name for pattern in patterns for name in glob.glob(str(pattern), recursive=True))]  # noqa: PTH207


def check_output(path: Path, inputs: Iterable[object] = (), suffixes: tuple[str, ...] = TABLE_SUFFIXES) -> None:
    """Refuse, before any work is done, a name that has no known format or belongs to an input."""
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise RecipeError(f"{path}: the output must be a file whose name ends in one of {', '.join(suffixes)}")
    for source in inputs:
        if isinstance(source, str | Path) and path.exists() and Path(source).exists() and path.samefile(source):
            raise RecipeError(f"{path}: is an input; choose another name for the output")


def _safe_text(text: pa.Array) -> pa.Array:
    """CSV cells that no spreadsheet runs: a formula gets a leading apostrophe, which our reader removes."""
    formula = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _NUMBER))
    text = pc.if_else(formula, pc.binary_join_element_wise("'", text, ""), text)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, _NEEDS_QUOTES), quoted, text)


def _spellings(series: pd.Series, end: str) -> tuple[pa.Array, np.ndarray]:
    """A column's distinct values as CSV text that ends in `end`, and each cell's index among them."""
    values = pa.array(series.astype("string") if series.dtype == object else series, from_pandas=True)
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    values = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
    if values[1:].equals(values[:-1]):  # far quicker than hashing each
        distinct, index = values[:1], np.zeros(len(values), np.int32)
    else:
        coded = values.dictionary_encode(null_encoding="encode")
        distinct, index = coded.dictionary, coded.indices.to_numpy()
    if pa.types.is_timestamp(distinct.type):
        times = distinct.cast(pa.timestamp(distinct.type.unit)).to_numpy(zero_copy_only=False)
        distinct = pa.array(times.astype("M8[ms]" if np.any(times > times.astype("M8[s]")) else "M8[s]"))
    text = distinct.cast(pa.string())
    if pa.types.is_string(distinct.type) or pa.types.is_large_string(distinct.type):
        text = _safe_text(text)
    return pc.binary_join_element_wise(text, end, "").fill_null(end), index


def _lines(batch: pd.DataFrame) -> pa.Buffer:
    """Every cell is looked up, row by row, among the spellings of all columns. The bytes of the result are the CSV."""
    ends = [","] * (batch.shape[1] - 1) + ["\n"]
    spellings, indices = zip(*(_spellings(series, end) for (_, series), end in zip(batch.items(), ends)))
    starts = np.cumsum([0, *map(len, spellings[:-1])], dtype=np.int32)
    cells = pa.concat_arrays(spellings).take((np.array(indices) + starts[:, None]).ravel("F"))
    _, offsets, content = cells.buffers()
    return content[: np.frombuffer(offsets, np.int32)[len(cells)]]


def _write_csv(table: pd.DataFrame, path: Path) -> None:
    """Arrow's own writer would quote every text. Its kernels release the GIL, so batches run in threads."""
    header = ",".join(_safe_text(pa.array([str(name) for name in table.columns], pa.string())).to_pylist())
    batches = [table.iloc[start : start + _BATCH] for start in range(0, len(table), _BATCH)]
    compression = "gzip" if path.suffix.lower() == ".gz" else None
    with pa.output_stream(path, compression=compression) as file, ThreadPoolExecutor(min(pa.cpu_count(), 4)) as pool:
        file.write(_byte_order_mark(table, header) + header.encode() + b"\n")
        for lines in pool.map(_lines, batches):
            file.write(lines)


def _byte_order_mark(table: pd.DataFrame, header: str) -> bytes:
    """Without one, Excel shows Chinese names as nonsense. Plain ASCII needs none."""
    texts = table.select_dtypes(exclude=["number", "datetime", "datetimetz", "bool"])
    plain = header.isascii() and all(str(value).isascii() for _, cells in texts.items() for value in cells.unique())
    return b"" if plain else "\ufeff".encode()


def _write_netcdf(table: pd.DataFrame, path: Path) -> None:
    """CF point data: one dimension, with a row of the table at each index."""
    attrs = {"Conventions": "CF-1.8", "featureType": "point", "title": "Values at stations"}
    dataset = xr.Dataset(attrs=attrs | {"history": f"tmgrid {__version__}", "tmgrid_format": np.int32(1)} | table.attrs)
    for header, series in table.items():
        name = re.sub(r"\W", "_", str(header), flags=re.ASCII)
        name = name if name[:1].isalpha() else f"column_{name}"
        while name in dataset or name == "row":
            name += "_"
        about = {"long_name": str(header)}
        encoding: dict[str, Any] = {"zlib": True, "complevel": 1}
        if pd.api.types.is_datetime64_any_dtype(series):
            values, about["standard_name"] = series.to_numpy("M8[ms]"), "time"
            encoding |= {"units": "seconds since 1970-01-01", "dtype": "float64", "calendar": "standard"}
        elif pd.api.types.is_numeric_dtype(series):
            values = series.to_numpy(series.dtype if series.dtype in ("float32", "int8") else float)
            if name in VARIABLES or name.startswith("tm_"):
                about = describe(name).attrs
            if name == "height":
                about = {"long_name": "height above the geoid", "units": "m"}
        else:
            index, texts = pd.factorize(series.astype("string").fillna(""))
            values = np.array([text.encode() for text in texts], "S")[index]
            about["_Encoding"] = "utf-8"
            encoding |= {"dtype": "S1", "char_dim_name": f"{name}_length"}
        dataset[name] = xr.Variable("row", values, about, encoding)
    write_netcdf(dataset.set_coords([name for name in ("time", "lat", "lon") if name in dataset]), path)


def write_table(table: pd.DataFrame, path: str | Path) -> None:
    """Write NetCDF if the name ends in .nc, else CSV. `table.attrs` become the NetCDF file's attributes."""
    path = Path(path)
    check_output(path)
    if path.suffix.lower() in _NETCDF:
        _write_netcdf(table, path)
    else:
        with atomic_path(path) as partial:
            _write_csv(table, partial)
