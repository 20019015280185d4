"""Radiosonde soundings: a parser for each format, quality control, and downloads."""
