"""Simulated soundings and a simulated GPT3 grid, for tests and benchmarks of the Tm models."""

import numpy as np
import pandas as pd
import yaml

from tmgrid.physics.heights import standard_pressure
from tmgrid.physics.humidity import saturation_over_water

NOISE = 1.5  # K, in Tm: no model can do better


def simulated_rows(stations=8, days=730, seed=0, step="12h"):
    """A network across China from 2015 on. The first station is at sea level, and the second at 4,500 m."""
    rng = np.random.default_rng(seed)
    heights = np.r_[0, 4500, 4500 * rng.random(stations) ** 3][:stations]
    places = {"lat": rng.uniform(20, 50, stations), "lon": rng.uniform(80, 130, stations), "height": heights}
    places = pd.DataFrame({"station": [f"S{number:02}" for number in range(stations)], **places}).round(2)
    times = pd.date_range("2015-01-01", pd.Timestamp("2015-01-01") + pd.Timedelta(days=days), freq=step)[:-1]
    rows = places.merge(pd.DataFrame({"time": times}), how="cross")
    season, weather = -np.cos(2 * np.pi * (rows.time.dt.day_of_year - 15) / 365.25), rng.normal(0, 3.5, len(rows))
    climate = 309 - 0.6 * rows.lat - 0.004 * rows.height + (0.45 * rows.lat - 3) * season
    humidity = rng.uniform(0.3, 0.95, len(rows))
    rows["ts"] = climate + weather
    rows["es"] = humidity * saturation_over_water(rows.ts)
    rows["ps"] = standard_pressure(rows.height) - 6 * season + rng.normal(0, 3, len(rows))
    rows["tm"] = 55 + 0.78 * climate + 0.5 * weather + 2 * np.log(humidity) - 0.001 * rows.height
    rows["tm"] += 2 * np.cos(rows.lat / 8) * season + rng.normal(0, NOISE, len(rows))
    rows["pwv"] = 1.6 * rows.es
    return rows


def write_gpt3_grid(path, step=10):
    """A smooth climate in the layout of TU Wien's files. Tm is 290 - 0.4 |lat| + 0.01 lon - 5 cos(year)."""
    lon, lat = (
        axis.ravel() for axis in np.meshgrid(np.arange(step / 2, 360, step), np.arange(90 - step / 2, -90, -step))
    )
    table = np.zeros((len(lat), 44))
    table[:, 0], table[:, 1], table[:, 2], table[:, 17], table[:, 23], table[:, 34] = lat, lon, 1e5, -6.5, 100, 3
    table[:, 7], table[:, 8], table[:, 12] = 303 - 0.5 * abs(lat), -7, 14 * np.exp(-abs(lat) / 35)
    table[:, 39], table[:, 40] = 290 - 0.4 * abs(lat) + 0.01 * lon, -5
    np.savetxt(path, table, "%.3f", header="lat lon p:a0", comments="% ")
    return path


def use_gpt3_grid(folder, monkeypatch):
    monkeypatch.setenv("TMGRID_GPT3_GRID", str(write_gpt3_grid(folder / "gpt3.grd")))


def write_training_recipe(folder, rows=None, **keys):
    """A recipe that reads `folder/rows.csv`, tests on 2016, and writes `folder/trained`."""
    if rows is not None:
        rows.round(dict.fromkeys(["ts", "es", "ps", "tm", "pwv"], 3)).to_csv(folder / "rows.csv", index=False)
    recipe = {
        "target": "tm",
        "data": {"source": "files", "paths": ["rows.csv"]},
        "split": {"test_years": [2016]},
        "models": ["linear"],
        "output": {"directory": "trained"},
    }
    (folder / "train.yaml").write_text(yaml.safe_dump(recipe | keys))
    return folder / "train.yaml"
