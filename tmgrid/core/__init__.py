"""Variables, grids, recipes and errors."""
