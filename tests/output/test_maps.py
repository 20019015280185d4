import numpy as np
import pytest
import xarray as xr
from matplotlib import font_manager
from matplotlib.figure import Figure

from tests.figures import colour_at, texts_of
from tests.reliefs import grid_of
from tmgrid.core.variables import QUANTITIES
from tmgrid.output import fonts, map_frame
from tmgrid.output.colour_scales import monthly_limits, palette
from tmgrid.output.maps import map_figure


def field_on(*box):
    grid = grid_of(*box)
    values = 280 - grid.lat[:, None] / 2 + grid.lon / 10
    attrs = {"units": "K", "long_name": "temperature", "step": grid.step}
    return xr.DataArray(values, {"lat": grid.lat, "lon": grid.lon}, name="tm", attrs=attrs)


def test_each_value_is_drawn_at_its_place_and_the_bar_matches():
    field = field_on(-150, -140, 0, 10, 1)
    field[2, 7] = np.nan
    figure = map_figure(field, title="Pacific")
    assert colour_at(figure, -140, 0) == palette("tm")(1.0, bytes=True)[:3]
    assert colour_at(figure, -150, 10) == palette("tm")(0.0, bytes=True)[:3]
    assert colour_at(figure, -143, 2) == pytest.approx((217, 217, 217), abs=1)
    assert figure.axes[1].get_ylim() == pytest.approx((260, 266))
    assert figure.axes[1].get_ylabel() == "Temperature (K)"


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
    figure = map_figure(field_on(*box), title=title, subtitle="a\nb", credit="credit " * 60)
    figure.draw_without_rendering()
    drawn = figure.get_tightbbox()
    assert min(drawn.x0, drawn.y0) >= 0
    assert drawn.x1 <= figure.get_figwidth()
    assert drawn.y1 <= figure.get_figheight()
    assert "$x^$" in texts_of(figure)


@pytest.mark.parametrize("value", [np.nan, 0.0, 280.0])
def test_a_field_with_no_range_gets_a_scale(value):
    low, high = map_figure(xr.full_like(field_on(0, 5, 0, 5, 1), value), title="").axes[1].get_ylim()
    assert low < high


def test_each_quantity_has_its_own_palette_and_a_model_has_that_of_tm():
    assert len({palette(name).name for name in QUANTITIES}) == len(QUANTITIES)
    assert palette("tm_bevis").name == palette("tm").name != palette("tm_lapse").name


def test_the_monthly_scale_holds_a_real_climatology_and_is_mostly_used(real_data):
    table = np.loadtxt(real_data / "gpt/gpt2_1w.grd.gz", comments="%")
    angle = 2 * np.pi * np.arange(12) / 12
    seasons = [np.ones(12), np.cos(angle), np.sin(angle), np.cos(2 * angle), np.sin(2 * angle)]
    for box in [(70, 140, 0, 55), (104, 112, 21, 26), (85, 95, 29, 35), (115, 150, -35, -15)]:
        inside = table[grid_of(*box, 1).region.contains(table[:, 0], table[:, 1])]
        tm = inside[:, 39:44] @ seasons
        low, high = monthly_limits("tm", inside[:, 0], inside[:, 23])
        assert low <= tm.min() and tm.max() <= high
        assert np.ptp(tm) > (high - low) / 2


@pytest.fixture
def fresh_fonts():
    caches = fonts._installed_fonts, fonts._font_with, fonts._report_lacking
    for cache in caches:
        cache.cache_clear()
    yield
    for cache in caches:
        cache.cache_clear()


def test_a_lacking_font_is_named_once(fresh_fonts, monkeypatch, caplog):
    usual = [font for font in font_manager.fontManager.ttflist if font.name == "DejaVu Sans"]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", usual)
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    assert [fonts.plain_text("广西: Tm")["s"] for _ in range(2)] == ["Tm", "Tm"]
    assert len(caplog.messages) == 1
    assert "'广西'" in caplog.text and "Noto Sans CJK" in caplog.text


def test_a_font_installed_after_matplotlib_made_its_list_is_found(fresh_fonts, monkeypatch):
    listed = font_manager.fontManager.ttflist
    newcomer = font_manager.findfont("STIXGeneral")
    monkeypatch.setattr(font_manager.fontManager, "ttflist", [font for font in listed if font.name == "DejaVu Sans"])
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [newcomer])
    assert fonts.plain_text("の Tm") == {"s": "の Tm", "family": ["DejaVu Sans", "STIXGeneral"], "parse_math": False}


def test_the_date_line_has_one_axis_and_a_coast_on_both_sides():
    figure = Figure()
    axes = figure.add_subplot()
    map_frame.frame_map(axes, 160, 210, 50, 70)
    figure.draw_without_rendering()
    assert {"170°E", "180°", "170°W"} <= {label.get_text() for label in axes.get_xticklabels()}
    coast = map_frame.coastline(160, 210, 50, 70).vertices
    for cape in [(190.35, 66.08), (191.9, 65.64)]:  # Dezhnev and Prince of Wales
        assert np.hypot(*(coast - cape).T).min() < 0.15
