"""A product's maps and GeoTIFFs. Their libraries are slow to import, so this module is loaded when one is due."""

from pathlib import Path

import xarray as xr

from tmgrid.core.origin import Status
from tmgrid.core.sizes import counted
from tmgrid.core.variables import describe
from tmgrid.output.geotiff import write_geotiff
from tmgrid.output.maps import save_map
from tmgrid.output.product import Product


def _field(product: Product, name: str, steps: xr.Dataset) -> xr.DataArray:
    return steps[name].drop_attrs(deep=False).assign_attrs(describe(name).attrs, step=product.grid.step)


def geotiff(product: Product, name: str, steps: xr.Dataset, path: Path) -> None:
    status = {"status": " ".join(map(str, steps["status"].values))} if name != "height" else {}
    write_geotiff(_field(product, name, steps), path, steps.attrs | status)


def png(product: Product, name: str, step: xr.Dataset, path: Path) -> None:
    time = str(step["time"].values[0].astype("M8[m]"))
    when = (
        f"{time[:7]}, mean of {counted(step['steps'].item(), 'step')}"
        if "steps" in step
        else f"{time.replace('T', ' ')} UTC"
    )
    notes = [when, f"{product.grid.step:g}° grid, at the height of the surface"]
    if (status := Status(step["status"].item())) != Status.FINAL:
        notes.append(f"{status.name.lower()} data")
    title = product.marked(f"{product.layout.name}: {describe(name).long_name}")
    credit = " ".join(step.attrs["attribution"].splitlines())
    save_map(_field(product, name, step).isel(time=0), path, title=title, subtitle="; ".join(notes), credit=credit)
