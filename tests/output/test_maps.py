import numpy as np
import pytest
import xarray as xr
from matplotlib import colormaps
from matplotlib.figure import Figure
from PIL import Image

from tests.reliefs import grid_of
from tmgrid.output import map_frame, maps


def field_on(*box, units="K"):
    grid = grid_of(*box)
    values = 280 - grid.lat[:, None] / 2 + grid.lon / 10
    return xr.DataArray(values, {"lat": grid.lat, "lon": grid.lon}, attrs={"units": units, "long_name": "temperature"})


def test_each_value_is_drawn_at_its_place_and_the_bar_matches(tmp_path):
    field = field_on(-150, -140, 0, 10, 1)
    field[2, 7] = np.nan
    maps.save_map(field, tmp_path / "map.png", title="Pacific", subtitle="2020", credit="simulated")
    picture = Image.open(tmp_path / "map.png")
    axes, bar = maps.map_figure(field, title="Pacific", credit="simulated").axes

    def colour_at(lon, lat):
        axes.apply_aspect()
        x, y = axes.transData.transform((lon, lat))
        return picture.getpixel((int(x), picture.height - int(y)))[:3]

    assert colour_at(-140, 0) == tuple(colormaps["magma"](1.0, bytes=True)[:3])
    assert colour_at(-150, 10) == tuple(colormaps["magma"](0.0, bytes=True)[:3])
    assert len(set(colour_at(-143, 2))) == 1
    assert bar.get_ylim() == (field.min(), field.max())
    assert bar.get_ylabel() == "Temperature (K)"
    assert picture.text == {"Title": "Pacific", "Description": "2020", "Source": "simulated"}


def test_a_map_does_not_depend_on_the_maps_before_it(tmp_path):
    field = field_on(100, 125, 15, 30, 1)
    maps.save_map(field, tmp_path / "first.png", title="a")
    maps.save_map((field / 1e4).assign_attrs(units="m"), tmp_path / "other.png", title="b", subtitle="c")
    maps.save_map(field, tmp_path / "again.png", title="a")
    assert (tmp_path / "again.png").read_bytes() == (tmp_path / "first.png").read_bytes()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "box",
    [
        (110, 110, 20, 20, 1),
        (100, 125, 30, 30, 1),
        (110, 110, 15, 40, 1),
        (114, 114.002, 22, 22.002, 0.001),
        (0, 360, -90, 90, 5),
    ],
)
def test_odd_grids_and_odd_text_stay_on_the_page(box):
    title = "中国 $x^$ \\frac \U00010400 " + "long " * 20
    figure = maps.map_figure(field_on(*box), title=title, subtitle="a\nb", credit="credit " * 60)
    figure.draw_without_rendering()
    drawn = figure.get_tightbbox()
    assert min(drawn.x0, drawn.y0) >= 0
    assert drawn.x1 <= figure.get_figwidth()
    assert drawn.y1 <= figure.get_figheight()
    assert "$x^$" in figure.texts[0].get_text()


@pytest.mark.parametrize("value", [np.nan, 0.0, 280.0])
def test_a_field_with_no_range_gets_a_scale(value):
    low, high = maps.map_figure(xr.full_like(field_on(0, 5, 0, 5, 1), value), title="").axes[1].get_ylim()
    assert low < high


def test_the_date_line_has_one_axis_and_a_coast_on_both_sides():
    figure = Figure()
    axes = figure.add_subplot()
    map_frame.frame_map(axes, 160, 210, 50, 70)
    figure.draw_without_rendering()
    assert {"170°E", "180°", "170°W"} <= {label.get_text() for label in axes.get_xticklabels()}
    coast = map_frame.coastline(160, 210, 50, 70).vertices
    for cape in [(190.35, 66.08), (191.9, 65.64)]:  # Dezhnev and Prince of Wales
        assert np.hypot(*(coast - cape).T).min() < 0.15
