"""Ids as ranks in sorted order, and back."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .. import threads
from ..errors import DataError
from ..jit import Ints
from . import arrow
from .runs import addresses

_MANY = 200_000


class NullKey(Exception):
    """An id or a time is null. The reader looks up where, and whether the whole row is empty."""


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


def take_rows(frame: pd.DataFrame, rows: Ints) -> pd.DataFrame:
    taken = pd.DataFrame({i: take(frame.iloc[:, i], rows) for i in range(frame.shape[1])}, copy=False)
    taken.columns, taken.index = frame.columns, frame.index.take(rows)
    return taken


def rank_rows(columns: Sequence[pd.Series], nulls: bool = False) -> tuple[Ints, int]:
    """Number the distinct rows of some columns in sorted order. Returns each row's number, and how many.

    Nulls sort last if they are allowed.
    """
    ranks, count = _rank(columns[0], nulls)
    for values in columns[1:]:
        inner, inner_count = _rank(values, nulls)
        ranks, count = _compact(ranks * inner_count + inner, count * inner_count)
    return ranks, count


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
        codes, size = _rank_arrow(array)
    else:
        plain = isinstance(values.dtype, np.dtype | pd.StringDtype)
        try:
            codes, size = _rank_array(np.asarray(values.array) if plain else values.array)
        except TypeError as error:
            raise DataError(f"Column {values.name!r} cannot serve as an id ({error}). Make it text.") from None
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
    pieces = threads.slices(len(values), 4 * threads.PIECE)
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
    encoded = array if pa.types.is_dictionary(array.type) else array.dictionary_encode()
    encoded = encoded.unify_dictionaries() if encoded is array else encoded
    words = encoded.chunk(0).dictionary
    words = words.cast(pa.large_string()) if str(words.type) == "string_view" else words
    codes = np.concatenate([chunk.indices.cast(pa.int64()).fill_null(-1) for chunk in encoded.chunks])
    if encoded.type.ordered:
        return codes, len(words)
    ranks = np.asarray(pc.rank(words, tiebreaker="dense")).astype(np.int64) - 1
    # NaN is an ordinary value to Arrow, but no more an id than a null is.
    ranks[np.asarray(words.is_null(nan_is_null=True))] = -1
    return np.append(ranks, -1)[codes], len(words)


@dataclass(frozen=True)
class Keys:
    """The id of each series, in sorted order. Without id columns there is at most one series."""

    columns: dict[Hashable, pd.Series]
    count: int

    def __len__(self) -> int:
        return self.count

    def label(self, series: int) -> str:
        """How messages name a series."""
        parts = [repr(each.iloc[series : series + 1].tolist()[0]) for each in self.columns.values()]
        return parts[0] if len(parts) == 1 else f"({', '.join(parts)})" if parts else "the only one"

    @property
    def labeller(self) -> Callable[[int], str] | None:
        """``label``, where there are ids to tell series apart by."""
        return self.label if self.columns else None

    def take(self, series: Ints) -> dict[Any, pd.Series]:
        return {name: take(values, series) for name, values in self.columns.items()}

    def repeat(self, counts: Ints) -> dict[Hashable, pd.Series]:
        return self.take(np.repeat(np.arange(self.count), counts))

    def index(self) -> pd.Index:
        arrays = [np.asarray(values) for values in self.columns.values()]
        return pd.MultiIndex.from_arrays(arrays) if len(arrays) > 1 else pd.Index(arrays[0])

    def find(self, others: Keys) -> Ints:
        """The position here of each of the other keys, or -1."""
        if not self.columns or not self.count:
            return np.full(len(others), self.count - 1)
        if all(a.equals(b) for a, b in zip(self.columns.values(), others.columns.values(), strict=True)):
            return np.arange(self.count)
        return np.asarray(self.index().get_indexer(others.index()), dtype=np.int64)
