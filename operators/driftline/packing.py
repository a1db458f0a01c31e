"""Rows as bytes, for the log and the late-label buffer.

A row is a count of runs (uint16), then for each run its length (uint16), the float32 value that
its entries share, and three bytes for each index; all little-endian. The features of one family
share a value, so an entry costs little more than three bytes. Packed rows can be concatenated.
"""

import numpy as np

from driftline.jit import kernel
from driftline.rows import Floats, Integers, Mask, Rows

_ROW_HEADER = 2
_RUN_HEADER = 6
_INDEX_BYTES = 3
# Larger values would overflow float32 when a solver squares them.
_LARGEST_VALUE = 1.001e15


def pack_rows(rows: Rows, wanted: Mask) -> tuple[memoryview, Integers]:
    """Return the wanted rows' bytes, and where each row starts; the others take no bytes."""
    data, starts = _pack(rows.starts, rows.indices, rows.values.view(np.uint32), wanted)
    return data.data, starts


def unpack_rows(data: bytes, n_features: int) -> Rows:
    """Return the rows in `data`, or raise `ValueError` if they are damaged."""
    buffer = np.frombuffer(data, np.uint8)
    n_rows, n_entries = _measure(buffer)
    if n_rows < 0:
        raise ValueError("the packed rows are truncated")
    rows = Rows(
        np.zeros(n_rows + 1, np.int64),
        np.empty(n_entries, np.uint32),
        np.empty(n_entries, np.float32),
    )
    if not _unpack(buffer, n_features, rows.starts, rows.indices, rows.values):
        raise ValueError("a packed row has an index or a value out of range")
    return rows


@kernel
def _write(data: Integers, at: int, number: int, width: int) -> None:
    for byte in range(width):
        data[np.uint64(at + byte)] = number >> (8 * byte)


@kernel
def _read(data: Integers, at: int, width: int) -> int:
    number = 0
    for byte in range(width):
        number |= data[np.uint64(at + byte)] << (8 * byte)
    return number


@kernel
def _pack(
    starts: Integers, indices: Integers, value_bits: Integers, wanted: Mask
) -> tuple[Integers, Integers]:
    worst = _ROW_HEADER * len(wanted) + (_RUN_HEADER + _INDEX_BYTES) * (starts[-1] - starts[0])
    data = np.empty(worst, np.uint8)
    byte_starts = np.zeros(len(starts), np.int64)
    at = 0
    for row in range(len(wanted)):
        if wanted[row]:
            at += _ROW_HEADER
            entry, stop, runs = starts[row], starts[row + 1], 0
            while entry < stop:
                header, first, bits = at, entry, value_bits[entry]
                at += _RUN_HEADER
                while entry < stop and value_bits[np.uint64(entry)] == bits:
                    _write(data, at, indices[np.uint64(entry)], _INDEX_BYTES)
                    at += _INDEX_BYTES
                    entry += 1
                _write(data, header, entry - first, 2)
                _write(data, header + 2, bits, 4)
                runs += 1
            _write(data, byte_starts[row], runs, 2)
        byte_starts[row + 1] = at
    return data[:at], byte_starts


@kernel
def _measure(data: Integers) -> tuple[int, int]:
    """Count rows and entries. The count of rows is -1 unless they fill `data` exactly."""
    at = n_rows = n_entries = 0
    while at + _ROW_HEADER <= len(data):
        runs = _read(data, at, 2)
        at += _ROW_HEADER
        for _ in range(runs):
            if at + _RUN_HEADER > len(data):
                return -1, 0
            length = _read(data, at, 2)
            at += _RUN_HEADER + _INDEX_BYTES * length
            n_entries += length
        n_rows += 1
    return (n_rows if at == len(data) else -1), n_entries


@kernel
def _unpack(
    data: Integers, n_features: int, starts: Integers, indices: Integers, values: Floats
) -> bool:
    """Fill the arrays, and return whether every index and value is in range."""
    at = entry = highest = 0
    for row in range(len(starts) - 1):
        runs = _read(data, at, 2)
        at += _ROW_HEADER
        for _ in range(runs):
            length = _read(data, at, 2)
            value = np.uint32(_read(data, at + 2, 4)).view(np.float32)
            if not abs(value) <= _LARGEST_VALUE:
                return False
            at += _RUN_HEADER
            for _ in range(length):
                index = _read(data, at, _INDEX_BYTES)
                highest = max(highest, index)
                indices[np.uint64(entry)] = index
                values[np.uint64(entry)] = value
                at += _INDEX_BYTES
                entry += 1
        starts[row + 1] = entry
    return highest < n_features
