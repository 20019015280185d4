"""Simulated soundings and a simulated GPT3 grid, for tests and benchmarks of the Tm models."""

import numpy as np
import pandas as pd
import yaml

from tmgrid.physics.heights import standard_pressure
from tmgrid.physics.humidity import saturation_over_water
from tmgrid.storage.store import Store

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


class KnownClimate:
    """Stands in for a store whose Tm is known waves plus noise. Its last two days are forecasts, and far off."""

    noise = 2.0
    variables = ("tm", "tm_lapse")
    analysed_days = Store.analysed_days

    def __init__(self, lat, lon, start, stop, step):
        self.lat, self.lon, self.height = lat, lon, 200 * np.add.outer(np.arange(len(lat)) % 3, np.arange(len(lon)) % 4)
        self.times = pd.date_range(start, stop, freq=step, inclusive="left").to_numpy("M8[m]")
        self.status = np.where(self.times < self.times[-1] - np.timedelta64(2, "D"), 2, -1)

    @staticmethod
    def _year(time):
        return 2 * np.pi * (1 + (time - time.astype("M8[Y]")) / np.timedelta64(1, "D")) / 365.25

    def true_lapse(self, time):
        return 5 - np.cos(self._year(time))

    def true_tm(self, time, lat, lon, height):
        year = self._year(time)
        seasons = -0.3 * lat * np.cos(year - 0.4) + 1.5 * np.sin(2 * year)
        day = 0.8 * np.cos(365.25 * year - 1)
        return 290 - 0.5 * lat + 0.02 * lon + seasons + day - self.true_lapse(time) * height / 1000

    def days(self):
        return np.unique(self.times.astype("M8[D]")).astype("M8[m]")

    def day_slice(self, day):
        return slice(*np.searchsorted(self.times, [day, day + np.timedelta64(1, "D")]))

    def read(self, name, day):
        steps = self.day_slice(day)
        time = self.times[steps, None, None]
        if name == "tm_lapse":
            return (self.true_lapse(time) + 0 * self.height).astype("f4")
        tm = self.true_tm(time, self.lat[:, None], self.lon, self.height) + 50 * (self.status[steps, None, None] < 0)
        return (tm + np.random.default_rng(steps.start).normal(0, self.noise, tm.shape)).astype("f4")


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
