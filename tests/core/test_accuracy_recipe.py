from pathlib import Path

import pytest

from tests.synthetic import write_recipe
from tmgrid.core.accuracy_recipe import AccuracyTrainingRecipe
from tmgrid.core.errors import RecipeError
from tmgrid.core.recipe import load_build_recipe
from tmgrid.core.recipe_file import load_recipe
from tmgrid.sources.weather.recipe_weather import provider_of

RECIPES = Path(__file__).parents[2] / "recipes"
NGL = {"source": "ngl"}


def test_the_bundled_recipes_load():
    paper = load_build_recipe(RECIPES / "accuracy-paper.yaml")
    network = paper.accuracy.models[0]
    assert (paper.constants, network.search, network.weather_units, network.terrain_units) == (
        "zhang",
        "paper",
        136,
        18,
    )
    assert round(246 * paper.accuracy.split.station_share) == 61
    training = load_recipe(RECIPES / "train-accuracy.yaml", AccuracyTrainingRecipe)
    assert [model.title for model in training.models] == ["mean", "rbf", "smooth"]


@pytest.mark.parametrize(
    ("accuracy", "message"),
    [
        ({}, "give either gnss"),
        ({"gnss": NGL, "model": "a.nc"}, "give either gnss"),
        ({"model": "a.nc", "seed": 3}, "has no effect"),
        ({"gnss": [NGL, {"source": "simulated"}]}, "cannot be mixed"),
        ({"gnss": NGL, "models": ["rbf", {"rbf": {"search": "paper"}}]}, "rbf is listed twice"),
        ({"gnss": NGL, "models": ["smoth"]}, "smooth"),
    ],
)
def test_a_bad_accuracy_section_is_refused(tmp_path, accuracy, message):
    with pytest.raises(RecipeError, match=message):
        load_build_recipe(write_recipe(tmp_path, accuracy=accuracy))


def test_the_papers_download_is_within_its_limit():
    paper = load_build_recipe(RECIPES / "accuracy-paper.yaml")
    size = 1461 * 24 * provider_of(paper).bytes_per_hour()
    assert size <= paper.weather.max_download and f"about {size / 1e9:.0f} GB" in paper.path.read_text()
