"""Dask DataFrames."""

from __future__ import annotations

import operator
import sys
from collections.abc import Hashable
from functools import partial
from itertools import zip_longest
from typing import Any

import cloudpickle
import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.dataframe.utils import clear_known_categories

from ...frames.arrow import type_name
from ...frames.schema import Schema
from ...runtime import errors
from ...runtime.errors import ArgumentTypeError
from .base import Result
from .dask_shuffle import Parts, as_frame, cut_to_match, shuffled
from .partitioned import Frames, Task, counting, keys_as_columns


class DaskFrames(Frames):
    """It works on lists of partitions, since the optimiser runs another number than a frame's ``npartitions``."""

    def __init__(self, data: Any, predictions: Any, schema: Schema) -> None:
        super().__init__(data, predictions, schema)
        self.data, self.predictions = _as_dask("data", data, schema), _as_dask("predictions", predictions, schema)
        self.data_sample = None if data is None else self.data._meta
        self.predictions_sample = None if predictions is None else self.predictions._meta

    def select(self, columns: list[Hashable]) -> None:
        super().select(columns)
        frames = [None if self.data is None else self.data[columns], self.predictions]
        self._samples: list[Any] = [None if frame is None else frame._meta for frame in frames]
        self._parts: list[Parts] = [[] if frame is None else frame.to_delayed() for frame in frames]
        self._together = self.schema.whole_series

    def numbered(self, name: str) -> Any:
        parts = [dask.delayed(_numbered)(part, name, i) for i, part in enumerate(self._parts[0])]
        return as_frame(parts, _numbered(self._samples[0], name, 0))

    def distinct(self, names: list[Hashable], predictions: bool) -> pd.DataFrame:
        return (self.predictions if predictions else self.data)[names].drop_duplicates(split_out=1).compute()

    def side_by_side(self, task: Task[Result], most: int | None = None) -> list[Result] | None:
        fewest, count = sorted(map(len, self._parts))
        if 1 < fewest < count:
            return None
        parts = [each[:most] if len(each) == count else [] for each in self._parts]
        if most is not None:
            return list(dask.compute(*_applied(task, parts)))
        return self._checked(list(dask.compute(*_applied(partial(counting, task), parts))))

    def leave_in_place(self, hashes: list[np.ndarray]) -> None:
        self._parts = [
            cut_to_match(each[0], self.schema, hashes) if 0 < len(each) < len(hashes) else each for each in self._parts
        ]
        self._together = True

    def shuffle(self, keep: bool = True) -> None:
        count = max(map(len, self._parts))
        self._parts = [
            each and shuffled(each, sample, self.schema, count, keep)
            for each, sample in zip(self._parts, self._samples, strict=True)
        ]
        self._together, self._sizes = True, None

    def _gather(self, task: Task[Result], predictions: bool) -> list[Result]:
        return list(dask.compute(*_applied(task, self._parts if predictions else [self._parts[0], []])))

    def _lazy(self, task: Task[pd.DataFrame], sample: pd.DataFrame) -> Any:
        if not self._together:
            self.shuffle(keep=False)
        # Rows added for absent periods are empty in other columns. Every partition must have the same dtypes,
        # whether it gets such rows or not.
        own = [*self.schema.ids, self.schema.time_col, self.schema.target_col]
        others = [name for name in self.columns if name in sample and name not in own and self.schema.gaps == "zero"]
        if self.predictions is not None:  # The rows are then theirs, and none is added.
            others = []
        dtypes = {
            name: dtype for name, dtype in sample[others].reindex([0]).dtypes.items() if dtype != sample[name].dtype
        }
        parts = _applied((lambda *frames: task(*frames).astype(dtypes)) if dtypes else task, self._parts)
        return as_frame(parts, clear_known_categories(sample.astype(dtypes)))

    @staticmethod
    def warn(message: str) -> None:
        if (distributed := sys.modules.get("distributed")) is None:
            return Frames.warn(message)
        # On a worker this reaches the client too; anywhere else it is an ordinary warning.
        distributed.warn(str(message), errors.DataWarning)


def _applied(task: Task[Any], frames: list[Parts]) -> Parts:
    """The task on each partition of the data and the predictions. It gets None for a frame without any."""
    shared, run = dask.delayed(_Shared(task), pure=False), dask.delayed(operator.call, pure=False)
    return [run(shared, *parts) for parts in zip_longest(*frames)]


def _numbered(rows: pd.DataFrame, name: str, partition: int) -> pd.DataFrame:
    return rows.assign(**{name: (partition << 32) + np.arange(len(rows))})


class _Shared:
    """A task as a node of its own, so that any weights in it travel once to each worker, not once per partition.

    A worker hands it on while running it, and running fills its caches. Pickling those in mid-change would fail, upon
    which Dask waits for ever. So it always travels as the bytes that left the driver.
    """

    def __init__(self, task: Task[Any], pickled: bytes | None = None) -> None:
        self.task, self.pickled = task, pickled

    def __call__(self, data: Any, predictions: Any) -> Any:
        return self.task(data, predictions)

    def __reduce__(self) -> tuple[Any, ...]:
        self.pickled = self.pickled or cloudpickle.dumps(self.task)
        return _received, (self.pickled,)


def _received(pickled: bytes) -> _Shared:
    return _Shared(cloudpickle.loads(pickled), pickled)


def _as_dask(name: str, frame: Any, schema: Schema) -> Any:
    if isinstance(frame, pd.DataFrame):
        with dask.config.set({"dataframe.convert-string": False}):
            return dd.from_pandas(keys_as_columns(frame, schema), npartitions=1)
    if frame is not None and not isinstance(frame, dd.DataFrame):
        raise ArgumentTypeError(f"{name} must be a Dask or pandas DataFrame here, not {type_name(frame)}.")
    return None if frame is None else keys_as_columns(frame, schema)
