import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from tests.simulated_pairs import cmonoc_sites, fit, labelled_samples, random_sites, scores
from tmgrid.core.errors import InputError
from tmgrid.models.accuracy.clustering import best_cut, fuzzy_c_means
from tmgrid.models.accuracy.evidence import fit_by_evidence
from tmgrid.models.accuracy.held_out import CrossValidation
from tmgrid.models.accuracy.inputs import positions
from tmgrid.models.accuracy.model import AccuracyModel
from tmgrid.models.accuracy.places import count_places
from tmgrid.models.accuracy.rbf_search import Problem, ridge_weights
from tmgrid.storage.netcdf import read_netcdf, write_netcdf

TESTS = ["test_years", "test_stations"]
QUICK = {"weather_units": 12, "terrain_units": 8, "particles": 4, "iterations": 3}


@pytest.fixture(scope="module")
def samples():
    return labelled_samples(random_sites(48), "sum")


@pytest.fixture(scope="module")
def models(samples):
    paper = fit(samples, "rbf", label="paper", search="paper", **QUICK | {"particles": 30, "iterations": 120})
    return [fit(samples, "mean"), fit(samples, "rbf", **QUICK), paper, fit(samples, "smooth")]


def test_on_simulated_pairs_at_the_cmonoc_sites(real_data):
    samples = labelled_samples(cmonoc_sites(real_data), "product", hours=3)
    table = scores(samples, [fit(samples, name) for name in ("mean", "rbf", "smooth")])
    rmse = table["rmse"].unstack()[TESTS]
    assert (rmse.loc["rbf"] <= 0.6 * rmse.loc["mean"]).all()
    assert (rmse.loc["smooth"] <= rmse.loc["rbf"]).all()
    assert table["interval_coverage"].unstack()[TESTS].stack().between(0.85, 0.95).all()


def test_no_model_finds_a_pattern_in_noise():
    samples = labelled_samples(random_sites(48, seed=1), "nothing", site_scatter=0)
    paper = fit(samples, "rbf", label="paper", search="paper", particles=20, iterations=60)
    models = [fit(samples, "mean"), fit(samples, "rbf", particles=4, iterations=3), paper, fit(samples, "smooth")]
    rmse = scores(samples, models)["rmse"].unstack()[TESTS]
    assert (rmse <= 1.1 * rmse.loc["mean"]).all(axis=None)


def test_every_model_learns_from_a_small_network(samples, models):
    rmse = scores(samples, models)["rmse"].unstack()[TESTS]
    assert (rmse.drop("mean") < 0.7 * rmse.loc["mean"]).all(axis=None)


def with_targets(samples, rms=None, bias=None):
    """Noise of each sample's own, and of each month's, around some laws."""
    rng, month = np.random.default_rng(0), pd.factorize(samples["time"])[0]
    noise = rng.normal(0, 1, (2, len(samples))) + rng.normal(0, 1, (2, month.max() + 1))[:, month]
    return samples.assign(
        ztd_rms=(15 if rms is None else rms) + noise[0], ztd_bias=(0 if bias is None else bias) + noise[1]
    )


def test_the_line_is_least_squares_on_the_mean_delay(samples):
    training = samples[samples["test_set"] == "train"]
    expected = np.polyval(np.polyfit(training["ztd_mean"], training["ztd_rms"], 1), training["ztd_mean"])
    np.testing.assert_allclose(
        fit(samples, "line").predict(training)["ztd_rms"], expected.clip(training["ztd_rms"].min())
    )


def test_smooth_is_only_as_flexible_as_held_out_stations_ask(samples, models):
    assert models[-1].kind == "smooth"
    assert fit(with_targets(samples, rms=5 * samples["ztd_mean"]), "smooth").kind == "line"
    sites = random_sites(200).assign(lat=lambda sites: 25 + sites["lat"] / 5, lon=lambda sites: 85 + sites["lon"] / 5)
    dense = labelled_samples(sites, "nothing", hours=24).query("month == 1")
    waves = 15 + 4 * np.sin(dense["lat"] + dense["lon"]) * np.cos(dense["lat"] - dense["lon"] / 2)
    model, unseen = fit(with_targets(dense, rms=waves), "smooth"), dense["test_set"] == "test_stations"
    assert model.kind == "local"
    assert (model.predict(dense)["ztd_rms"] - waves)[unseen].std() < 0.6 * waves.std()


