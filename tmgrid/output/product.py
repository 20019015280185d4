"""One grid's product: its store, and the exports that the recipe wants of it."""

from dataclasses import dataclass

import xarray as xr

from tmgrid.core.grid import Grid
from tmgrid.core.layout import Layout
from tmgrid.core.recipe import Output
from tmgrid.storage.metadata import marked
from tmgrid.storage.store import Store


@dataclass(frozen=True)
class Product:
    layout: Layout
    grid: Grid
    store: Store
    output: Output

    @property
    def exported(self) -> tuple[str, ...]:
        """The store's variables that the exports hold."""
        return tuple(name for name in self.store.variables if name in (self.output.variables or self.store.variables))

    def for_export(self, steps: xr.Dataset) -> xr.Dataset:
        return steps.drop_vars(set(self.store.variables) - set(self.exported))

    def marked(self, title: str) -> str:
        return marked(title, self.store.attrs)
