"""The table of losses by model and row. Each baseline forecasts once, and every score is a sum over part of it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..engine.backends.base import Backend, LocalBackend, Partition
from ..engine.forecaster import Points
from ..engine.origins import at_distances, last_scored
from ..engine.schedule import Chunk, Cost
from ..engine.scoring.evaluation import Evaluation
from ..engine.scoring.groups import GroupAverages, Split
from ..engine.scoring.scorer import scaled_by, weights_by_series, with_reference
from ..engine.scoring.sources import Source, by_row
from ..engine.scoring.table import Grouped, ScoreSums, ScoreTable
from ..engine.wrappers import ByRow, RunningTotals
from ..frames.keys import drawn_series
from ..frames.schema import CUTOFF, STEP
from ..metrics.base import METRICS, Cells, MetricSpec, Takes
from ..metrics.point import MAE, MASE, PBIAS, error
from ..models import SeasonalDrift, SeasonalNaive
from ..models.forecast import Forecast
from ..models.history import actuals
from ..runtime.caching import shared
from ..runtime.jit import Cube, Floats, Ints, Matrix
from ..runtime.sums import Sums, merged, numbered, sums_by
from ..runtime.warning import Notes, Warnings
from .setup import Setup
from .significance import LEAST_WINDOWS
from .windows import Alignment

TINY_SCALE = "The scale of {series} is tiny for its size, so the panel's usual one stands in for every model."

EARLIER_WINDOWS, EARLIER_SERIES, _RECENT_CHANGES = 12, 2000, 12
_LEAST_EARLIER = 6
"""On a short history the earlier windows are shortened, so that this many fit. Short ones vary more, which is safe."""

_PBIAS, _MAE = MetricSpec(PBIAS), MetricSpec(MAE)


class Mask(NamedTuple):
    """The rows that some of the user's models answer."""

    models: list[int]
    column: int | None = None
    """A baseline's column, if only the rows that it has too are to count."""
    launches: bool = False
    """Whether rows before a series' first observation count, with zero as the baselines' forecast."""

    @property
    def is_plain(self) -> bool:
        return self.column is None and not self.launches

    def rows(self, setup: Setup, partition: Partition) -> np.ndarray:
        aligned = partition.aligned(setup.plan.calendar)
        rows, read = np.isfinite(aligned.best_actuals), aligned.predictions
        for place in [*self.models[:1], *([] if self.column is None else [self.column])]:
            rows &= setup.plan.answers(partition, setup.evaluation.names[place])
        return rows & np.repeat(aligned.in_data[read.series] >= 0, np.diff(read.offsets)) if self.launches else rows


def masks_of(setup: Setup) -> list[Mask]:
    """The plain ones come first. The others keep a baseline's gaps from making a pass, or from hiding nonsense."""
    plain = [Mask(models) for models in setup.audit.alike or [[]]]
    columns = [setup.evaluation.names.index(name) for name, gaps in setup.audit.filled.items() if gaps]
    launches = [each._replace(launches=True) for each in plain if setup.launches]
    return [*plain, *(each._replace(column=column) for each in plain for column in columns), *launches]


