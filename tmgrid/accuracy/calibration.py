"""Fitting the product's own model, again whenever its samples change."""

import logging
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from tmgrid.accuracy.earlier_year import Downloads, EarlierYear, sample_hours
from tmgrid.accuracy.network import Network, SeriesMonth
from tmgrid.accuracy.pairs import Samples, days_of
from tmgrid.accuracy.recent import analysed_until
from tmgrid.accuracy.workspace import Workspace
from tmgrid.core import period
from tmgrid.core.errors import DamagedProductError, InputError, TryLaterError
from tmgrid.core.period import DAY
from tmgrid.core.sizes import counted
from tmgrid.models.accuracy.model import Provenance
from tmgrid.models.accuracy.places import count_places, require_places
from tmgrid.storage.files import file_stamp
from tmgrid.storage.records import digest
from tmgrid.storage.series import series_days, series_name
from tmgrid.storage.store import Store

log = logging.getLogger(__name__)
_PATIENCE = 30 * DAY


def _ended_months(workspace: Workspace) -> list[SeriesMonth]:
    """The product's own, and the earlier year's. The month in progress would change the samples every night."""
    layout, earlier = workspace.recipe.layout, EarlierYear(workspace)
    store = Store.open(layout.store(workspace.recipe.grids[0]))
    assert store
    own, sampled = series_days(layout.stations), series_days(earlier.folder)
    months = {}
    for month in np.unique(own.astype("M8[M]")):
        if month + 1 <= analysed_until(store):
            months[month] = SeriesMonth(layout.stations, np.intersect1d(own, days_of(month)))
    for month in np.intersect1d(earlier.months, sampled.astype("M8[M]")):
        months[month] = SeriesMonth(earlier.folder, np.intersect1d(sampled, days_of(month)), sample_hours(month).size)
    return [months[month] for month in sorted(months)]


def _years(months: list[SeriesMonth]) -> set[int]:
    return {pd.Timestamp(month.days[0]).year for month in months}


def sample_earlier_year(workspace: Workspace, downloads: Downloads, deadline: float) -> list[str]:
    """Choose the year if that is yet to do, and fetch what this run may of its sample. Returns what went wrong."""
    earlier, network, problems = EarlierYear(workspace), Network(workspace), list[str]()
    if not earlier.is_chosen:
        year, problems = network.latest_year(deadline)
        if year is None:
            return problems
        earlier.choose(year, network.stations())
    problems += earlier.fetch(network.stations(), downloads, deadline)
    if lacking := earlier.lacking():
        log.info("accuracy: %s of the earlier year wait for a later run", counted(len(lacking), "day"))
    return problems


def _fit(workspace: Workspace, network: Network, months: list[SeriesMonth], plan: str, unless: str) -> str:
    """Returns a digest of the plan and the samples. If that is `unless`, the files are those already there."""
    from tmgrid.accuracy import training  # late, since its report needs Matplotlib

    recipe, settings = workspace.recipe, workspace.settings
    stations = network.stations()
    samples, dropped = network.samples(months) if months and len(stations) else (pd.DataFrame(), Counter[str]())
    notes = [f"the GNSS sources list {count_places(stations)} places"]
    notes += [f"dropped {count} {reason}" for reason, count in dropped.items()]
    require_places(samples, settings.min_places, notes if months else [*notes, "no month has ended yet"])
    fitted = digest(plan, pd.util.hash_pandas_object(samples).to_numpy().tobytes())
    if fitted != unless:
        surroundings = workspace.surroundings(settings.windows)
        credit = "\n".join([*network.attribution, surroundings.attribution])
        simulated = network.simulated or recipe.kind_of_weather == "simulated"
        provenance = Provenance(recipe.constants, np.array(settings.windows, float), credit, simulated)
        workspace.write("calibration", {})  # until the new files are whole
        screened = Samples(samples, dropped, set(stations["station"]), _years(months))
        study = training.Study(recipe.name, settings, screened, surroundings, provenance)
        training.run_study(study, workspace.calibration, workspace.scratch)
    return fitted


def calibrate(workspace: Workspace, problems: list[str], *, refit: bool, deadline: float) -> Path | None:
    """The file of the model that makes the grids, if there is one yet."""
    settings, network = workspace.settings, Network(workspace)
    path, months = workspace.calibration / f"{settings.models[0].title}.nc", _ended_months(workspace)
    problems += network.fetch(sorted(_years(months)), deadline)
    plan = digest(settings.model_dump(exclude={"gnss"}), network.attribution)
    parts = [[part.name for part in each] for each in network.parts()]
    series = [file_stamp(month.folder / series_name(day)) for month in months for day in month.days]
    inputs = digest(plan, parts, series, network.stations().to_numpy().tolist())
    state = workspace.read("calibration")
    if refit or (state.get("fitted") and not path.exists()):
        state = {}
    if state.get("inputs") != inputs:
        if time.monotonic() > deadline:
            problems.append("accuracy: the calibration is left for the next run")
            return None
        try:
            state = {"inputs": inputs, "fitted": _fit(workspace, network, months, plan, state.get("fitted", ""))}
        except DamagedProductError as error:
            EarlierYear(workspace).discard_damaged()
            raise TryLaterError(str(error)) from error
        except InputError as error:  # too few places, or a split that the samples cannot give yet
            state = {"inputs": inputs, "waiting": str(error)}
        workspace.write("calibration", state)
    if "waiting" in state:
        log.warning("accuracy: %s%s", state["waiting"], "; the earlier model stays" * path.exists())
    return path if path.exists() else None


def is_unfinished(workspace: Workspace, lacking: list[str]) -> bool:
    """Whether the calibration still awaits data. What has been lacking for long is taken to be lost."""
    if EarlierYear(workspace).lacking():
        lacking = [*lacking, "the earlier year"]
    now, earlier = period.now(), workspace.read("awaited")
    since = {item: earlier.get(item, str(now)) for item in lacking}
    if since != earlier:
        workspace.write("awaited", since)
    return any(now - np.datetime64(first) < _PATIENCE for first in since.values())
