"""GNSS zenith delays. A format is a module with `recognises(member)` and `read(member)`, listed in `delays.FORMATS`."""

from tmgrid.sources.gnss.delays import read_delays

__all__ = ["read_delays"]