def test_the_mean_error_is_estimated_only_where_it_helps(samples, tmp_path):
    assert fit(with_targets(samples), "mean").predict(samples)["ztd_bias"].isna().all()
    of_stations = pd.Series(np.random.default_rng(1).normal(0, 5, 48), samples["station"].unique())
    assert fit(with_targets(samples, bias=samples["station"].map(of_stations)), "mean").bias is None

    law = 20 * (samples["ztd_mean"] - 2)
    fit(with_targets(samples, bias=law), "mean").save(tmp_path / "model.nc")
    model = AccuracyModel.load(tmp_path / "model.nc")
    estimates = model.predict(samples)
    assert (estimates["ztd_bias"] - law)[samples["test_set"] == "test_stations"].abs().mean() < 0.5
    assert estimates["ztd_bias"].isna().equals(estimates["unfamiliar"] == 1)
    assert model.predict(samples.assign(lat=-40))["ztd_bias"].isna().all()


def test_a_file_gives_back_the_model(samples, models, tmp_path):
    for model in models:
        model.save(tmp_path / "model.nc")
        loaded = AccuracyModel.load(tmp_path / "model.nc")
        assert loaded.label == model.label
        pd.testing.assert_frame_equal(loaded.predict(samples), model.predict(samples))
    write_netcdf(read_netcdf(tmp_path / "model.nc").drop_vars("stations"), tmp_path / "cut.nc")
    with pytest.raises(InputError, match="cut.nc: not an accuracy model"):
        AccuracyModel.load(tmp_path / "cut.nc")


def test_the_same_seed_gives_the_same_model(samples, models):
    assert fit(samples, "rbf", **QUICK).label == models[1].label != fit(samples, "rbf", seed=1, **QUICK).label


def test_wild_inputs_are_flagged_and_never_give_a_negative_value(samples, models):
    usual = samples[samples["test_set"] == "train"]
    for model in models:
        assert not model.predict(usual)["unfamiliar"].any()
        for change in ({"height": 30_000}, {"es_mean": -90}, {"lat": -40}, {"far_std": 0, "near_std": 9000}):
            estimates = model.predict(usual.assign(**change))
            assert estimates["unfamiliar"].all()
            assert estimates.eval("0 < ztd_rms_low <= ztd_rms <= ztd_rms_high < 100").all()


def test_a_row_that_lacks_a_feature_gets_nan(samples, models):
    estimates = models[0].predict(samples.assign(ts_std=samples["ts_std"].mask(samples.index == 3)))
    assert estimates.isna().all(axis=1).equals(pd.Series(samples.index == 3))


def test_a_season_that_was_not_seen(samples):
    winter = fit(samples[samples["month"].isin([12, 1, 2])], "mean")
    assert not winter.seen_every_season
    assert winter.predict(samples[samples["month"] == 1].assign(month=7))["unfamiliar"].all()
    assert fit(samples[samples["month"].isin([2, 3, 8, 9])], "mean").seen_every_season
    lone = samples["month"].isin([2, 3, 8]) | (samples["station"] == samples.query("test_set == 'train'").station.min())
    assert not fit(samples[lone], "mean").seen_every_season


def test_a_network_across_the_date_line_is_like_any_other(samples, models):
    moved = samples.assign(lon=(samples["lon"] + 80 + 180) % 360 - 180)
    estimates = fit(moved, "rbf", **QUICK).predict(moved)
    np.testing.assert_allclose(estimates, models[1].predict(samples), rtol=1e-3, atol=1e-6)


def test_distance_is_along_the_ground(samples, models):
    north = samples[samples["test_set"] == "train"].nlargest(1, "lat")
    assert models[0].predict(north.assign(lat=90))["station_distance"].item() == pytest.approx(
        (90 - north["lat"].item()) * 111.195, rel=1e-5
    )


def test_stations_in_one_town_are_one_place_and_share_a_fold(samples):
    twins = pd.concat([samples, samples.assign(lat=samples["lat"] + 0.02)], ignore_index=True)
    assert count_places(twins) == count_places(samples)
    fold = CrossValidation(twins, np.random.default_rng(0)).folds["place"].to_numpy()
    assert np.array_equal(*np.split(fold, 2))
    points = positions(twins)
    assert np.median(np.linalg.norm(points[fold == 0, None] - points[fold != 0], axis=2).min(axis=1)) > 150


def test_clustering_finds_well_separated_groups():
    rng = np.random.default_rng(0)
    truth = np.array([(x, y) for x in range(4) for y in range(3)], float)
    points = truth.repeat(30, axis=0) + rng.normal(0, 0.04, (360, 2))
    start = best_cut(points, 8, 20)
    assert len(start) == 12
    centres = fuzzy_c_means(points, start + rng.normal(0, 0.15, start.shape))
    assert np.linalg.norm(centres[:, None] - truth, axis=2).min(axis=0).max() < 0.03


