"""Building small products, and comparing them."""

import shutil

import xarray as xr

from tests.synthetic import hours, weather
from tmgrid.cli import main


def build(recipe, *arguments):
    return main(["build", str(recipe), *map(str, arguments)])


def put(folder, name, start, count=24, step="1h", **options):
    """Write simulated weather where `write_recipe` looks for it."""
    (folder / "era5").mkdir(parents=True, exist_ok=True)
    weather(hours(start, count, step), **options).to_netcdf(folder / "era5" / name)
    return folder / "era5" / name


def stored(folder, label="1p00", output="out"):
    return xr.open_zarr(folder / output / label / "tm.zarr", chunks=None).load()


def stamps(folder):
    """When each file was written, but for those that tell of the product's past."""
    files = [path for path in folder.rglob("*") if path.is_file() and path.name not in ("last-run.json", "index.html")]
    return {path: path.stat().st_mtime_ns for path in files if path.parent.parts[-2:] != (".records", "forecasts")}


def _datasets(output):
    return sorted(path.relative_to(output) for path in output.rglob("*") if path.suffix in (".nc", ".zarr"))


def assert_same_product(output, other):
    """The same files, and the same coordinates and values in every store and NetCDF file."""
    for folder in output, other:
        assert not (folder / ".work").exists()
    names, other_names = ({path.relative_to(folder) for path in stamps(folder)} for folder in (output, other))
    assert names == other_names, names ^ other_names
    assert _datasets(output)
    for name in _datasets(output):
        engine = "zarr" if name.suffix == ".zarr" else "netcdf4"
        xr.testing.assert_equal(*(xr.load_dataset(folder / name, engine=engine) for folder in (output, other)))


def assert_like_fresh_build(recipe):
    fresh = recipe.parent / "fresh"
    shutil.rmtree(fresh, ignore_errors=True)
    assert build(recipe, "--output", fresh) in (0, 75)
    assert_same_product(recipe.parent / "out", fresh)
