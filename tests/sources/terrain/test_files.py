"""Terrain files as people have them."""

import gzip
import hashlib
import zipfile

import numpy as np
import pyproj
import pytest
import rasterio
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from tests.reliefs import grid_of, heights, relief, sampled_tif, write_hgt, write_tif
from tests.standins import serve_files
from tmgrid.core.errors import InputError, TryLaterError
from tmgrid.core.source_recipe import Srtm15
from tmgrid.sources.terrain import node_heights, srtm15

GRID = grid_of(100.25, 100.75, 30.25, 30.75, 0.25)


def slope(lat, lon):
    return 1000 + 900 * (lat - 30) + 200 * (lon - 100)


EXPECTED = slope(GRID.lat[:, None], GRID.lon)
RELIEF = relief(slope, np.linspace(30, 31, 101), np.linspace(100, 101, 101))


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_tiles_however_packed_and_the_fast_path_gives_gdals_values(tmp_path):
    tile = write_hgt(tmp_path, 30, 100, lambda lat, lon: np.where(np.abs(lat - 30.5) < 0.01, -32768, slope(lat, lon)))
    content, fast = tile.read_bytes(), heights([tile], GRID)
    assert_allclose(fast, EXPECTED, atol=0.3)
    folder = tmp_path / "地形 [1] {a}"
    folder.mkdir()
    (folder / "N30E100.hgt.gz").write_bytes(gzip.compress(content, 1))  # read by GDAL
    (folder / "n30e100.HGT").write_bytes(content)
    zipped(folder / "N30E100.SRTMGL3.hgt.zip", {"N30E100.hgt": content})
    zipped(folder / "H47.zip", {"H47/N30E100.hgt": content, "__MACOSX/H47/._N30E100.hgt": b"x", "notes.txt": b""})
    before = sorted(folder.iterdir())
    for name in ("*.gz", "*.HGT", "*.hgt.zip", "H47.zip"):
        assert_allclose(heights([tmp_path / "*" / name], GRID), fast, atol=0.001)
    assert sorted(folder.iterdir()) == before


def test_a_folder_with_sidecars_and_a_zipped_geotiff(tmp_path):
    dem = sampled_tif(tmp_path / "dem.tif", slope, 100, 101, 30, 31, 0.01)
    folder = tmp_path / "aster"
    folder.mkdir()
    count = sampled_tif(tmp_path / "count.tif", lambda *_: 5, 100, 101, 30, 31, 0.01)
    zipped(folder / "tile.zip", {"a_num.tif": count.read_bytes(), "b_dem.tif": dem.read_bytes()})
    for name in ("README", ".DS_Store", "tile.zip.xml"):
        (folder / name).write_text("text")
    assert_allclose(heights([folder], GRID), EXPECTED, atol=0.1)


@pytest.mark.parametrize(
    ("driver", "name"),
    [
        ("ROI_PAC", "a.dem"),
        ("ISCE", "a.dem"),
        ("EHdr", "a.bil"),
        ("SAGA", "a.sdat"),
        ("RST", "a.rst"),
        ("ERS", "a.ers"),
    ],
)
def test_headers_and_other_sidecars_are_not_taken_for_reliefs(tmp_path, driver, name):
    values = slope(np.arange(30.995, 30, -0.01)[:, None], np.arange(100.005, 101, 0.01)).round().astype(np.int16)
    write_tif(tmp_path / name, values, 100, 31, 0.01, driver=driver)
    for sidecar in ("a.qml", f"{name}.sha256"):
        (tmp_path / sidecar).write_text("text")
    for paths in (tmp_path, tmp_path / "*"):
        assert_allclose(heights([paths], GRID), EXPECTED, atol=1)


def test_a_damaged_relief_is_not_taken_for_a_sidecar(tmp_path):
    sampled_tif(tmp_path / "dem.tif", slope, 100, 101, 30, 31, 0.01)
    (tmp_path / "dem.fine.tif").write_text("text")
    with pytest.raises(InputError, match="dem.fine.tif: cannot be read"):
        heights([tmp_path], GRID)


