"""The best values that a set of files gives for some steps."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tmgrid.core.errors import DamagedFileError
from tmgrid.core.variables import QUANTITIES, Status
from tmgrid.sources.weather.choices import Choice
from tmgrid.sources.weather.integrator import Integrator
from tmgrid.sources.weather.sampling import Targets

_TOLERANCES = np.array([variable.tolerance for variable in QUANTITIES.values()], np.float32)[:, None]


@dataclass
class Integrated:
    """Values (8, step, target) and each step's status. A step that is NaN at any required target is all NaN."""

    values: np.ndarray
    status: np.ndarray
    damaged: dict[Path, str] = field(default_factory=dict)
    conflict: str = ""  # the first between final files; such a step is missing


def _fill(integrator: Integrator, choices: dict[int, Choice], out: np.ndarray, damaged: dict[Path, str]) -> None:
    groups = defaultdict(list)
    for slot, choice in choices.items():
        groups[choice.fields].append(slot)
    for fields, slots in groups.items():
        try:
            integrator.fill([choices[slot] for slot in slots], out, slots)
        except DamagedFileError as error:
            damaged |= {each.path: str(error) for each in fields}
            out[:, slots] = np.nan


def _whole(values: np.ndarray, targets: Targets) -> bool:
    """The kernel makes all quantities NaN together, so the first tells."""
    return not (np.isnan(values[0, : targets.required]).any() if targets.required else np.isnan(values[0]).all())


def _disagreement(time: np.datetime64, first: Choice, second: Choice, difference: np.ndarray) -> str:
    if (apart := (np.abs(difference) > _TOLERANCES).any(axis=1)).any():
        number = int(apart.argmax())
        name, variable = list(QUANTITIES.items())[number]
        return (
            f"{first.name} and {second.name} both hold final data for {time}, but disagree: {name} differs by up to "
            f"{np.nanmax(np.abs(difference[number])):.3g} {variable.units}. Remove one of them."
        )
    return ""


def integrate_best(
    integrator: Integrator, targets: Targets, times: np.ndarray, choices: Sequence[list[Choice]]
) -> Integrated:
    """Each step from the first of its choices that is whole. Other final choices must agree with it."""
    result = Integrated(np.empty((8, len(times), len(targets.lat)), np.float32), np.zeros(len(times), np.int8))
    taken: dict[int, Choice] = {}
    for rank in range(max(map(len, choices), default=0)):
        trying = {
            slot: options[rank]
            for slot, options in enumerate(choices)
            if rank < len(options) and (slot not in taken or options[rank].status == Status.FINAL)
        }
        values = np.empty_like(result.values) if rank else result.values
        _fill(integrator, trying, values, result.damaged)
        for slot, choice in trying.items():
            if not _whole(values[:, slot], targets):
                continue
            if slot in taken:
                if text := _disagreement(times[slot], taken[slot], choice, values[:, slot] - result.values[:, slot]):
                    result.status[slot], result.conflict = Status.MISSING, result.conflict or text
                continue
            taken[slot], result.status[slot] = choice, choice.status
            if rank:
                result.values[:, slot] = values[:, slot]
    result.values[:, result.status == Status.MISSING] = np.nan
    return result
