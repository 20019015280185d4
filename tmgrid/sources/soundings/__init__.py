"""Radiosonde soundings from IGRA 2 and the University of Wyoming."""

from tmgrid.sources.soundings.fetch import fetch_igra, fetch_wyoming
from tmgrid.sources.soundings.read import Soundings, is_sounding_file, read_soundings

__all__ = ["Soundings", "fetch_igra", "fetch_wyoming", "is_sounding_file", "read_soundings"]
