"""Spark DataFrames."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql import DataFrame, functions
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from ..frames.arrow import unwrap, wrap
from ..frames.layout import Layout
from .base import Result
from .partitioned import Frames, Task

_BUCKET = "fastbase_bucket"


class SparkFrames(Frames):
    def __init__(self, data: Any, predictions: Any) -> None:
        self.session = next(each.sparkSession for each in (data, predictions) if isinstance(each, DataFrame))
        self.data, self.predictions = self._as_spark("data", data), self._as_spark("predictions", predictions)
        self.zone = self.session.conf.get("spark.sql.session.timeZone")
        self.data_sample, self.predictions_sample = (
            None if each is None else _as_pandas(to_arrow_schema(each.schema).empty_table(), self.zone)
            for each in (self.data, self.predictions)
        )

    def _as_spark(self, name: str, frame: Any) -> Any:
        if isinstance(frame, pd.DataFrame):
            return self.session.createDataFrame(frame)
        if frame is not None and not isinstance(frame, DataFrame):
            raise TypeError(f"{name} must be a Spark or pandas DataFrame here, not {type(frame).__name__}.")
        return frame

    def distinct(self, name: Hashable) -> pd.Series:
        frame = self.predictions if self.data is None else self.data
        return wrap(frame.select(_column(name)).distinct().toArrow())[name]

    def gather(self, task: Task[Result], layout: Layout, columns: list[Hashable], predictions: bool) -> list[Result]:
        def pickled(data: Any, forecasts: Any) -> pa.Table:
            try:
                outcome: Any = task(data, forecasts)
            except (ValueError, TypeError) as error:  # Spark would bury it in a Java stack trace.
                outcome = error
            return pa.table({"outcome": pa.array([cloudpickle.dumps(outcome)], pa.binary())})

        rows = self._apply(pickled, layout, columns, predictions, "outcome binary").collect()
        outcomes = [pickle.loads(row.outcome) for row in rows]
        for outcome in outcomes:
            if isinstance(outcome, Exception):
                raise outcome
        return outcomes

    def lazy(self, task: Task[pd.DataFrame], layout: Layout, columns: list[Hashable], sample: pd.DataFrame) -> Any:
        schema = from_arrow_schema(unwrap(sample).schema, prefer_timestamp_ntz=True)
        types = to_arrow_schema(schema)
        return self._apply(lambda data, _: unwrap(task(data, None)).cast(types), layout, columns, False, schema)

    def table(self, result: pd.DataFrame) -> pd.DataFrame:
        return unwrap(result).to_pandas()

    def _apply(
        self,
        task: Callable[[Any, Any], pa.Table],
        layout: Layout,
        columns: list[Hashable],
        predictions: bool,
        schema: Any,
    ) -> Any:
        zone, has_data = self.zone, self.data is not None
        frame = self.data.select(*map(_column, columns)) if has_data else self.predictions

        def both(data: pa.Table, forecasts: pa.Table) -> pa.Table:
            return task(_as_pandas(data, zone), _as_pandas(forecasts, zone))

        def one(table: pa.Table) -> pa.Table:
            part = _as_pandas(table, zone)
            return task(part, None) if has_data else task(None, part)

        def whole_partition(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            # Spark cuts a partition into batches anywhere, also in the middle of a series.
            if found := list(batches):
                yield from one(pa.Table.from_batches(found)).to_batches()

        # Spark reads annotations to choose a calling convention, and these are only text here.
        both.__annotations__ = one.__annotations__ = whole_partition.__annotations__ = {}
        if has_data and predictions:
            return (
                self._buckets(frame, layout).cogroup(self._buckets(self.predictions, layout)).applyInArrow(both, schema)
            )
        if layout.whole_series:
            return frame.mapInArrow(whole_partition, schema)
        return self._buckets(frame, layout).applyInArrow(one, schema)

    def _buckets(self, frame: Any, layout: Layout) -> Any:
        """Groups of many whole series, as many as the session has shuffle partitions."""
        setting = self.session.conf.get("spark.sql.shuffle.partitions")
        ids = [_column(name).cast("string") for name in layout.ids] or [functions.lit("")]
        bucket = functions.pmod(functions.xxhash64(*ids), functions.lit(int(setting) if setting.isdecimal() else 200))
        return frame.withColumn(_BUCKET, bucket).groupBy(_BUCKET)


def _column(name: Hashable) -> Any:
    """A column by its exact name, dots and backticks included."""
    return functions.col("`" + str(name).replace("`", "``") + "`")


def _as_pandas(table: pa.Table, zone: str) -> pd.DataFrame:
    """Spark's timestamps are instants. Days follow the wall clock of the session's zone."""
    table = table.select([name for name in table.schema.names if name != _BUCKET])
    zoned = [
        each.with_type(pa.timestamp(each.type.unit, zone)) if getattr(each.type, "tz", None) else each
        for each in table.schema
    ]
    return wrap(table.cast(pa.schema(zoned)))
