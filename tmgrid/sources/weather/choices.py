"""Which fields make up each step, when files split or overlap."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tmgrid.sources.weather.field import ROLES, Field

_ROLE_OF = {kind: (number, kinds.index(kind)) for number, kinds in enumerate(ROLES.values()) for kind in kinds}


class Choice(NamedTuple):
    """One way to get a step: temperature, humidity and geopotential, and the step's index in each."""

    fields: tuple[Field, ...]
    indices: tuple[int, ...]
    status: int

    @property
    def time_chunk(self) -> int:
        return self.indices[0] // self.fields[0].chunks[0]

    @property
    def name(self) -> str:
        return " + ".join(dict.fromkeys(field.name for field in self.fields))


def choices_by_step(fields: Iterable[Field], times: np.ndarray | None = None) -> dict[np.datetime64, list[Choice]]:
    """Final data come first, and then the order of `fields`. A step that lacks a variable has no entry."""
    offers: dict[np.datetime64, list[list[tuple[Field, int]]]] = defaultdict(lambda: [[] for _ in ROLES])
    for field in fields:
        wanted = range(len(field.times)) if times is None else np.flatnonzero(np.isin(field.times, times)).tolist()
        for index in wanted:
            offers[field.times[index]][_ROLE_OF[field.kind][0]].append((field, index))
    choices = {}
    for time, roles in offers.items():
        if not all(roles):
            continue
        ranked = [_ranked(offered) for offered in roles]
        picks = [[offered[min(rank, len(offered) - 1)] for offered in ranked] for rank in range(max(map(len, ranked)))]
        if all(len(offered) == 2 and offered[0][0].path == offered[1][0].path for offered in ranked):
            # Along an `expver` axis, one variable may turn final before another.
            mixed = (list(pick) for pick in itertools.product(*ranked))
            picks += [pick for pick in mixed if len({field.status[index] for field, index in pick}) > 1]
        choices[time] = [
            Choice(
                tuple(field for field, _ in pick),
                tuple(index for _, index in pick),
                min(int(field.status[index]) for field, index in pick),
            )
            for pick in picks
        ]
    return choices


def _ranked(offered: list[tuple[Field, int]]) -> list[tuple[Field, int]]:
    """Relative humidity is no rival to specific humidity, nor height to geopotential, at the same status."""
    best_kind: dict[int, int] = {}
    for field, index in offered:
        status = field.status[index]
        best_kind[status] = min(best_kind.get(status, 1), _ROLE_OF[field.kind][1])
    kept = [(field, index) for field, index in offered if _ROLE_OF[field.kind][1] == best_kind[field.status[index]]]
    return sorted(kept, key=lambda offer: -offer[0].status[offer[1]])
