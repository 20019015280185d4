"""The part of a Tm report that says what was fitted: settings, limits, equations and climatologies."""

import numpy as np
import pandas as pd

from tmgrid.models.tm import ranges, waves
from tmgrid.models.tm.family import Parameters
from tmgrid.models.tm.harmonic import USUAL_LAPSE, Harmonic, HarmonicGrid
from tmgrid.models.tm.linear import Linear
from tmgrid.models.tm.model import POOLED, TmModel
from tmgrid.train import tm_figures
from tmgrid.train.report import Chapter, Picture, Table


def _limits(model: TmModel) -> str:
    if model.per_station:
        return "each station's own"
    if isinstance(model.family, HarmonicGrid):
        return "the product's grid"
    parameters = model.stations[POOLED]
    bounds = ranges.limits((*model.family.guarded, "tm"), parameters)
    bounds.setdefault("height", tuple(parameters["height_limits"]))
    spans = [f"{name} {low:.4g} to {high:.4g}" for name, (low, high) in bounds.items()]
    return "; ".join([*spans, f"within {parameters['reach']:.0f} km of a training station"])


def _found(model: TmModel) -> str:
    """What a search chose."""
    if model.per_station:
        return f"{len(model.stations)} stations"
    parameters = model.stations[POOLED]
    return "; ".join(f"{name} {parameters[name]:.4g}" for name in ("c", "gamma", "spread") if name in parameters)


def _described(model: TmModel) -> dict[str, str]:
    settings = model.family.model_dump(exclude={"name", "label"}, exclude_defaults=True)
    return {
        "Model": model.name,
        "Inputs": ", ".join(model.family.inputs),
        "Settings": "; ".join(f"{name}: {value}" for name, value in settings.items()) or "default",
        "Found": _found(model),
        "Gives a value for": _limits(model),
    }


def _equation(inputs: tuple[str, ...], parameters: Parameters) -> str:
    terms = (f"{'−' if slope < 0 else '+'} {abs(slope):.6g} {name}" for name, slope in zip(inputs, parameters["slope"]))
    return " ".join([f"Tm = {parameters['intercept']:.6g}", *terms])


def _equations(models: list[TmModel]) -> list[Table]:
    rows = [
        {"Model": model.name, "Station": station or "all", "Equation": _equation(model.family.inputs, parameters)}
        for model in models
        if isinstance(model.family, Linear)
        for station, parameters in model.stations.items()
    ]
    return [Table(pd.DataFrame(rows), "The fitted lines, in K, hPa, degrees and metres.")] if rows else []


def what_was_left_out(model: TmModel) -> str:
    """The waves that a `harmonic` model's data could not settle, as a sentence. Empty if it has them all."""
    parameters = model.stations[POOLED]
    fitted = np.atleast_2d(parameters["fitted_terms"])
    lacking = {
        f"the {wave.replace('_', '-')} wave": fitted[:, waves.TERMS.index(f"{wave}_cos")] == 0 for wave in waves.WAVES
    }
    lacking[f"the lapse rate (taken as {USUAL_LAPSE} K/km)"] = np.atleast_1d(parameters["lapse_fitted"]) == 0
    parts = [
        what if where.all() else f"{what} at {where.sum()} of {len(where)} stations"
        for what, where in lacking.items()
        if where.any()
    ]
    return f"The data cannot settle, and so the fit leaves out, {'; '.join(parts)}." if parts else ""


def _climate_fields(parameters: Parameters) -> dict[str, np.ndarray]:
    fields = {"Mean (K)": parameters["tm_mean"]}
    for wave in waves.WAVES:
        amplitude = np.hypot(parameters[f"tm_{wave}_cos"], parameters[f"tm_{wave}_sin"])
        if (amplitude > 0).any():
            fields[f"{wave.replace('_', '-').capitalize()} amplitude (K)"] = amplitude
    if parameters["lapse_fitted"].any():
        fields["Mean lapse rate (K/km)"] = parameters["lapse_mean"]
    return fields | {"Residual (K)": parameters["residual"]}


def _climatology(model: TmModel) -> Chapter:
    parameters = model.stations[POOLED]
    lat, lon, fields = parameters["lat"], parameters["lon"], _climate_fields(parameters)
    blocks: list[str | Table | Picture] = [what_was_left_out(model) or "The data settle every wave."]
    if len(lat) > 1:
        figure = tm_figures.climate_maps(lat, lon, fields)
        blocks.append(Picture(figure, "The mean at the ground's height, the waves' amplitudes, and the RMS residual."))
    if not isinstance(model.family, HarmonicGrid):
        position = {"Latitude": lat, "Longitude": lon, "Height (m)": parameters["height"].astype(int)}
        blocks.append(Table(pd.DataFrame(position | fields), "Each station's climate."))
    return Chapter(f"Climatology: {model.name}", blocks)


def chapters(models: list[TmModel], seed: int) -> list[Chapter]:
    """For those of the models that were fitted."""
    fitted = [model for model in models if model.family.dimensions]
    if not fitted:
        return []
    overview = Table(pd.DataFrame(map(_described, fitted)), f"Seed {seed}.")
    climatologies = [_climatology(model) for model in fitted if isinstance(model.family, Harmonic)]
    return [Chapter("Fitted models", [overview, *_equations(fitted)]), *climatologies]
