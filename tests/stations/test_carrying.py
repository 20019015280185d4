"""Values at another height than the stored one: by `points`, and by the formulas on an export."""

import numpy as np
import pandas as pd
import pytest
import rasterio

import tmgrid
from tests.synthetic import hours, weather, write_recipe
from tmgrid.core.variables import COLUMN, LAYERS
from tmgrid.integration.carrying import carry_nodes
from tmgrid.physics.constants import REFRACTIVITY
from tmgrid.physics.secant import secant_offsets


def carried_and_true(cube, **changes):
    nodes, truth = (tmgrid.integrate(cube, height).squeeze() for height in (600, 1050))
    stored = {name: nodes[name].values for name in (*COLUMN, *LAYERS, "height")} | secant_offsets(np.array(600))
    return carry_nodes(stored | changes, np.array(30), np.array(450), REFRACTIVITY["bevis1994"]), truth


def test_the_layers_know_a_moist_layer_that_the_slab_cannot():
    cube = weather(hours("2020-01-01", 1), [30], [105], levels=np.array([*range(1000, 299, -25), 200, 100.0]))
    cube["q"] = cube["q"].where(cube["pressure_level"] > 930, cube["q"] / 2)
    (with_layers, truth), (older, _) = carried_and_true(cube), carried_and_true(cube, **dict.fromkeys(LAYERS, np.nan))
    assert abs(with_layers["ztd"] - truth["ztd"]) < abs(older["ztd"] - truth["ztd"]) / 2
    assert with_layers["ztd_carry_error"] < older["ztd_carry_error"] / 2


def test_the_stated_error_grows_with_the_water():
    cube = weather(hours("2020-01-01", 1), [30], [105])
    dry, moist = (carried_and_true(cube.assign(q=cube["q"] * share))[0]["ztd_carry_error"] for share in (0.1, 1.8))
    assert moist > 1.5 * dry


def test_pwv_takes_a_products_2_m_fields_and_carries_them(tmp_path):
    recipe = write_recipe(tmp_path, output={"directory": "out", "formats": ["zarr"]})
    cube = weather(hours("2020-01-01", 1))
    flat = 0 * cube["t"].isel(pressure_level=0, drop=True)
    surface = {"t2m": (290, "K"), "d2m": (280, "K"), "zs": (0, "m**2 s**-2")}
    cube.assign({name: (flat + value).assign_attrs(units=unit) for name, (value, unit) in surface.items()}).to_netcdf(
        tmp_path / "era5/a.nc"
    )
    tmgrid.build_products(recipe)
    row = pd.DataFrame([{"station": "A", "time": "2020-01-01", "lat": 30.5, "lon": 105.5, "height": 1000, "ztd": 2.15}])
    for source, method in (recipe, "integrated"), (tmp_path / "out", "carried"):
        water = tmgrid.pwv(row, recipe=source).iloc[0]
        assert water["method"] == method and water["ts"] == pytest.approx(283.5, abs=0.05)


@pytest.mark.parametrize(
    ("source", "box"),
    [
        ("china-12-levels", (90, 135, 15, 54)),
        ("ERA5_N30_N40_E120_E140_20101017_14.grb", (120, 130, 30, 40)),
        ("era5_tl31_19590102T00.nc", (72, 135, 15, 54)),
    ],
)
def test_cmonoc_stations_sampled_from_an_export(real_data, tmp_path, monkeypatch, source, box):
    """`pytest -s` prints the manual's table."""
    monkeypatch.setenv("TMGRID_GEOID_GRID", str(real_data / "terrain/egm96_15.gtx"))
    files = {"source": "files", "paths": [str(real_data / "era5" / source)]}
    recipe = write_recipe(
        tmp_path, weather=files, region=dict(zip(("west", "east", "south", "north"), box)), resolutions=[0.25]
    )
    tmgrid.build_products(recipe)
    stations = tmgrid.read_stations(real_data / "gnss/cmonoc-stations.csv")
    stations = stations[stations["lon"].between(*box[:2]) & stations["lat"].between(*box[2:])]
    (export,), at = (tmp_path / "out/0p25/tm").rglob("*.nc"), {}
    for name in "tm", "zhd", "zwd", "height", *LAYERS:
        with rasterio.open(f"netcdf:{export}:{name}") as file:
            at[name] = np.ravel(list(file.sample(stations[["lon", "lat"]].to_numpy())))
    rise = stations["height"].to_numpy() - at["height"]
    ways = {
        "as sampled": (at["tm"], at["zhd"] + at["zwd"]),
        "corrected": (
            at["tm"] - at["tm_lapse"] * rise / 1000,
            at["zhd"] * np.exp(-rise / at["zhd_scale"]) + at["zwd"] * np.exp(-rise / at["zwd_scale"]),
        ),
        "carried": tmgrid.points(tmp_path / "out", stations)[["tm", "ztd"]].to_numpy().T,
    }
    full, rms = tmgrid.points(recipe, stations), {}
    assert set(full["method"]) == {"integrated"}
    for way, (tm, ztd) in ways.items():
        rms[way] = np.sqrt(np.mean([(tm - full["tm"]) ** 2, (1000 * (ztd - full["ztd"])) ** 2], axis=1))
    print(source, len(stations), "stations; K and mm:", {way: each.round(2).tolist() for way, each in rms.items()})
    assert rms["corrected"][1] < rms["as sampled"][1] / 5
