"""The product's static index.html: its latest maps and a calendar of coverage."""

import calendar
from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2
import numpy as np

from tmgrid.core.origin import WORST_FIRST, Status

_BEST_FIRST = WORST_FIRST[::-1]
_LEGEND = {state.name.lower(): state.name.lower() for state in _BEST_FIRST} | {"partial": "partly missing"}


class Section(NamedTuple):
    """One grid. Paths are relative to the page."""

    label: str
    times: np.ndarray
    status: np.ndarray
    maps: Sequence[str] = ()
    links: Sequence[str] = ()


def _counts_text(status: np.ndarray) -> str:
    counts = Counter(status.tolist())
    return ", ".join(f"{counts[state]:,} {state.name.lower()}" for state in _BEST_FIRST if counts[state])


def _day_cell(day: np.datetime64, status: np.ndarray) -> dict[str, str]:
    """A day takes the colour of its worst step."""
    states = set(status.tolist())
    worst = Status(min(states, key=WORST_FIRST.index))
    kind = "partial" if worst == Status.MISSING and len(states) > 1 else worst.name.lower()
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


def _summary(section: Section) -> dict[str, str] | None:
    built = section.times[section.status != Status.MISSING]
    if not len(built):
        return None
    first, last = (np.datetime_as_string(time, "m").replace("T", " ") for time in (section.times[0], built[-1]))
    is_forecast = section.status[section.status != Status.MISSING][-1] == Status.FORECAST
    return {
        "first": first,
        "last": f"{last} UTC" + " (forecast)" * int(is_forecast),
        "counts": _counts_text(section.status),
    }


def render_index(name: str, attribution: str, sections: Sequence[Section]) -> bytes:
    """A page with no scripts and nothing from the network. The same product gives the same bytes."""
    source = (files("tmgrid.output") / "index_page.html").read_text("utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True)
    contents = [(section, _summary(section), _calendars(section)) for section in sections]
    return template.render(name=name, attribution=attribution, sections=contents, legend=_LEGEND).encode()
