"""What leaves the partitions: sums of the losses under each mask, and of a baseline's losses in earlier windows."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..engine.backends.base import Backend, LocalBackend, Partition
from ..engine.forecaster import Points
from ..engine.origins import at_distances, last_scored
from ..engine.schedule import Chunk, Cost
from ..engine.scoring.evaluation import Evaluation
from ..engine.scoring.groups import GroupAverages, Split
from ..engine.scoring.scorer import weights_by_series
from ..engine.scoring.sources import Source, by_row
from ..engine.scoring.table import Grouped, ScoreSums, ScoreTable
from ..engine.wrappers import ByRow
from ..frames.schema import CUTOFF, STEP
from ..metrics.base import METRICS, MetricSpec, Takes
from ..metrics.point import MAE, MASE
from ..models import SeasonalNaive
from ..runtime.jit import Floats, Ints, Matrix
from ..runtime.sums import Sums, merged, numbered, sums_by
from ..runtime.warning import Warnings
from .losses import losses_of, masks_of
from .setup import Setup
from .significance import Luck
from .windows import Alignment

NO_HISTORY = "{count} rows of {series} lie before any history, so no baseline can forecast them."
TINY_SCALE = "The scale of {series} is tiny for its size, so the panel's usual one stands in for every model."

EARLIER_WINDOWS = 12
_LEAST_EARLIER = 6
"""On a short history they are shortened, so that this many fit. Shorter windows vary more, which is the safe side."""

_BY_ORIGIN = Split(by_cutoff=True, by_step=False, by_row=())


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
        source, losses, aligned = (
            setup.plan(partition),
            losses_of(partition, setup),
            partition.aligned(setup.plan.calendar),
        )
        references = [
            each.of_predictions(aligned, partition.panel) for each in (setup.expected.alignment, Alignment.DATE)
        ]
        swings = partial(_swings, setup.evaluation, losses.weights, np.array(references))
        found = [
            Totals(
                {by: losses.table(source, i, by) for by in (kept if mask.is_plain else kept[:1])},
                losses.fold(_by_stops(source), i, _BY_ORIGIN, swings, Sums.merge),
                losses.errors[i],
            )
            for i, mask in enumerate(masks_of(setup))
        ]
        early = (aligned.before_history & aligned.scored) * np.diff(aligned.predictions.offsets)
        source.warnings.count(NO_HISTORY, np.bincount(aligned.predictions.series, early), source.keys.labeller)
        source.warnings.count(TINY_SCALE, losses.tiny, source.keys.labeller)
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


def earlier_luck(backend: Backend, setup: Setup) -> Luck | None:
    """That of the seasonal naive forecast, in windows that end at each series' last cutoff."""
    plan, metric, season = setup.plan, setup.evaluation.parts[-1].metric, setup.plan.baselines.season_length
    if metric.takes is not Takes.POINT or METRICS.get(metric.name) is not metric:
        metric = MASE if metric.scale_power else MAE
    model, spec = ByRow(Points(SeasonalNaive(season if setup.history >= 2 * season else 1))), MetricSpec(metric)
    evaluation, (first, last) = Evaluation(["earlier"], [spec], None, 1), plan.steps
    span = max(min(last, setup.history // _LEAST_EARLIER), 1)
    lead, distances = (first - 1) * span // last, span * np.arange(-EARLIER_WINDOWS, 0)

    def of_partition(partition: Partition) -> Totals:
        source, latest = plan(partition), last_scored(partition.aligned(plan.calendar)).whole()
        # The latest scale serves throughout, since the first ones rest on few values, and would add variance.
        ends, factors = latest.batch.stops, setup.usual_scale.factors(metric, latest, np.zeros(len(latest.batch)))[0]
        weights, averages = weights_by_series(setup.evaluation, source), GroupAverages(source, ())
        schedule = at_distances(source.schedule, ends, distances, span - lead, lead)
        source = _by_stops(replace(source, schedule=schedule, actuals=None))

        def add_up(chunk: Chunk) -> Grouped:
            (keys, cells), actual = _BY_ORIGIN.cells(source, chunk), source.actuals_of(chunk)
            of_rows = np.repeat(factors[chunk.origin_series], chunk.batch.h)
            sums, sizes, used = spec.add_up(actual, by_row([model], chunk, ()), of_rows, cells)
            return Grouped(keys, ScoreSums(sums[None], sizes[None], used[None], used[0]))

        def of_series(chunks: Iterator[Chunk]) -> Totals:
            cells = merged(map(add_up, chunks), Grouped.merge)
            overall = ScoreTable(evaluation, {}, averages.average(_whole_series(cells), evaluation, weights).sums)
            return Totals({(): overall}, _swings(evaluation, weights, np.array([ends, ends]), cells), np.empty(0))

        return schedule.fold(of_series, Totals.merge, Cost(reads=False))

    found = Totals.merge(backend.map(of_partition))
    return Luck.of(found.by_series, found.swings, span)


def _by_stops(source: Source) -> Source:
    return replace(source, cutoffs=source.schedule.all_origins().stops)


def _whole_series(cells: Grouped) -> Grouped:
    return Grouped(cells.keys._replace(cutoff=np.zeros_like(cells.keys.cutoff)), cells.sums).added_up()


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
    return Sums.of(
        (keys.cutoff - references[:, keys.series])[:, kept], np.where(np.isfinite(swings), swings, 0.0)[:, kept]
    )
