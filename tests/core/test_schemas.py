import json

import pytest
from jsonschema import Draft202012Validator

from scripts.write_schemas import FOLDER, schemas
from tmgrid.core.recipe_yaml import read_yaml


def test_the_published_schemas_are_current():
    for path, schema in schemas().items():
        assert json.loads(path.read_bytes()) == schema, "run python scripts/write_schemas.py"


@pytest.mark.parametrize("path", sorted(FOLDER.parent.glob("recipes/*.yaml")), ids=lambda path: path.stem)
def test_an_editor_accepts_each_bundled_recipe_but_not_a_misspelt_key(path):
    recipe = read_yaml(path).data
    kind = {None: "build", "tm": "train-tm", "ztd_rms": "train-accuracy"}[recipe.get("target")]
    validator = Draft202012Validator(json.loads((FOLDER / f"{kind}.json").read_bytes()))
    validator.validate(recipe)
    assert not validator.is_valid(recipe | {"outptu": 1})
