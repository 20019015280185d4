"""GNSS delays as the product keeps them, so that each source file is parsed once: in parts, and thinned."""

import math
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tmgrid.accuracy.workspace import Workspace
from tmgrid.physics.sphere import near_longitude

_SAME_PLACE = (5e-4, 5e-4, 1.0)  # degrees and metres


class Site(NamedTuple):
    station: str
    lat: float
    lon: float
    height: float

    @property
    def place(self) -> tuple[float, float, float]:
        return self.lat, self.lon, self.height


class Places:
    """A station keeps the position at which its series began, though later files give it a little differently."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._known = np.reshape(workspace.read("places").get("places", []), (-1, 3))

    def settle(self, station: str, lat: float, lon: float, height: float) -> Site:
        offsets = self._known - [lat, lon, height]
        offsets[:, 1] = near_longitude(offsets[:, 1], 0)
        near = self._known[(np.abs(offsets) <= _SAME_PLACE).all(axis=1)]
        if not len(near):
            near = np.array([[lat, lon, height]])
            self._known = np.vstack([self._known, near])
        return Site(station, *near[0].tolist())

    def save(self) -> None:
        self._workspace.write("places", {"places": self._known.tolist()})


def thinning(workspace: Workspace) -> int:
    """In seconds. Only the epochs on either side of its multiples are kept, which is all that interpolation uses."""
    step = workspace.recipe.time and workspace.recipe.time.step
    return math.gcd(3600, int(step.total_seconds())) if step else 3600


def write_part(
    workspace: Workspace, path: Path, delays: Iterable[tuple[Site, pd.DataFrame]], dropped: int
) -> list[Site]:
    sites, epochs, values = [], [np.empty(0, np.int64)], [np.empty(0)]
    for site, rows in delays:
        seconds, first = np.unique(rows["time"].to_numpy().astype("M8[s]").view("i8"), return_index=True)
        edges = np.diff(seconds // thinning(workspace), prepend=np.nan, append=np.nan) != 0
        needed = edges[:-1] | edges[1:]
        sites.append(site)
        epochs.append(seconds[needed])
        values.append(rows["ztd"].to_numpy()[first[needed]])
    workspace.write_arrays(
        path,
        names=np.array([site.station for site in sites], str),
        places=np.array([site.place for site in sites]),
        ends=np.cumsum([len(each) for each in epochs]),
        epochs=np.concatenate(epochs),
        ztd=np.concatenate(values).astype(np.float32),
        dropped=dropped,
    )
    return sites


def read_parts(paths: list[Path]) -> tuple[dict[Site, tuple[np.ndarray, np.ndarray]], int]:
    """Each site's ascending epochs and its delays, and how many implausible ones were dropped."""
    pieces, dropped = defaultdict(list), 0
    for path in paths:
        with np.load(path) as file:
            epochs, ztd, ends = file["epochs"], file["ztd"], file["ends"]
            for name, place, start, end in zip(file["names"].tolist(), file["places"].tolist(), ends, ends[1:]):
                pieces[Site(name, *place)].append((epochs[start:end], ztd[start:end]))
            dropped += int(file["dropped"])
    delays = {}
    for site in list(pieces):
        epochs, ztd = map(np.concatenate, zip(*pieces.pop(site)))
        epochs, first = np.unique(epochs, return_index=True)
        delays[site] = epochs.view("M8[s]"), ztd[first]
    return delays, dropped