def projected(path, crs, lat, lon, surface, pixel=500, size=500):
    to_degrees = pyproj.Transformer.from_crs(crs, 4326, always_xy=True)
    x, y = to_degrees.transform(lon, lat, direction="INVERSE")
    offsets = (np.arange(size) - size / 2 + 0.5) * pixel
    lons, lats = to_degrees.transform(*np.meshgrid(x + offsets, y - offsets))
    values = surface(lats, lons).astype(np.float32)
    return write_tif(path, values, x - size * pixel / 2, y + size * pixel / 2, pixel, crs)


@pytest.mark.parametrize(
    ("crs", "pixel"),
    [
        ("EPSG:32647", 500),
        ("EPSG:3857", 500),
        ("+proj=aea +lat_1=25 +lat_2=47 +lon_0=105 +datum=WGS84 +units=ft", 1500),
        ("EPSG:4490", 0.005),
        ("+proj=longlat +ellps=bessel +towgs84=-146,507,681", 0.005),
    ],
)
def test_geotiff_in_any_crs(tmp_path, crs, pixel):
    path = projected(tmp_path / "dem.tif", crs, 30.5, 100.5, slope, pixel)
    assert_allclose(heights([path], GRID), EXPECTED, atol=0.5)


def test_projections_over_the_date_line_and_the_pole(tmp_path):
    path = projected(tmp_path / "a.tif", "EPSG:32660", 67, 180, lambda lat, lon: 1000 + 100 * (lon % 360 - 180))
    assert_allclose(heights([path], grid_of(179.5, -179.5, 67, 67, 0.5)), [[950, 1000, 1050]], atol=0.5)
    path = projected(tmp_path / "b.tif", "EPSG:3031", -90, 0, lambda lat, lon: 2000 + 100 * (lat + 90), 2000)
    assert_allclose(heights([path], grid_of(-180, 180, -88, -88, 1)), 2204, atol=1)


def test_a_projected_netcdf(tmp_path):
    path = projected(tmp_path / "dem.tif", "EPSG:32647", 30.5, 100.5, slope)
    xr.load_dataarray(path, engine="rasterio").squeeze(drop=True).to_netcdf(tmp_path / "dem.nc")
    assert_allclose(heights([tmp_path / "dem.nc"], GRID), EXPECTED, atol=0.5)


def test_geotiff_with_packing_feet_or_a_mask(tmp_path):
    path = sampled_tif(tmp_path / "a.tif", lambda lat, lon: (slope(lat, lon) / 0.3048 - 50) * 2, 100, 101, 30, 31, 0.01)
    with rasterio.open(path, "r+") as file:
        file.scales, file.offsets, file.units = [0.5], [50], ["ft"]
    assert_allclose(heights([path], GRID), EXPECTED, atol=0.1)
    values = np.tile(np.int16([700, 0]), (100, 50))
    with rasterio.open(path := write_tif(tmp_path / "b.tif", values, 100, 31, 0.01), "r+") as file:
        file.write_mask(values > 0)
    assert_allclose(heights([path], GRID), 700, atol=0.1)


NETCDF_FORMS = {
    "plain": lambda z: z,
    "descending": lambda z: z[::-1, ::-1],
    "longitude first": lambda z: z.T,
    "GMT's x and y": lambda z: z.rename(lat="y", lon="x"),
    "single precision axes": lambda z: z.assign_coords(lat=z.lat.astype("f4"), lon=z.lon.astype("f4")),
    "beside other variables": lambda z: xr.Dataset({"tid": z * 0, "elevation": z}),
    "kilometres": lambda z: (z / 1000).assign_attrs(units="km"),
    "geopotential": lambda z: (z * 9.80665).expand_dims(valid_time=2).assign_attrs(units="m**2 s**-2"),
}


@pytest.mark.parametrize("form", NETCDF_FORMS.values(), ids=NETCDF_FORMS)
def test_netcdf_forms(tmp_path, form):
    form(RELIEF).to_netcdf(tmp_path / "dem.grd")
    assert_allclose(heights([tmp_path / "dem.grd"], GRID), EXPECTED, atol=0.1)


