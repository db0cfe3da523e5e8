"""Score every model on the same rows, over all partitions."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ...frames.descriptors import weights_of
from ...frames.keys import Keys
from ...frames.predictions import no_shared_series
from ...metrics.base import Metric, MetricSpec, Takes, largest_size
from ...metrics.scales import scale_factors
from ...models import history
from ...models.batch import Batch
from ...models.forecast import Forecast
from ...runtime.jit import Floats, Ints
from ...runtime.sums import merged
from ...runtime.warning import Warnings
from ..backends.base import Backend, Partition
from ..forecaster import Forecaster, Points
from ..schedule import Chunk
from ..views import View
from ..wrappers import ByRow, RunningTotals
from .evaluation import Evaluation
from .groups import GroupAverages
from .sources import NOT_IN_DATA, Source, by_row
from .table import Grouped, ScoreSums, ScoreTable

DROPPED = "{count} rows of {series} are scored for no model, because {models} had no forecast for them."
MOSTLY_EMPTY = "{models} answered under half of the rows, and so scores NaN."
NO_ACTUALS = "No row has an actual value, so every score is NaN. The data must cover the dates forecast."

_PASSES_OVER_ROWS = 3
"""Scoring reads each row several more times. Chunks that allow for it keep the rows in cache, and memory flat."""

MakeSource = Callable[[Partition], Source]


def score(backend: Backend, evaluation: Evaluation, make_source: MakeSource, by: Sequence[Hashable]) -> ScoreTable:
    """From one pass over the rows, or two if some model must be excluded."""
    planned = evaluation
    has_point = np.array([model not in evaluation.without_point for model in range(evaluation.n_models)])
    while True:
        found = backend.map(partial(_score_partition, evaluation, make_source, by), by)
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

    table = ScoreTable.merge([each.table for each in found])
    warnings = Warnings.merge(each.warnings for each in found)
    names = [*map(str, evaluation.names), *([evaluation.reference.name] if evaluation.reference else [])]
    own = len(evaluation.names)
    lacking = [name for i, name in enumerate(names[:own]) if evaluation.included()[i] and answered[0, i] < rows]
    warnings.name_models(DROPPED, lacking or names[own:])
    warnings.about(MOSTLY_EMPTY, names[:own], empty[:own])
    replace(evaluation, excluded=evaluation.excluded - planned.excluded).warn_of_excluded(warnings, ~empty[:own])
    warn_of_dominance([one for each in found for one in each.largest], table, warnings)
    if 0 < sum(each.series for each in found) == warnings.series(NOT_IN_DATA):
        raise no_shared_series(backend.schema)
    if not rows and not backend.is_empty and (len(table) or backend.metadata is not None):
        warnings.add(NO_ACTUALS, 0, 0, [])
    backend.warnings = Warnings.merge([backend.warnings, warnings])
    return table


class _PartitionScores(NamedTuple):
    table: ScoreTable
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
    evaluation: Evaluation, make_source: MakeSource, by: Sequence[Hashable], partition: Partition
) -> _PartitionScores:
    source = make_source(partition)
    warnings = source.warnings
    if source.aligned is not None:
        source.aligned.predictions.check_finite()
    scorer = Scorer(evaluation, source, by)
    cost = replace(source.cost, rows=source.cost.rows + _PASSES_OVER_ROWS * (1 + len(evaluation.probabilities)))
    keys, sums = source.schedule.fold(scorer.score, Grouped.merge, cost)
    scorer.warn(warnings)
    source.schedule.notes.warn(warnings, source.keys.labeller)
    table = ScoreTable(evaluation, scorer.averages.labels(keys), sums)
    largest = [] if scorer.parts is None else scorer.parts.largest()
    return _PartitionScores(table, len(source.keys), scorer.rows, scorer.answered, scorer.size, largest, warnings)


def with_reference(evaluation: Evaluation, source: Source) -> list[Forecaster]:
    """The source's forecasters, and then the model to which a metric is relative, if there is one."""
    if evaluation.reference is None:
        return list(source.forecasters)
    reference = Points(evaluation.reference)
    return [*source.forecasters, ByRow(RunningTotals(reference) if source.cumulative else reference)]


