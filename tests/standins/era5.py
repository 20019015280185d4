"""Simulated ERA5, and when each hour of it appears and turns final, by `period.now()`."""

import numpy as np

from tests.synthetic import weather
from tmgrid.core import period

LEVELS = np.array(
    [1, 2, 3, 5, 7, 10, 20, 30, 50, 70, 100, 125, 150, 175, 200, 225, 250, 300, 350, 400, 450, 500, 550, 600, 650, 700]
    + [750, 775, 800, 825, 850, 875, 900, 925, 950, 975, 1000.0]
)
NAMES = {"temperature": "t", "specific_humidity": "q", "geopotential": "z"}
SURFACE_NAMES = {
    "2m_temperature": "t2m",
    "2m_dewpoint_temperature": "d2m",
    "surface_pressure": "sp",
    "geopotential": "z",
}


def at_surface(levels):
    """Surface fields for ground that lies at the lowest of some pressure levels."""
    lowest = levels.sel(pressure_level=1000, drop=True)
    fields = {"t2m": (lowest.t + 1, "K"), "d2m": (lowest.t - 14, "K"), "sp": (0 * lowest.t + 1e5, "Pa")}
    return lowest[["z"]].assign({name: values.assign_attrs(units=units) for name, (values, units) in fields.items()})


class Clock:
    """Stands in for `period.now`."""

    def __init__(self, monkeypatch, time):
        self.time = np.datetime64(time, "m")
        monkeypatch.setattr(period, "now", lambda: self.time)

    def advance(self, days):
        self.time += np.timedelta64(round(days * 1440), "m")


class Era5:
    def __init__(self):
        self.delay = np.timedelta64(5, "D")
        self.final_delay = np.timedelta64(60, "D")  # after a month's end
        self.holes = set()  # hours, as datetime64[m]

    @property
    def latest(self):
        return period.now() - self.delay

    def has(self, time):
        return time <= self.latest and time not in self.holes

    def is_final(self, time):
        return (time.astype("M8[M]") + 1).astype("M8[m]") + self.final_delay <= period.now()

    def dataset(self, times, lat, lon, levels=LEVELS):
        dataset = weather(times, lat, lon, ["0001" if self.is_final(time) else "0005" for time in times], levels)
        dataset.t.values = np.maximum(dataset.t.values, 180)  # a stratosphere
        return dataset
