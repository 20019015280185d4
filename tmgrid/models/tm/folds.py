"""Folds for searches and early stopping. They are cut from training rows only."""

import numpy as np
import pandas as pd


def assign_folds(rows: pd.DataFrame, count: int, rng: np.random.Generator) -> np.ndarray:
    """A fold for each row.

    Weather lasts for days, so a model that has seen the morning's sounding knows the evening's. Whole weeks
    therefore stay together; with too few weeks, whole stations do.
    """
    weeks = rows["time"].to_numpy().astype("M8[W]")
    for keys in (weeks, rows["station"].factorize()[0], np.arange(len(rows))):
        distinct, group = np.unique(keys, return_inverse=True)
        if len(distinct) >= 10:
            break
    return (rng.permutation(len(distinct)) * count // len(distinct))[group]
