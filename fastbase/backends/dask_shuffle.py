"""Bring each series of a Dask frame into one partition.

Dask would hash, sort and send every row with its id. Here each partition packs one parcel for each
destination, with every id in it once, and Dask moves only those.
"""

from __future__ import annotations

import pickle
import shutil
import sys
import tempfile
import weakref
from itertools import pairwise
from pathlib import Path
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.base import get_scheduler
from dask.dataframe.dispatch import concat

from ..columns.ranking import NullKey
from ..columns.selection import take, take_rows
from ..panel.grouping import group
from ..panel.keys import Keys, id_hashes
from ..panel.rows import without_id
from ..panel.schema import Schema
from ..runtime import threads
from ..runtime.jit import Ints
from ..runtime.sums import offsets_of, ranges, run_starts


def shuffled(frame: Any, schema: Schema, count: int, keep: bool = False) -> Any:
    """``count`` partitions of whole series. Two frames with the same ids end up side by side.

    With ``keep``, the shuffle is done now and not again: a cluster holds the parcels, and otherwise the disk does.
    """
    if count == 1:
        return frame
    parcels = frame.map_partitions(_pack, schema, _addresses(count), meta=_parcels([], []))
    moved = parcels.shuffle("address", npartitions=count, ignore_index=True)
    if keep:
        distributed = sys.modules.get("distributed")
        on_cluster = distributed is not None and isinstance(
            getattr(get_scheduler(), "__self__", None), distributed.Client
        )
        moved = moved.persist() if on_cluster else _on_disk(moved)
    return moved.map_partitions(_unpack, frame._meta, meta=frame._meta, enforce_metadata=False)


class _Folder:
    """Removed when no graph of this process refers to it any more."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="fastbase-", dir=dask.config.get("temporary-directory", None)))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)

    def write(self, parcels: pd.DataFrame, number: int) -> None:
        parcels.to_pickle(self.path / str(number))

    def read(self, number: int) -> pd.DataFrame:
        return pd.read_pickle(self.path / str(number))


def _on_disk(parcels: Any) -> Any:
    folder = _Folder()
    dask.compute(*(dask.delayed(folder.write)(part, i) for i, part in enumerate(parcels.to_delayed())))
    with dask.config.set({"dataframe.convert-string": False}):  # It would take the parcels for text.
        return dd.from_map(folder.read, range(parcels.npartitions), meta=parcels._meta, enforce_metadata=False)


def _addresses(count: int) -> np.ndarray:
    """Numbers that Dask hashes to different partitions. Were its hash to change, those would only be less even."""
    candidates = np.arange(32.0 * count)
    hashes = pd.util.hash_pandas_object(pd.DataFrame({"address": candidates}), index=False).to_numpy()
    return candidates[np.unique(hashes % np.uint64(count), return_index=True)[1]]


def _parcels(addresses: Any, contents: list[bytes]) -> pd.DataFrame:
    return pd.DataFrame({"address": np.asarray(addresses, np.float64), "contents": pd.Series(contents, dtype=object)})


def _series_of(frame: pd.DataFrame, schema: Schema) -> tuple[Ints, Ints, np.ndarray]:
    """The rows series after series, and each series' size and hash."""
    ids, rows = schema.id_columns(frame), np.arange(len(frame))
    blank = rows[:0]
    try:
        groups = group(ids, rows)
    except NullKey:  # Such rows may go anywhere, each alone: whoever reads them ignores or refuses them.
        null = without_id(ids)
        rows, blank = rows[~null], rows[null]
        groups = group([take(each, rows) for each in ids], rows)
    sizes = np.append(groups.ends - groups.starts, np.ones_like(blank))
    return np.append(rows[groups.rows()], blank), sizes, np.append(id_hashes(groups.keys), blank.astype(np.uint64))


def _pack(frame: pd.DataFrame, schema: Schema, addresses: np.ndarray) -> pd.DataFrame:
    with threads.confined():
        rows, sizes, hashes = _series_of(frame, schema)
    starts, destinations = offsets_of(sizes)[:-1], hashes % np.uint64(len(addresses))
    order = np.argsort(destinations, kind="stable")
    heads = run_starts(destinations[order])
    ids, rest = frame[list(schema.ids)], frame.drop(columns=list(schema.ids))
    contents = []
    for begin, end in pairwise([*heads, len(order)]):
        series = order[begin:end]
        own_ids = take_rows(ids, rows[starts[series]]).reset_index(drop=True)
        own_rest = take_rows(rest, rows[ranges(starts[series], sizes[series])]).reset_index(drop=True)
        contents.append(pickle.dumps((own_ids, sizes[series], own_rest), pickle.HIGHEST_PROTOCOL))
    return _parcels(addresses[destinations[order[heads]]], contents)


def _unpack(parcels: pd.DataFrame, sample: pd.DataFrame) -> pd.DataFrame:
    if parcels.empty:
        return sample
    id_parts, sizes, rest_parts = zip(*map(pickle.loads, parcels["contents"]), strict=True)
    ids, rest = (concat(list(parts), ignore_index=True, ignore_order=True) for parts in (id_parts, rest_parts))
    with threads.confined():
        repeated = Keys(dict(ids.items()), len(ids)).repeat(np.concatenate(sizes))
    columns = {**dict(rest.reset_index(drop=True).items()), **repeated}
    return pd.DataFrame({name: columns[name] for name in sample.columns}, copy=False)
