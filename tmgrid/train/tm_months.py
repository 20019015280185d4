"""A month of a built product's `tm_<model>` against its integrated `tm`, over land, by hour and by height."""

from pathlib import Path

import numpy as np
import pandas as pd

from tmgrid.storage.files import write_if_changed
from tmgrid.train.report import Chapter, Picture, Table, write_report
from tmgrid.train.tm_figures import profiles

HEIGHT_CLASS = 500  # m

_AXES = {"hour": "Hour (UTC)", "solar_hour": "Local solar hour", "height": "Height from (m)"}
SUMS = ("n", "no_value", "sum", "squares")


class Classes:
    """Sums errors (step, node) by hour, solar hour and height. The nodes must be in `order`."""

    def __init__(self, lon: np.ndarray, height: np.ndarray) -> None:
        keys = (height.clip(0) // HEIGHT_CLASS).astype(int) * 24 + np.round(lon / 15).astype(int) % 24
        self.order = keys.argsort(kind="stable")
        distinct, self._starts = np.unique(keys[self.order], return_index=True)
        self._height, self._zone = np.divmod(distinct, 24)

    def sums(self, errors: np.ndarray, times: np.ndarray) -> list[list]:
        """Rows of the axis, the class and its `SUMS`."""
        absent = np.isnan(errors)
        errors = np.where(absent, 0, errors)
        parts = [np.add.reduceat(part, self._starts, 1, float) for part in (~absent, absent, errors, errors * errors)]
        hour = times.astype("M8[h]").astype(np.int64)[:, None] % 24
        axes = {
            "all": 0 * hour,
            "hour": hour,
            "solar_hour": (hour + self._zone) % 24,
            "height": self._height * HEIGHT_CLASS,
        }
        rows = []
        for by, values in axes.items():
            classes, index = np.unique(np.broadcast_to(values, parts[0].shape).ravel(), return_inverse=True)
            totals = (np.bincount(index, part.ravel()).tolist() for part in parts)
            rows += [[by, *row] for row in zip(classes.tolist(), *totals)]
        return rows


def summarise(rows: list[list]) -> pd.DataFrame:
    """Scores from rows of `Classes.sums`, each led by its model's name."""
    keys = ["model", "by", "value"]
    table = pd.DataFrame(rows, columns=[*keys, *SUMS]).groupby(keys).sum().astype({"n": int, "no_value": int})
    table = table.assign(bias=table["sum"] / table["n"], rmse=np.sqrt(table["squares"] / table["n"]))
    return table[["n", "bias", "rmse", "no_value"]].reset_index()


def _chapter(scores: pd.DataFrame, by: str, drawn: bool) -> Chapter:
    label, table = _AXES[by], scores[scores["by"] == by].pivot(index="value", columns="model")
    bias, rmse = table["bias"], table["rmse"]
    cells = (rmse.map("{:.2f}".format) + bias.map(" ({:z.2f})".format)).where(rmse.notna())
    blocks: list[Table | Picture] = [
        Table(cells.rename_axis(index=label, columns=None).reset_index(), "RMSE (bias), K.")
    ]
    if drawn:
        blocks.insert(0, Picture(profiles(bias, rmse, label), "The same as in the table below."))
    return Chapter(label, blocks)


def write(
    scores: pd.DataFrame, page: Path, *, title: str, about: list[str], notice: str, drawn: bool, scratch: Path
) -> None:
    """The page, with graphs if `drawn`, and its numbers as a CSV file beside it."""
    headings = {"model": "Model", "n": "Values", "bias": "Bias (K)", "rmse": "RMSE (K)", "no_value": "No value"}
    overall = Table(scores[scores["by"] == "all"][list(headings)].rename(columns=headings))
    caution = (
        "An error is the model minus the integrated Tm. Forecast steps are left out. Where the weather has no 2 m "
        "values, ts and es come from pressure levels, whose daily cycle is weaker. A model fitted to soundings has "
        "seen only 00 and 12 UTC."
    )
    chapters = [Chapter("Scores", [caution, overall, *about]), *(_chapter(scores, by, drawn) for by in _AXES)]
    write_report(page, title, chapters, notice=notice, scratch=scratch)
    write_if_changed(page.with_suffix(".csv"), scores.round(3).to_csv(index=False).encode(), scratch)
