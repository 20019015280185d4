"""Numbers in fixed columns of text. Reading them is most of the cost of an archive, hence the kernel."""

import numpy as np

from tmgrid.physics.jit import inline, kernel

_SPACE, _MINUS, _POINT, _ZERO, _NINE, _LF, _CR = b" -.09\n\r"


@inline
def _number(text: np.ndarray, first: int, stop: int) -> float:
    value, sign, divisor, begun, past_point, ends_in_digit = 0, 1, 1, False, False, False
    for i in range(first, stop):
        character = text[np.uintp(i)]  # unsigned, to spare the test for a negative index
        ends_in_digit = _ZERO <= character <= _NINE
        if ends_in_digit:
            value, begun = 10 * value + (character - _ZERO), True
            divisor *= 10 if past_point else 1
        elif character == _MINUS and not begun:
            sign, begun = -1, True
        elif character == _POINT and not past_point:
            past_point = begun = True
        elif character != _SPACE or begun:
            break
    return sign * value / divisor if ends_in_digit else np.nan


@kernel
def _numbers(text: np.ndarray, lines: np.ndarray, spans: np.ndarray) -> np.ndarray:
    values = np.empty((len(spans), len(lines)))
    for n in range(len(lines)):
        for k in range(len(spans)):
            first, stop = lines[n, 0] + spans[k, 0], lines[n, 0] + spans[k, 1]
            values[k, n] = _number(text, first, stop) if stop <= lines[n, 1] else np.nan
    return values


def find_lines(text: bytes) -> np.ndarray:
    """The start and stop of each line that is not empty."""
    characters = np.frombuffer(text, np.uint8)
    breaks = np.flatnonzero((characters == _LF) | (characters == _CR))
    lines = np.column_stack([np.append(0, breaks + 1), np.append(breaks, len(text))])
    return lines[lines[:, 1] > lines[:, 0]]


def read_numbers(text: bytes, lines: np.ndarray, columns: list[tuple[int, int]]) -> np.ndarray:
    """Values (field, line) from each field's first to its last column, counted from 1.

    Anything but a number that ends in the last column is NaN, so a line that is cut or shifted gives no wrong value.
    """
    return _numbers(np.frombuffer(text, np.uint8), lines, np.array([(first - 1, last) for first, last in columns]))
