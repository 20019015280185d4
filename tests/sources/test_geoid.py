import numpy as np
import pyproj
import pytest
from numpy.testing import assert_allclose

from tests.reliefs import sampled_tif
from tests.standins import serve_files
from tmgrid.core.errors import InputError, TryLaterError
from tmgrid.sources import geoid, geoid_grid


def simulated(lat, lon):
    return lat / 2 + 30 * np.sin(np.radians(lon + 20))


@pytest.fixture
def grid_file(tmp_path):
    """Laid out like EGM96: nodes from pole to pole, and no repeated meridian."""
    return sampled_tif(tmp_path / "us_nga_egm96_15.tif", simulated, -180.5, 179.5, -90.5, 90.5, 1)


def test_every_longitude_convention_the_seam_and_the_poles(grid_file, monkeypatch):
    monkeypatch.setenv("TMGRID_GEOID_GRID", str(grid_file))
    lat, lon = np.array([30.3, -90, 90, 5, 5, 40, np.nan]), np.array([100.7, 0, 10, 179.6, 359.9, -244.1, 0])
    assert_allclose(geoid.undulation(lat, lon), simulated(lat, lon), atol=0.002)


def test_egm96_agrees_with_proj(real_data, monkeypatch):
    path = real_data / "terrain/egm96_15.gtx"
    monkeypatch.setenv("TMGRID_GEOID_GRID", str(path))
    lat, lon = np.random.default_rng(0).uniform((-90, -180), (90, 180), (5000, 2)).T
    shift = pyproj.Transformer.from_pipeline(f'+proj=vgridshift +grids="{path}" +multiplier=1')
    assert_allclose(geoid.undulation(lat, lon), shift.transform(lon, lat, 0 * lat)[2], atol=1e-4)


def test_the_copy_installed_for_proj_is_used(grid_file, monkeypatch):
    monkeypatch.setattr(pyproj.datadir, "get_user_data_dir", lambda: str(grid_file.parent))
    for name in ("PROJ_DATA", "PROJ_LIB"):
        monkeypatch.delenv(name, raising=False)
    assert geoid_grid.grid_path() == grid_file


def test_a_download_is_checked_and_kept_and_its_failure_is_loud(grid_file, monkeypatch):
    monkeypatch.setenv("TMGRID_WAIT_SCALE", "0")
    with serve_files({"egm96.tif": b"<html></html>"}) as server:
        monkeypatch.setenv("TMGRID_GEOID_URL", f"{server.url}/egm96.tif")
        with pytest.raises(TryLaterError, match="set TMGRID_GEOID_GRID"):
            geoid.undulation(30, 100)
        server.files["egm96.tif"] = grid_file.read_bytes()
        assert geoid.undulation(30, 100) == pytest.approx(simulated(30, 100))
    assert geoid.undulation(10, 20) == pytest.approx(simulated(10, 20))


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: None, "no such file"),
        (lambda path: path.write_text("text"), "not a readable geoid"),
        (lambda path: sampled_tif(path, lambda *_: 4000, 0, 180, 0, 90, 10), "not a geoid"),
        (lambda path: sampled_tif(path, simulated, 0, 20, 20, 60, 1), "does not cover latitude 30, longitude 100"),
    ],
)
def test_a_bad_grid_is_never_a_silent_zero(tmp_path, monkeypatch, write, cause):
    write(tmp_path / "geoid.tif")
    monkeypatch.setenv("TMGRID_GEOID_GRID", str(tmp_path / "geoid.tif"))
    with pytest.raises(InputError, match=f"geoid.tif.*{cause}"):
        geoid.undulation([30], [100])
