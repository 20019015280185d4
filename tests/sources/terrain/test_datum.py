"""Heights say their datum. The simulated geoid lies 30 m under the ellipsoid."""

import json

import numpy as np
import pyproj
import pytest
import rasterio
import rasterio.shutil
from numpy.testing import assert_allclose

import tmgrid
from tests.reliefs import grid_of, heights, relief, sampled_tif, write_hgt, write_tif
from tmgrid.core.errors import InputError, RecipeError
from tmgrid.storage.files import read_json

GRID = grid_of(100.25, 100.75, 30.25, 30.75, 0.25)
ABOVE_GEOID = {"geoid": 1000, "ellipsoid": 1030}
ESRI_VERTICAL = (
    'VERTCS["WGS_1984",DATUM["D_WGS_1984",SPHEROID["WGS_1984",6378137.0,298.257223563]],'
    'PARAMETER["Vertical_Shift",0.0],PARAMETER["Direction",1.0],UNIT["Meter",1.0]]'
)
OLD_VERTICAL = 'VERT_CS["WGS 84 (ellipsoid)",VERT_DATUM["unknown",2005],UNIT["metre",1],AXIS["Up",UP]]'
WGS84 = pyproj.CRS(4326)


@pytest.fixture(autouse=True)
def geoid(tmp_path_factory, monkeypatch, isolated):
    path = sampled_tif(tmp_path_factory.mktemp("geoid") / "geoid.tif", lambda *_: -30, -180, 180, -90, 90, 10)
    monkeypatch.setenv("TMGRID_GEOID_GRID", str(path))


def plateau(path, crs="EPSG:4326", tags=None, namespace=None, **profile):
    write_tif(path, np.full((20, 20), 1000, np.int16), 100, 31, 0.05, crs, **profile)
    with rasterio.open(path, "r+") as file:
        file.update_tags(ns=namespace, **tags or {})
    return path


@pytest.mark.parametrize(
    ("crs", "datum"),
    [
        ("EPSG:4979", "ellipsoid"),
        ("EPSG:4480", "ellipsoid"),
        (f"{WGS84.to_wkt('WKT1_ESRI')},{ESRI_VERTICAL}", "ellipsoid"),
        (f'COMPD_CS["old",{WGS84.to_wkt("WKT1_GDAL")},{OLD_VERTICAL}]', "ellipsoid"),
        ("EPSG:4326+5773", "geoid"),
        ("EPSG:4326+3855", "geoid"),
        ("EPSG:4490+5737", "geoid"),
    ],
    ids=range(7),
)
def test_a_crs_states_it(tmp_path, crs, datum):
    assert_allclose(heights([plateau(tmp_path / "dem.tif", crs)], GRID), ABOVE_GEOID[datum], atol=0.01)


def test_a_projected_crs_states_it(tmp_path):
    crs = pyproj.CRS(32647).to_3d().to_wkt()
    path = write_tif(tmp_path / "dem.tif", np.full((200, 200), 1000, np.int16), 550e3, 3470e3, 1000, crs)
    assert_allclose(heights([path], GRID), 1030, atol=0.01)


METADATA = [
    ({"vertical_datum": "WGS84"}, "ellipsoid"),
    ({"VerticalDatum": "WGS 84 Ellipsoid"}, "ellipsoid"),
    ({"geospatial_bounds_vertical_crs": "EPSG:4979"}, "ellipsoid"),
    ({"standard_name": "height_above_reference_ellipsoid"}, "ellipsoid"),
    ({"long_name": "Ellipsoidal height"}, "ellipsoid"),
    ({"units": "meters above the WGS84 ellipsoid"}, "ellipsoid"),
    ({"dem_description": "Based on another DEM, and referenced to the WGS84 ellipsoid."}, "ellipsoid"),
    ({"vertical_datum": "WGS84 / EGM96"}, "geoid"),
    ({"standard_name": "height_above_reference_ellipsoid", "long_name": "Elevation relative to sea level"}, "geoid"),
    ({"description": "Horizontal positions are referenced to the WGS84 ellipsoid."}, "geoid"),
    ({"reference": "Someone (2020), A relief on WGS84", "datum": "WGS84", "ellipsoid": "WGS84"}, "geoid"),
]


@pytest.mark.parametrize(("metadata", "datum"), METADATA)
def test_metadata_state_it(tmp_path, metadata, datum):
    posts = np.linspace(0, 1, 21)
    relief(lambda *_: 1000, 30 + posts, 100 + posts).assign_attrs(metadata).to_netcdf(tmp_path / "dem.nc")
    for path in (tmp_path / "dem.nc", plateau(tmp_path / "dem.tif", tags=metadata)):
        assert_allclose(heights([path], GRID), ABOVE_GEOID[datum], atol=0.01)


def test_a_netcdf_grid_mapping_states_it(tmp_path):
    rasterio.shutil.copy(plateau(tmp_path / "dem.tif", "EPSG:4979"), tmp_path / "gdal.nc", driver="netCDF")
    assert_allclose(heights([tmp_path / "gdal.nc"], GRID), 1030, atol=0.01)


