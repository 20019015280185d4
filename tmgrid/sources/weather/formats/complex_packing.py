"""Unpacking GFS's values: GRIB 2's complex packing with spatial differencing (WMO templates 5.3 and 7.3).

A run has thousands of messages. ecCodes would parse each one's headers again, and unpack the globe past the region.
Whatever is unusual or inconsistent is left to it.
"""

import struct
from typing import NamedTuple

import numpy as np

from tmgrid.physics.jit import inline, kernel

_SECTION_5 = struct.Struct(">5xIHfHHB2xB8xIBBIBIBBB")
_DIFFERENCED = (3, 42)  # the templates of spatial differencing and of CCSDS
_ZEROS_IN_A_ROW = 400  # bytes
_WIDEST = 32  # bits
_NO_BITMAP = 255


class _Packing(NamedTuple):
    """Section 5. The values are in groups, each with a reference, a width in bits and a length."""

    points: int
    template: int
    reference: float
    binary_scale: int
    decimal_scale: int
    reference_bits: int
    missing_values: int
    groups: int
    least_width: int
    width_bits: int
    least_length: int
    length_unit: int
    last_length: int
    length_bits: int
    order: int
    start_bytes: int


def _signed(number: int, size: int) -> int:
    """GRIB keeps the sign in the first bit of `size` bytes."""
    sign = 1 << 8 * size - 1
    return sign - number if number & sign else number


def _sections(content: bytes) -> dict[int, memoryview]:
    """By number. There are none unless the message is sound and holds one field."""
    sections, start, view = {}, 16, memoryview(content)
    while content[7:8] == b"\2" and start + 5 <= len(content):
        length, number = struct.unpack_from(">IB", content, start)
        if length < 5 or number in sections:
            return {}
        sections[number] = view[start : start + length]
        start += length
    return sections if content[start:] == b"7777" else {}


def has_zeroed_codes(content: bytes) -> bool:
    """Packings that code differences have no checksum, and would carry a block of zeros on through the field."""
    sections = _sections(content)
    if not sections.keys() >= {5, 7} or int.from_bytes(sections[5][9:11]) not in _DIFFERENCED:
        return False
    return content.find(bytes(_ZEROS_IN_A_ROW), len(content) - len(sections[7])) >= 0


@inline
def _bits(data: np.ndarray, position: int, width: int) -> int:
    start, window = np.uint64(position >> 3), np.int64(0)
    for offset in range(5):
        window = window << 8 | data[start + np.uint64(offset)]
    return int(window >> (40 - (position & 7) - width) & ((1 << width) - 1))


@kernel
def _differences(data: np.ndarray, packing: _Packing, out: np.ndarray) -> bool:
    """Fill `out` with the first packed numbers, and tell whether the groups fit the data, which end in padding."""
    references = 8 * (packing.order + 1) * packing.start_bytes
    widths = references + (packing.groups * packing.reference_bits + 7) // 8 * 8
    lengths = widths + (packing.groups * packing.width_bits + 7) // 8 * 8
    position = lengths + (packing.groups * packing.length_bits + 7) // 8 * 8
    end, done = 8 * (len(data) - 5), 0
    if position > end:
        return False
    for group in range(packing.groups):
        width = packing.least_width + _bits(data, widths + group * packing.width_bits, packing.width_bits)
        units = _bits(data, lengths + group * packing.length_bits, packing.length_bits)
        length = packing.least_length + packing.length_unit * units
        if group == packing.groups - 1:
            length = packing.last_length
        if width > _WIDEST or done + length > packing.points or position + width * length > end:
            return False
        reference = _bits(data, references + group * packing.reference_bits, packing.reference_bits)
        wanted = out[done : done + length]
        for i in range(len(wanted)):
            wanted[i] = reference + _bits(data, position + i * width, width)
        position += width * length
        done += length
    return done == packing.points


@kernel
def _sum_differences(values: np.ndarray, starts: np.ndarray, least: int, reference: float, scale: float) -> None:
    number, slope = starts[-1], starts[-1] - starts[0]
    for i in range(len(starts)):
        values[i] = reference + scale * starts[i]
    for i in range(len(starts), len(values)):
        slope = np.int64(values[i]) + least + (slope if len(starts) == 2 else 0)
        number += slope
        values[i] = reference + scale * number


def first_values(content: bytes, points: int, count: int) -> np.ndarray | None:
    """The first `count` values of a message that has so many `points`, or None if it is packed in any other way."""
    sections = _sections(content)
    if not sections.keys() >= {5, 6, 7} or len(sections[5]) != _SECTION_5.size or sections[6][-1] != _NO_BITMAP:
        return None
    packing = _Packing(*_SECTION_5.unpack(sections[5]))
    is_usual = (
        (packing.template, packing.points, packing.missing_values, len(sections[6])) == (3, points, 0, 6)
        and 0 < packing.order <= min(2, count)
        and 0 < packing.start_bytes <= 4
        and 0 < packing.groups <= points
        and 0 < packing.reference_bits <= _WIDEST
        and max(packing.width_bits, packing.length_bits) <= _WIDEST
    )
    scales = _signed(packing.binary_scale, 2), _signed(packing.decimal_scale, 2)
    if not is_usual or max(map(abs, scales)) > 100:
        return None
    data, values = bytes(sections[7][5:]) + bytes(5), np.empty(count)
    if not _differences(np.frombuffer(data, np.uint8), packing, values):
        return None
    size = packing.start_bytes
    *starts, least = (int.from_bytes(data[i * size : (i + 1) * size]) for i in range(packing.order + 1))
    if max(starts) >> 8 * size - 1:  # decoders disagree on whether these have a sign
        return None
    binary, decimal = 2.0 ** scales[0], 10.0 ** -scales[1]
    _sum_differences(values, np.array(starts), _signed(least, size), packing.reference * decimal, binary * decimal)
    return values
