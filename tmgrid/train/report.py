"""A self-contained HTML page from text, tables and figures. All text is escaped."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

import jinja2
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from tmgrid import __version__
from tmgrid.storage.files import write_if_changed


@dataclass(frozen=True)
class Picture:
    """Users' text, such as a station's name, belongs in the caption: a browser has the fonts for it."""

    figure: Figure
    caption: str


@dataclass(frozen=True)
class Table:
    rows: pd.DataFrame
    caption: str = ""
    decimals: int = 2


@dataclass(frozen=True)
class Chapter:
    """A heading and what stands under it. A string is a paragraph."""

    title: str
    blocks: Sequence[str | Table | Picture]


def new_figure(width: float = 9, height: float = 3.6) -> Figure:
    """In inches, and without pyplot, which is not thread-safe."""
    return Figure(figsize=(width, height), dpi=110, layout="constrained")


def _png(figure: Figure) -> str:
    buffer = io.BytesIO()
    FigureCanvasAgg(figure).print_png(buffer, pil_kwargs={"compress_level": 3})  # savefig would draw it twice
    return base64.b64encode(buffer.getvalue()).decode()


def _table_html(table: Table) -> str:
    return table.rows.to_html(index=False, border=0, na_rep="", float_format=f"{{:z.{table.decimals}f}}".format)


def write_report(
    path: Path, title: str, chapters: Sequence[Chapter], *, notice: str = "", scratch: Path | None = None
) -> None:
    """`notice` stands out under the title, for what no reader should miss."""
    template = jinja2.Template(resources.files(__package__).joinpath("report.html").read_text(), autoescape=True)
    page = template.render(
        title=title, notice=notice, chapters=chapters, png=_png, table_html=_table_html, version=__version__
    )
    write_if_changed(path, page.encode(), scratch)
