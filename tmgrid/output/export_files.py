"""Which files a day, a month and the latest step are exported to, and how each is written."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tmgrid.core.sizes import counted
from tmgrid.core.variables import Status, describe
from tmgrid.output.geotiff import write_geotiff
from tmgrid.output.means import daily_mean
from tmgrid.output.netcdf import write_steps
from tmgrid.output.product import Product, Steps

MAPPED = ("tm", "ztd", "pwv")


class Export(NamedTuple):
    format: str
    name: str  # within the grid's folder
    write: Callable[[Product, Steps, Path], None]


def _write_daily_mean(product: Product, steps: Steps, path: Path) -> None:
    write_steps(product, daily_mean(steps), path)


def _write_geotiff(name: str, product: Product, steps: Steps, path: Path) -> None:
    status = {"status": " ".join(map(str, steps.status))} if name != "height" else {}
    write_geotiff(product.field(steps, name), path, product.store.attrs | status)


def _write_map(name: str, product: Product, steps: Steps, path: Path) -> None:
    from tmgrid.output.maps import save_map

    when = f"{str(steps.times[0]).replace('T', ' ')} UTC"
    if steps.averaged:
        when = f"{when[:7]}, mean of {counted(steps.averaged, 'step')}"
    notes = [when, f"{product.grid.step:g}° grid, at the height of the surface"]
    notes += ["preliminary data"] * int(steps.status[0] == Status.PRELIMINARY)
    title = product.marked(f"{product.layout.name}: {describe(name).long_name}")
    credit = " ".join(product.store.attrs["attribution"].splitlines())
    save_map(product.field(steps, name)[0], path, title=title, subtitle="; ".join(notes), credit=credit)


def _each(product: Product, kind: str, folder: str, when: str, names: tuple[str, ...]) -> list[Export]:
    suffix, write = {"png": ("png", _write_map), "geotiff": ("tif", _write_geotiff)}[kind]
    file_name = partial(product.layout.file_name, product.grid)
    return [Export(kind, f"{folder}/{file_name(name, when, suffix)}", partial(write, name)) for name in names]


def _netcdf(product: Product, folder: str, subject: str, when: str) -> Export:
    return Export("netcdf", f"{folder}/{product.layout.file_name(product.grid, subject, when, 'nc')}", write_steps)


def daily_mean_export(product: Product, date: str) -> Export:
    return _netcdf(product, f"means/{date[:4]}", "mean", date)._replace(write=_write_daily_mean)


def day_exports(product: Product, date: str) -> list[Export]:
    """`date` is as in 20200131."""
    geotiffs = _each(product, "geotiff", f"geotiff/{date[:4]}", date, product.store.variables)
    return [_netcdf(product, f"tm/{date[:4]}", "tm", date), daily_mean_export(product, date), *geotiffs]


def month_exports(product: Product, month: str) -> list[Export]:
    return [_netcdf(product, f"means/{month[:4]}", "mean", month), *_each(product, "png", "maps", month, MAPPED)]


def latest_exports(product: Product) -> list[Export]:
    return [
        _netcdf(product, "latest", "tm", "latest"),
        *_each(product, "geotiff", "latest", "latest", (*product.store.variables, "height")),
        *_each(product, "png", "maps", "latest", MAPPED),
    ]
