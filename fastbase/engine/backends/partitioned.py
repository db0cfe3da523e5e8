"""Data in many partitions. The engine moves rows and schedules tasks; each task is an ordinary panel."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...frames.grouping import owners_of
from ...frames.keys import id_hashes
from ...frames.metadata import Metadata, TimeSummary, kinds_of_values
from ...frames.panel import Panel
from ...frames.rows import Rows, read_rows
from ...frames.schema import Schema, column
from ...frames.time import digits, parts, time_types
from ...frames.time.inference import Lookup
from ...frames.time.time_types import TimeType
from ...runtime import threads, warning
from ...runtime.errors import Argument, DataError, Text
from ...runtime.jit import Ints
from ...runtime.scans import ValueCounts
from ...runtime.warning import Warnings
from .base import Backend, Partition, Result

Task = Callable[[Any, Any], Result]
"""From one partition of the data and the matching one of the predictions, each a pandas frame or None."""

_PERSIST = "It is read more than once, and must not change meanwhile. Persist it, or write it out, and call again."


class Frames(ABC):
    """An engine's data and predictions. Either may be None.

    An engine may cut a frame differently for each query on it, so every pass reads the same ``columns`` of the same
    plan. That is not relied on: rows are counted in each pass, and must be those of the first.
    """

    schema: Schema
    data: Any
    data_sample: pd.DataFrame | None
    predictions_sample: pd.DataFrame | None
    """Empty pandas frames, like the partitions that tasks get."""
    columns: list[Hashable]
    """Those of the data that passes read."""

    def __init__(self, data: Any, predictions: Any, schema: Schema) -> None:
        self.schema = schema
        self._totals: dict[str, int] = {}
        self._sizes: set[int] | None = None

    @classmethod
    def of(cls, data: Any, schema: Schema) -> Frames:
        """Other data of the same engine."""
        return cls(data, None, schema)

    def select(self, columns: list[Hashable]) -> None:
        """Start over with these columns of the data, in the partitions in which they lie."""
        self.columns, self._sizes = columns, None

    @abstractmethod
    def numbered(self, name: str) -> Any:
        """The selected data with a column of this name, which grows from row to row."""

    @abstractmethod
    def distinct(self, names: list[Hashable], predictions: bool) -> pd.DataFrame:
        """The distinct rows of some columns of the predictions, or else of the data."""

    def gather(self, task: Task[Result], predictions: bool) -> list[Result]:
        """Run a task on partitions of whole series."""
        return self._checked(self._gather(partial(counting, task), predictions))

    def lazy(self, task: Task[pd.DataFrame], sample: pd.DataFrame) -> Any:
        """A frame of what the task makes of each partition. ``sample`` has its columns and dtypes."""
        return self._lazy(task if self._sizes is None else partial(_of_known_size, self._sizes, task), sample)

    def side_by_side(self, task: Task[Result], most: int | None = None) -> list[Result] | None:
        """Run a task on the first ``most`` partitions as they lie. None if the engine cannot pair them up.

        A frame of one partition beside one of many is left out, since ``leave_in_place`` can cut it to match.
        """
        return None

    def leave_in_place(self, hashes: list[np.ndarray]) -> None:  # noqa: B027
        """Prepare for several passes, given the ids that ``side_by_side`` found in each partition, and in no other."""

    def shuffle(self) -> None:  # noqa: B027
        """Prepare for several passes over series that span partitions."""

    @abstractmethod
    def _gather(self, task: Task[Result], predictions: bool) -> list[Result]: ...

    @abstractmethod
    def _lazy(self, task: Task[pd.DataFrame], sample: pd.DataFrame) -> Any: ...

    def _checked(self, found: list[tuple[dict[str, int], Result]]) -> list[Result]:
        """The results of ``counting`` in a whole pass, if that saw as many rows as the first did."""
        for name in found[0][0] if found else self._totals:
            total = sum(sizes[name] for sizes, _ in found)
            if self._totals.setdefault(name, total) != total:
                raise DataError(
                    f"{name} had {self._totals[name]:,} rows in one pass, and {total:,} in another.", _PERSIST
                )
        self._sizes = {sizes.get("data", 0) for sizes, _ in found}
        return [result for _, result in found]

    @staticmethod
    def warn(message: str) -> None:
        """Issue a ``DataWarning`` from a task."""
        warning.warn(message)

    def warning_task(self, work: Callable[[pd.DataFrame, Any, Warnings], pd.DataFrame]) -> Task[pd.DataFrame]:
        """A task for ``lazy``, which issues its own warnings."""
        warn = self.warn

        def task(data: Any, predictions: Any) -> pd.DataFrame:
            warnings = Warnings()
            with threads.confined():
                result = work(data, predictions, warnings)
            warnings.emit(warn)
            return result

        return task

    def table(self, result: pd.DataFrame) -> pd.DataFrame:
        return result


def counting(task: Task[Result], data: Any, predictions: Any) -> tuple[dict[str, int], Result]:
    frames = {"data": data, "predictions": predictions}
    return {name: len(rows) for name, rows in frames.items() if rows is not None}, task(data, predictions)


def _of_known_size(sizes: set[int], task: Task[Result], data: Any, predictions: Any) -> Result:
    if len(data) not in sizes:
        raise DataError(f"A partition of data has {len(data):,} rows, which none had in an earlier pass.", _PERSIST)
    return task(data, predictions)


@dataclass(frozen=True)
class _Reader:
    """All that a task needs to turn partitions into a ``Partition``."""

    schema: Schema
    time_type: TimeType
    metadata: Metadata | None
    text_date_columns: dict[Hashable, TimeType]
    """How to read each column of the predictions that has its dates as text."""

    def partition(self, data: Any, predictions: Any, warnings: Warnings) -> Partition:
        panel = None
        if self.metadata is not None:
            panel = Panel.placed(read_rows(data, self.schema, self.time_type), self.metadata, warnings)
        if predictions is not None:
            predictions = predictions.copy(deep=False)
            for name, time_type in self.text_date_columns.items():
                predictions[name] = time_type.column(time_type.ticks(predictions[name])).array
        return Partition(self.schema, self.time_type, panel, predictions)


class _Summary(NamedTuple):
    """Of one partition."""

    hashes: np.ndarray
    """Of the ids in the data or the predictions, if they were asked for."""
    data: tuple[TimeSummary, ValueCounts] | None


def _summarize(schema: Schema, time_type: TimeType, hashes: bool, data: Any, predictions: Any) -> _Summary:
    found, of_data = [np.empty(0, np.uint64)], None
    with threads.confined():
        if data is not None:
            rows = read_rows(data, schema, time_type)
            if (value_counts := ValueCounts.of(rows.values)).infinite:
                rows.checked_finite(schema)
            found += [id_hashes(rows.groups.keys)] if hashes else []
            of_data = TimeSummary.of(rows), value_counts
        if predictions is not None:
            found.append(id_hashes(owners_of(schema.id_columns(predictions), np.arange(len(predictions))).keys))
    return _Summary(pd.unique(np.concatenate(found)), of_data)


class ClusterBackend(Backend):
    def __init__(
        self, frames: Frames, columns: Collection[Hashable] | None = (), fitted: Metadata | None = None
    ) -> None:
        """``columns`` are those of the data that the call will read besides its keys and target. None is all.

        With ``fitted``, the data are later rows of the panel that a forecaster was fitted on.
        """
        self.frames, self.warnings, data = frames, Warnings(), frames.data_sample
        self._fitted = fitted
        if fitted is None or data is None:
            self.schema, time_type = settled(frames)
        else:
            self.schema, time_type = frames.schema, fitted.time_type_for(data)
        self.data_columns = [] if data is None else list(data.columns)
        self.predictions_sample, schema = frames.predictions_sample, self.schema
        if data is not None:
            column(data, schema.target_col, "target_col")
        found = self._bring_together(time_type, self.data_columns if columns is None else [*columns])
        self.metadata = None if data is None else self._metadata(time_type, found)
        time_type = time_type if self.metadata is None or not self.metadata.rows else self.metadata.time_type
        self._reader = _Reader(schema, time_type, self.metadata, self._text_date_columns(time_type))
        self._warned_of_gaps = False
        if data is None and schema.whole_series and found is None:
            _refuse_split_series(self.map(lambda part: id_hashes(part.predictions.groups.keys)))
        if self.metadata is not None and self.metadata.may_end_in_zeros:
            last = max(self.map(lambda part: part.panel.last_observed()))
            self.metadata = replace(self.metadata, last_observed=last)
            self._reader = replace(self._reader, metadata=self.metadata)

    def _text_date_columns(self, time_type: TimeType) -> dict[Hashable, TimeType]:
        names = [] if self.predictions_sample is None else [self.schema.time_col, self.schema.origin_col]
        hint = time_type.date_format or self.schema.date_format
        found = {
            name: time_types.read(self.frames.distinct([name], True)[name], hint, hint=True)[0]
            for name in names
            if name in self.predictions_sample and _may_be_text(self.predictions_sample[name])
        }
        return {name: each for name, each in found.items() if each.date_format}

    def _bring_together(self, time_type: TimeType, extra: list[Hashable]) -> list[_Summary] | None:
        """Shuffle only if some series spans partitions. If none does, the pass that shows it gives the summaries."""
        frames, wanted = self.frames, {*self.schema.own_columns, *extra}
        frames.select([name for name in self.data_columns if name in wanted])
        # Two partitions mostly tell, which spares the driver the ids of every partition of a frame in order of date.
        for most in (2, None):
            found = frames.side_by_side(partial(_summarize, self.schema, time_type, True), most)
            if found is None or _split_series([each.hashes for each in found]):
                alone = frames.data_sample is None or frames.predictions_sample is None
                if found is not None and self.schema.whole_series and alone:
                    _refuse_split_series([each.hashes for each in found])
                frames.shuffle()
                return None
        assert found is not None
        frames.leave_in_place([each.hashes for each in found])
        return found

    def _metadata(self, time_type: TimeType, found: list[_Summary] | None = None) -> Metadata:
        schema = self.schema
        summarize = partial(_summarize, schema, time_type, schema.whole_series)

        def each(ask: Callable[[Rows], Result]) -> list[Result]:
            def look(data: pd.DataFrame, _: None) -> Result:
                with threads.confined():
                    return ask(read_rows(data, schema, time_type))

            return self.frames.gather(look, False)

        if not (found and found[0].data):
            found = self.frames.gather(summarize, False)
        found = found or [summarize(self.frames.data_sample, None)]
        _refuse_split_series([each.hashes for each in found])
        summaries, counts = zip(*(each.data for each in found if each.data), strict=True)
        self.value_counts = ValueCounts.merge(counts)
        summary = TimeSummary.merge(summaries)
        lookup = Lookup(
            lambda tick: max(each(lambda rows: rows.owner(tick))), lambda: np.unique(np.concatenate(each(Rows.times)))
        )
        if self._fitted is not None:
            return self._fitted.with_later_rows(summary, lookup)
        if (spelled := spelled_type(self.frames, time_type, np.array([summary.first, summary.last]))) != time_type:
            return self._metadata(spelled)
        metadata = Metadata.of(schema, summary, lookup)
        values = partial(each, lambda rows: kinds_of_values(rows.values))
        metadata.check_gaps(metadata.absent(summary.differences), lookup, lambda: np.sum(values(), axis=0))
        return metadata

    def map(self, work: Callable[[Partition], Result], columns: Sequence[Hashable] = ()) -> list[Result]:
        reader = self._reader
        if set(columns) & set(self.data_columns) - set(self.frames.columns):
            self._bring_together(reader.time_type, [*self.frames.columns, *columns])

        def task(data: Any, predictions: Any) -> tuple[Result, Warnings]:
            warnings = Warnings()
            with threads.confined():
                return work(reader.partition(data, predictions, warnings)), warnings

        found = self.frames.gather(task, self.predictions_sample is not None)
        results, warnings = zip(*(found or [task(self.frames.data_sample, self.predictions_sample)]), strict=True)
        if not self._warned_of_gaps:
            self.warnings, self._warned_of_gaps = Warnings.merge([self.warnings, *warnings]), True
        return list(results)

    def frame(self, work: Callable[[Partition, Warnings], pd.DataFrame]) -> Any:
        reader = self._reader

        def of_frames(data: pd.DataFrame, predictions: pd.DataFrame | None, warnings: Warnings) -> pd.DataFrame:
            return work(reader.partition(data, predictions, warnings), warnings)

        task = self.frames.warning_task(of_frames)
        # The partitions will warn for themselves.
        self.warnings = Warnings()
        assert self.frames.data_sample is not None
        return self.frames.lazy(task, task(self.frames.data_sample[self.frames.columns], self.predictions_sample))

    def table(self, result: pd.DataFrame) -> Any:
        return self.frames.table(result)


def settled(frames: Frames) -> tuple[Schema, TimeType]:
    """The schema with the format of a date that is part of the time, and the time's type, alike for all partitions."""
    schema, only_predictions = frames.schema, frames.data_sample is None
    samples = [each for each in (frames.data_sample, frames.predictions_sample) if each is not None]
    for sample in samples:
        schema.id_columns(sample)
        column(schema.with_time(sample), schema.time_col, "time_col")
    made_from = schema.parts_in(samples[0])
    if (name := made_from.get(parts.DATE)) is not None and samples[0][name].dtype.kind != "M":
        dates = time_types.read(frames.distinct([name], only_predictions)[name], schema.date_format, spelled=True)[0]
        schema = replace(schema, date_format=dates.date_format)
    if {"hour", "week"} & made_from.keys():
        found = frames.distinct([*made_from.values()], only_predictions)
        schema = replace(schema, numbering=schema.numbering_in(found))
    times = schema.with_time(samples[0])[schema.time_col]
    if not made_from and (_may_be_text(times) or schema.date_format):
        times = frames.distinct([schema.time_col], only_predictions).iloc[:, 0]
    return schema, time_types.read(times, schema.date_format)[0]


