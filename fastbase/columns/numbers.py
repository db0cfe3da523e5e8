"""Numeric columns as float64."""

from __future__ import annotations

from decimal import Decimal
from numbers import Real

import numpy as np
import pandas as pd

from ..runtime import threads
from ..runtime.jit import Floats
from . import arrow
from .selection import take
from .text import as_text

_NUMERIC = {"empty", "floating", "integer", "mixed-integer-float", "integer-na", "decimal", "boolean"}


class NotNumeric(Exception):
    def __init__(self, row: int, value: object) -> None:
        self.row, self.value = row, value


def is_numeric(values: pd.Series) -> bool:
    """Whether a column holds numbers; booleans do not count."""
    if values.dtype == object:
        return pd.api.types.infer_dtype(values) in _NUMERIC - {"empty", "boolean"}
    array = arrow.chunked(values)
    return values.dtype.kind in "iuf" or (array is not None and str(array.type).startswith("decimal"))


def as_floats(values: pd.Series) -> Floats:
    """A column as float64, with NaN for null, or else ``NotNumeric``. A float64 column without nulls is not copied."""
    array = arrow.chunked(values)
    if array is not None and (is_numeric(values) or str(array.type) in ("bool", "null")):
        # Through text, a decimal becomes the nearest float; Arrow's direct cast can miss it.
        array = array.cast("string") if str(array.type).startswith("decimal") else array
        return _converted(array.cast("float64", safe=False).to_numpy())
    if values.dtype.kind in "iufb":
        plain = isinstance(values.dtype, np.dtype)
        return _converted(values.to_numpy() if plain else values.to_numpy(dtype=np.float64, na_value=np.nan))
    objects = take(values, np.arange(len(values))).to_numpy(dtype=object, copy=True)
    objects[pd.isna(objects)] = np.nan
    kinds = set(map(type, objects))
    odd = {kind for kind in kinds if kind is np.timedelta64 or not issubclass(kind, Real | Decimal | np.bool_)}
    if odd:
        rows = np.flatnonzero(pd.Series(objects, dtype=object).map(type).isin(odd))
        # One entry such as "n/a" makes text of a whole column, so report that entry and not a "12" before it.
        unreadable = pd.to_numeric(as_text(pd.Series(objects[rows])), errors="coerce").isna()
        row = int(rows[unreadable.to_numpy().argmax()])
        raise NotNumeric(row, objects[row])
    try:
        return objects.astype(np.float64)
    except OverflowError:  # An integer past the largest float: as a Decimal it becomes infinite, and is reported.
        return np.array([Decimal(each) if isinstance(each, int) else each for each in objects], dtype=np.float64)


def _converted(numbers: np.ndarray) -> Floats:
    if numbers.dtype == np.float64 and numbers.flags.c_contiguous and numbers.flags.aligned:
        return numbers
    out = np.empty(len(numbers))
    threads.run(lambda rows: np.copyto(out[rows], numbers[rows]), threads.slices(len(out)))
    return out