@dataclass(frozen=True)
class Losses:
    """Of one partition. Only the models that answer all the rows of a mask have a score under it."""

    setup: Setup
    values: Cube
    """By part of the metric, model and row."""
    sizes: Matrix
    """By part and row: what it adds to the denominator, or NaN if it is not scored."""
    masks: np.ndarray
    """By mask and row: whether it counts."""
    weights: Floats
    tiny: np.ndarray
    """These two are by series: its weight, and whether its own scale was ever too small to use."""
    errors: Cube
    """By mask, and last by model: the sums of errors, of a hundredth of the actuals, and of absolute errors."""
    notes: Notes
    """What came up while the baselines ran."""

    def fold(
        self, source: Source, mask: int, split: Split, work: Callable[[Grouped], Any], merge: Callable[[list], Any]
    ) -> Any:
        """Run ``work`` on the sums in the cells of some whole series at a time."""

        def add_up(chunk: Chunk) -> Grouped:
            keys, cells = split.cells(source, chunk)
            found, shown = np.empty((3, *self.values.shape[:2], cells.size)), self.masks[mask, chunk.rows]
            for i, sizes in enumerate(self.sizes[:, chunk.rows]):
                factors = _ones(shown & (sizes == sizes))
                found[0, i] = _added_up(self.values[i, :, chunk.rows].copy(), factors, cells)[0]
                found[1, i], found[2, i] = _added_up(sizes[None], factors, cells)
            return Grouped(keys, ScoreSums(found[0], found[1], found[2], cells.count(shown)))

        cost = Cost(rows=self.values.shape[1] // 2, reads=False)
        return source.schedule.fold(lambda chunks: work(merged(map(add_up, chunks), Grouped.merge)), merge, cost)

    def table(self, source: Source, mask: int, by: Sequence[Hashable]) -> ScoreTable:
        averages, evaluation = GroupAverages(source, by), self.setup.evaluation
        average = partial(averages.average, evaluation=evaluation, weights=self.weights)
        keys, sums = self.fold(source, mask, averages.split, average, Grouped.merge)
        return ScoreTable(evaluation, averages.labels(keys), sums)


@shared
def losses_of(partition: Partition, setup: Setup) -> Losses:
    source, evaluation, own = setup.plan(partition), setup.evaluation, setup.plan.own
    forecasters, parts = with_reference(evaluation, source), evaluation.parts
    weights, tiny = weights_by_series(evaluation, source), np.zeros(len(source.keys), dtype=bool)
    kinds = masks_of(setup)
    masks = np.array([each.rows(setup, partition) for each in kinds])
    need_history = np.array([not each.launches for each in kinds])
    values, sizes = np.empty((len(parts), len(forecasters), masks.shape[1])), np.empty((len(parts), masks.shape[1]))

    def fill(chunk: Chunk) -> Cube:
        actual, counts, shown = source.actuals_of(chunk), np.diff(chunk.offsets), masks[:, chunk.rows]
        forecast = by_row(forecasters, chunk, evaluation.probabilities)
        baselines = forecast.quantiles[:, own:] if evaluation.probabilities else forecast.point[None, own:]
        if (lacking := ~np.isfinite(baselines)).any():
            baselines[lacking] = 0.0
            shown[need_history] &= ~lacking.any(axis=(0, 1))
        each_row, wanted = Cells.scattered(np.arange(len(actual)), len(actual)), _ones(shown.any(axis=0))
        past = scaled_by(chunk, evaluation.season_length)
        for i, spec in enumerate(parts):
            factors, replaced = setup.usual_scale.factors(spec.metric, past, actual, chunk.offsets)
            tiny[chunk.origin_series[replaced]] = True
            values[i, :, chunk.rows], size, used = spec.add_up(actual, forecast, wanted * factors, each_row)
            sizes[i, chunk.rows] = np.where(used[own] > 0, size[own], np.nan)
        for model in evaluation.without_point if evaluation.probabilities else ():
            forecast.point[model] = forecast.quantiles[:, model].mean(axis=0)
        whole, of_rows = Cells.consecutive(np.array([0, len(actual)])), np.repeat(weights[chunk.origin_series], counts)
        given = ((actual, forecast, _ones(each) * of_rows, whole) for each in shown)
        return np.array([[*_PBIAS.add_up(*each)[:2], _MAE.add_up(*each)[0]] for each in given])[..., 0]

    errors = source.schedule.total(fill, source.cost)
    return Losses(setup, values, sizes, masks, weights, tiny, errors, source.schedule.notes)


def _ones(rows: np.ndarray | np.bool_) -> Floats:
    """The factors that count just these rows."""
    return np.where(rows, 1.0, np.nan)


def _added_up(values: Matrix, factors: Floats, cells: Cells) -> tuple[Matrix, Matrix]:
    return error.add_up(np.zeros(len(factors)), Forecast(values, (), np.empty((0, *values.shape))), (), factors, cells)


@dataclass(frozen=True)
class Totals:
    """All that is kept of the losses under one mask."""

    tables: dict[tuple[Hashable, ...], ScoreTable]
    """By their columns. The first is by series."""
    swings: Sums
    errors: Matrix
    """As in ``Losses``."""

    @classmethod
    def merge(cls, parts: Sequence[Totals]) -> Totals:
        return cls(
            {by: ScoreTable.merge([each.tables[by] for each in parts]) for by in parts[0].tables},
            Sums.merge([each.swings for each in parts]),
            np.sum([each.errors for each in parts], axis=0),
        )

    @property
    def by_series(self) -> ScoreTable:
        return next(iter(self.tables.values()))


def totals(backend: Backend, setup: Setup) -> list[Totals]:
    """For each mask, from the one pass in which the baselines run."""
    # A cluster keeps no losses by row, so the tables that are most often asked for come along.
    kept = [tuple(backend.schema.ids), *([] if isinstance(backend, LocalBackend) else [(CUTOFF,), (STEP,)])]

    def of_partition(partition: Partition) -> tuple[list[Totals], Warnings]:
        source, losses = setup.plan(partition), losses_of(partition, setup)
        aligned, alignments = partition.aligned(setup.plan.calendar), (setup.expected.alignment, Alignment.DATE)
        references = np.array([each.of_predictions(aligned, partition.panel) for each in alignments])
        swings = partial(_swings, setup.evaluation, losses.weights, references)
        by_stops = replace(source, cutoffs=aligned.stops)
        found = [
            Totals(
                {by: losses.table(source, i, by) for by in (kept if mask.is_plain else kept[:1])},
                losses.fold(by_stops, i, Split(True, False, ()), swings, Sums.merge),
                losses.errors[i],
            )
            for i, mask in enumerate(masks_of(setup))
        ]
        source.warnings.count(TINY_SCALE, losses.tiny, source.keys.labeller)
        losses.notes.warn(source.warnings, source.keys.labeller)
        return found, source.warnings

    found, warnings = zip(*backend.map(of_partition), strict=True)
    backend.warnings = Warnings.merge([backend.warnings, *warnings])
    return [Totals.merge(each) for each in zip(*found, strict=True)]


def tables_by(backend: Backend, setup: Setup, by: Sequence[Hashable]) -> list[ScoreTable]:
    """For each plain mask."""

    def of_partition(partition: Partition) -> list[ScoreTable]:
        source, losses = setup.plan(partition), losses_of(partition, setup)
        return [losses.table(source, i, by) for i, mask in enumerate(masks_of(setup)) if mask.is_plain]

    return [ScoreTable.merge(each) for each in zip(*backend.map(of_partition, by), strict=True)]


def _swings(evaluation: Evaluation, weights: Floats, references: Ints, cells: Grouped) -> Sums:
    """What each cell adds to the numerators of the overall scores, beyond the mean of its series.

    The sums are by part and model, and then comes the weight. Their keys are the stops less each of ``references``.
    """
    (keys, sums), (series, examples), found = cells, numbered(cells.keys.series), []
    for spec, losses, (sizes, *_) in zip(evaluation.parts, sums.numerator, sums.denominator, strict=True):
        in_all = sums_by(series, len(examples), sizes)
        means = sums_by(series, len(examples), losses) / in_all
        shares = weights[keys.series[examples]] / (1.0 if evaluation.pools(spec.metric) else in_all)
        # A square root is not a sum of parts, so its tangent stands in for it.
        slopes = shares / (2 * np.sqrt(means)) if spec.metric.root else shares[None]
        found.append((losses - sizes * means[:, series]) * slopes[:, series])
    swings, kept = np.vstack([*found, sizes * shares[series]]), sizes * shares[series] > 0
    swings[~np.isfinite(swings)] = 0.0
    return Sums.of((keys.cutoff - references[:, keys.series])[:, kept], swings[:, kept])


def earlier_scores(backend: Backend, setup: Setup) -> Floats:
    """Those of a naive forecast, in successive windows that end at each series' last cutoff.

    The best of a few is taken, since the steady errors of one that misses a trend or a season hide all luck.
    """
    plan, metric, (first, last) = setup.plan, setup.evaluation.parts[-1].metric, setup.plan.steps
    if metric.takes is not Takes.POINT or metric.denominator or METRICS.get(metric.name) is not metric:
        metric = MASE if metric.scale_power else MAE
    lags = [m for m in (plan.baselines.season_length, plan.baselines.long_season) if m and setup.history >= 2 * m] or [
        1
    ]
    naive = [Points(each) for m in lags for each in (SeasonalNaive(m), SeasonalDrift(m, _RECENT_CHANGES))]
    models = [ByRow(RunningTotals(each) if plan.baselines.cumulative else each) for each in naive]
    span = max(min(last, setup.history // _LEAST_EARLIER), 1)
    lead, distances = (first - 1) * span // last, span * np.arange(-EARLIER_WINDOWS, 0)

    def of_partition(partition: Partition) -> Cube:
        source, latest = plan(partition), last_scored(partition.aligned(plan.calendar)).all_origins()
        # The latest scale serves throughout, since the first ones rest on few values, and would add variance.
        factors = setup.usual_scale.factors(metric, latest, np.zeros(len(latest)), latest.offsets)[0]
        weights = weights_by_series(setup.evaluation, source)
        ends = latest.stops * drawn_series(source.keys, EARLIER_SERIES / setup.n_series)

        def add_up(chunk: Chunk) -> Cube:
            actual, series = actuals(chunk.batch, plan.baselines.cumulative).ravel(), chunk.origin_series
            cells = Cells.consecutive(chunk.offsets)
            given = actual, by_row(models, chunk, ()), np.repeat(factors[series], chunk.batch.h), cells
            scores = metric.mean(*MetricSpec(metric).add_up(*given)[:2])
            windows = np.searchsorted(distances, chunk.batch.stops - ends[series])
            return sums_by(windows, len(distances), np.array([np.fmax(scores, 0), scores >= 0]) * weights[series])

        return at_distances(source.schedule, ends, distances, span - lead, lead).total(add_up, Cost(reads=False))

    sums, weights = np.sum(backend.map(of_partition), axis=0)
    found = [(own / each)[each > weights.max() / 2] for own, each in zip(sums, weights, strict=True)]
    return min(found, key=lambda each: (-min(len(each), LEAST_WINDOWS), each.sum() / max(len(each), 1)))
