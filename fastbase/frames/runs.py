"""Find where runs of equal ids begin, by comparing each row with the one ``lag`` rows before it. No id is hashed.

A row may be flagged although its id is the same: that costs one more id to hash, and nothing else.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from ..runtime import threads
from ..runtime.errors import DataError
from ..runtime.jit import Bytes, Codes, Ints, OutBytes, OutFlags, OutInts, inline, kernel, put_word, word
from ..runtime.sums import offsets_of
from . import arrow

Differs = Callable[[int, int, int], np.ndarray]
"""Takes ``(begin, end, lag)``, with ``begin >= lag``. Flags each of the rows ``begin:end`` whose id may differ."""

_STRIDE = 16


def comparer(ids: pd.Series) -> Differs:
    array = arrow.chunked(ids)
    if array is not None:
        array = arrow.storage(array)
        if array.type.num_fields:
            raise DataError(f"Column {ids.name!r} cannot serve as an id (it holds {array.type}).", "Make it text.")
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
    interface = {**objects.__array_interface__, "typestr": np.dtype(np.intp).str}
    del interface["descr"]
    return np.asarray(SimpleNamespace(__array_interface__=interface, keep_alive=objects))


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
        a, b = (np.require(arrow.buffer(each, np.int64, width=2), None, ["A"]) for each in (now, before))
        differs = np.empty(end - begin, dtype=bool)
        _flag_pairs(a, b, differs)
        # A view of a long string points into its own chunk's buffers, and means nothing beside another's.
        here, there = ([each and each.address for each in part.buffers()[2:]] for part in (now, before))
        if here != there:
            differs |= a.view(np.int32)[::4] > 12
        if np.count_nonzero(differs) * 4 >= len(differs):
            _compare_texts(now, before, differs)
        if np.count_nonzero(differs) * 4 < len(differs):
            return differs
        now, before, kind = now.cast(pa.large_string()), before.cast(pa.large_string()), "large_string"
    elif kind == "binary_view":
        now, before = now.cast(pa.large_binary()), before.cast(pa.large_binary())
    if kind in ("string", "large_string"):
        differs = np.zeros(end - begin, dtype=bool)
        _flag_strings(*text_buffers(now, kind), *text_buffers(before, kind), differs)
        return differs
    if pa.types.is_dictionary(array.type):
        if not now.dictionary.equals(before.dictionary):
            return np.ones(end - begin, dtype=bool)
        now, before = now.indices, before.indices
    return np.asarray(pc.not_equal(now, before))


def _compare_texts(now: Any, before: Any, differs: np.ndarray) -> None:
    """Clear the flags of equal long strings where they lie, as far as the rows go through their buffers in order."""
    views = [np.require(arrow.buffer(each, np.int32, width=4), None, ["A"]) for each in (now, before)]
    texts = [[np.frombuffer(text or b"", np.uint8) for text in each.buffers()[2:]] for each in (now, before)]
    row = here = there = 0
    for _ in range(len(texts[0]) + len(texts[1]) if all(texts) else 0):
        row = _clear_equal_views(*views, row, here, texts[0][here], there, texts[1][there], differs)
        if row == len(differs):
            break
        here, there = (each[4 * row + 2] for each in views)


@kernel
def _clear_equal_views(
    views: Codes, old: Codes, begin: int, here: int, text: Bytes, there: int, old_text: Bytes, differs: OutFlags
) -> int:
    """Returns the first row in other buffers. The view of a long string is its length, prefix, buffer and offset."""
    for row in range(begin, len(differs)):
        a, b = views[np.uint64(4 * row) :], old[np.uint64(4 * row) :]
        if a[0] == b[0] > 12:
            if a[2] != here or b[2] != there:
                return row
            differs[row] = _unequal(text, a[3], old_text, b[3], a[0])
    return len(differs)


def repeat_strings(array: Any, counts: Ints) -> Any:
    """``np.repeat`` for a chunked ``large_string`` array without nulls."""
    import pyarrow as pa

    offsets, text = text_buffers(arrow.contiguous(array, 0, len(array)), "large_string")
    rows, starts = offsets_of(counts), offsets_of(counts * np.diff(offsets))
    new_offsets, new_text = np.empty(rows[-1] + 1, dtype=np.int64), np.empty(starts[-1], dtype=np.uint8)
    new_offsets[-1] = starts[-1]

    def write(runs: slice) -> None:
        both = slice(runs.start, runs.stop + 1)
        _write_runs(offsets[both], text, rows[both], starts[both], new_offsets, new_text)

    threads.run(write, threads.balanced(counts, threads.PIECE // 2))
    return pa.Array.from_buffers(array.type, rows[-1], [None, pa.py_buffer(new_offsets), pa.py_buffer(new_text)])


@kernel
def _write_runs(offsets: Ints, text: Bytes, rows: Ints, starts: Ints, new_offsets: OutInts, new_text: OutBytes) -> None:
    for run in range(len(rows) - 1):
        one, out = text[offsets[run] : offsets[run + 1]], new_text[starts[run] : starts[run + 1]]
        own = new_offsets[rows[run] : rows[run + 1]]
        for row in range(len(own)):
            own[row] = starts[run] + row * len(one)
        length = np.uint64(len(one))
        if length < 8:
            for row in range(len(own)):
                for i in range(len(one)):
                    out[np.uint64(row * len(one) + i)] = one[i]
            continue
        for begin in range(0, len(one), 8):
            at = min(np.uint64(begin), length - np.uint64(8))
            eight = word(one, at)
            for _ in range(len(own)):
                put_word(out, at, eight)
                at += length


def text_buffers(array: Any, kind: str) -> tuple[Ints, Bytes]:
    offsets = arrow.buffer(array, np.int64 if kind == "large_string" else np.int32, extra=1)
    return np.require(offsets, np.int64, ["C", "A"]), np.frombuffer(array.buffers()[2] or b"", np.uint8)


@kernel
def _flag_pairs(now: Ints, before: Ints, differs: OutFlags) -> None:
    for row in range(len(differs)):
        at = np.uint64(2 * row)
        differs[row] = (now[at] ^ before[at]) | (now[at + np.uint64(1)] ^ before[at + np.uint64(1)]) != 0


@kernel
def _flag_strings(offsets: Ints, text: Bytes, old_offsets: Ints, old_text: Bytes, differs: OutFlags) -> None:
    """Compare several rows at once, as two stretches of bytes, and single rows only where those differ."""
    for begin in range(0, len(differs), _STRIDE):
        own, old, flags = offsets[begin:], old_offsets[begin:], differs[begin : begin + _STRIDE]
        if len(flags) == _STRIDE:
            misaligned = 0
            for row in range(1, _STRIDE + 1):
                misaligned |= (own[row] - old[row]) ^ (own[0] - old[0])
            if not (misaligned or _unequal(text, own[0], old_text, old[0], own[_STRIDE] - own[0])):
                continue
        for row in range(len(flags)):
            length = own[row + 1] - own[row]
            flags[row] = length != old[row + 1] - old[row] or _unequal(text, own[row], old_text, old[row], length)


@inline
def _unequal(text: Bytes, start: int, other: Bytes, other_start: int, length: int) -> bool:
    """Compare two stretches of bytes, 64 or 8 at a time. The last block overlaps the one before, to leave no rest."""
    a, b, n = np.uint64(start), np.uint64(other_start), np.uint64(length)  # Unsigned: no checks for a < 0.
    at = found = np.uint64(0)
    while length >= 64 and at < n:
        at = min(at, n - np.uint64(64))
        for k in range(8):
            found |= word(text, a + at + np.uint64(8 * k)) ^ word(other, b + at + np.uint64(8 * k))
        at += np.uint64(64)
    while length >= 8 and at < n:
        at = min(at, n - np.uint64(8))
        found |= word(text, a + at) ^ word(other, b + at)
        at += np.uint64(8)
    while at < n:
        found |= np.uint64(text[a + at] ^ other[b + at])
        at += np.uint64(1)
    return bool(found != 0)