def halved(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


BAD_FILES = {
    "empty.tif": (lambda path: path.touch(), "cannot be read"),
    "N30E100.hgt": (lambda path: path.write_bytes(bytes(100_000)), "must be whole"),
    "renamed.hgt": (lambda path: path.write_bytes(bytes(2 * 1201**2)), "keep a name"),
    "cut.tif": (lambda path: halved(sampled_tif(path, slope, 100, 101, 30, 31, 0.01)), "cannot be read"),
    "cut.zip": (lambda path: halved(zipped(path, {"N30E100.hgt": bytes(2 * 1201**2)})), "cannot be read"),
    "cut.nc": (lambda path: (RELIEF.to_netcdf(path), halved(path)), "cannot be read"),
    "classic.nc": (lambda path: (RELIEF.to_netcdf(path, format="NETCDF3_CLASSIC"), halved(path)), "cut short"),
    "cut.img": (lambda path: halved(sampled_tif(path, slope, 100, 101, 30, 31, 0.01, driver="ENVI")), "cut short"),
    "bare.tif": (lambda path: sampled_tif(path, slope, 100, 101, 30, 31, 0.01, crs=None), "no CRS"),
    "photo.tif": (lambda path: sampled_tif(path, slope, 100, 101, 30, 31, 0.01, count=3), "3 bands"),
    "t2m.nc": (lambda path: RELIEF.assign_attrs(units="K").to_netcdf(path), "'K'"),
    "levels.nc": (lambda path: RELIEF.expand_dims(level=[500, 850]).to_netcdf(path), "depends on level"),
    "z500.nc": (lambda path: RELIEF.expand_dims(pressure_level=[500]).to_netcdf(path), "depends on pressure_level"),
    "metres.nc": (lambda path: RELIEF.assign_coords(lat=RELIEF.lat * 1e5).to_netcdf(path), "not ordered latitudes"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_files_are_refused_by_name_and_cause(tmp_path, name):
    write, cause = BAD_FILES[name]
    write(tmp_path / name)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        heights([tmp_path / name], GRID)


def test_everest_against_a_plain_mean(real_data):
    path = real_data / "terrain/N27E086.hgt"
    posts = np.ma.masked_equal(np.fromfile(path, ">i2").reshape(1201, 1201), -32768)
    result = heights([path], grid_of(86, 87, 27, 28, 0.25))
    for row, column in np.ndindex(5, 5):
        down, across = (slice(max(at - 150, 0), at + 151) for at in (1200 - 300 * row, 300 * column))
        assert result[row, column] == pytest.approx(posts[down, across].mean(), abs=3)


def test_real_neighbours_one_of_them_zipped(real_data):
    grid = grid_of(10.25, 11.75, 0.25, 0.75, 0.25)
    etopo = heights([real_data / "terrain/etopo10m_48.nc"], grid)
    assert np.abs(heights([real_data / "terrain/N00E01*"], grid) - etopo).mean() < 20


def test_era5_orography_is_geopotential(real_data):
    path, grid = real_data / "terrain/era5-orography.nc", grid_of(80, 110, 25, 35, 0.25)
    z = xr.load_dataset(path).z[0].sel(latitude=grid.lat, longitude=grid.lon)
    assert_allclose(heights([path], grid), z / 9.80665, atol=0.01)


def test_srtm15_is_checked_cached_and_identified(tmp_path, monkeypatch):
    monkeypatch.setenv("TMGRID_WAIT_SCALE", "0")
    packing = {"dtype": "int16", "scale_factor": 0.5, "_FillValue": -32768, "zlib": True}
    RELIEF.to_netcdf(tmp_path / "relief.grd", encoding={"z": packing})
    content = (tmp_path / "relief.grd").read_bytes()
    with serve_files({srtm15.FILE: b"<html>moved</html>", "other.grd": content}) as server:
        settings = Srtm15(source="srtm15", url=server.url)
        with pytest.raises(TryLaterError, match="not the expected file"):
            node_heights(settings, GRID)
        server.files[srtm15.FILE] = content
        first = node_heights(settings, GRID)
        asked = len(server.requests)
        assert_array_equal(node_heights(settings, GRID).height, first.height)
        assert len(server.requests) == asked
        assert node_heights(Srtm15(source="srtm15", url=f"{server.url}/other.grd"), GRID).checksum == first.checksum
    assert_allclose(first.height, EXPECTED, atol=0.3)
    assert first.checksum == hashlib.sha256(content).hexdigest()
    assert "SRTM15+" in first.attribution
