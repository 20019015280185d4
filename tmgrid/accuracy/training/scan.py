"""The paper's way to choose the windows: where the terrain correlates best with the stations' yearly RMS."""

import pandas as pd

from tmgrid.accuracy.training.metrics import correlation
from tmgrid.accuracy.training.terrain import SCANNED_KM, Surroundings


def window_scan(samples: pd.DataFrame, surroundings: Surroundings) -> pd.DataFrame:
    """Pearson's correlation for each window size (the rows, in km) and each statistic."""
    years = samples.groupby(["station", "lat", "lon", samples["time"].dt.year])["ztd_rms"]
    yearly = years.agg(lambda monthly: (monthly**2).mean() ** 0.5).reset_index()
    lat, lon = yearly["lat"].to_numpy(), yearly["lon"].to_numpy()
    return pd.DataFrame.from_dict(
        {
            size: {
                name: correlation(pd.Series(values), yearly["ztd_rms"])
                for name, values in surroundings.statistics(lat, lon, size).items()
            }
            for size in SCANNED_KM
        },
        orient="index",
    )
