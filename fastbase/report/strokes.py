"""Where a drawn line breaks."""

from __future__ import annotations

import numpy as np

from ..runtime.jit import Floats
from ..runtime.sums import run_starts

LARGEST = 1e300
"""A diverging forecast is drawn no further out, so that the span of an axis is still a finite number."""


def with_gaps(values: np.ndarray, runs: np.ndarray | None = None) -> Floats:
    """The values, with NaN in place of an infinite one and between one run of equal labels and the next.

    >>> with_gaps(np.array([1.0, 2.0, 3.0]), np.array([0, 0, 1]))
    array([ 1.,  2., nan,  3.])
    """
    finite = np.where(np.isfinite(values), np.clip(values.astype(np.float64), -LARGEST, LARGEST), np.nan)
    return finite if runs is None else np.insert(finite, run_starts(runs)[1:], np.nan)


def isolated(values: Floats) -> np.ndarray:
    """Which values have no neighbour to be joined to, so that only a dot can show them."""
    known = np.pad(~np.isnan(values), 1)
    return known[1:-1] & ~known[:-2] & ~known[2:]
