"""`tmgrid map` and `draw_map`, on a product of simulated weather."""

import json
import shutil

import numpy as np
import pandas as pd
import pyogrio
import pyproj
import pytest
import shapely
import xarray as xr
from numpy.testing import assert_allclose
from PIL import Image

import tmgrid
from tests.figures import colour_at, texts_of
from tmgrid.cli import main
from tmgrid.core import period
from tmgrid.output.map_frame import Bounds
from tmgrid.output.map_overlay import read_overlay
from tmgrid.output.step_choice import chosen_step
from tmgrid.output.step_map import draw_step
from tmgrid.sources.boundaries import read_boundaries

RECIPE = """
name: trial
region: {west: 104, east: 112, south: 22, north: 28}
resolutions: [2, 1]
time: {start: 2020-01-30, end: 2020-02-02, step: 12h}
weather: {source: simulated}
terrain: {source: bundled}
output: {directory: out, formats: [zarr, netcdf, png]}
"""
WHITE = (255, 255, 255)
RING = shapely.box(106, 23, 110, 27) - shapely.box(107.3, 24.3, 108.7, 25.7)


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    path = tmp_path_factory.mktemp("map") / "trial.yaml"
    path.write_text(RECIPE)
    tmgrid.build_products(path)
    return path


def saved(path, *shapes, crs="EPSG:4326", layer=None):
    to_crs = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform
    stored = shapely.to_wkb(shapely.transform(np.array(shapes), to_crs, interleaved=False))
    pyogrio.raw.write(path, stored, [], [], geometry_type=shapes[0].geom_type, crs=crs, layer=layer)
    return path


def drawn(figure):
    return figure.axes[0].images[0].get_array()


def test_a_step_a_month_and_the_latest_show_the_stored_values(recipe):
    pwv = tmgrid.open_product(recipe)["pwv"]
    step = tmgrid.draw_map(recipe, "pwv", time="2020-01-31T20:00+08:00")
    assert_allclose(drawn(step), pwv.sel(time="2020-01-31T12"))
    assert "2020-01-31 12:00 UTC" in texts_of(step)
    month = tmgrid.draw_map(recipe, "pwv", month="2020-02")
    assert_allclose(drawn(month), pwv.sel(time="2020-02").mean("time"), rtol=1e-6)
    assert "2020-02, mean of 4 steps" in texts_of(month)
    assert_allclose(drawn(tmgrid.draw_map(recipe.parent / "out", "pwv")), pwv[-1])
    assert drawn(tmgrid.draw_map(recipe.parent / "out", "height", resolution=2)).shape == (4, 5)


@pytest.mark.parametrize(("when", "name"), [([], "latest"), (["--month", "2020-01"], "202001")])
def test_the_builds_maps_are_the_commands(recipe, tmp_path, when, name):
    assert main(["map", str(recipe), "-o", str(tmp_path / "a.png"), "--variable", "ztd", *when]) == 0
    ours, built = Image.open(tmp_path / "a.png"), Image.open(recipe.parent / f"out/1p00/maps/trial_ztd_1p00_{name}.png")
    assert ours.text == built.text
    assert_allclose(np.asarray(ours), np.asarray(built), atol=3)


@pytest.mark.parametrize("variable", ["tm", "ztd", "pwv", "ps"])
def test_months_share_a_scale(recipe, variable):
    january, february = (tmgrid.draw_map(recipe, variable, month=month) for month in ("2020-01", "2020-02"))
    low, high = january.axes[1].get_ylim()
    assert february.axes[1].get_ylim() == (low, high)
    assert low < drawn(january).mean() < high


@pytest.mark.parametrize(("suffix", "mark"), [("pdf", b"/CIDFontType2"), ("svg", b"<svg")])
def test_files_for_print_are_the_same_each_time(recipe, tmp_path, suffix, mark):
    area = saved(tmp_path / "a.geojson", RING)
    for name in "ab":
        tmgrid.draw_map(recipe, overlay=area, clip=True, output=tmp_path / f"{name}.{suffix}")
    assert mark in (tmp_path / f"a.{suffix}").read_bytes()
    assert (tmp_path / f"a.{suffix}").read_bytes() == (tmp_path / f"b.{suffix}").read_bytes()


