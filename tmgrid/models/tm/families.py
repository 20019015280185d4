"""Every kind of Tm model, by name."""

from tmgrid.models.tm.anomaly import Anomaly
from tmgrid.models.tm.bevis import Bevis
from tmgrid.models.tm.family import Family
from tmgrid.models.tm.gpt3 import Gpt3
from tmgrid.models.tm.grnn import Grnn
from tmgrid.models.tm.harmonic import Harmonic
from tmgrid.models.tm.linear import Linear
from tmgrid.models.tm.networks import Bp, Mlp, PsoBp
from tmgrid.models.tm.svr import Svr

FAMILIES: dict[str, type[Family]] = {
    family().name: family for family in (Bevis, Gpt3, Linear, Svr, Mlp, Bp, PsoBp, Grnn, Anomaly, Harmonic)
}
