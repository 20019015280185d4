"""Small models of Tm and of the accuracy of ZTD."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tmgrid.models.tm.model import TmModel


def load_model(name_or_path: str | Path) -> TmModel:
    """A built-in Tm model (`bevis`, `gpt3`, `anomaly`), or one from a file that `tmgrid train` wrote."""
    from tmgrid.models.tm import files

    return files.load_model(name_or_path)
