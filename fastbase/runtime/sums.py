"""Sums by integer key: the form in which results from chunks, threads and machines are merged."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .jit import Ints


def run_starts(*columns: np.ndarray) -> Ints:
    """Where each run of equal neighbouring rows begins."""
    fresh = np.zeros(len(columns[0]), dtype=bool)
    fresh[:1] = True
    for column in columns:
        fresh[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(fresh)


def all_equal(numbers: np.ndarray) -> bool:
    return len(numbers) > 0 and bool((numbers == numbers[0]).all())


def offsets_of(counts: np.ndarray) -> Ints:
    """Bounds of consecutive groups of these sizes: one more than there are groups."""
    bounds = np.zeros(len(counts) + 1, dtype=np.int64)
    np.cumsum(counts, out=bounds[1:])
    return bounds


def ranges(starts: np.ndarray, counts: np.ndarray) -> Ints:
    """``range(start, start + count)`` for each pair, end to end."""
    bounds = offsets_of(counts)
    return np.arange(bounds[-1]) + np.repeat(starts - bounds[:-1], counts)


@dataclass(frozen=True)
class Sums:
    """``values[..., i]`` belongs to the key ``keys[:, i]``. Keys are distinct and ascending."""

    keys: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, keys: np.ndarray, values: np.ndarray) -> Sums:
        """Add up the values of equal keys, in the order given."""
        if keys.shape[1] == 0:
            return cls(keys, values)
        varying = keys[(keys != keys[:, :1]).any(axis=1)]
        if len(varying) == 0:
            return cls(keys[:, :1].copy(), values.sum(axis=-1, keepdims=True))
        order = np.lexsort(varying[::-1])
        first = run_starts(*varying[:, order])
        return cls(keys[:, order[first]], np.add.reduceat(values[..., order], first, axis=-1))

    @classmethod
    def merge(cls, parts: Sequence[Sums]) -> Sums:
        if len(parts) == 1:
            return parts[0]
        keys = np.concatenate([part.keys for part in parts], axis=1)
        return cls.of(keys, np.concatenate([part.values for part in parts], axis=-1))
