import numpy as np
import pytest

from tmgrid.sources.gnss.characters import decimals, fields, of_lines, of_words


@pytest.mark.parametrize("places", [0, 1, 6])
def test_decimals_are_exactly_what_float_reads(places):
    random = np.random.default_rng(0)
    words = [f"{value:.{places}f}" for value in random.normal(size=500) * 10 ** random.uniform(-3, 5, 500)]
    assert decimals(of_words(words)).tolist() == list(map(float, words))


@pytest.mark.parametrize(
    "word", ["1-2.5", "--2.5", "1 2.5", "-.5", "2.55", "125", "1e2.5", "***.*", "", "9" * 15 + ".5"]
)
def test_other_words_are_left_to_float(word):
    assert decimals(of_words(["12.5", word])) is None


def test_fields_need_one_word_from_every_line():
    assert fields(of_lines("A   1.5\nBB 12.5  \n\n")).tolist() == [[0, 2], [3, 7]]
    assert fields(of_lines("1 2   3\n123    \n")) is None
