"""The manual's `sh` and `python` blocks run, page by page, after the README's demo; and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tmgrid
from tests.standins import serve_files
from tmgrid.cli import COMMANDS
from tmgrid.core.recipe import load_build_recipe

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
SERVICES = "CDS", "ARCO", "GFS", "NOMADS", "IFS", "IGRA", "WYOMING", "SRTM15", "GEOID", "GPT3", "NGL"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def examples(page):
    return [block for block in BLOCK.findall(page.read_text("utf-8")) if block[0] in ("sh", "python")]


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def links(page):
    """The file and the anchor of each link or picture within the project."""
    found = re.findall(r'(?:\]\(|src=")(?!http)([^)"#]*)#?([^)"]*)', prose(page))
    return [((page.parent / target).resolve() if target else page, anchor) for target, anchor in found]


def run(language, code):
    """Python runs in this process, which has paid for the imports already."""
    if language == "python":
        exec(code, {"__name__": __name__})
        return
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["bash", "-euo", "pipefail", "-c", code]
    done = subprocess.run(command, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, f"{code}\n{done.stderr}"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    tmgrid.init(folder / "recipes")
    tmgrid.build_products(folder / "recipes/demo.yaml")
    return folder


@pytest.fixture
def offline(monkeypatch):
    with serve_files({}) as nothing:
        for service in SERVICES:
            monkeypatch.setenv(f"TMGRID_{service}_URL", nothing.url)
        yield


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(demo, offline, tmp_path, monkeypatch, page):
    if any("gdal" in code for _, code in examples(page)) and not shutil.which("gdalinfo"):
        pytest.skip("GDAL's programs are not installed")
    monkeypatch.chdir(shutil.copytree(demo, tmp_path / "work"))
    for language, code in examples(page):
        run(language, code)


@pytest.mark.parametrize("name", ["README.md", "README.zh.md", "docs/recipes.md"])
def test_the_recipe_to_copy_is_valid(tmp_path, name):
    blocks = BLOCK.findall((ROOT / name).read_text("utf-8"))
    recipe = tmp_path / "yunnan.yaml"
    recipe.write_text(next(code for language, code in blocks if language == "yaml"), "utf-8")
    assert load_build_recipe(recipe).name == "yunnan"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    assert len(set(anchors(page))) == len(anchors(page)), "two headings share an anchor"
    for target, anchor in links(page):
        assert target.exists(), target
        assert not anchor or anchor in anchors(target), f"{target.name}#{anchor}"


def test_pages_named_in_code_and_recipes_exist():
    for pattern in (
        "tmgrid/**/*.py",
        "tmgrid/**/*.md",
        "scripts/*.py",
        "benchmarks/*.py",
        "recipes/*",
        "matlab/*",
        "*.cff",
    ):
        for source in ROOT.glob(pattern):
            for name in re.findall(r"docs/[\w-]+\.md", source.read_text("utf-8")):
                assert (ROOT / name).exists(), f"{source} names {name}"


def test_the_api_page_has_every_function_and_command():
    named = set(re.findall(r"`(?:tmgrid\.)?(\w+)", prose(ROOT / "docs/api.md")))
    assert {*tmgrid.__all__, *COMMANDS} <= named


def test_the_changelog_and_the_citation_have_this_version():
    assert tmgrid.__version__.replace(".", "") in anchors(ROOT / "CHANGELOG.md")
    assert f"\nversion: {tmgrid.__version__}\n" in (ROOT / "CITATION.cff").read_text()
