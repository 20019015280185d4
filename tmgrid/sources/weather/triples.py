"""Which temperature, humidity and geopotential belong together, when files split or repeat a step."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tmgrid.sources.weather.cube import Part, Triple, has_nodes_of
from tmgrid.sources.weather.field import ROLES, Field, Run
from tmgrid.sources.weather.levels import HIGHEST_HUMIDITY_NEEDED

_NEAR_THE_GROUND = 850.0  # hPa


class _Version(NamedTuple):
    """One field's version of a step."""

    field: Field
    rank: float
    run: Run
    number: int  # among the step's versions


_Stack = list[_Version]  # versions of one kind and rank, whose levels complete each other


def _levels(stack: _Stack) -> set[float]:
    return {level for version in stack for level in version.field.levels.tolist()}


def _is_a_column(levels: set[float]) -> bool:
    return len(levels) > 3 and min(levels) <= HIGHEST_HUMIDITY_NEEDED and max(levels) >= _NEAR_THE_GROUND


def _completes(stack: _Stack, version: _Version) -> bool:
    """Two whole columns that share levels are rivals instead."""
    first, held, offered = stack[0], _levels(stack), _levels([version])
    if (first.field.kind, first.rank) != (version.field.kind, version.rank) or held == offered:
        return False
    are_rivals = held & offered and _is_a_column(held) and _is_a_column(offered)
    return not are_rivals and has_nodes_of(version.field, first.field) and has_nodes_of(first.field, version.field)


def _stacks(versions: list[_Version]) -> list[_Stack]:
    stacks: list[_Stack] = []
    for version in versions:
        completed = [stack for stack in stacks if _completes(stack, version)]
        for stack in completed:
            stack.append(version)
        if not completed:
            stacks.append([version])
    for stack in stacks:
        stack.sort(key=lambda version: -len(version.field.levels))  # a stray level yields to a whole column's
    return stacks


def _serving(role: str, stacks: list[_Stack]) -> list[_Stack]:
    """Those that can play a role, best first. Relative humidity is no rival to specific of the same rank."""
    serving: list[_Stack] = []
    for kind in ROLES[role]:
        taken = {stack[0].rank for stack in serving if _is_a_column(_levels(stack))}
        serving += [stack for stack in stacks if stack[0].field.kind == kind and stack[0].rank not in taken]
    columns = [stack for stack in serving if _is_a_column(_levels(stack))]
    return sorted(columns or serving, key=lambda stack: -stack[0].rank)


def _combinations(versions: list[_Version]) -> list[tuple[_Stack, ...]]:
    """Of one run. The best of each role go together, then the second best, and so on."""
    stacks = _stacks(versions)
    roles = [_serving(role, stacks) for role in ROLES]
    if not all(roles):
        return []
    turns = range(max(map(len, roles)))
    combinations = [tuple(role[min(turn, len(role) - 1)] for role in roles) for turn in turns]
    if all(len(role) == 2 and role[0][0].field.path == role[1][0].field.path for role in roles):
        # Along an `expver` axis, one variable may turn final before another.
        combinations += [mixed for mixed in itertools.product(*roles) if len({each[0].rank for each in mixed}) > 1]
    return combinations


def _part(stack: _Stack, steps: np.ndarray) -> Part:
    first, *others = (Part(version.field, steps[version.number]) for version in stack)
    return first._replace(further=tuple(others))


def find_triples(fields: Iterable[Field], times: np.ndarray | None = None) -> Iterator[tuple[int, Triple]]:
    """Each way to make up some of these steps, with its turn. No two triples of one turn share a step."""
    held = defaultdict(list)
    wanted = None if times is None else set(times.astype(int).tolist())
    for field in fields:
        for index, minute in enumerate([] if field.is_at_surface else field.times.astype(int).tolist()):
            if wanted is None or minute in wanted:
                held[minute].append((field, index))
    alike = defaultdict(list)
    for minute in sorted(held):
        runs = [field.runs[index] for field, index in held[minute]]
        # The ranks of one run's steps differ with the lead, but that does not change what goes together.
        versions = tuple(
            _Version(field, field.ranks[index] if run is None else 0, run, number)
            for number, ((field, index), run) in enumerate(zip(held[minute], runs))
        )
        alike[versions].append([index for _, index in held[minute]])
    for versions, indices in alike.items():
        groups = defaultdict(list)
        for version in versions:
            groups[version.run, version.field.coefficients is None].append(version)
        by_run = [_combinations(group) for group in groups.values()]
        for turn, combination in enumerate(itertools.chain(*by_run)):
            yield turn, Triple(*(_part(stack, np.array(indices).T) for stack in combination))
