"""Integers that repeat a lot, as the times of a panel do: the distinct ones, and each one's place among them."""

import numpy as np
import pandas as pd

from ..runtime import threads
from ..runtime.jit import Ints, OutInts, inline, kernel

_GLANCE = 1 << 15


def distinct_numbers(numbers: np.ndarray) -> Ints:
    """``np.unique`` without sorting the repeats."""
    # The table is as small as the first numbers allow, so as to stay in the fastest cache.
    bits = max((3 * len(pd.unique(numbers[:_GLANCE]))).bit_length(), 12)

    def of_piece(rows: slice) -> Ints:
        piece = numbers[rows].astype(np.int64, copy=False)
        kept = np.empty_like(piece)
        return pd.unique(kept[: _drop_recent(piece, bits, np.full((1 << bits) + 1, piece[0]), kept)])

    found = [numbers[:0].astype(np.int64), *threads.run(of_piece, threads.slices(len(numbers)))]
    return np.sort(pd.unique(np.concatenate(found)))


@kernel
def _drop_recent(numbers: Ints, bits: int, recent: OutInts, kept: OutInts) -> int:
    """Keep the numbers that a small hash table does not remember. Two with one slot do not keep ousting each other."""
    kept[0], size = numbers[0], 1
    for i in range(len(numbers)):
        slot = np.uint64(numbers[i] * 0x2545F4914F6CDD1D) >> np.uint64(64 - bits)
        spare = slot + np.uint64(1)
        if (recent[slot] != numbers[i]) & (recent[spare] != numbers[i]):
            recent[spare], recent[slot], kept[size] = recent[slot], numbers[i], numbers[i]
            size += 1
    return size


def looked_up(numbers: Ints, keys: Ints, values: Ints) -> Ints:
    """``values[np.searchsorted(keys, numbers)]``, for numbers that mostly run through the keys in order."""
    out = np.empty_like(numbers)
    threads.run(
        lambda rows: _look_up(numbers[rows], keys, values, out[rows]), threads.slices(len(out), threads.PIECE // 4)
    )
    return out


@kernel
def _look_up(numbers: Ints, keys: Ints, values: Ints, out: OutInts) -> None:
    at = 0
    for i in range(len(numbers)):
        at = place_after(keys, numbers[i], at)
        out[i] = values[at]


@inline
def place_after(edges: Ints, number: int, last: int) -> int:
    """The place of the last edge at or below a number. That after ``last`` is tried first."""
    if last + 2 < len(edges) and edges[last + 1] <= number < edges[last + 2]:
        return last + 1
    at, width = 0, len(edges)
    while width > 1:
        at += width // 2 if edges[at + width // 2] <= number else 0
        width -= width // 2
    return at
