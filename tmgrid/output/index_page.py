"""The product's static index.html: its latest maps and a calendar of coverage."""

import calendar
from collections.abc import Sequence
from functools import lru_cache
from html import escape
from importlib.resources import files
from pathlib import PurePosixPath
from string import Template
from typing import NamedTuple
from urllib.parse import quote

import numpy as np

from tmgrid.core.variables import Status

_OPEN_YEARS = 2  # older calendars are folded away


class Section(NamedTuple):
    """One grid. Paths are relative to the page."""

    label: str
    times: np.ndarray
    status: np.ndarray
    maps: Sequence[str] = ()
    links: Sequence[str] = ()


@lru_cache
def _counts_text(*counts: int) -> str:
    return ", ".join(f"{counts[state]:,} {state.name.lower()}" for state in reversed(Status) if counts[state])


def _day_cell(day: str, counts: list[int]) -> str:
    missing, preliminary, final = counts
    kind = "preliminary" if preliminary else "final"
    if missing:
        kind = "partial" if preliminary or final else "missing"
    return f'<td class="{kind}" title="{day}: {_counts_text(*counts)}"></td>'


def _year(year: int, cells: dict[str, str], counts: list[int], is_open: bool) -> str:
    rows = []
    for month in range(1, 13):
        days = [f"{year:04d}-{month:02d}-{day:02d}" for day in range(1, calendar.monthrange(year, month)[1] + 1)]
        if any(day in cells for day in days):
            row = "".join(cells.get(day, "<td></td>") for day in days)
            rows.append(f'<tr><th scope="row">{calendar.month_abbr[month]}</th>{row}</tr>')
    head = "".join(f"<th>{day if day == 1 or day % 5 == 0 else ''}</th>" for day in range(1, 32))
    table = "\n".join([f"<table><tr><th></th>{head}</tr>", *rows, "</table>"])
    return (
        f"<details{' open' * is_open}><summary>{year} <small>{_counts_text(*counts)}</small></summary>{table}</details>"
    )


def _coverage(times: np.ndarray, status: np.ndarray) -> str:
    days, day_of_step = np.unique(times.astype("datetime64[D]"), return_inverse=True)
    counts = np.bincount(day_of_step * len(Status) + status, minlength=len(days) * len(Status)).reshape(len(days), -1)
    cells = {day: _day_cell(day, row) for day, row in zip(np.datetime_as_string(days).tolist(), counts.tolist())}
    years = days.astype("datetime64[Y]").astype(int) + 1970
    calendars = "\n".join(
        _year(year, cells, counts[years == year].sum(axis=0).tolist(), number < _OPEN_YEARS)
        for number, year in enumerate(np.unique(years)[::-1].tolist())
    )
    kinds = {"final": "final", "preliminary": "preliminary", "partial": "partly missing", "missing": "missing"}
    legend = " ".join(f'<span><i class="{kind}"></i>{text}</span>' for kind, text in kinds.items())
    return f'<h3>Coverage</h3><p class="legend">{legend}</p><div class="years">{calendars}</div>'


def _summary(times: np.ndarray, status: np.ndarray) -> str:
    built = times[status != Status.MISSING]
    if not len(built):
        return "<p>Nothing has been built yet.</p>"
    first, last = (np.datetime_as_string(time, "m").replace("T", " ") for time in (times[0], built[-1]))
    counts = _counts_text(*np.bincount(status, minlength=len(Status)).tolist())
    return f"<p>Latest step: <strong>{last} UTC</strong>. Steps since {first}: {counts}.</p>"


def _section(section: Section) -> str:
    times, status = np.asarray(section.times, "datetime64[m]"), np.asarray(section.status, np.intp)
    maps = "".join(
        f'<a href="{quote(path)}"><img src="{quote(path)}" alt="Map: {escape(PurePosixPath(path).stem)}"></a>'
        for path in section.maps
    )
    links = "".join(f'<li><a href="{quote(path)}">{escape(path)}</a></li>' for path in section.links)
    parts = [
        f"<h2>{escape(section.label)}</h2>",
        _summary(times, status),
        maps and f'<div class="maps">{maps}</div>',
        _coverage(times, status) if len(times) else "",
        links and f"<h3>Files</h3><ul>{links}</ul>",
    ]
    return "\n".join(["<section>", *filter(None, parts), "</section>"])


def render_index(name: str, attribution: str, sections: Sequence[Section]) -> bytes:
    """A page with no scripts and nothing from the network. The same product gives the same bytes."""
    template = Template((files("tmgrid.output") / "index_page.html").read_text("utf-8"))
    body = "\n".join(map(_section, sections))
    return template.substitute(name=escape(name), attribution=escape(attribution), sections=body).encode()
