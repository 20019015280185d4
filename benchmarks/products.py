"""Recipes over simulated weather, and the cost of building them."""

import shutil
from pathlib import Path
from statistics import median

import yaml

from benchmarks.harness import Seconds, Work, command, python, seconds
from benchmarks.weather import CHINA


def recipe(work: Path, name: str, paths: list[Path], **keys: object) -> Path:
    content = {
        "name": "simulated",
        "region": CHINA,
        "resolutions": [1.0, 0.25],
        "weather": {"source": "files", "paths": list(map(str, paths))},
        "terrain": {"source": "bundled"},
        "output": {"directory": f"{name}.out", "formats": ["zarr", "netcdf"]},
    }
    (work / f"{name}.yaml").write_text(yaml.safe_dump(content | keys))
    return work / f"{name}.yaml"


def fresh_build(path: Path) -> Work:
    def run() -> Seconds:
        shutil.rmtree(path.with_suffix(".out"), ignore_errors=True)
        return Seconds(seconds(command("build", path)))

    return run


def each_added_day(work: Path, days: list[Path], repeats: int = 3, **keys: object) -> Work:
    """The median time for all the days, less that for one, over the days added."""

    def run() -> Seconds:
        builds = [fresh_build(recipe(work, name, paths, **keys)) for name, paths in (("one", days[:1]), ("all", days))]
        one, every = map(median, zip(*([seconds(build) for build in builds] for _ in range(repeats))))
        return Seconds((every - one) / (len(days) - 1))

    return run


def plain_script(source: Path, repeats: int = 3) -> Work:
    """Its imports do not count."""
    target = source.with_name("plain-output")
    return lambda: Seconds(median(float(python("-m", "benchmarks.baseline", source, target)) for _ in range(repeats)))