def test_the_weights_are_those_of_ridge_regression():
    rng = np.random.default_rng(0)
    problem = Problem(rng.random((200, 5)), rng.random((9, 3)), rng.integers(9, size=200), rng.random(200))
    widths = rng.uniform(0.3, 1, 8)
    u, v = np.exp(-problem.weather / 2 / widths[:5] ** 2), np.exp(-problem.terrain / 2 / widths[5:] ** 2)
    design = (u[:, :, None] * v[problem.site, None]).reshape(200, 15)
    expected = Ridge(1e-3 * (design**2).sum(), fit_intercept=False).fit(design, problem.target - problem.target.mean())
    np.testing.assert_allclose(ridge_weights(problem, widths, 1e-3).ravel(), expected.coef_, rtol=1e-7)


def test_the_evidence_keeps_what_matters_and_finds_the_sites_variance():
    rng = np.random.default_rng(0)
    site, useful, useless = np.arange(400).repeat(10), rng.normal(size=(4000, 2)), rng.normal(size=(4000, 30))
    target = 3 + useful @ [1, -2] + rng.normal(0, 0.5, 400)[site] + rng.normal(0, 0.3, 4000)
    found = fit_by_evidence([useful, useless], site, target)
    np.testing.assert_allclose(found.coefficients[:2], [1, -2], atol=0.02)
    assert np.abs(found.coefficients[2:]).max() < 0.005
    assert (found.intercept, found.offset_variance) == pytest.approx((3, 0.25), abs=0.06)


def by_the_manual(path, prefix, row):
    """One row's estimate, from nothing but the file and the layout in docs/accuracy.md."""
    file = read_netcdf(path)
    v = {name.removeprefix(prefix): file[name].values for name in file if name.startswith(prefix)}
    kind = file.attrs["kind"] if prefix == "estimator_" else "local"
    if kind == "mean":
        return v["value"]
    if kind == "line":
        return np.clip(v["intercept"] + v["slope"] * row["ztd_mean"], v["lowest"], v["highest"])
    if kind == "local":
        x = np.clip(row["ztd_mean"], v["inputs_low"], v["inputs_high"])
        x = (x - v["inputs_scaling_mean"]) * v["inputs_scaling_factor"]
        lat, lon = np.radians([row["lat"], row["lon"]])
        p = 6371 * np.array([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
        to_knots, to_sites = (np.linalg.norm(v[name] - p, axis=1) for name in ("knots", "sites"))
        total = v["intercept"] + np.append(x, np.exp(-((x - np.arange(-2, 3)) ** 2) / 2)) @ v["curve"]
        total += v["knot_weights"] @ np.exp(-to_knots / 300)
        total += np.exp(-((to_sites.min() / 10) ** 2)) * v["site_offsets"][to_sites.argmin()]
        return np.clip(total, v["lowest"], v["highest"])
    statistics = "std", "cutting_depth", "relief", "roughness", "variation"
    terrain = ["height", "lon", *(f"{window}_{name}" for window in ("near", "far") for name in statistics)]
    squares = []
    for group, names in {"weather": file.attrs["weather_features"].split(), "terrain": terrain}.items():
        x = (row[names].to_numpy(float) - v[f"{group}_scaling_mean"]) * v[f"{group}_scaling_factor"]
        squares.append(((x @ v[f"{group}_axes"] - v[f"{group}_centres"]) ** 2).sum(axis=1))
    weather, ground = np.split(np.exp(-np.concatenate(squares) / 2 / v["widths"] ** 2), [len(squares[0])])
    return max(v["mean"] + weather @ v["weights"] @ ground, v["lowest"])


def test_the_manual_gives_the_files_layout(samples, models, tmp_path):
    line = fit(with_targets(samples, rms=samples["ztd_rms"], bias=20 * samples["ztd_mean"] + samples["lat"]), "line")
    cases = [(model, "estimator_", "ztd_rms") for model in (line, *models[:2])] + [(line, "bias_", "ztd_bias")]
    for model, prefix, name in cases:
        model.save(tmp_path / "model.nc")
        expected = model.predict(samples)[name].dropna()[::301]
        found = [by_the_manual(tmp_path / "model.nc", prefix, samples.loc[row]) for row in expected.index]
        assert len(found) > 2 and found == pytest.approx(list(expected))


@pytest.mark.parametrize("months", [1, 2])
def test_the_smallest_network_with_constant_samples_gets_that_constant(samples, months):
    few = samples[samples["test_set"] == "train"].query(f"month <= {months}").groupby("time").head(5)
    model = fit(few.assign(ztd_rms=7.0, ztd_bias=0.0, ztd_mean=2.4), "smooth")
    estimates = model.predict(samples)
    np.testing.assert_allclose(estimates[["ztd_rms", "ztd_rms_low", "ztd_rms_high"]], 7)
    assert estimates["ztd_bias"].isna().all()
