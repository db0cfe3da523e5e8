"""Take or repeat rows of a column, keeping its dtype."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..runtime.jit import Ints
from ..runtime.sums import all_equal
from . import arrow
from .runs import repeat_strings


def take(values: pd.Series, rows: Ints) -> pd.Series:
    """These rows, with the same dtype and a fresh index."""
    array = arrow.chunked(values)
    if array is not None and (isinstance(values.dtype, pd.ArrowDtype) or array.num_chunks > 1):
        taken = pd.arrays.ArrowExtensionArray(arrow.take(array, rows))
        taken = taken if isinstance(values.dtype, pd.ArrowDtype) else taken.astype(values.dtype)
    elif isinstance(values.dtype, np.dtype):
        taken = values.to_numpy()[rows]
    else:
        taken = values.array.take(rows)
    return pd.Series(taken, dtype=taken.dtype, name=values.name, copy=False)


def repeat(values: pd.Series, counts: Ints) -> pd.Series:
    """``np.repeat`` for a column: row ``i`` appears ``counts[i]`` times."""
    array = arrow.chunked(values)
    if isinstance(values.dtype, np.dtype):
        plain = values.to_numpy()
        # A broadcast copies objects nearly twice as fast as a repeat does.
        even = plain.dtype == object and all_equal(counts)
        repeated = np.broadcast_to(plain[:, None], (len(plain), counts[0])).flatten() if even else plain.repeat(counts)
    elif array is not None and str(array.type) == "large_string" and len(array) and not array.null_count:
        repeated = values.dtype.__from_arrow__(repeat_strings(array, counts))
    else:
        return take(values, np.repeat(np.arange(len(counts)), counts))
    return pd.Series(repeated, dtype=values.dtype, name=values.name, copy=False)


def take_rows(frame: pd.DataFrame, rows: Ints) -> pd.DataFrame:
    taken = pd.DataFrame({i: take(frame.iloc[:, i], rows) for i in range(frame.shape[1])}, copy=False)
    taken.columns, taken.index = frame.columns, frame.index.take(rows)
    return taken
