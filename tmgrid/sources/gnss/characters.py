"""Text in columns as an array of bytes (line, character), whose numbers are read for all lines at once."""

from itertools import repeat

import numpy as np

_WIDEST_LINE, _WIDEST_WORD, _MOST_DIGITS = 500, 60, 12
_POWERS = 10.0 ** np.arange(14, -1, -1)  # 15 digits are exact in a float


def of_lines(block: str) -> np.ndarray | None:
    """Each line ends in a blank. None unless the text is printable ASCII, in lines of a usual length."""
    content = block.encode()
    characters, length = np.frombuffer(content, np.uint8), content.find(b"\n") + 1
    ends = characters == ord("\n")
    count = np.count_nonzero(ends)
    if np.count_nonzero(characters.view(np.int8) < ord(" ")) > count:  # signed, so that this counts non-ASCII too
        return None
    if not count or length * count != len(content) or not ends[length - 1 :: length].all():
        lines = content.rstrip().split(b"\n")
        if (length := max(map(len, lines)) + 1) > _WIDEST_LINE:
            return None
        characters = np.array(lines, f"S{length}").view(np.uint8)
    return characters.reshape(-1, length)


def of_words(words: list[str]) -> np.ndarray:
    """Aligned on the right. Zero bytes, and the end of an overlong word, become marks that no number has."""
    if max(map(len, words), default=0) > _WIDEST_WORD:
        words = [word[:_WIDEST_WORD] + "?" * (len(word) > _WIDEST_WORD) for word in words]
    encoded = "\n".join(words).replace("\0", "?").encode().split(b"\n")[: len(words)]
    width = max([1, *map(len, encoded)])
    return np.frombuffer(b"".join(map(bytes.rjust, encoded, repeat(width))), np.uint8).reshape(-1, width)


def as_words(characters: np.ndarray) -> np.ndarray:
    return characters.view(f"S{characters.shape[1]}").ravel()


def fields(characters: np.ndarray) -> np.ndarray | None:
    """Where each field starts and ends, if every line has one word in each."""
    filled = characters > ord(" ")
    used, flat = filled.any(axis=0), filled.ravel()
    edges = np.flatnonzero(np.append(used, False) != np.append(False, used)).reshape(-1, 2)
    aligned = np.logical_or.reduceat(filled.all(axis=0), edges[:, 0]).all()
    return edges if aligned and np.count_nonzero(flat[:-1] > flat[1:]) == len(filled) * len(edges) else None


def decimals(characters: np.ndarray) -> np.ndarray | None:
    """Numbers such as -12.5, or None unless all are that plain, and end with as many decimals."""
    places = characters.T.copy()
    point = characters[:1].tobytes().find(b".")
    if point >= 0:
        if (places[point] != ord(".")).any():
            return None
        places = np.concatenate([places[:point], places[point + 1 :]])
    figures, blank, minus = places - ord("0"), places == ord(" "), places == ord("-")
    is_digit, units = figures < 10, max(point, 0) - 1
    plain = 0 < len(places) <= _MOST_DIGITS and point != 0 and is_digit[units:].all()
    if not (plain and (is_digit | blank | minus).all() and (is_digit[1:] | blank[:-1]).all()):
        return None
    values = _POWERS[-len(places) :] @ (figures * is_digit) / 10 ** (len(places) - point if point > 0 else 0)
    return np.negative(values, out=values, where=minus.any(axis=0))


def digits(characters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each word's shape, with 0 for every digit, and its last 15 characters as a number, with 0 for all but digits."""
    values = characters - ord("0")
    values *= values < 10
    last = values[:, -len(_POWERS) :]
    return as_words(characters - values), (last @ _POWERS[-last.shape[1] :]).astype(np.int64)
