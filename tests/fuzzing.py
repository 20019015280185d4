"""Damaged copies of the samples, for each parser. For a long run: python -m tests.fuzzing PARSER CPU_SECONDS [SEED]"""

import logging
import random
import re
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

from tests import samples
from tmgrid.core.errors import TmgridError
from tmgrid.core.recipe import BuildRecipe
from tmgrid.core.recipe_file import load_recipe
from tmgrid.sources import met
from tmgrid.sources.archives import members
from tmgrid.sources.gnss import delays
from tmgrid.sources.tables import TableOptions
from tmgrid.sources.tables.reader import parse_table


def _table(path):
    options = TableOptions(columns=["station", "time", "ztd"]) if path.stat().st_size % 8 == 0 else TableOptions()
    return [parse_table(member, [], options) for member in members(path)]


def _coordinates(path):
    return [parse_table(member, ["station", "height"], TableOptions()) for member in members(path)]


def _delays(path):
    return list(delays._tables(delays._parts([path], [], TableOptions())))  # all but the geoid


PARSERS = {
    "table": (_table, "a.csv", samples.TABLES),
    "sinex": (_delays, "a.tro", [samples.SINEX_1, samples.SINEX_2]),
    "bernese": (_delays, "a.trp", [samples.BERNESE]),
    "gamit": (_delays, "met_a", [samples.GAMIT]),
    "pride": (_delays, "ztd_a", [samples.PRIDE, samples.PRIDE_2_0]),
    "cost": (_delays, "a.dat", [samples.COST]),
    "gipsyx": (_delays, "a.tdp", [samples.GIPSYX]),
    "rtklib": (_delays, "aaaa.pos.stat", [samples.RTKLIB]),
    "coordinates": (_coordinates, "A.CRD", [samples.BERNESE_COORDINATES]),
    "suominet": (_delays, "AAAAhr_2020.plt", [samples.SUOMINET]),
    "met": (met.read_met, "aaaa0010.20m", [samples.MET_2, samples.MET_4]),
    "recipe": (lambda path: load_recipe(path, BuildRecipe), "a.yaml", [samples.RECIPE]),
}
_PIECES = [*"\n\r\t ,;:\"'#*-+./\\()[]{}&!%|<=?~\0", "", "\n\n", "0", "-1", "24", "366", "9999", "1e308", "9" * 25]
_PIECES += ["nan", "inf", "null", "true", "２", "²", "٣", "时", "\ufeff", "\u2028", "\xa0", "0001-01-01", "9999-12-31"]


def damaged_bytes(content, random):
    content = bytearray(content)
    for _ in range(random.choice([1, 1, 2, 8])):
        content[random.randrange(len(content))] = random.choice([0, 255, random.randrange(256)])
    return bytes(content)


def damaged(text, random):
    if isinstance(text, bytes):
        return damaged_bytes(text, random)
    for _ in range(random.choice([1, 1, 1, 2, 2, 3, 8])):
        parts = random.choice([list(text), re.split(r"(\W)", text), re.split(r"([\s,;])", text), text.splitlines(True)])
        if parts:
            at = random.choice([n for n, part in enumerate(parts) if part.strip()] or [0])
            other = random.choice(parts)
            choices = [random.choice(_PIECES), random.choice(_PIECES), "", other, other + parts[at], parts[at] * 300]
            parts[at] = random.choices(choices, [4, 4, 3, 3, 2, 0.3])[0]
            text = "".join(parts[: at + 1] if random.random() < 0.05 else parts)[:100_000]
    content = bytearray(text.encode())
    if content and random.random() < 0.05:
        content[random.randrange(len(content))] = random.randrange(256)
    return bytes(content)


def try_one(parser, folder, random):
    try_content(parser, folder, damaged(random.choice(PARSERS[parser][2]), random))


def try_content(parser, folder, content):
    """Returns if the parser gives a result, or an error of ours that names the file."""
    read, name, _ = PARSERS[parser]
    path = folder / name
    path.write_bytes(content)
    try:
        with warnings.catch_warnings(action="error"):
            read(path)
    except TmgridError as error:
        assert name in str(error), error


def main(parser, seconds, seed="0"):
    logging.disable()
    generator, end, count, faults = random.Random(seed), time.process_time() + float(seconds), 0, set()
    with tempfile.TemporaryDirectory() as folder:
        while time.process_time() < end:
            count, start = count + 1, time.process_time()
            try:
                try_one(parser, Path(folder), generator)
                assert time.process_time() - start < 3, "too slow"
            except Exception as error:
                frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "tmgrid" in frame.filename]
                fault = f"{type(error).__name__} at {frames[-1].filename}:{frames[-1].lineno}" if frames else str(error)
                if fault not in faults:
                    faults.add(fault)
                    print(fault, str(error)[:200], (Path(folder) / PARSERS[parser][1]).read_bytes()[:900], sep="\n  ")
    print(f"{parser}: {count} inputs in {time.process_time():.0f} s of CPU, {len(faults)} faults")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
