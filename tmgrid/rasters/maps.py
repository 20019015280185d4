"""A scene's quantities at any time, between the weather's steps."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from tmgrid import __version__
from tmgrid.core.errors import InputError, RecipeError
from tmgrid.core.origin import Status, rank
from tmgrid.core.period import day_of
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.variables import QUANTITIES, describe
from tmgrid.integration.carrying import CARRY_ERRORS
from tmgrid.rasters.downloads import download_hours
from tmgrid.rasters.scene import Scene, Window
from tmgrid.rasters.steps import Steps
from tmgrid.rasters.times import LONGEST_GAP, steps_around

log = logging.getLogger(__name__)

_DELAYS = ("zhd", "zwd", "ztd", "ztd_carry_error")
_SLANT = "The zenith delay over the cosine of the incidence angle: a projection, not a traced ray."


def check_variables(variables: Sequence[str]) -> None:
    known = [*QUANTITIES, *CARRY_ERRORS]
    if not variables or not set(variables) <= set(known):
        raise RecipeError(f"--variables: choose among {', '.join(known)}, not {', '.join(variables)}")


class Maps:
    """Making one settles which steps serve each time, so that a time without weather fails before any work."""

    def __init__(
        self, recipe: BuildRecipe, scene: Scene, times: np.ndarray, variables: Sequence[str], stack: ExitStack
    ) -> None:
        self.recipe, self.scene, self.times, self.variables = recipe, scene, times, variables
        failure = download_hours(recipe, times, stack)
        days = np.unique([day_of(times - LONGEST_GAP), day_of(times + LONGEST_GAP)])
        self._steps = Steps(recipe, scene, days, variables)
        self._weights = {time: steps_around(time, self._steps.times) for time in times}
        self._abouts: dict[np.datetime64, dict[str, Any]] = {}
        if lacking := [time for time, weights in self._weights.items() if not weights]:
            more = f" and {len(lacking) - 1} more times" * (len(lacking) > 1)
            message = f"{recipe.path}: has no weather and no built step on both sides of {lacking[0]}{more}"
            raise type(failure)(f"{message}: {failure}") if failure else InputError(message)
        if failure:
            log.warning("%s", failure)

    def _at(self, time: np.datetime64, name: str, window: Window) -> np.ndarray:
        values = None
        for moment, weight in self._weights[time].items():
            step = self._steps.step(moment)
            if name in step.values:
                part = step.table.look_up(weight * step.values[name], window.places)
                values = part if values is None else np.add(values, part, out=values)
        assert values is not None
        if name in _DELAYS and window.slant_factor is not None:
            values *= window.slant_factor
        return values

    def windows(self, time: np.datetime64, name: str) -> Iterator[tuple[slice, np.ndarray]]:
        """One quantity, a window of rows at a time."""
        voids = gaps = 0
        for window in self.scene.windows():
            values = self._at(time, name, window)
            gaps_here = int(np.count_nonzero(np.isnan(values)))
            if gaps_here:
                voids += int(np.count_nonzero(np.isnan(window.places.height + window.places.lat)))
                gaps += gaps_here
            yield window.rows, values
        if gaps == np.prod(self.scene.dem.shape):
            raise InputError(f"{self.recipe.path}: gives no {name} at any pixel at {time}")
        if gaps > voids:
            log.warning("%s: %s pixels lie beyond the weather's reach, and have no %s", time, f"{gaps - voids:,}", name)

    def _rms(self, time: np.datetime64, name: str) -> float:
        total = count = 0.0
        for window in self.scene.windows():
            values = self._at(time, name, window)
            total += float(np.nansum(values**2, dtype=float))
            count += int(np.isfinite(values).sum())
        return float(f"{np.sqrt(total / max(count, 1)):.3g}")

    def about(self, time: np.datetime64) -> dict[str, Any]:
        """Where a time's values come from. It has the origin of the worse of its steps."""
        if time not in self._abouts:
            steps = [self._steps.step(moment) for moment in self._weights[time]]
            worse = min(
                (step.origin for step in steps),
                key=lambda origin: rank(origin["status"], origin["lead"], origin["weather_model"]),
            )
            carried = any(step.carried for step in steps)
            about = worse | {name: self._rms(time, name) if carried else 0.0 for name in CARRY_ERRORS}
            about["method"] = "carried" if carried else "integrated"
            about["weather_steps"] = " ".join(map(str, self._weights[time]))
            about["attribution"] = "\n".join(dict.fromkeys(step.credit for step in steps))
            _log(time, about)
            self._abouts[time] = about
        return self._abouts[time]

    def variable_attrs(self, name: str) -> dict[str, Any]:
        attrs = describe(name).attrs
        if name in _DELAYS and self.scene.is_slant:
            attrs |= {"long_name": attrs["long_name"].replace("zenith", "slant"), "comment": _SLANT}
        return attrs

    def attrs(self) -> dict[str, Any]:
        return {
            "title": f"Values at the heights of {self.scene.dem.files[0].name}",
            "source": f"tmgrid {__version__}",
            "dem_height_datum": self.scene.datum,
            "refractivity_constants": self.recipe.constants,
            **({"simulated": "The weather is simulated."} if self._steps.simulated else {}),
        }


def _log(time: np.datetime64, about: dict[str, Any]) -> None:
    kind = Status(about["status"]).name.lower()
    log.info("%s UTC: %s weather of %s", time, kind, about["weather_steps"].replace(" ", " and "))
    if about["method"] == "carried":
        message = "%s: carried from the stored grid, which adds about %.1f mm RMS to the delay and %.2f K to Tm"
        log.warning(message, time, 1000 * about["ztd_carry_error"], about["tm_carry_error"])