def test_clipping_keeps_holes_open_and_fits_the_frame_and_the_scale_to_the_rest(recipe, tmp_path):
    overlapping = shapely.box(109, 23, 110, 24).reverse()
    figure = tmgrid.draw_map(recipe, "height", overlay=saved(tmp_path / "a.geojson", RING, overlapping), clip=True)
    assert colour_at(figure, 108.2, 25.2) == colour_at(figure, 105.9, 25.2) == WHITE
    assert WHITE not in (colour_at(figure, 106.6, 25.2), colour_at(figure, 109.6, 23.3))
    assert figure.axes[0].get_xlim() == pytest.approx((105.84, 110.16))
    height = tmgrid.open_product(recipe)["height"]
    assert height.sel(lon=slice(106, 110), lat=slice(23, 27)).max() <= figure.axes[1].get_ylim()[1] < height.max()


def test_a_range_a_title_and_stations(recipe):
    stations = pd.DataFrame({"name": ["Near $1$", "Far"], "latitude": [25, 40], "longitude": [108, 116]})
    figure = tmgrid.draw_map(recipe, limits=(200, 210), title="Mine", stations=stations)
    assert figure.axes[1].get_ylim() == (200, 210)
    assert figure.axes[0].lines[0].get_xydata().tolist() == [[108, 25]]
    texts = texts_of(figure)
    assert "Mine" in texts and "Near $1$" in texts and "Far" not in texts
    assert "; simulated" in texts


def test_forecasts_say_so_and_are_not_the_latest(recipe, monkeypatch):
    store = tmgrid.open_product(recipe).load()
    store["status"][-3:] = -1
    store["lead"] = xr.where(store["status"] < 0, 12.0 * (store["status"] < 0).cumsum(), np.nan)
    monkeypatch.setattr(period, "now", lambda: np.datetime64("2020-02-02T05:00"))

    def caption(month):
        step = chosen_step(store, "tm", None, month)
        return texts_of(draw_step(step["tm"].assign_attrs(step=1), step, None))

    assert "2020-02-02 00:00 UTC; forecast, 24 h ahead" in caption(None)
    assert "includes forecasts" in caption("2020-02")
    assert "forecast" not in caption("2020-01")


def test_a_month_counts_only_the_steps_that_have_the_variable(recipe):
    store = tmgrid.open_product(recipe).load()
    store["tm"][0], store["tm"][1, 0, 0] = np.nan, np.nan
    mean = chosen_step(store, "tm", None, "2020-01")
    assert mean["steps"] == 3
    assert_allclose(mean["tm"], store["tm"][1:4].mean("time", skipna=False), rtol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("--variable pvw", 2, "did you mean 'pwv'"),
        ("--time 2020-01-31T05:00", 1, "the nearest step is 2020-01-31T00:00"),
        ("--time yesterday", 2, "is not a time"),
        ("--month 2021-01", 1, "no data for 2021-01;"),
        ("--month 2020-13", 2, "is not a month"),
        ("--resolution 0.5", 2, "has the resolutions [1.0, 2.0]"),
        ("--range 300 250", 2, "not a low number"),
        ("--range nan 250", 2, "not a low number"),
        ("--clip", 2, "needs an overlay"),
        ("--overlay absent.shp", 1, "absent.shp: no such file"),
        ("--overlay text.geojson", 1, "text.geojson: cannot be read"),
        ("--overlay far.geojson", 1, "none of its shapes lies on the map"),
        ("--overlay metres.geojson", 1, "not longitudes and latitudes"),
        ("--overlay river.geojson --clip", 1, "nothing to clip to"),
        ("-o a.jpg", 2, ".png, .pdf, .svg"),
    ],
)
def test_refusals(recipe, tmp_path, monkeypatch, capsys, arguments, status, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text.geojson").write_text("text")
    river = shapely.LineString([(105, 23), (110, 25)])
    for name, shape in {"far": shapely.box(0, 0, 1, 1), "metres": shapely.box(0, 0, 5e5, 3e6), "river": river}.items():
        (tmp_path / f"{name}.geojson").write_text(shapely.to_geojson(shape))
    assert main(["map", str(recipe), "-o", "a.png", *arguments.split()]) == status
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.glob("a.*"))


