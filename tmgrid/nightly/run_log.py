"""What a product remembers of its last run: when it was, how it ended, and which old day it checked last."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tmgrid.core import period as clock
from tmgrid.core.addresses import without_secrets
from tmgrid.core.layout import Layout
from tmgrid.storage.files import read_json, write_json

_OUTCOMES = {0: "done", 75: "incomplete"}


def last_run(layout: Layout) -> dict[str, Any] | None:
    """Its `outcome` is done, incomplete, failed, or unfinished for a run that is going on or was killed."""
    return read_json(layout.last_run).get("run")


def describe_run(run: dict[str, Any]) -> str:
    """Without its problems, which may name files that a public page should not."""
    started = f"started {run['started'].replace('T', ' ')} UTC"
    if not run["ended"]:
        return f"{started}, and is still running or was killed"
    return f"{started}, ended {run['ended'].replace('T', ' ')}: {run['outcome']} (exit status {run['exit_status']})"


class RunLog:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        checked = read_json(layout.last_run).get("checked")
        self.checked = np.datetime64(checked) if checked else None
        self._run: dict[str, Any] = {"started": str(clock.now()), "outcome": "unfinished"}
        self._run |= {"ended": None, "exit_status": None}
        self._save([])

    def _save(self, problems: Sequence[str]) -> None:
        run = self._run | {"problems": [without_secrets(problem) for problem in problems]}
        content = {"run": run, "checked": None if self.checked is None else str(self.checked)}
        write_json(self._layout.last_run, content, self._layout.work)

    def end(self, exit_status: int, problems: Sequence[str]) -> None:
        outcome = _OUTCOMES.get(exit_status, "failed")
        self._run |= {"ended": str(clock.now()), "outcome": outcome, "exit_status": exit_status}
        self._save(problems)
