import random

import pytest

from tests.fuzzing import PARSERS, try_one
from tests.samples import saved


@pytest.mark.parametrize("parser", PARSERS)
def test_a_damaged_file_gives_a_result_or_an_error_that_names_it(tmp_path, parser):
    read, name, texts = PARSERS[parser]
    assert all(read(saved(tmp_path, text, name)) is not None for text in texts)
    generator = random.Random(0)
    for _ in range(120):
        try_one(parser, tmp_path, generator)
