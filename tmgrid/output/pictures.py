"""A product's maps and GeoTIFFs. Their libraries are slow to import, so this module is loaded when one is due."""

from pathlib import Path

import xarray as xr

from tmgrid.core.variables import describe
from tmgrid.output.geotiff import write_geotiff
from tmgrid.output.product import Product
from tmgrid.output.step_map import draw_step


def _field(product: Product, name: str, steps: xr.Dataset) -> xr.DataArray:
    return steps[name].drop_attrs(deep=False).assign_attrs(describe(name).attrs, step=product.grid.step)


def geotiff(product: Product, name: str, steps: xr.Dataset, path: Path) -> None:
    origin = {} if name == "height" else {key: " ".join(map(str, steps[key].values)) for key in ("status", "lead")}
    write_geotiff(_field(product, name, steps), path, steps.attrs | origin)


def png(product: Product, name: str, step: xr.Dataset, path: Path) -> None:
    step = step.isel(time=0)
    draw_step(_field(product, name, step), step, path)
