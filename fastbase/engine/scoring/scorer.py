"""Score every model on the same rows, over all partitions."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ...frames.descriptors import weights_of
from ...frames.keys import Keys
from ...frames.predictions import no_shared_series
from ...metrics.base import Metric, MetricSpec, Takes, largest_size, scale_factors
from ...models import history
from ...models.forecast import Forecast
from ...runtime.jit import Floats, Ints
from ...runtime.sums import merged
from ...runtime.warning import Warnings
from ..backends.base import Backend, Partition
from ..forecaster import Points
from ..schedule import Chunk
from ..views import View
from ..wrappers import ByRow, RunningTotals
from .evaluation import Evaluation
from .groups import GroupAverages, GroupBy
from .sources import NOT_IN_DATA, Source, by_row
from .table import Grouped, ScoreSums, ScoreTable

DROPPED = "{count} rows of {series} are scored for no model, because {models} had no forecast for them."
MOSTLY_EMPTY = "{models} answered under half of the rows, and so scores NaN."
NO_ACTUALS = "No row has an actual value, so every score is NaN. The data must cover the dates forecast."

_PASSES_OVER_ROWS = 3
"""Scoring reads each row several more times. Chunks that allow for it keep the rows in cache, and memory flat."""

MakeSource = Callable[[Partition], Source]


def score(
    backend: Backend, evaluation: Evaluation, make_source: MakeSource, groupings: Sequence[GroupBy], warn: bool = True
) -> list[ScoreTable]:
    """A table for each grouping, from one pass over the rows, or two if some model must be excluded."""
    columns = [name for by in groupings for name in by.columns]
    planned = evaluation
    has_point = np.array([model not in evaluation.without_point for model in range(evaluation.n_models)])
    while True:
        found = backend.map(partial(_score_partition, evaluation, make_source, groupings), columns)
        for spec in evaluation.parts:
            spec.metric.check_size(max(each.size for each in found))
        rows, answered = sum(each.rows for each in found), np.sum([each.answered for each in found], axis=0)
        too_few = 2 * answered < rows
        empty = too_few[0] & has_point
        excluded = {(evaluation.required[i], int(model)) for i, model in np.argwhere(too_few | empty)}
        if excluded <= evaluation.excluded:
            break
        # Only now is it known who answered under half, and their gaps must not drop the others' rows.
        evaluation = replace(evaluation, excluded=evaluation.excluded | excluded)

    tables = [ScoreTable.merge(each) for each in zip(*(each.tables for each in found), strict=True)]
    if not warn:
        return tables
    warnings = Warnings.merge(each.warnings for each in found)
    names = [*map(str, evaluation.names), *([evaluation.reference.name] if evaluation.reference else [])]
    own = len(evaluation.names)
    lacking = [name for i, name in enumerate(names[:own]) if evaluation.included()[i] and answered[0, i] < rows]
    warnings.name_models(DROPPED, lacking or names[own:])
    warnings.about(MOSTLY_EMPTY, names[:own], empty[:own])
    replace(evaluation, excluded=evaluation.excluded - planned.excluded).warn_of_excluded(warnings, ~empty[:own])
    warn_of_dominance([one for each in found for one in each.largest], tables[0], warnings)
    if 0 < sum(each.series for each in found) == warnings.series(NOT_IN_DATA):
        raise no_shared_series(backend.schema)
    if not rows and not backend.is_empty and (len(tables[0]) or backend.metadata is not None):
        warnings.add(NO_ACTUALS, 0, 0, [])
    backend.warnings = Warnings.merge([backend.warnings, warnings])
    return tables


class _PartitionScores(NamedTuple):
    tables: list[ScoreTable]
    series: int
    rows: int
    """Rows that have an actual."""
    answered: Ints
    """By required forecast and model: how many of those rows have it."""
    size: float
    """Of the largest actual."""
    largest: list[Largest]
    warnings: Warnings


def _score_partition(
    evaluation: Evaluation, make_source: MakeSource, groupings: Sequence[GroupBy], partition: Partition
) -> _PartitionScores:
    source = make_source(partition)
    warnings = source.warnings
    if source.aligned is not None:
        source.aligned.predictions.check_finite()
    scorer = Scorer(evaluation, source, groupings)
    cost = replace(source.cost, rows=source.cost.rows + _PASSES_OVER_ROWS * (1 + len(evaluation.probabilities)))
    sums = source.schedule.fold(scorer.score, _merge, cost)
    scorer.warn(warnings)
    tables = [
        ScoreTable(evaluation, groups.labels(each.keys), each.sums)
        for groups, each in zip(scorer.averages, sums, strict=True)
    ]
    largest = [] if scorer.parts is None else scorer.parts.largest()
    return _PartitionScores(tables, len(source.keys), scorer.rows, scorer.answered, scorer.size, largest, warnings)


def _merge(parts: Sequence[list[Grouped]]) -> list[Grouped]:
    return [Grouped.merge(each) for each in zip(*parts, strict=True)]


class Scorer:
    """Turns the rows of one partition into sums, and counts what it leaves out."""

    def __init__(self, evaluation: Evaluation, source: Source, groupings: Sequence[GroupBy]) -> None:
        self.evaluation, self.source = evaluation, source
        self.averages = [GroupAverages(source, by) for by in groupings]
        self.rows, self.answered = 0, np.zeros((len(evaluation.required), evaluation.n_models), dtype=np.int64)
        self.size, self._forecasters = 0.0, list(source.forecasters)
        if evaluation.reference is not None:
            reference = Points(evaluation.reference)
            self._forecasters.append(ByRow(RunningTotals(reference) if source.cumulative else reference))
        self._splits = list(dict.fromkeys(each.split for each in self.averages))
        self._weights = self._weights_by_series()
        self.parts = (
            None
            if groupings[0].columns or evaluation.average != "mean"
            else Parts(evaluation, source.keys, self._weights)
        )
        self._dropped = np.zeros(len(source.keys), dtype=np.int64)
        self._skipped = np.zeros((len(evaluation.parts), len(source.keys)), dtype=np.int64)
        self._lock = threading.Lock()

    def score(self, chunks: Iterator[Chunk]) -> list[Grouped]:
        """The sums of each grouping, from chunks that together hold whole series."""
        cells = merged(map(self._cells, chunks), _merge)
        keys, sums = cells[0]
        if self.parts is not None:
            self.parts.add(cells[0])
        for spec, used, skipped in zip(self.evaluation.parts, sums.used, self._skipped, strict=True):
            if spec.metric.can_skip and (unused := sums.rows - used.max(axis=0)).any():
                np.add.at(skipped, keys.series, unused.astype(np.int64))
        return [
            each.average(cells[self._splits.index(each.split)], self.evaluation, self._weights)
            for each in self.averages
        ]

    def _cells(self, chunk: Chunk) -> list[Grouped]:
        evaluation, source = self.evaluation, self.source
        offsets, batch, stops = chunk.offsets, chunk.batch, source.scale_stops
        actual = (
            history.actuals(batch, source.cumulative).ravel() if source.actuals is None else source.actuals[chunk.rows]
        )
        forecast = by_row(self._forecasters, chunk, evaluation.probabilities)
        # A reference model is given quantiles, so that it lacks none and drops no row.
        forecast.quantiles[:, len(source.forecasters) :] = forecast.point[len(source.forecasters) :]
        shared = self._shared_rows(chunk, actual, forecast, offsets)
        scaled = {spec.metric.scale_power: spec.metric for spec in evaluation.parts if spec.metric.scale_power}
        past = batch if stops is None else replace(batch, stops=stops[chunk.origin_series])
        past = View.of(chunk, past, bool(scaled) and chunk.follows_clock(evaluation.season_length)).batch
        scales = {
            kind: np.repeat(
                scale_factors(metric, past, evaluation.season_length, evaluation.last_resort), np.diff(offsets)
            )
            for kind, metric in scaled.items()
        }
        factors = [
            shared[spec.probabilities] * scales[spec.metric.scale_power]
            if spec.metric.scale_power
            else shared[spec.probabilities]
            for spec in evaluation.parts
        ]
        found = []
        for split in self._splits:
            keys, cells = split.cells(source, chunk)
            parts = evaluation.parts if split == self._splits[0] else evaluation.main_parts
            sums = np.empty((3, len(parts), evaluation.n_models, cells.size))
            for i, spec in enumerate(parts):
                sums[0, i], sums[1, i], sums[2, i] = spec.add_up(actual, forecast, factors[i], cells)
            found.append(Grouped(keys, ScoreSums(sums[0], sums[1], sums[2], cells.count(shared[()] == 1))))
        return found

    def _shared_rows(
        self, chunk: Chunk, actual: Floats, forecast: Forecast, offsets: Ints
    ) -> dict[tuple[float, ...], Floats]:
        """For each required forecast: 1 on the rows where every model that takes part gives it, and NaN on the rest."""
        required, has_actual = self.evaluation.required, actual == actual
        rows = answered = np.count_nonzero(has_actual)
        if np.isfinite(forecast.point).all() and np.isfinite(forecast.quantiles).all():
            shared = dict.fromkeys(
                required, np.ones(rows) if rows == len(actual) else np.where(has_actual, 1.0, np.nan)
            )
        else:
            layers = [[forecast.quantile(p) for p in each] or [forecast.point] for each in required]
            given = np.array([np.isfinite(each).all(axis=0) & has_actual for each in layers])
            answered = np.count_nonzero(given, axis=2)
            by_all = [
                own[self.evaluation.included(each)].all(axis=0) for each, own in zip(required, given, strict=True)
            ]
            kept = has_actual & by_all[0]
            shared = {each: np.where(kept & own, 1.0, np.nan) for each, own in zip(required, by_all, strict=True)}
            origins = np.searchsorted(offsets, np.flatnonzero(has_actual & ~kept), side="right") - 1
            np.add.at(self._dropped, chunk.origin_series[origins], 1)
        size = largest_size(actual)
        with self._lock:
            self.size = max(self.size, size)
            self.rows += int(rows)
            self.answered += answered
        return shared

    def _weights_by_series(self) -> Floats | None:
        weights = self._stated_weights()
        if self.evaluation.reined is None:
            return weights
        keys, factors = self.evaluation.reined
        return np.append(factors, 1.0)[keys.find(self.source.keys)] * (1.0 if weights is None else weights)

    def _stated_weights(self) -> Floats | None:
        weights, schedule = self.evaluation.weights, self.source.schedule
        if not isinstance(weights, str):
            return None if weights is None else weights_of(self.source.keys, weights, schedule.counts > 0)
        volumes = np.zeros(len(schedule.counts))
        volumes[schedule.counts > 0] = history.totals(schedule.first_origins()).volume
        return volumes

    def warn(self, warnings: Warnings) -> None:
        warnings.count(DROPPED, self._dropped, self.source.keys.labeller)
        causes: dict[str, Ints] = {}
        for spec, skipped in zip(self.evaluation.parts, self._skipped, strict=True):
            if self.evaluation.included(spec.probabilities).any():
                cause = _why_skipped(spec.metric)
                causes[cause] = np.maximum(causes.get(cause, 0), skipped)
        for cause, skipped in causes.items():
            warnings.count(cause, skipped, self.source.keys.labeller)


def _why_skipped(metric: Metric) -> str:
    if metric.takes is Takes.QUANTILE:
        return "Quantile metrics leave out {count} rows of {series}, for want of some model's quantiles or of a scale."
    if metric.takes is Takes.INTERVAL:
        return "Interval metrics leave out {count} rows of {series}, for want of some model's bounds or of a scale."
    if metric.scale_power:
        return "Scaled metrics leave out {count} rows of {series}, whose history is constant or too short for a scale."
    return f"{metric.name} leaves out {{count}} rows of {{series}}, {metric.leaves_out}."


SHARE = 0.25
FAR = 5
"""A series stands out if its score is this many times the usual one, which is taken to be at least 1."""


class Largest(NamedTuple):
    """The series that adds most to one model's score."""

    spec: MetricSpec
    model: int
    part: float
    """Its score times its weight."""
    weight: float
    label: str


