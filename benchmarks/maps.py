"""`tmgrid map` beside a plain Matplotlib script that draws the same clipped province."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Case, command, python

RECIPE = """
name: simulated
region: {west: 104, east: 112.5, south: 20.5, north: 27}
resolutions: [0.05]
time: {start: 2020-07-01, end: 2020-07-31, step: 6h}
weather: {source: simulated}
terrain: {source: bundled}
output: {directory: product, formats: [zarr]}
"""
SCRIPT = """
import json, sys
import matplotlib.pyplot as plt, xarray as xr
from matplotlib.patches import Polygon

store, boundary, figure = sys.argv[1:]
plt.rcParams["pdf.fonttype"] = 42
cells = xr.open_zarr(store)["tm"].sel(time="2020-07").mean("time").plot.imshow(cmap="magma", size=5.4)
outline = cells.axes.add_patch(Polygon(json.load(open(boundary))["coordinates"][0], fill=False))
cells.set_clip_path(outline)
plt.savefig(figure, dpi=400)
"""


def cases(work: Path, real_data: Path) -> Iterator[Case]:
    angle = np.linspace(0, 2 * np.pi, 20_000)
    radius = 2.6 + 0.3 * np.sin(7 * angle) + 0.05 * np.sin(300 * angle)
    ring = np.column_stack([108.2 + radius * np.cos(angle), 23.8 + radius * np.sin(angle)]).round(6)
    boundary, recipe = work / "province.geojson", work / "province.yaml"
    boundary.write_text(json.dumps({"type": "Polygon", "coordinates": [ring.tolist()]}))
    recipe.write_text(RECIPE)
    yield Case(
        "tmgrid map: a province's month, clipped, as PDF",
        command("map", recipe, "--month", "2020-07", "--overlay", boundary, "--clip", "-o", work / "map.pdf"),
        "xarray and Matplotlib script",
        partial(python, "-c", SCRIPT, work / "product/0p05/tm.zarr", boundary, work / "plain.pdf"),
        faster=2,
        prepare=command("build", recipe),
        note="both mostly wait for their libraries to load",
    )
