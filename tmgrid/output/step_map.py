"""The map of one step or one month of a product, captioned with all that a reader must know of it."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from tmgrid.core.origin import Status
from tmgrid.core.sizes import counted
from tmgrid.output.colour_scales import monthly_limits
from tmgrid.output.figure_files import DRAWING, save_figure
from tmgrid.output.map_frame import Overlay
from tmgrid.output.maps import credit_line, map_figure, visible
from tmgrid.storage.metadata import marked


@dataclass(frozen=True)
class MapOptions:
    """What a user may add to the build's own maps."""

    title: str | None = None
    limits: tuple[float, float] | None = None
    overlay: Overlay | None = None
    stations: pd.DataFrame | None = None


AS_BUILT = MapOptions()


def _title(field: xr.DataArray, step: xr.Dataset) -> str:
    product = step.attrs["title"].partition(": ")[0]
    return marked(f"{product}: {field.attrs['long_name']}", step.attrs)


def _when(step: xr.Dataset) -> str:
    time = pd.Timestamp(step["time"].values)
    if "steps" in step:
        return f"{time:%Y-%m}, mean of {counted(step['steps'].item(), 'step')}"
    return f"{time:%Y-%m}" if "accuracy_model" in step.attrs else f"{time:%Y-%m-%d %H:%M} UTC"


def _quality(step: xr.Dataset) -> str:
    status = step["status"].item()
    if status == Status.FORECAST and "steps" in step:
        return "includes forecasts"
    if status == Status.FORECAST:
        return f"forecast, {step['lead'].item():g} h ahead" if np.isfinite(step.get("lead", np.nan)) else "forecast"
    if status == Status.PRELIMINARY and "steps" in step:  # its data are, or it lacks some steps
        return "not final"
    return "preliminary data" if status == Status.PRELIMINARY else ""


def _untested(field: xr.DataArray, step: xr.Dataset) -> np.ndarray:
    """Where an estimate of accuracy rests on no training data like the place's."""
    is_estimate = str(field.name).startswith("ztd_") and "unfamiliar" in step
    return step["unfamiliar"].values == 1 if is_estimate else np.zeros(field.shape, bool)


def _subtitle(field: xr.DataArray, step: xr.Dataset, title: str) -> str:
    grid = f"{field.attrs['step']:g}° grid"
    notes = [grid] if field.name == "height" else [_when(step), _quality(step), f"{grid}, at the height of the surface"]
    if _untested(field, step).any():
        notes.append("hatched: untested")
    if "simulated" in step.attrs and "simulated" not in title:
        notes.append("simulated")
    return "; ".join(filter(None, notes))


def _monthly_limits(field: xr.DataArray, step: xr.Dataset, overlay: Overlay | None) -> tuple[float, float] | None:
    shown = visible(field, overlay)
    lat = np.broadcast_to(step["lat"].values[:, None], shown.shape)
    return monthly_limits(str(field.name), lat[shown], step["height"].values[shown])


def draw_step(field: xr.DataArray, step: xr.Dataset, path: Path | None, options: MapOptions = AS_BUILT) -> Figure:
    """`field` is a variable of `step`, which has one time and, if it is a month's mean, `steps`."""
    if options.limits is None and ("steps" in step or "accuracy_model" in step.attrs):
        options = replace(options, limits=_monthly_limits(field, step, options.overlay))
    title = _title(field, step) if options.title is None else options.title
    subtitle = _subtitle(field, step, title)
    credit = credit_line(step.attrs["attribution"])
    with DRAWING:
        figure = map_figure(
            field,
            title=title,
            subtitle=subtitle,
            credit=credit,
            limits=options.limits,
            overlay=options.overlay,
            stations=options.stations,
            hatched=_untested(field, step),
        )
        if path:
            save_figure(figure, path, {"Title": title, "Description": subtitle, "Source": credit})
    return figure
