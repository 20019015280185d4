"""Radiosonde soundings from IGRA 2 and the University of Wyoming."""
