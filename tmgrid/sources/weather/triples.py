"""Which temperature, humidity and geopotential belong together, when files split or repeat a step."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tmgrid.core.origin import rank
from tmgrid.sources.weather.cube import Part, Triple
from tmgrid.sources.weather.field import ROLES, Field


class _Version(NamedTuple):
    """One field's version of a step."""

    field: Field
    rank: float


def _serving(role: str, versions: tuple[_Version, ...]) -> list[int]:
    """The versions that can play a role, best first. Relative humidity is no rival to specific of the same rank."""
    serving: list[int] = []
    for kind in ROLES[role]:
        taken = {versions[number].rank for number in serving}
        serving += [n for n, version in enumerate(versions) if version.field.kind == kind and version.rank not in taken]
    return sorted(serving, key=lambda number: -versions[number].rank)


def _combinations(versions: tuple[_Version, ...]) -> list[tuple[int, ...]]:
    """The best of each role go together, then the second best, and so on."""
    roles = [_serving(role, versions) for role in ROLES]
    if not all(roles):
        return []
    turns = range(max(map(len, roles)))
    combinations = [tuple(role[min(turn, len(role) - 1)] for role in roles) for turn in turns]
    if all(len(role) == 2 and versions[role[0]].field.path == versions[role[1]].field.path for role in roles):
        # Along an `expver` axis, one variable may turn final before another.
        combinations += [mixed for mixed in itertools.product(*roles) if len({versions[n].rank for n in mixed}) > 1]
    return combinations


def find_triples(fields: Iterable[Field], times: np.ndarray | None = None) -> Iterator[tuple[int, Triple]]:
    """Each way to make up some of these steps, with its turn. No two triples of one turn share a step."""
    versions_at, indices_at = defaultdict(list), defaultdict(list)
    wanted = None if times is None else set(times.astype(int).tolist())
    for field in fields:
        steps = zip(field.times.astype(int).tolist(), rank(field.status, field.lead).tolist())
        for index, (minute, merit) in enumerate(steps):
            if wanted is None or minute in wanted:
                versions_at[minute].append((field, merit))
                indices_at[minute].append(index)
    alike = defaultdict(list)
    for minute in sorted(versions_at):
        alike[tuple(versions_at[minute])].append(indices_at[minute])
    for pairs, indices in alike.items():
        versions, steps_of = tuple(itertools.starmap(_Version, pairs)), np.array(indices).T
        for turn, combination in enumerate(_combinations(versions)):
            yield turn, Triple(*(Part(versions[number].field, steps_of[number]) for number in combination))
