import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import tmgrid
from tests.products import put
from tests.synthetic import hours, weather, write_recipe
from tmgrid.cli import main
from tmgrid.core.errors import InputError
from tmgrid.core.recipe import load_build_recipe
from tmgrid.core.variables import COLUMN
from tmgrid.storage.zarr_files import write_zarr

STATIONS = pd.DataFrame(
    {"station": ["KEPT", "NEW"], "lat": [30.2, 30.6], "lon": [105.3, 105.9], "height": [500.0, 200]}
)
ZARR = {"directory": "out", "formats": ["zarr"]}


def prepared(folder, **keys):
    STATIONS[:1].to_csv(folder / "kept.csv", index=False)
    recipe = write_recipe(folder, **{"resolutions": [1.0, 0.5], "stations": "kept.csv", "output": ZARR} | keys)
    weather(hours("2020-01-01", 8, "6h")).to_netcdf(folder / "era5/a.nc")
    return recipe


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A product whose weather files are gone, and what they gave before the build."""
    folder = tmp_path_factory.mktemp("stored")
    recipe = prepared(folder)
    before = tmgrid.points(recipe, STATIONS)
    assert not (folder / "out").exists()
    tmgrid.build_products(recipe)
    at_hand = tmgrid.points(recipe, STATIONS)
    (folder / "era5/a.nc").unlink()
    return recipe, before, at_hand


def test_kept_series_come_first_then_integration_then_the_store(stored):
    recipe, before, at_hand = stored
    after = tmgrid.points(recipe, STATIONS)
    assert before["method"].tolist() == ["integrated"] * 16
    assert at_hand["method"].tolist() == ["kept"] * 8 + ["integrated"] * 8
    assert after["method"].tolist() == ["kept"] * 8 + ["carried"] * 8
    for name, variable in COLUMN.items():
        np.testing.assert_allclose(at_hand[name], before[name], atol=variable.tolerance / 10)
        rtol = 0.05 * (name == "es")  # one level's humidity says little of another's
        np.testing.assert_allclose(after[name], before[name], atol=variable.tolerance * 4, rtol=rtol)
    assert (after["height_carried"][:8] == 0).all() and after["height_carried"][8:].between(50, 300).all()
    assert (after["ztd_carry_error"][8:] > 0).all() and (after["status"] == 2).all()


def test_at_a_node_and_its_height_the_store_comes_back(stored):
    node = tmgrid.open_product(stored[0]).sel(lat=30.5, lon=104.5)
    place = pd.DataFrame({"station": ["A"], "lat": 30.5, "lon": 104.5 - 360, "height": float(node["height"])})
    table = tmgrid.points(stored[0], place)
    for name, variable in COLUMN.items():
        np.testing.assert_allclose(table[name], node[name], atol=variable.tolerance / 3)


def test_stations_without_a_value_say_why(stored):
    others = pd.DataFrame({"station": ["HIGH", "AWAY"], "lat": [30.5, 10], "lon": 105.5, "height": [2600.0, 0]})
    table = tmgrid.points(stored[0], pd.concat([STATIONS, others])).groupby("station").last()
    assert table.loc[["HIGH", "AWAY"], list(COLUMN)].isna().all(axis=None)
    assert "over 2,000 m" in table["reason"]["HIGH"] and table["height_carried"]["HIGH"] > 2000
    assert "outside the region" in table["reason"]["AWAY"]
    with pytest.raises(InputError, match="no value at any station"):
        tmgrid.points(stored[0], others)


def test_start_and_end(stored):
    def times(**period):
        return tmgrid.points(stored[0], STATIONS[1:], **period)["time"].dt.strftime("%d %H").tolist()

    assert times(start="2020-01-01T18:00", end="2020-01-02T06:00") == ["01 18", "02 00", "02 06"]
    assert times(end="2020-01-01") == ["01 00", "01 06", "01 12", "01 18"]
    assert times(start="-1d") == times(start="2020-01-02") == ["02 00", "02 06", "02 12", "02 18"]
    assert times(start="-99999y") == times()
    with pytest.raises(InputError, match="no built step and no weather file from 2021-01-01"):
        times(start="2021-01-01")


def test_final_weather_beats_a_preliminary_kept_series_and_holes_stay_empty(tmp_path):
    recipe, times = prepared(tmp_path), hours("2020-01-01", 4, "6h")[[0, 1, 3]]
    weather(times, expver="0005").to_netcdf(tmp_path / "era5/a.nc")
    tmgrid.build_products(recipe)
    weather(times[:1]).to_netcdf(tmp_path / "era5/b.nc")
    table = tmgrid.points(recipe, STATIONS[:1])
    assert table["method"].tolist() == ["integrated", "kept", "", "kept"] and table["status"].tolist() == [2, 1, 0, 1]
    assert table["reason"][2] == "no weather at this step"


def test_ztd_rms_comes_from_the_land_nodes_of_its_month(stored, tmp_path):
    shutil.copytree(stored[0].parent, tmp_path / "copy")
    recipe = load_build_recipe(tmp_path / "copy" / stored[0].name)
    values = np.array([[[1, 1], [1, 1]], [[10, np.nan], [20, np.nan]]], "f4")
    axes = {"time": np.array(["2019-12", "2020-01"], "M8[ns]"), "lat": [30.0, 31], "lon": [105.0, 106]}
    dataset = xr.Dataset({"ztd_rms": (list(axes), values)}, axes, {"tmgrid_format": 1, "simulated": "all"})
    rms = dataset["ztd_rms"]
    dataset = dataset.assign(
        ztd_rms_low=rms / 2, ztd_rms_high=2 * rms, station_distance=rms + 100, unfamiliar=rms // 20
    )
    write_zarr(dataset, recipe.layout.folder(recipe.grids[0]) / "accuracy.zarr", tmp_path)
    table = tmgrid.points(recipe, STATIONS)
    assert table["ztd_rms"].tolist() == [12] * 8 + [16] * 8 and set(table["ztd_rms_basis"]) == {"simulated"}
    first = table.iloc[0]
    assert first[["ztd_rms_low", "ztd_rms_high", "station_distance", "unfamiliar"]].tolist() == [6, 24, 112, 1]
    assert tmgrid.points(recipe, STATIONS.assign(lat=30.0))["unfamiliar"].tolist() == [0] * 16


def test_the_command(stored, tmp_path):
    STATIONS.assign(tm=280.0, note="=x").to_csv(tmp_path / "s.csv", index=False)
    arguments = ["points", str(stored[0]), str(tmp_path / "s.csv"), "--start", "-1d", "-o"]
    assert main([*arguments, str(tmp_path / "s.csv")]) == 2
    assert main([*arguments, str(tmp_path / "o.csv")]) == main([*arguments, str(tmp_path / "o.nc")]) == 0
    table, dataset = pd.read_csv(tmp_path / "o.csv"), xr.load_dataset(tmp_path / "o.nc")
    assert len(table) == 8 and set(table["note"]) == {"'=x"} and set(table["tm_input"]) == {280}
    np.testing.assert_array_equal(dataset["ztd"], table["ztd"])


def real_recipe(folder, path, region, step):
    keys = {"region": dict(zip(["west", "east", "south", "north"], region)), "resolutions": [step], "output": ZARR}
    recipe = write_recipe(folder, **keys)
    (folder / "era5" / path.name).symlink_to(path)
    return recipe


@pytest.mark.parametrize(
    ("name", "region", "step"),
    [
        ("ERA-5_2018_03_27_T13_00_00.nc", (-107, -91, 16, 21.5), 0.25),
        ("ERA5_N30_N40_E120_E140_20101017_14.grb", (120, 140, 30, 40), 0.25),
        ("arizona/walnut_gulch_pl.nc", (-110.2, -109.9, 31.6, 31.9), 0.1),
        ("era5_tl31_19590102T00.nc", (-180, 180, -80, 80), 2),
        ("hainan/hisy.nc", (109, 110, 18, 19), 0.25),
    ],
)
def test_carrying_over_500_m_is_close_to_full_integration(real_data, tmp_path, name, region, step):
    recipe = real_recipe(tmp_path, real_data / "era5" / name, region, step)
    tmgrid.build_products(recipe)
    nodes, random = tmgrid.open_product(recipe)["height"].to_dataframe().reset_index(), np.random.default_rng(0)
    nodes = nodes.sample(500, replace=True, random_state=0)[["lat", "lon", "height"]]
    stations = nodes.assign(station=np.arange(500).astype(str), height=nodes["height"] + random.uniform(-500, 500, 500))
    full = tmgrid.points(recipe, stations)
    shutil.rmtree(tmp_path / "era5")
    carried = tmgrid.points(recipe, stations)
    assert set(full["method"]) == {"integrated"} and set(carried["method"]) == {"carried"}
    tm, ztd = (np.sqrt(np.mean((carried[name] - full[name]) ** 2)) for name in ("tm", "ztd"))
    print(f"{name}: {tm:.2f} K, {ztd * 1000:.2f} mm")
    assert tm < 0.5 and ztd < 0.003


@pytest.fixture
def hainan(real_data, tmp_path, monkeypatch):
    monkeypatch.setenv("TMGRID_GEOID_GRID", str(real_data / "terrain/egm96_15.gtx"))
    return real_recipe(tmp_path, real_data / "era5/hainan/hisy.nc", (109, 110, 18, 19), 0.25)


def test_hisy_against_gnss(real_data, hainan):
    delays, stations = real_data / "gnss/hisy-2020-01-01.csv", real_data / "gnss/cmonoc-stations.csv"
    era5 = tmgrid.points(hainan, stations).query("station == 'HISY'").reset_index()
    gnss = tmgrid.pwv(delays, recipe=hainan, stations=stations)
    assert era5["time"].equals(gnss["time"])
    ztd, pwv = 1000 * (era5["ztd"] - gnss["ztd"]), gnss["pwv"] - era5["pwv"]
    for name, error in {"ZTD, ERA5 - GNSS": ztd, "PWV, GNSS - ERA5": pwv}.items():
        print(
            f"{name}: bias {error.mean():.2f} mm, RMS {np.sqrt(np.mean(error**2)):.2f} mm, of {era5['pwv'].mean():.1f}"
        )
    assert np.sqrt(np.mean(ztd**2)) < 9 and np.sqrt(np.mean(pwv**2)) < 1.5


def test_pwv_over_the_sea_against_era5s_own(real_data, hainan):
    own = xr.load_dataset(real_data / "era5/hainan/hisy_msl.nc")["tcwv"].sel(latitude=18)
    sea = pd.DataFrame({"station": list("ABCDE"), "lat": 18.0, "lon": own["longitude"].values, "height": 0.0})
    error = tmgrid.points(hainan, sea)["pwv"] - own.values.T.ravel()
    print(f"PWV - tcwv: bias {error.mean():.2f} mm, RMS {np.sqrt(np.mean(error**2)):.2f} mm, of {own.mean():.1f}")
    assert np.sqrt(np.mean(error**2)) < 0.5


@pytest.mark.parametrize("name", ["era5/a.nc", "relief/tiles/a.nc"])
@pytest.mark.parametrize(("home", "relief"), [("plain", "relief"), ("copy [2]", "relief"), ("plain", "rel*")])
def test_an_input_within_a_named_folder_is_never_the_output(tmp_path, capsys, name, home, relief):
    (tmp_path := tmp_path / home).mkdir()
    folders = {"weather": {"source": "files", "paths": ["era5"]}, "terrain": {"source": "files", "paths": [relief]}}
    recipe = write_recipe(tmp_path, **folders)
    (tmp_path / "relief/tiles").mkdir(parents=True)
    content = put(tmp_path, "a.nc", "2020-01-01", 2).read_bytes()
    (tmp_path / "relief/tiles/a.nc").write_bytes(content)
    (tmp_path / "stations.csv").write_text("station,lat,lon,height\nCHDU,30.64,104.06,520\n")
    assert main(["points", str(recipe), str(tmp_path / "stations.csv"), "-o", str(tmp_path / name)]) == 2
    assert "is an input" in capsys.readouterr().err and (tmp_path / name).read_bytes() == content
