"""What a training run is given."""

from dataclasses import dataclass

from tmgrid.accuracy.pairs import Samples
from tmgrid.accuracy.terrain import Surroundings
from tmgrid.core.accuracy_recipe import Experiment
from tmgrid.models.accuracy.model import Provenance


@dataclass(frozen=True)
class Study:
    name: str
    plan: Experiment
    samples: Samples  # without the terrain features
    surroundings: Surroundings
    provenance: Provenance
