"""Fitting the product's own model, again whenever its samples change."""

import logging
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from tmgrid.accuracy.network import Network
from tmgrid.accuracy.pairs import Samples
from tmgrid.accuracy.workspace import Workspace
from tmgrid.core import period
from tmgrid.core.errors import InputError
from tmgrid.core.period import DAY
from tmgrid.models.accuracy.model import Provenance
from tmgrid.models.accuracy.places import count_places, require_places
from tmgrid.storage.files import file_stamp
from tmgrid.storage.records import digest
from tmgrid.storage.series import series_days, series_name

log = logging.getLogger(__name__)
_PATIENCE = 30 * DAY


def _days_of_past_months(folder: Path) -> np.ndarray:
    """The month in progress would change the samples every night."""
    days = series_days(folder)
    return days[days.astype("M8[M]") < (days[-1] + DAY).astype("M8[M]")] if len(days) else days


def _fit(workspace: Workspace, network: Network, days: np.ndarray, plan: str, unless: str) -> str:
    """Returns a digest of the plan and the samples. If that is `unless`, the files are those already there."""
    from tmgrid.accuracy import training  # late, since its report needs Matplotlib

    recipe, settings = workspace.recipe, workspace.settings
    stations = network.stations()
    samples, dropped = network.samples(days) if len(days) and len(stations) else (pd.DataFrame(), Counter[str]())
    notes = [f"the GNSS sources list {count_places(stations)} places"]
    notes += [f"dropped {count} {reason}" for reason, count in dropped.items()]
    require_places(samples, settings.min_places, notes if len(days) else [*notes, "no month has ended yet"])
    fitted = digest(plan, pd.util.hash_pandas_object(samples).to_numpy().tobytes())
    if fitted != unless:
        surroundings = workspace.surroundings(settings.windows)
        credit = "\n".join([*network.attribution, surroundings.attribution])
        simulated = network.simulated or recipe.weather.source == "simulated"
        provenance = Provenance(recipe.constants, np.array(settings.windows, float), credit, simulated)
        workspace.write("calibration", {})  # until the new files are whole
        screened = Samples(samples, dropped, set(stations["station"]), set(pd.DatetimeIndex(days).year))
        study = training.Study(recipe.name, settings, screened, surroundings, provenance)
        training.run_study(study, workspace.calibration, workspace.scratch)
    return fitted


def calibrate(workspace: Workspace, problems: list[str], *, refit: bool, deadline: float) -> Path | None:
    """The file of the model that makes the grids, if there is one yet."""
    settings, network, stations = workspace.settings, Network(workspace), workspace.recipe.layout.stations
    path, days = workspace.calibration / f"{settings.models[0].title}.nc", _days_of_past_months(stations)
    problems += network.fetch(sorted({int(str(day)[:4]) for day in days}), deadline)
    plan = digest(settings.model_dump(exclude={"gnss"}), network.attribution)
    parts = [[part.name for part in each] for each in network.parts()]
    series = [file_stamp(stations / series_name(day)) for day in days]
    inputs = digest(plan, parts, series, network.stations().to_numpy().tolist())
    state = workspace.read("calibration")
    if refit or (state.get("fitted") and not path.exists()):
        state = {}
    if state.get("inputs") != inputs:
        if time.monotonic() > deadline:
            problems.append("accuracy: the calibration is left for the next run")
            return None
        try:
            state = {"inputs": inputs, "fitted": _fit(workspace, network, days, plan, state.get("fitted", ""))}
        except InputError as error:  # too few places, or a split that the samples cannot give yet
            state = {"inputs": inputs, "waiting": str(error)}
        workspace.write("calibration", state)
    if "waiting" in state:
        log.warning("accuracy: %s%s", state["waiting"], "; the earlier model stays" * path.exists())
    return path if path.exists() else None


def is_unfinished(workspace: Workspace, lacking: list[str]) -> bool:
    """Whether the calibration still awaits data. What has been lacking for long is taken to be lost."""
    now, earlier = period.now(), workspace.read("awaited")
    since = {item: earlier.get(item, str(now)) for item in lacking}
    if since != earlier:
        workspace.write("awaited", since)
    return any(now - np.datetime64(first) < _PATIENCE for first in since.values())