def scaled_by(chunk: Chunk, season_length: int) -> Batch:
    """The history that gives a chunk its scales."""
    return View.of(chunk, chunk.batch, chunk.follows_clock(season_length)).batch


def weights_by_series(evaluation: Evaluation, source: Source) -> Floats:
    weights, schedule = evaluation.weights, source.schedule
    if not isinstance(weights, str):
        return np.ones(len(source.keys)) if weights is None else weights_of(source.keys, weights, schedule.counts > 0)
    volumes = np.zeros(len(schedule.counts))
    volumes[schedule.counts > 0] = history.totals(schedule.first_origins()).volume
    return volumes


class Scorer:
    """Turns the rows of one partition into sums, and counts what it leaves out."""

    def __init__(self, evaluation: Evaluation, source: Source, by: Sequence[Hashable]) -> None:
        self.evaluation, self.source, self.averages = evaluation, source, GroupAverages(source, by)
        self.rows, self.answered = 0, np.zeros((len(evaluation.required), evaluation.n_models), dtype=np.int64)
        self.size, self._forecasters = 0.0, with_reference(evaluation, source)
        self._weights = weights_by_series(evaluation, source)
        self.parts = None if by or evaluation.average != "mean" else Parts(evaluation, source.keys, self._weights)
        self._dropped = np.zeros(len(source.keys), dtype=np.int64)
        self._skipped = np.zeros((len(evaluation.parts), len(source.keys)), dtype=np.int64)
        self._lock = threading.Lock()

    def score(self, chunks: Iterator[Chunk]) -> Grouped:
        """The sums of each group, from chunks that together hold whole series."""
        keys, sums = cells = merged(map(self._cells, chunks), Grouped.merge)
        if self.parts is not None:
            self.parts.add(cells)
        for spec, used, skipped in zip(self.evaluation.parts, sums.used, self._skipped, strict=True):
            if spec.metric.can_skip and (unused := sums.rows - used.max(axis=0)).any():
                np.add.at(skipped, keys.series, unused.astype(np.int64))
        return self.averages.average(cells, self.evaluation, self._weights)

    def _cells(self, chunk: Chunk) -> Grouped:
        evaluation, source = self.evaluation, self.source
        offsets, actual, season = chunk.offsets, source.actuals_of(chunk), evaluation.season_length
        forecast = by_row(self._forecasters, chunk, evaluation.probabilities)
        # A reference model is given quantiles, so that it lacks none and drops no row.
        forecast.quantiles[:, len(source.forecasters) :] = forecast.point[len(source.forecasters) :]
        shared = self._shared_rows(chunk, actual, forecast, offsets)
        scaled = {spec.metric.scale_power: spec.metric for spec in evaluation.parts if spec.metric.scale_power}
        past = scaled_by(chunk, season) if scaled else chunk.batch
        scales = {
            kind: np.repeat(scale_factors(metric, past, season, actual, offsets), np.diff(offsets))
            for kind, metric in scaled.items()
        }
        factors = [
            shared[spec.probabilities] * scales[spec.metric.scale_power]
            if spec.metric.scale_power
            else shared[spec.probabilities]
            for spec in evaluation.parts
        ]
        keys, cells = self.averages.split.cells(source, chunk)
        sums = np.empty((3, len(factors), evaluation.n_models, cells.size))
        for i, spec in enumerate(evaluation.parts):
            sums[0, i], sums[1, i], sums[2, i] = spec.add_up(actual, forecast, factors[i], cells)
        return Grouped(keys, ScoreSums(sums[0], sums[1], sums[2], cells.count(shared[()] == 1)))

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

    def __init__(self, evaluation: Evaluation, keys: Keys, weights: Floats) -> None:
        self._keys, self._weights = keys, weights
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
