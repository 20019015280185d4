"""What a training run is given."""

from collections import Counter
from dataclasses import dataclass

import pandas as pd

from tmgrid.accuracy.terrain import Surroundings
from tmgrid.core.accuracy_recipe import Experiment
from tmgrid.models.accuracy.model import Provenance


@dataclass(frozen=True)
class Study:
    name: str
    plan: Experiment
    samples: pd.DataFrame  # without the terrain features
    dropped: Counter[str]
    surroundings: Surroundings
    provenance: Provenance
