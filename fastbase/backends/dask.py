"""Dask DataFrames."""

from __future__ import annotations

import operator
import sys
from collections.abc import Hashable
from typing import Any

import cloudpickle
import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.dataframe.utils import clear_known_categories

from ..columns.arrow import type_name
from ..panel.schema import Schema
from ..runtime import errors
from ..runtime.errors import ArgumentTypeError
from .base import Result
from .dask_shuffle import cut_to_match, shuffled
from .partitioned import Frames, Task, keys_as_columns


class DaskFrames(Frames):
    def __init__(self, data: Any, predictions: Any, schema: Schema) -> None:
        self.schema = schema
        self.data, self.predictions = _as_dask("data", data, schema), _as_dask("predictions", predictions, schema)
        self.data_sample = None if data is None else self.data._meta
        self.predictions_sample = None if predictions is None else self.predictions._meta
        self._together: tuple[Any, Any] | None = None

    def numbered(self, name: str) -> Any:
        ones = self.data.assign(**{name: 1})
        return ones.assign(**{name: ones[name].cumsum()})

    def distinct(self, name: Hashable, predictions: bool) -> pd.Series:
        return (self.predictions if predictions else self.data)[name].drop_duplicates(split_out=1).compute()

    def side_by_side(self, task: Task[Result], columns: list[Hashable], most: int | None = None) -> list[Result] | None:
        frames: list[Any] = [None if self.data is None else self.data[columns], self.predictions]
        counts = [0 if frame is None else frame.npartitions for frame in frames]
        if 1 < min(counts) < max(counts):
            return None
        return self._run(
            task, [each.partitions[:most] if n == max(counts) else None for each, n in zip(frames, counts, strict=True)]
        )

    def leave_in_place(self, hashes: list[np.ndarray]) -> None:
        data, predictions = (
            each if each is None or each.npartitions == len(hashes) else cut_to_match(each, self.schema, hashes)
            for each in (self.data, self.predictions)
        )
        self._together = data, predictions

    def shuffle(self, columns: list[Hashable]) -> None:
        frames = [None if self.data is None else self.data[columns], self.predictions]
        count = max(frame.npartitions for frame in frames if frame is not None)
        data, predictions = (None if each is None else shuffled(each, self.schema, count, keep=True) for each in frames)
        self._together = data, predictions

    def _whole_series(self, columns: list[Hashable]) -> tuple[Any, Any]:
        """The data with these columns, and the predictions, in matching partitions of whole series."""
        if self._together is None:
            data = self.data[columns]
            return data if self.schema.whole_series else shuffled(data, self.schema, data.npartitions), None
        if self.data is not None and not set(columns) <= set(self._together[0].columns):
            self.shuffle(columns)
        data, predictions = self._together
        return None if data is None else data[columns], predictions

    def gather(self, task: Task[Result], columns: list[Hashable], predictions: bool) -> list[Result]:
        data, forecasts = self._whole_series(columns)
        return self._run(task, [data, forecasts if predictions else None])

    @staticmethod
    def _run(task: Task[Result], frames: list[Any]) -> list[Result]:
        parts = [None if frame is None else frame.to_delayed() for frame in frames]
        count = max(len(each) for each in parts if each is not None)
        shared, run = dask.delayed(_Shared(task), pure=False), dask.delayed(operator.call, pure=False)
        return list(dask.compute(*(run(shared, *(each and each[i] for each in parts)) for i in range(count))))

    def lazy(self, task: Task[pd.DataFrame], columns: list[Hashable], sample: pd.DataFrame) -> Any:
        data = self._whole_series(columns)[0]
        # Rows added for absent periods are empty in other columns. Every partition must have the same dtypes,
        # whether it gets such rows or not.
        own = [*self.schema.ids, self.schema.time_col, self.schema.target_col]
        others = [name for name in columns if name in sample and name not in own and self.schema.gaps == "zero"]
        dtypes = {
            name: dtype for name, dtype in sample[others].reindex([0]).dtypes.items() if dtype != sample[name].dtype
        }
        return data.map_partitions(
            lambda part: task(part, None).astype(dtypes) if dtypes else task(part, None),
            meta=clear_known_categories(sample.astype(dtypes)),
            enforce_metadata=False,
            clear_divisions=True,
        )

    @staticmethod
    def warn(message: str) -> None:
        if (distributed := sys.modules.get("distributed")) is None:
            return Frames.warn(message)
        # On a worker this reaches the client too; anywhere else it is an ordinary warning.
        distributed.warn(str(message), errors.DataWarning)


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
