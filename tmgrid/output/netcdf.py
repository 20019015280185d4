"""A product's NetCDF files: days, means and the latest step."""

from pathlib import Path

import numpy as np

from tmgrid.output.product import Product, Steps
from tmgrid.storage.metadata import encode_times, variable_attrs
from tmgrid.storage.netcdf import NetcdfVariable, read_variables, write_variables


def write_steps(product: Product, steps: Steps, path: Path) -> None:
    store = product.store
    arrays = {
        "time": (("time",), encode_times(steps.times)),
        "lat": (("lat",), store.lat),
        "lon": (("lon",), store.lon),
        **{name: (("time", "lat", "lon"), values) for name, values in steps.values.items()},
        "height": (("lat", "lon"), store.height),
        "status": (("time",), steps.status),
        "crs": ((), np.array(0, np.int32)),
    }
    attrs = {name: dict(variable_attrs(name)) for name in arrays}
    if steps.end is not None:
        arrays["time_bounds"] = ("time", "bounds"), encode_times(np.array([[steps.times[0], steps.end]]))
        arrays["steps"] = ("time",), np.array([steps.averaged], np.int32)
        attrs |= {"time_bounds": {}, "steps": {"long_name": "number of time steps in the mean", "units": "1"}}
        attrs["time"]["bounds"] = "time_bounds"
        for name in steps.values:
            attrs[name] |= {"cell_methods": "time: mean", "ancillary_variables": "steps"}
    write_variables({name: NetcdfVariable(*arrays[name], attrs[name]) for name in arrays}, store.attrs, path)


def read_mean(product: Product, path: Path) -> Steps:
    values = read_variables(path, [*product.store.variables, "time_bounds", "status", "steps"])
    bounds, status, steps = values.pop("time_bounds")[0].astype("M8[m]"), values.pop("status"), values.pop("steps")
    return Steps(bounds[:1], status, values, bounds[1], int(steps[0]))
