"""The table of losses by model and row. Each baseline forecasts once, and every score is a sum over part of it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ..engine.backends.base import Partition
from ..engine.schedule import Chunk, Cost
from ..engine.scoring.groups import GroupAverages, Split
from ..engine.scoring.scorer import weights_by_series, with_reference
from ..engine.scoring.sources import Source, by_row
from ..engine.scoring.table import Grouped, ScoreSums, ScoreTable
from ..metrics.base import Cells, MetricSpec
from ..metrics.point import MAE, PBIAS, error
from ..models.forecast import Forecast
from ..runtime.caching import shared
from ..runtime.jit import Cube, Floats, Matrix
from ..runtime.sums import Part, merged
from .setup import Setup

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
    launches = [each._replace(launches=True) for each in plain if setup.audit.any_before_history]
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

    def fold(
        self,
        source: Source,
        mask: int,
        split: Split,
        work: Callable[[Grouped], Part],
        merge: Callable[[list[Part]], Part],
    ) -> Part:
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
    masks = np.array([each.rows(setup, partition) for each in masks_of(setup)])
    need_history = np.array([not each.launches for each in masks_of(setup)])
    values, sizes = np.empty((len(parts), len(forecasters), masks.shape[1])), np.empty((len(parts), masks.shape[1]))

    def fill(chunk: Chunk) -> Cube:
        actual, counts, shown = source.actuals_of(chunk), np.diff(chunk.offsets), masks[:, chunk.rows]
        forecast = by_row(forecasters, chunk, evaluation.probabilities)
        baselines = forecast.quantiles[:, own:] if evaluation.probabilities else forecast.point[None, own:]
        if (lacking := ~np.isfinite(baselines)).any():
            baselines[lacking] = 0.0
            shown[need_history] &= ~lacking.any(axis=(0, 1))
        each_row, wanted = Cells.scattered(np.arange(len(actual)), len(actual)), _ones(shown.any(axis=0))
        for i, spec in enumerate(parts):
            factors, replaced = setup.usual_scale.factors(spec.metric, chunk, actual)
            tiny[chunk.origin_series[replaced]] = True
            values[i, :, chunk.rows], size, used = spec.add_up(actual, forecast, wanted * factors, each_row)
            sizes[i, chunk.rows] = np.where(used[own] > 0, size[own], np.nan)
        whole, of_rows = Cells.consecutive(np.array([0, len(actual)])), np.repeat(weights[chunk.origin_series], counts)
        given = ((actual, forecast, _ones(each) * of_rows, whole) for each in shown)
        return np.array([[*_PBIAS.add_up(*each)[:2], _MAE.add_up(*each)[0]] for each in given])[..., 0]

    def fill_all(chunks: Iterator[Chunk]) -> Cube:
        return np.sum([*map(fill, chunks)], axis=0)

    errors = source.schedule.fold(fill_all, partial(np.sum, axis=0), source.cost)
    return Losses(setup, values, sizes, masks, weights, tiny, errors)


def _ones(rows: np.ndarray | np.bool_) -> Floats:
    """The factors that count just these rows."""
    return np.where(rows, 1.0, np.nan)


def _added_up(values: Matrix, factors: Floats, cells: Cells) -> tuple[Matrix, Matrix]:
    return error.add_up(np.zeros(len(factors)), Forecast(values, (), np.empty((0, *values.shape))), (), factors, cells)
