"""Spark DataFrames."""

from __future__ import annotations

import pickle
import re
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import pandas as pd
import pyarrow as pa
import pyspark
from pyspark import cloudpickle
from pyspark.sql import DataFrame, functions, types
from pyspark.sql.pandas.types import from_arrow_schema

from ...frames.arrow import type_name, unwrap, wrap
from ...frames.schema import Schema
from ...runtime.errors import ArgumentTypeError
from .base import Result
from .partitioned import Frames, Task, keys_as_columns


class SparkFrames(Frames):
    def __init__(self, data: Any, predictions: Any, schema: Schema) -> None:
        native = next((each for each in (data, predictions) if isinstance(each, DataFrame)), None)
        if native is None:
            raise ArgumentTypeError(
                "Of Spark's frames, only a pyspark.sql.DataFrame can be read. Call .to_spark() first."
            )
        if not hasattr(DataFrame, "toArrow"):
            raise ArgumentTypeError(
                f"Spark frames need Spark 4.0 or later, and this is {pyspark.__version__}.",
                "Upgrade it, or read the same Parquet files with Dask, or collect the rows with .toPandas().",
            )
        super().__init__(data, predictions, schema)
        self.session = native.sparkSession
        self._instants = (schema.time_col, "timestamp") in native.dtypes
        self.data, self.predictions = self._as_spark("data", data), self._as_spark("predictions", predictions)
        self.zone = zone_name(self.session.conf.get("spark.sql.session.timeZone"))
        self.data_sample, self.predictions_sample = (
            None if each is None else _as_pandas(each.limit(0).toArrow(), each.columns, self.zone)
            for each in (self.data, self.predictions)
        )

    def _as_spark(self, name: str, frame: Any) -> Any:
        if isinstance(frame, pd.DataFrame):
            table = unwrap(keys_as_columns(frame, self.schema))
            # Times without a zone become what the other frame's are.
            spark_schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=not self._instants)
            return self.session.createDataFrame(table, spark_schema)
        if frame is not None and not isinstance(frame, DataFrame):
            raise ArgumentTypeError(f"{name} must be a Spark or pandas DataFrame here, not {type_name(frame)}.")
        if frame is None or all(map(_fits_arrow, frame.schema)):
            return frame
        return frame.select(
            *(_column(each.name) if _fits_arrow(each) else _column(each.name).cast("string") for each in frame.schema)
        )

    def numbered(self, name: str) -> Any:
        return self.data.withColumn(name, functions.monotonically_increasing_id())

    def distinct(self, names: list[Hashable], predictions: bool) -> pd.DataFrame:
        frame = self.predictions if predictions else self.data
        return wrap(frame.select(*map(_column, names)).distinct().toArrow())

    def _gather(self, task: Task[Result], predictions: bool) -> list[Result]:
        kinds = self._arrow_schema("outcome binary")

        def pickled(data: Any, forecasts: Any) -> pa.Table:
            try:
                outcome: Any = task(data, forecasts)
            except (ValueError, TypeError) as error:  # Spark would bury it in a Java stack trace.
                outcome = error
            return pa.table([[cloudpickle.dumps(outcome)]], schema=kinds)

        rows = self._apply(pickled, predictions, "outcome binary").collect()
        outcomes = [pickle.loads(row.outcome) for row in rows]
        for outcome in outcomes:
            if isinstance(outcome, Exception):
                raise outcome
        return outcomes

    def _lazy(self, task: Task[pd.DataFrame], sample: pd.DataFrame) -> Any:
        spark_schema = from_arrow_schema(unwrap(sample).schema, prefer_timestamp_ntz=True)
        kinds = self._arrow_schema(spark_schema)
        has_predictions = self.predictions is not None
        return self._apply(lambda *frames: unwrap(task(*frames)).cast(kinds), has_predictions, spark_schema)

    def _arrow_schema(self, spark_schema: Any) -> pa.Schema:
        """What a task must return for it, which depends on the session's settings."""
        return self.session.createDataFrame([], spark_schema).limit(0).toArrow().schema

    def table(self, result: pd.DataFrame) -> pd.DataFrame:
        return unwrap(result).to_pandas()

    def _apply(self, task: Callable[[Any, Any], pa.Table], predictions: bool, schema: Any) -> Any:
        zone, has_data = self.zone, self.data is not None
        frame = self.data.select(*map(_column, self.columns)) if has_data else self.predictions
        names, other_names = frame.columns, self.predictions.columns if predictions else []

        def both(data: pa.Table, forecasts: pa.Table) -> pa.Table:
            return task(_as_pandas(data, names, zone), _as_pandas(forecasts, other_names, zone))

        def one(table: pa.Table) -> pa.Table:
            part = _as_pandas(table, names, zone)
            return task(part, None) if has_data else task(None, part)

        def whole_partition(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            # Spark cuts a partition into batches anywhere, also in the middle of a series.
            if found := list(batches):
                yield from one(pa.Table.from_batches(found)).to_batches()

        # Spark reads annotations to choose a calling convention, and these are only text here.
        both.__annotations__ = one.__annotations__ = whole_partition.__annotations__ = {}
        if has_data and predictions:
            return self._buckets(frame).cogroup(self._buckets(self.predictions)).applyInArrow(both, schema)
        if self.schema.whole_series:
            return _numbered(frame).mapInArrow(whole_partition, schema)
        return self._buckets(frame).applyInArrow(one, schema)

    def _buckets(self, frame: Any) -> Any:
        """Groups of many whole series, as many as the session has shuffle partitions."""
        setting = self.session.conf.get("spark.sql.shuffle.partitions")
        ids = [_comparable(frame, name).cast("string") for name in self.schema.ids] or [functions.lit("")]
        bucket = functions.pmod(functions.xxhash64(*ids), functions.lit(int(setting) if setting.isdecimal() else 200))
        return _numbered(frame.select("*", bucket)).groupBy(f"c{len(frame.columns)}")


def _fits_arrow(field: Any) -> bool:
    """Intervals of years and months, for one, can leave Spark only as text."""
    return not re.search(r"\binterval( year| month|[>,]|$)", field.dataType.simpleString())


def _comparable(frame: Any, name: Hashable) -> Any:
    """An id in a type in which 7 and 7.0 are written alike, and so are a date and its midnight."""
    kind = frame.schema[name].dataType
    if isinstance(kind, types.NumericType):
        return _column(name).cast("double")
    is_time = isinstance(kind, types.DateType | types.TimestampType | types.TimestampNTZType)
    return _column(name).cast("timestamp") if is_time else _column(name)


def _column(name: Hashable) -> Any:
    """A column by its exact name, dots and backticks included."""
    return functions.col("`" + str(name).replace("`", "``") + "`")


def _numbered(frame: Any) -> Any:
    """Spark cannot hand a column to Python if it has a dot or a backtick in its name."""
    return frame.toDF(*(f"c{i}" for i in range(len(frame.columns))))


def _as_pandas(table: pa.Table, names: list[str], zone: str) -> pd.DataFrame:
    """Spark's timestamps are instants. Days follow the wall clock of the session's zone."""
    table = table.select(range(len(names))).rename_columns(names)
    zoned = [
        each.with_type(pa.timestamp(each.type.unit, zone)) if getattr(each.type, "tz", None) else each
        for each in table.schema
    ]
    return wrap(table.cast(pa.schema(zoned)))


_SHORT = {
    "ACT": "Australia/Darwin", "AET": "Australia/Sydney", "AGT": "America/Argentina/Buenos_Aires",
    "ART": "Africa/Cairo", "AST": "America/Anchorage", "BET": "America/Sao_Paulo", "BST": "Asia/Dhaka",
    "CAT": "Africa/Harare",
    "CNT": "America/St_Johns", "CST": "America/Chicago", "CTT": "Asia/Shanghai", "EAT": "Africa/Addis_Ababa",
    "ECT": "Europe/Paris", "EST": "-05:00", "HST": "-10:00", "IET": "America/Indiana/Indianapolis",
    "IST": "Asia/Kolkata", "JST": "Asia/Tokyo", "MIT": "Pacific/Apia", "MST": "-07:00", "NET": "Asia/Yerevan",
    "NST": "Pacific/Auckland", "PLT": "Asia/Karachi", "PNT": "America/Phoenix", "PRT": "America/Puerto_Rico",
    "PST": "America/Los_Angeles", "SST": "Pacific/Guadalcanal", "VST": "Asia/Ho_Chi_Minh", "UT": "UTC", "Z": "UTC",
}  # fmt: skip


def zone_name(given: str) -> str:
    """The name that pandas and Arrow have for the same zone.

    Examples
    --------
    >>> [zone_name(each) for each in ("GMT+8", "-08", "+0530", "Z", "PST", "Asia/Tokyo")]
    ['+08:00', '-08:00', '+05:30', 'UTC', 'America/Los_Angeles', 'Asia/Tokyo']
    """
    if found := re.fullmatch(r"(?:GMT|UTC|UT)?([+-])(\d\d?)(?::?(\d\d?)(?::?00)?)?", given):
        return f"{found[1]}{int(found[2]):02}:{int(found[3] or 0):02}"
    return _SHORT.get(given, given)
