"""The product's static index.html: its latest maps and a calendar of coverage."""

import calendar
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2
import numpy as np
import pandas as pd

from tmgrid.core.origin import WORST_FIRST, Status, worst
from tmgrid.core.sizes import age_text
from tmgrid.storage.forecast_errors import ENOUGH_DAYS, LEAD_CLASSES, RECENT_DAYS

_BEST_FIRST = WORST_FIRST[::-1]
_SCORED = {"tm": ("Tm (K)", 1), "ztd": ("ZTD (mm)", 1000), "pwv": ("PWV (mm)", 1), "ps": ("Pressure (hPa)", 1)}
_LEGEND = {state.name.lower(): state.name.lower() for state in _BEST_FIRST} | {"partial": "partly missing"}


class Section(NamedTuple):
    """One grid. Paths are relative to the page."""

    label: str
    times: np.ndarray
    status: np.ndarray
    maps: Sequence[str] = ()
    links: Sequence[str] = ()
    freshness: Mapping[str, Any] = {}  # as `status` gives it
    scores: pd.DataFrame | None = None  # of the forecasts


def _counts_text(status: np.ndarray) -> str:
    counts = Counter(status.tolist())
    return ", ".join(f"{counts[state]:,} {state.name.lower()}" for state in _BEST_FIRST if counts[state])


def _day_cell(day: np.datetime64, status: np.ndarray) -> dict[str, str]:
    """A day takes the colour of its worst step."""
    state = worst(status)
    kind = "partial" if state == Status.MISSING and status.any() else state.name.lower()
    return {"kind": kind, "title": f"{day}: {_counts_text(status)}"}


def _calendar(year: np.datetime64, times: np.ndarray, status: np.ndarray) -> dict[str, Any]:
    days, starts = np.unique(times.astype("M8[D]"), return_index=True)
    months: dict[str, list[dict[str, str] | None]] = {}
    for day, steps in zip(days, np.split(status, starts[1:])):
        date = day.item()
        row = months.setdefault(f"{date:%b}", [None] * calendar.monthrange(date.year, date.month)[1])
        row[date.day - 1] = _day_cell(day, steps)
    return {"number": str(year), "counts": _counts_text(status), "months": months}


def _calendars(section: Section) -> list[dict[str, Any]]:
    years = section.times.astype("M8[Y]")
    newest_first = np.unique(years)[::-1]
    return [_calendar(year, section.times[years == year], section.status[years == year]) for year in newest_first]


def _spelt(time: object) -> str:
    return str(np.datetime64(str(time), "m")).replace("T", " ")


def _summary(section: Section) -> dict[str, str] | None:
    fresh = section.freshness
    if not fresh.get("latest"):
        return None
    summary = {name: _spelt(fresh[name]) for name in ("latest", "last_analysed", "last_forecast") if fresh[name]}
    ages = {f"{name}_age": age_text(fresh[f"{name}_age_hours"]) for name in summary.keys() - {"last_forecast"}}
    return summary | ages | {"first": _spelt(section.times[0]), "counts": _counts_text(section.status)}


def _score_rows(scores: pd.DataFrame | None) -> list[list[str]]:
    """A heading, and a row for each class of lead."""
    if scores is None or scores.empty:
        return []
    rows = [["Lead (h)", "Steps", "Days", *(heading for heading, _ in _SCORED.values())]]
    for start, score in zip(scores.index, scores.to_dict("records")):
        later = LEAD_CLASSES[start < LEAD_CLASSES]
        row = [f"{start} to {later[0] - 1}" if len(later) else f"from {start}", str(score["steps"]), str(score["days"])]
        for name, (_, factor) in _SCORED.items():
            row.append(f"{score[f'{name}_rms'] * factor:.2f} ({score[f'{name}_bias'] * factor:+z.2f})")
        rows.append(row)
    return rows


def render_index(name: str, attribution: str, sections: Sequence[Section], last_run: str = "") -> bytes:
    """A page with no scripts and nothing from the network."""
    source = (files("tmgrid.output") / "index_page.html").read_text("utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True)
    contents = [(section, _summary(section), _calendars(section), _score_rows(section.scores)) for section in sections]
    texts = {"name": name, "attribution": attribution, "last_run": last_run, "legend": _LEGEND}
    return template.render(texts, sections=contents, enough_days=ENOUGH_DAYS, recent_days=RECENT_DAYS).encode()
