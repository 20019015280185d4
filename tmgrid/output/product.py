"""One grid's product: its store, and the exports that the recipe wants of it."""

from dataclasses import dataclass

from tmgrid.core.grid import Grid
from tmgrid.core.layout import Layout
from tmgrid.core.recipe import Output
from tmgrid.storage.store import Store


@dataclass(frozen=True)
class Product:
    layout: Layout
    grid: Grid
    store: Store
    output: Output

    def marked(self, title: str) -> str:
        """A title that says so when the weather is simulated."""
        return f"{title} (simulated)" if "simulated" in self.store.attrs else title
