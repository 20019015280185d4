"""Radiosonde soundings."""

from tmgrid.sources.soundings import Soundings, fetch_igra, fetch_wyoming, read_soundings

__all__ = ["Soundings", "fetch_igra", "fetch_wyoming", "read_soundings"]