@pytest.mark.parametrize("when", ["--time=2020-01-30", "--month=2020-01"])
def test_nothing_is_drawn_from_a_day_that_fails_its_checksum(recipe, tmp_path, capsys, when):
    copy = shutil.copytree(recipe.parent / "out", tmp_path / "out")
    first, second, *_ = sorted(copy.glob("1p00/tm.zarr/tm/[0-9]*"))
    shutil.copy(second, first)
    assert main(["map", str(copy), "-o", str(tmp_path / "a.png"), when]) == 1
    assert "fails its checksum" in capsys.readouterr().err and not (tmp_path / "a.png").exists()


def test_boundaries_as_people_have_them(tmp_path):
    (folder := tmp_path / "边界 [1]").mkdir()
    feature = {"type": "Feature", "properties": {"名": "广西"}, "geometry": RING.__geo_interface__}
    text = json.dumps(
        {"type": "FeatureCollection", "features": [feature, feature | {"geometry": None}]}, ensure_ascii=False
    )
    (folder / "notepad.json").write_text(text, "utf-8-sig")
    (folder / "gbk.geojson").write_text(text, "gbk")
    saved(folder / "albers.shp", RING, crs="+proj=aea +lat_1=25 +lat_2=47 +lon_0=105 +datum=WGS84")
    shutil.make_archive(tmp_path / "zipped", "zip", folder)
    saved(folder / "bare.shp", RING).with_suffix(".prj").unlink()
    saved(folder / "cgcs2000.gpkg", shapely.MultiPolygon([RING]), crs="EPSG:4490")
    for name in ("notepad.json", "gbk.geojson", "albers.shp", "../zipped.zip", "bare.shp", "cgcs2000.gpkg"):
        (shape,) = read_boundaries(folder / name)
        assert shape.symmetric_difference(RING).area < 1e-6, name
    saved(folder / "cgcs2000.gpkg", shapely.Point(108, 25), layer="towns")
    assert len(read_boundaries(folder / "cgcs2000.gpkg")) == 2


def test_a_cut_shapefile_is_refused(tmp_path):
    path = saved(tmp_path / "a.shp", *[shapely.box(x, 0, x + 1, 1) for x in range(10)])
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(tmgrid.TmgridError, match="a.shp: .*cut short"):
        read_boundaries(path)


def test_shapes_on_both_sides_of_the_date_line_join(tmp_path):
    path = saved(tmp_path / "a.geojson", shapely.box(177, -19, 180, -16), shapely.box(-180, -19, -178, -16))
    overlay = read_overlay([path], Bounds(170, 190, -25, -10), clip=True)
    assert overlay.zoom == pytest.approx((176.8, 182.2, -19.2, -15.8))


def test_accuracy_is_monthly_on_one_scale_and_hatched_where_untested(recipe):
    store = tmgrid.open_product(recipe).isel(time=[0, 4]).load().assign_attrs(accuracy_model="made")
    store["ztd_rms"] = (store["pwv"] / 2).assign_attrs(long_name="RMS", units="mm")
    store["unfamiliar"] = store["ztd_rms"] * 0 + xr.DataArray([0, 1], dims="time")
    for time, month, is_hatched in [("2020-01-05", "2020-01", False), (None, "2020-02", True)]:
        step = chosen_step(store, "ztd_rms", time, None)
        figure = draw_step(step["ztd_rms"].assign_attrs(step=1), step, None)
        assert f"{month}; " in texts_of(figure)
        assert figure.axes[1].get_ylim() == (0, 25)
        assert bool(figure.axes[0].collections) == ("hatched" in texts_of(figure)) == is_hatched
