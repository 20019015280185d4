"""The manual's `sh` and `python` blocks run, page by page, after the README's demo; and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.standins import serve_files

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
SERVICES = "CDS", "ARCO", "IGRA", "WYOMING", "SRTM15", "GEOID", "GPT3", "NGL"


def examples(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def run(language, code, folder):
    with serve_files({}) as nothing:
        environment = os.environ | {f"TMGRID_{service}_URL": nothing.url for service in SERVICES}
        environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
        environment["TMGRID_CACHE_DIR"] = str(folder / "cache")
        command = ["bash", "-euo", "pipefail", "-c", code] if language == "sh" else [sys.executable, "-c", code]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, f"{code}\n{done.stderr}"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    run("sh", "tmgrid init recipes; tmgrid build recipes/demo.yaml", folder)
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(demo, tmp_path, page):
    if any("gdal" in code for _, code in examples(page)) and not shutil.which("gdalinfo"):
        pytest.skip("GDAL's programs are not installed")
    folder = shutil.copytree(demo, tmp_path / "work")
    for language, code in examples(page):
        run(language, code, folder)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
