"""Find the rows whose id may differ from the id some rows before, without hashing any.

A row may be flagged although its id is the same: that costs one more id to hash, and nothing else.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError
from ..jit import Bytes, Ints, OutFlags, inline, kernel
from . import arrow

Differs = Callable[[int, int, int], np.ndarray]
"""``(begin, end, lag)`` to a flag for each of the rows ``begin:end``, all of them at or after ``lag``."""

_STRIDE = 32


def comparer(ids: pd.Series) -> Differs:
    array = arrow.chunked(ids)
    if array is not None:
        if array.type.num_fields:
            raise DataError(f"Column {ids.name!r} cannot serve as an id (it holds {array.type}). Make it text.")
        return partial(_arrow_differs, array)
    if isinstance(ids.dtype, pd.CategoricalDtype):
        return partial(_plain_differs, ids.array.codes)
    if isinstance(ids.dtype, pd.StringDtype) or ids.dtype == object:
        objects = np.asarray(ids.array)
        return partial(_objects_differ, objects, addresses(objects))
    if isinstance(ids.dtype, np.dtype):
        return partial(_plain_differs, ids.to_numpy())
    return partial(_extension_differs, ids.array)


def addresses(objects: np.ndarray) -> np.ndarray:
    """An object array's pointers as integers, without a copy."""

    class Pointers:
        __array_interface__ = {**objects.__array_interface__, "typestr": np.dtype(np.intp).str}  # noqa: RUF012
        del __array_interface__["descr"]
        keep_alive = objects

    return np.asarray(Pointers())


def _plain_differs(values: np.ndarray, begin: int, end: int, lag: int) -> np.ndarray:
    return values[begin:end] != values[begin - lag : end - lag]


def _extension_differs(values: Any, begin: int, end: int, lag: int) -> np.ndarray:
    return pd.array(_plain_differs(values, begin, end, lag)).to_numpy(dtype=bool, na_value=True)


def _objects_differ(objects: np.ndarray, pointers: np.ndarray, begin: int, end: int, lag: int) -> np.ndarray:
    differs = _plain_differs(pointers, begin, end, lag)
    if np.count_nonzero(differs) * 4 < len(differs):
        return differs
    try:
        return np.asarray(_plain_differs(objects, begin, end, lag), dtype=bool)
    except (TypeError, ValueError):  # pd.NA has no truth value. Hashing will find it.
        return differs


def _arrow_differs(array: Any, begin: int, end: int, lag: int) -> np.ndarray:
    import pyarrow as pa
    import pyarrow.compute as pc

    now, before = arrow.contiguous(array, begin, end), arrow.contiguous(array, begin - lag, end - lag)
    if now.null_count or before.null_count:
        return np.ones(end - begin, dtype=bool)
    kind = str(array.type)
    if kind == "string_view":
        a, b = (arrow.buffer(each, np.int64, width=2) for each in (now, before))
        differs = (a != b).view(np.uint16) != 0
        # A view of a long string points into its own chunk's buffers, and means nothing beside another's.
        shared = [each.address for each in now.buffers()[2:]] == [each.address for each in before.buffers()[2:]]
        if not shared:
            differs |= a.view(np.int32)[::4] > 12
        if np.count_nonzero(differs) * 4 < len(differs):
            return differs
        now, before, kind = now.cast(pa.large_string()), before.cast(pa.large_string()), "large_string"
    if kind in ("string", "large_string"):
        differs = np.zeros(end - begin, dtype=bool)
        _flag_strings(*_text_buffers(now, kind), *_text_buffers(before, kind), differs)
        return differs
    if pa.types.is_dictionary(array.type):
        if not now.dictionary.equals(before.dictionary):
            return np.ones(end - begin, dtype=bool)
        now, before = now.indices, before.indices
    return np.asarray(pc.not_equal(now, before))


def _text_buffers(array: Any, kind: str) -> tuple[Ints, Bytes]:
    bounds = arrow.buffer(array, np.int64 if kind == "large_string" else np.int32, extra=1)
    return np.require(bounds, np.int64, ["C", "A"]), np.frombuffer(array.buffers()[2] or b"", np.uint8)


@kernel
def _flag_strings(bounds: Ints, text: Bytes, old_bounds: Ints, old_text: Bytes, differs: OutFlags) -> None:
    """Compare many rows at once, as two stretches of bytes, and look closer only where those differ."""
    for begin in range(0, len(differs), _STRIDE):
        end = min(begin + _STRIDE, len(differs))
        if not _same_rows(bounds[begin : end + 1], text, old_bounds[begin : end + 1], old_text):
            for row in range(begin, end):
                differs[row] = not _same_rows(bounds[row : row + 2], text, old_bounds[row : row + 2], old_text)


@inline
def _same_rows(bounds: Ints, text: Bytes, old_bounds: Ints, old_text: Bytes) -> bool:
    shift, misaligned = bounds[0] - old_bounds[0], 0
    for i in range(len(bounds)):
        misaligned |= bounds[i] - old_bounds[i] - shift
    if misaligned:
        return False
    now, before = text[bounds[0] : bounds[len(bounds) - 1]], old_text[old_bounds[0] :]
    unequal = False
    for i in range(len(now)):
        unequal |= now[i] != before[i]
    return not unequal
