import random
import re

import pytest

from tests.fuzzing import PARSERS, try_content, try_one
from tests.samples import saved


@pytest.mark.parametrize("parser", PARSERS)
def test_a_damaged_file_gives_a_result_or_an_error_that_names_it(tmp_path, parser):
    read, name, texts = PARSERS[parser]
    assert all(read(saved(tmp_path, text, name)) is not None for text in texts)
    generator = random.Random(0)
    for _ in range(120):
        try_one(parser, tmp_path, generator)


TIMES_IN_PARTS = [
    f"{header},ztd\n{row},2.4\n{row},2.5\n"
    for header, row in {
        "year,month,day,hour,minute,second": "2020,1,1,1,0,0",
        "year,doy,second": "2020,1,30",
        "year": "2020.5",
        "decimal_year": "2020.5",
        "mjd": "58849.5",
        "time (unix),ts (F),rh (fraction),ps (kPa),height (km)": "1577836800,60,0.5,100,0.1",
    }.items()
]


@pytest.mark.parametrize("parser", [name for name in PARSERS if name != "recipe"])
def test_no_number_overflows(tmp_path, parser):
    for text in TIMES_IN_PARTS if parser == "table" else PARSERS[parser][2]:
        for number in re.finditer(r"-?\d+(\.\d+)?", text):
            for huge in ("1.7e308", "-inf"):
                changed = text[: number.start()] + huge.rjust(len(number[0])) + text[number.end() :]
                try_content(parser, tmp_path, changed.encode())
