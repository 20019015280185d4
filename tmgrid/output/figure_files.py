"""Saving figures as PNG, PDF or SVG. The same figure gives the same bytes."""

import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from tmgrid.storage.files import atomic_path

SUFFIXES = (".png", ".pdf", ".svg")
DRAWING = threading.RLock()  # Matplotlib is not thread-safe
_SETTINGS: Any = {
    "pdf.fonttype": 42,  # journals refuse Matplotlib's default, Type 3
    "svg.hashsalt": "tmgrid",
}
_PRINT_DPI = 400  # of the parts of a PDF or SVG that are pictures
_UNDATED = {"CreationDate": None}


def _options(suffix: str, notes: dict[str, str]) -> dict[str, Any]:
    if suffix == ".png":
        return {"format": "png", "metadata": notes | {"Software": None}, "pil_kwargs": {"compress_level": 1}}
    if suffix == ".svg":
        return {"format": "svg", "metadata": notes | {"Date": None}, "dpi": _PRINT_DPI}
    return {"format": "pdf", "metadata": {"Title": notes.get("Title"), **_UNDATED}, "dpi": _PRINT_DPI}


def save_figure(figure: Figure, path: Path, notes: dict[str, str], scratch: Path | None = None) -> None:
    """A name with no other known ending gets a PNG. `notes` are its Title, Description and Source."""
    suffix = path.suffix.lower() if path.suffix.lower() in SUFFIXES else ".png"
    with DRAWING, matplotlib.rc_context(_SETTINGS), atomic_path(path, scratch) as partial:
        figure.savefig(partial, **_options(suffix, notes))


def save_pages(figures: Iterable[Figure], path: Path) -> list[Path]:
    """As one PDF, or else as name.png, name-2.png and so on. Returns the files."""
    if path.suffix.lower() == ".pdf":
        with (
            DRAWING,
            matplotlib.rc_context(_SETTINGS),
            atomic_path(path) as partial,
            PdfPages(partial, metadata=_UNDATED) as pages,
        ):
            for figure in figures:
                pages.savefig(figure, dpi=_PRINT_DPI)
        return [path]
    paths = []
    for number, figure in enumerate(figures, 1):
        paths.append(path if number == 1 else path.with_stem(f"{path.stem}-{number}"))
        save_figure(figure, paths[-1], {})
    return paths
