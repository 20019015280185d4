import datetime as dt

import pytest

from tmgrid.core.errors import RecipeError
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.recipe_file import from_arguments, load_recipe, read_choice
from tmgrid.core.recipe_yaml import read_yaml
from tmgrid.core.table_options import TableOptions

RECIPE = """\
name: box
region:
  west: 70
  east: 140
  south: 0
  north: 55
resolutions: [1.0, 0.25]
time:
  start: 2020-01-01
  end: 2020-01-31
  step: 1h
weather: {source: files, paths: [era5/*.nc]}
terrain: {source: bundled}
output: {directory: out, formats: [zarr]}
"""


@pytest.fixture
def load(tmp_path):
    def load(old="", new="", encoding="utf-8"):
        assert old in RECIPE
        (tmp_path / "r.yaml").write_bytes(RECIPE.replace(old, new).encode(encoding))
        return load_recipe(tmp_path / "r.yaml", BuildRecipe)

    return load


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("resolutions", "resolution", "line 7: resolution: is not a known key; did you mean 'resolutions'?"),
        ("  north", "  North", "line 6: region.North: is not a known key; did you mean 'north'?"),
        ("paths", "path", "line 12: weather.path: is not a known key; did you mean 'paths'?"),
        ("source: files", "sorce: files", "line 12: weather.sorce: is not a known key; did you mean 'source'?"),
        ("source: files", "source: file", "line 12: weather.source: 'file' is not known; did you mean 'files'?"),
        ("[zarr]", "[zarr, NetCDF4]", "line 14: output.formats[1]: 'NetCDF4' is not known; did you mean 'netcdf'?"),
        ("  east: 140\n", "", "line 2: region.east: is missing"),
        ("  south: 0", "  west: 0", "line 5: region.west: is a duplicate of the key on line 3"),
        ("south: 0", "south: 60", "line 5: region.south: south (60) is above north (55)"),
        ("0.25]", "0]", "line 7: resolutions[1]: 0 should be greater"),
        ("0.25]", "0.001]", "line 7: resolutions: 0.001 degrees gives"),
        ("step: 1h", "step: 0h", "line 11: time.step: '0h' is not a duration above zero"),
        ("end: 2020", "end: 2019", "line 10: time.end: the end (2019-01-31) is before the start"),
        ("01-31", "02-31", "line 10: time.end: '2020-02-31' is not a time"),
        ("west: 70", "west:", "line 3: region.west: has no value"),
        ("west: 70", "west: 70,5", "line 3: region.west: '70,5' should be a valid number"),
        ("west: 70", "west: 1:10", "line 3: region.west: '1:10' should be a valid number"),
        ("[1.0, 0.25]", "0.25", "line 7: resolutions: 0.25 should be a list"),
        ("directory: out", "directory:out", "line 14: output.directory:out: is not a key; a key ends with"),
        ("directory: out", r'directory: "out\new"', "line 14: output.directory: 'out\\new' holds a control"),
        ("directory: out", r'directory: "C:\data"', "write paths with / or in single quotes"),
        ("era5/*.nc", "*.nc", "put a value that starts with * in quotes"),
        ("  west", "\twest", "line 3: not valid YAML"),
        ("name: box", "name:\xa0box", "line 1 has a no-break space"),
        ("  east", " east", "line 4: not valid YAML"),
        ("name: box", "name: !!python/name:os.system box", "line 1: the tag"),
        ("name: box", "name: &a [*a]", "aliases expand past the limit"),
        ("name: box", "name: " + "[" * 5000, "nested over 20 deep"),
        pytest.param("name: box", "#" * 300_000, "over the limit of 200 kB", id="large"),
        (RECIPE, "target: tm\ndata: {source: igra}\n", "is a training recipe, but a build recipe is needed"),
        (RECIPE, "# nothing\n", "is empty"),
        (RECIPE, "station,lat\n", "is not a recipe"),
    ],
    ids=lambda text: text[:30],
)
def test_a_fault_is_named_with_its_file_line_and_key(load, old, new, message):
    with pytest.raises(RecipeError, match="r.yaml") as raised:
        load(old, new)
    assert message in str(raised.value)


def test_aliases_that_multiply_are_refused(load):
    levels = ["a0: &a0 [x, x]"] + [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(RecipeError, match="aliases expand past the limit"):
        load("name: box", "\n".join(levels))


def test_aliases_and_merges_work(tmp_path):
    (tmp_path / "r.yaml").write_text("a: &a {x: 1, y: 2}\nb: {y: 3, <<: *a}\nc: *a\n")
    assert read_yaml(tmp_path / "r.yaml").data == {"a": {"x": 1, "y": 2}, "b": {"x": 1, "y": 3}, "c": {"x": 1, "y": 2}}


def test_values_mean_what_they_look_like(load, tmp_path):
    assert load("west: 70", "west: 070").region.west == 70
    assert load("0.25]", "5e-1]").resolutions == [1, 0.5]
    assert [load("box", name).name for name in ("NO", "1.10", "0123", "2020")] == ["NO", "1.10", "0123", "2020"]
    assert load("directory: out", "directory: 2020").output.directory == tmp_path / "2020"
    assert load("directory: out", r"directory: a\b").output.directory == tmp_path / "a" / "b"
    assert load().time.start == dt.date(2020, 1, 1)


def test_recipes_as_editors_save_them(load):
    clean = load().model_dump()
    assert load("\n", "\r\n", "utf-8-sig").model_dump() == load(encoding="utf-16").model_dump() == clean
    with pytest.raises(RecipeError, match="line 13: is not UTF-8"):
        load("terrain:", "# 地形\nterrain:", "gb18030")


def test_the_key_that_tells_kinds_apart(tmp_path):
    (tmp_path / "r.yaml").write_text("seed: 0\ntarget: ztdrms\n")
    with pytest.raises(RecipeError, match="line 2: target: 'ztdrms' is not known; did you mean 'ztd_rms'"):
        read_choice(tmp_path / "r.yaml", "target", ["tm", "ztd_rms"], "tm")


def test_arguments_get_the_same_sentences():
    with pytest.raises(RecipeError, match="^timezone: 'CST' does not name one time zone"):
        from_arguments(TableOptions, {"timezone": "CST"})