@pytest.mark.parametrize(
    ("name", "tags", "datum"),
    [
        ("a.dem", {"reference": "WGS84"}, "ellipsoid"),
        ("a.dem", {"reference": "EGM96"}, "geoid"),
        ("a.dem.wgs84", {}, "ellipsoid"),
    ],
)
def test_isce_states_it_also_through_a_vrt(tmp_path, name, tags, datum):
    path = plateau(tmp_path / name, tags=tags, namespace="ISCE", driver="ISCE")
    (tmp_path / f"{name}.vrt").write_text(
        '<VRTDataset rasterXSize="20" rasterYSize="20"><SRS>EPSG:4326</SRS>'
        "<GeoTransform>100, 0.05, 0, 31, 0, -0.05</GeoTransform>"
        '<VRTRasterBand band="1" dataType="Int16" subClass="VRTRawRasterBand">'
        f'<SourceFilename relativeToVRT="1">{name}</SourceFilename></VRTRasterBand></VRTDataset>'
    )
    for each in (path, tmp_path / f"{name}.vrt", tmp_path):
        assert_allclose(heights([each], GRID), ABOVE_GEOID[datum], atol=0.01)


def test_the_recipe_speaks_for_silent_files_and_the_log_tells_what_was_assumed(tmp_path, caplog):
    caplog.set_level("INFO", "tmgrid")
    silent = plateau(tmp_path / "dem.tif")
    for path in (silent, write_hgt(tmp_path, 30, 100, lambda *_: 1000)):
        for datum, expected in ABOVE_GEOID.items():
            assert_allclose(heights([path], GRID, datum), expected, atol=0.01)
    assert not caplog.text
    assert_allclose(heights([silent], GRID), 1000, atol=0.01)
    assert "dem.tif: no datum is stated" in caplog.text


def test_the_recipe_does_not_overrule_a_file(tmp_path):
    stated = sampled_tif(tmp_path / "wide.tif", lambda *_: 1000, 99, 103, 29, 32, 0.075, crs="EPSG:4326+5773")
    with pytest.raises(InputError, match="wide.tif: it says .* geoid, but terrain.height_datum is ellipsoid"):
        heights([stated], GRID, "ellipsoid")
    both = heights([stated, plateau(tmp_path / "dem.tif")], grid_of(100.5, 102, 30.5, 30.5, 0.5), "ellipsoid")
    assert_allclose(both, [[1030, 1015, 1000, 1000]], atol=0.01)


def test_the_recipes_datum_for_another_file_leaves_srtm_tiles_alone(tmp_path):
    paths = [write_hgt(tmp_path, 30, 101, lambda *_: 1000), plateau(tmp_path / "dem.tif")]
    assert_allclose(heights(paths, grid_of(100.5, 101.5, 30.5, 30.5, 0.5), "ellipsoid"), [[1030, 1015, 1000]], atol=0.1)


def test_a_description_of_both_surfaces_needs_the_recipe(tmp_path):
    path = plateau(tmp_path / "dem.tif", tags={"description": "ellipsoidal heights, converted with EGM96"})
    with pytest.raises(InputError, match="dem.tif.*set terrain.height_datum"):
        heights([path], GRID)
    assert_allclose(heights([path], GRID, "ellipsoid"), 1030, atol=0.01)


@pytest.mark.parametrize("sea", [0, -30, -9999])
def test_the_sea_in_an_ellipsoidal_relief_lies_at_zero(tmp_path, sea):
    path = sampled_tif(tmp_path / "dem.tif", lambda *_: sea, -141, -139, 9, 11, 0.05, crs="EPSG:4979")
    assert_allclose(heights([path], grid_of(-140, -140, 10, 10, 0.5)), 0, atol=0.01)


def test_terrain_height_takes_the_datum(tmp_path):
    box = {"west": 100.5, "east": 100.5, "south": 30.5, "north": 30.5, "resolution": 0.5}
    path = plateau(tmp_path / "dem.tif")
    assert tmgrid.terrain_height(**box, paths=path, height_datum="ellipsoid").item() == pytest.approx(1030)
    with pytest.raises(RecipeError, match="did you mean 'ellipsoid'"):
        tmgrid.terrain_height(**box, paths=path, height_datum="ellipsoidal")


def recipe_in(folder, keys=""):
    (folder / "recipe.yaml").write_text(
        "name: a\nregion: {west: 100.5, east: 100.5, south: 30.5, north: 30.5}\nresolutions: [0.5]\n"
        f"weather: {{source: demo}}\nterrain: {{source: files, paths: [dem.tif]{keys}}}\n"
        "output: {directory: out, formats: [zarr]}"
    )
    return folder / "recipe.yaml"


def test_a_product_keeps_to_its_datum(tmp_path):
    plateau(tmp_path / "dem.tif")
    tmgrid.build_products(recipe_in(tmp_path, ", height_datum: ellipsoid"))
    assert tmgrid.open_product(tmp_path / "recipe.yaml")["height"].values.item() == pytest.approx(1030)
    with pytest.raises(RecipeError, match="terrain has changed, by up to 30 m"):
        tmgrid.build_products(recipe_in(tmp_path))


@pytest.mark.parametrize("case", ["silent", "gone", "misread"])
def test_a_product_of_the_first_release_is_refused_only_if_its_heights_are_wrong(tmp_path, monkeypatch, case):
    path = plateau(tmp_path / "dem.tif", tags={"vertical_datum": "ellipsoid"} if case == "misread" else None)
    with monkeypatch.context() as as_released:
        as_released.setattr("tmgrid.sources.terrain.gdal.stated_datum", lambda source: None)
        tmgrid.build_products(recipe := recipe_in(tmp_path))
    record = tmp_path / "out/0p50/.records/terrain.json"
    settings = {"source": "files", "paths": [str(path)]}
    record.write_text(json.dumps({"settings": settings, "files": read_json(record)["files"]}))
    if case == "gone":
        path.unlink()
    if case == "misread":
        with pytest.raises(RecipeError, match="misread the terrain's datum, by up to 30 m"):
            tmgrid.build_products(recipe)
    else:
        assert not tmgrid.build_products(recipe).problems
