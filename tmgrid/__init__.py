"""Weighted mean temperature, zenith delay and water vapour for GNSS meteorology."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Imported on first use, so that the command line starts without NumPy.
_EXPORTS = {
    "build_products": "tmgrid.api.products",
    "verify": "tmgrid.api.products",
    "status": "tmgrid.api.products",
    "open_product": "tmgrid.api.products",
    "init": "tmgrid.api.products",
    "open_weather": "tmgrid.api.weather",
    "integrate": "tmgrid.api.weather",
    "terrain_height": "tmgrid.api.weather",
    "read_soundings": "tmgrid.integration.soundings",
    "fetch_igra": "tmgrid.sources.soundings.fetch",
    "fetch_wyoming": "tmgrid.sources.soundings.fetch",
    "points": "tmgrid.api.stations",
    "pwv": "tmgrid.api.water",
    "draw_map": "tmgrid.api.maps",
    "raster": "tmgrid.api.raster",
    "read_table": "tmgrid.sources.tables",
    "read_stations": "tmgrid.sources.tables",
    "read_delays": "tmgrid.sources.gnss",
    "read_met": "tmgrid.sources.met",
    "write_sinex_tro": "tmgrid.output.sinex_tro",
    "write_rinex_met": "tmgrid.output.rinex_met",
    "TableOptions": "tmgrid.core.table_options",
    "train_models": "tmgrid.api.tm_models",
    "predict": "tmgrid.api.tm_models",
    "load_model": "tmgrid.models.tm.files",
    "TmgridError": "tmgrid.core.errors",
}

__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'tmgrid' has no attribute {name!r}")
    return getattr(import_module(_EXPORTS[name]), name)


def __dir__() -> list[str]:
    return __all__
