"""Exports of the store: NetCDF, GeoTIFF, maps and pages."""
