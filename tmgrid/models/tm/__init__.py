"""Models of Tm from surface readings. A new one is a subclass of `Family` in a file here, and a line below."""

from importlib import import_module

from tmgrid.models.tm.family import Family

_CLASSES = (
    "bevis.Bevis",
    "gpt3.Gpt3",
    "linear.Linear",
    "svr.Svr",
    "networks.Mlp",
    "networks.Bp",
    "networks.PsoBp",
    "grnn.Grnn",
    "anomaly.Anomaly",
)


def _import(dotted: str) -> type[Family]:
    module, name = dotted.split(".")
    return getattr(import_module(f"{__name__}.{module}"), name)


FAMILIES = {family.model_fields["name"].default: family for family in map(_import, _CLASSES)}
