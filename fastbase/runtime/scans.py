"""Scans of raw values: for infinities, and for the NaN at either end of a series."""

import math

import numpy as np

from . import threads
from .jit import Floats, Ints, OutInts, kernel


def first_infinite(values: Floats) -> int:
    """The position of the first infinite value, or -1."""
    return int(np.isinf(values).argmax()) if zeros_and_infinities(values)[1] else -1


@kernel
def _count_special(values: Floats) -> tuple[int, int]:
    zeros = infinities = 0
    for i in range(len(values)):
        zeros, infinities = zeros + (values[i] == 0), infinities + (abs(values[i]) == math.inf)
    return zeros, infinities


def zeros_and_infinities(values: Floats) -> tuple[bool, bool]:
    """Whether there are any of each."""
    found = threads.run(lambda rows: _count_special(values[rows]), threads.slices(len(values), 2 * threads.PIECE))
    return any(zeros for zeros, _ in found), any(infinities for _, infinities in found)


def observed_span(values: Floats, starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """For each series, the index in ``values`` of its first observation, and the index after its last.

    For a series that is all NaN, both are the index of its last row.
    """
    first, after = np.empty_like(starts), np.empty_like(ends)
    _trim(values, starts, ends, first, after)
    return first, after


@kernel
def _trim(values: Floats, starts: Ints, ends: Ints, first: OutInts, after: OutInts) -> None:
    for s in range(len(starts)):
        a, b = starts[s], ends[s]
        while a < b - 1 and values[a] != values[a]:
            a += 1
        while b > a and values[b - 1] != values[b - 1]:
            b -= 1
        first[s], after[s] = a, b
