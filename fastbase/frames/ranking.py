"""Number the distinct values of some columns in sorted order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..runtime import threads
from ..runtime.errors import DataError
from ..runtime.jit import Ints
from ..runtime.sums import run_starts
from . import arrow
from .runs import addresses

_MANY = 200_000
_GLANCE = 32


class NullKey(Exception):
    """An id or a time is null. Whoever catches this finds the row, and ignores it if it is wholly empty."""


def rank_rows(columns: Sequence[pd.Series], nulls: bool = False) -> tuple[Ints, int]:
    """Number the distinct rows of some columns in sorted order. Returns each row's number, and how many.

    Nulls sort last if they are allowed.
    """
    if len(columns) == 1 and _ascends(columns[0]):
        return np.arange(len(columns[0])), len(columns[0])
    ranks, count = _rank(columns[0], nulls)
    for values in columns[1:]:
        inner, inner_count = _rank(values, nulls)
        ranks, count = _compact(ranks * inner_count + inner, count * inner_count)
    return ranks, count


def number_rows(columns: Sequence[pd.Series]) -> tuple[Ints, Ints]:
    """As ``rank_rows`` with nulls, but returns a row for each number."""
    numbers, count = rank_rows(columns, nulls=True)
    examples = np.empty(count, dtype=np.int64)
    examples[numbers] = np.arange(len(numbers))
    return numbers, examples


def _ascends(values: pd.Series) -> bool:
    """Whether text or integers are distinct and sorted already, as the ids of a sorted frame are."""
    array = arrow.chunked(values)
    if array is not None and str(array.type) in ("string", "large_string") and not array.null_count:
        import pyarrow.compute as pc

        return all(pc.all(pc.less(each[:-1], each[1:]), min_count=0).as_py() for each in (array[:_GLANCE], array))
    if array is not None or not isinstance(values.dtype, np.dtype | pd.StringDtype):
        return False
    plain = np.asarray(values.array)
    parts = (plain[:_GLANCE], plain)
    return all((each.dtype.kind in "iu" or _all_text(each)) and (each[:-1] < each[1:]).all() for each in parts)


def _all_text(values: np.ndarray) -> bool:
    return bool(values.dtype == object and pd.api.types.infer_dtype(values, skipna=False) == "string")


def _compact(codes: Ints, size: int) -> tuple[Ints, int]:
    """Renumber codes below ``size`` without holes, keeping their order."""
    if size > 4 * len(codes):
        ranks, distinct = pd.factorize(codes, sort=True)
        return ranks, len(distinct)
    used = np.zeros(size, dtype=bool)
    used[codes] = True
    return codes if used.all() else (np.cumsum(used) - 1)[codes], int(used.sum())


def _rank(values: pd.Series, nulls: bool) -> tuple[Ints, int]:
    array = arrow.chunked(values)
    if isinstance(values.dtype, pd.CategoricalDtype):
        codes, size = values.array.codes.astype(np.int64), len(values.dtype.categories)
    elif array is not None:
        codes, size = _rank_arrow(arrow.storage(array))
    else:
        plain = isinstance(values.dtype, np.dtype | pd.StringDtype)
        try:
            codes, size = _rank_array(np.asarray(values.array) if plain else values.array)
        except TypeError as error:
            raise DataError(f"Column {values.name!r} cannot serve as an id ({error}).", "Make it text.") from None
    if codes.min(initial=0) < 0:
        if not nulls:
            raise NullKey
        codes, size = np.where(codes < 0, size, codes), size + 1
    return _compact(codes, size)


def _rank_array(values: Any) -> tuple[Ints, int]:
    if len(values) > _MANY and isinstance(values, np.ndarray):
        # Rows mostly share few objects, and a pointer hashes far quicker than its string.
        quick = addresses(values) if values.dtype == object else values
        if len(pd.unique(quick[: _MANY // 2])) < _MANY // 4:
            return _rank_in_pieces(values, quick)
    elif isinstance(values, np.ndarray) and _all_text(values):
        # These are usually one id for each run of rows, and so mostly distinct: hashing would leave as many to sort.
        order = _sort_objects(values.tolist())
        ranks, first = np.empty_like(order), run_starts(values[order])
        ranks[order] = np.repeat(np.arange(len(first)), np.diff(first, append=len(order)))
        return ranks, len(first)
    return _rank_by_hash(values)


def _rank_by_hash(values: Any) -> tuple[Ints, int]:
    if isinstance(values, np.ndarray) and values.dtype == object:
        # Given only strings, pandas 2 compares them as C strings, and merges ids that differ after a NUL.
        codes, distinct = pd.factorize(np.append(values, np.array([None])))
        codes = codes[:-1]
    else:
        codes, distinct = pd.factorize(values)
    order = _sort_objects(distinct.tolist()) if distinct.dtype == object else distinct.argsort(kind="stable")
    return _inverted(order)[codes], len(order)


def _rank_in_pieces(values: np.ndarray, quick: np.ndarray) -> tuple[Ints, int]:
    pieces = threads.slices(len(values), 2 * threads.PIECE)
    ranks = np.empty(len(values), dtype=np.int64)

    def number(rows: slice) -> np.ndarray:
        ranks[rows], distinct = pd.factorize(quick[rows], use_na_sentinel=False)
        # Codes count up in order of first appearance, so each new maximum is a first appearance.
        return values[rows][np.searchsorted(np.maximum.accumulate(ranks[rows]), np.arange(len(distinct)))]

    found = threads.run(number, pieces, large=True)
    overall, size = _rank_by_hash(np.concatenate(found))
    tables = np.split(overall, np.cumsum([len(each) for each in found]))

    def renumber(i: int) -> None:
        ranks[pieces[i]] = tables[i][ranks[pieces[i]]]

    threads.run(renumber, range(len(pieces)), large=True)
    return ranks, size


def _sort_objects(objects: list[Any]) -> Ints:
    # Python's own sort compares strings several times faster than NumPy's, and gains from ordered stretches.
    try:
        order = sorted(range(len(objects)), key=objects.__getitem__)
    except TypeError:
        order = sorted(range(len(objects)), key=lambda i: (type(objects[i]).__name__, str(objects[i])))
    return np.array(order, dtype=np.int64)


def _inverted(order: np.ndarray) -> Ints:
    """Ranks from a sorting order, and a last one of -1 for the null code."""
    ranks = np.full(len(order) + 1, -1)
    ranks[order] = np.arange(len(order))
    return ranks


def _rank_arrow(array: Any) -> tuple[Ints, int]:
    import pyarrow as pa
    import pyarrow.compute as pc

    if not len(array) or array.null_count == len(array):
        return np.full(len(array), -1), 0
    is_coded = pa.types.is_dictionary(array.type)
    # Few pieces, since each brings its own copy of the ids to be sorted.
    pieces = threads.slices(len(array), len(array) if is_coded else max(len(array) // 4 + 1, threads.PIECE))
    encoded = threads.run(
        lambda rows: array.unify_dictionaries() if is_coded else array[rows].dictionary_encode(), pieces
    )
    lists = [each.chunk(0).dictionary for each in encoded]
    words = pa.concat_arrays([each.cast(arrow.without_views(each.type)) for each in lists])
    order = np.arange(len(words))
    if not (is_coded and array.type.ordered):
        order = np.asarray(pc.rank(words, tiebreaker="dense")).astype(np.int64) - 1
        # NaN is an ordinary value to Arrow, but no more an id than a null is.
        order[np.asarray(words.is_null(nan_is_null=True))] = -1
    tables = np.split(order, np.cumsum([len(each) for each in lists]))
    ranks = np.empty(len(array), dtype=np.int64)

    def renumber(i: int) -> None:
        codes = pa.chunked_array([chunk.indices for chunk in encoded[i].chunks])
        codes = codes.cast(pa.int64()).fill_null(-1) if codes.null_count else codes
        np.append(tables[i], -1).take(codes.to_numpy(), out=ranks[pieces[i]], mode="wrap")

    threads.run(renumber, range(len(pieces)))
    return ranks, int(order.max(initial=-1)) + 1