class Parts:
    """What each series of a partition adds to each scaled score."""

    def __init__(self, evaluation: Evaluation, keys: Keys, weights: Floats | None) -> None:
        self._keys, self._weights = keys, np.ones(len(keys)) if weights is None else weights
        self._specs = [(i, spec) for i, spec in enumerate(evaluation.parts) if spec.metric.scale_power]
        self._scores = np.zeros((len(self._specs), len(evaluation.names), len(keys)))

    def add(self, cells: Grouped) -> None:
        """From cells that are whole series."""
        for scores, (i, spec) in zip(self._scores, self._specs, strict=True):
            found = spec.metric.mean(cells.sums.numerator[i], cells.sums.denominator[i])
            scores[:, cells.keys.series] = np.fmax(found[: len(scores)], 0)

    def largest(self) -> list[Largest]:
        found = []
        for scores, (_, spec) in zip(self._scores, self._specs, strict=True):
            for model, own in enumerate(scores if len(self._keys) else ()):
                series = int((own * self._weights).argmax())
                if own[series] > FAR:
                    weight = self._weights[series]
                    found.append(Largest(spec, model, own[series] * weight, weight, self._keys.label(series)))
        return found


def warn_of_dominance(candidates: Sequence[Largest], overall: ScoreTable, warnings: Warnings) -> None:
    models: dict[tuple[str, str], list[str]] = {}
    for spec, model, part, weight, label in candidates:
        weights = overall.weights(spec)[0]
        total = overall.scores(spec)[model, 0] * weights
        if part > SHARE * total and part * (weights - weight) > FAR * weight * (total - part):
            models.setdefault((spec.label, label), []).append(str(overall.evaluation.names[model]))
    for (metric, label), names in models.items():
        cause = (
            f"{{series}} makes over a quarter of the {metric} of {{models}}. Its scale may be too small for its errors."
        )
        warnings.add(cause, 0, 1, [label], names)