def spelled_type(frames: Frames, time_type: TimeType, some: Ints) -> TimeType:
    """The type of the data's time, if its numbers spell dates. ``some`` of them spare most data another pass."""
    if time_type.kind != "integer" or not (frames.schema.spelled_dates and digits.formats_spelled(some)):
        return time_type
    found = time_types.read(frames.distinct([frames.schema.time_col], False).iloc[:, 0], spelled=True)[0]
    return time_type if found.kind == "integer" else found


def _may_be_text(times: pd.Series) -> bool:
    """Such a column is read whole, once: one partition's text may be ambiguous where the column is not."""
    return times.dtype.kind not in "Mmiuf" and not isinstance(times.dtype, pd.PeriodDtype)


def keys_as_columns(frame: Any, schema: Schema) -> Any:
    """A pandas or Dask frame whose ids and time are not in its index, which a shuffle would lose."""
    sample = getattr(frame, "_meta", frame)
    if sample.index.names == [None] and schema.time_col not in sample.columns and not schema.time_parts:
        column(sample, schema.time_col, "time_col")
        return frame.reset_index().rename(columns={sample.reset_index().columns[0]: schema.time_col})
    levels = [name for name in sample.index.names if name is not None and name not in sample.columns]
    return frame.reset_index(drop=not levels)


def _split_series(hashes: Sequence[np.ndarray]) -> int:
    joined = np.concatenate(hashes)
    return len(joined) - len(np.unique(joined))


def _refuse_split_series(hashes: Sequence[np.ndarray]) -> None:
    if spread := _split_series(hashes):
        raise DataError(
            Text(Argument("whole_series", True), f", but series continue in another partition {spread:,} time(s)."),
            "Leave it out, so that rows are shuffled by id.",
        )
