"""Score each of the user's models beside the baselines on its own rows, with the scorer of ``evaluate``."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..engine.backends.base import Backend, LocalBackend, Partition
from ..engine.predictor import Predictor
from ..engine.schedule import Chunk, Cost
from ..engine.scoring.groups import GroupAverages, Split
from ..engine.scoring.scorer import Scorer
from ..engine.scoring.table import Grouped, ScoreTable
from ..engine.wrappers import Wrapper
from ..frames.schema import CUTOFF, STEP
from ..metrics.base import MetricSpec
from ..metrics.point import PBIAS, WAPE
from ..models.forecast import Forecast
from ..runtime.warning import Warnings
from .influence import Deviations
from .lineup import baseline_forecasts
from .setup import Setup
from .windows import Alignment

BIAS = MetricSpec(PBIAS)
TOTAL_ERROR = MetricSpec(WAPE)

GroupedBy = tuple[Hashable, ...]


@dataclass(frozen=True)
class RowSet:
    """The rows that some of the user's models answer.

    The plain sets give the figures. The other two kinds can only make a verdict worse.
    """

    models: list[Hashable]
    champion: Hashable | None = None
    """If set, only the rows that this champion answers count, so that ``Naive`` in its gaps hands no model a pass."""
    with_launches: bool = False
    """Whether launches count: rows before a series' first observation. The baselines forecast zero for those."""

    @property
    def is_plain(self) -> bool:
        return self.champion is None and not self.with_launches

    def scorer(self, setup: Setup, partition: Partition) -> Scorer:
        """For its models and the baselines. The rows outside it have no actual, and so are not scored."""
        lineup = setup.lineup
        source = lineup.source(partition)
        predictors = dict(zip(lineup.user_models, source.predictors, strict=False))
        for name, forecast in baseline_forecasts(partition, lineup).by_name.items():
            predictors[name] = _Kept(forecast, zero_where_none=self.with_launches)
        for name in lineup.columns.without_point:
            predictors[name] = _CentreAsPoint(predictors[name])

        names = [*self.models, *lineup.baselines]
        specs = [setup.spec, BIAS]
        if lineup.champions:
            specs.append(TOTAL_ERROR)
        evaluation = replace(setup.evaluation.among(names), specs=specs)
        actuals = np.where(self._rows(setup, partition), partition.aligned(lineup.calendar).best_actuals, np.nan)
        ready = replace(source, predictors=[predictors[name] for name in names], cost=Cost(rows=len(names) // 2))
        return Scorer(evaluation, replace(ready, actuals=actuals))

    def _rows(self, setup: Setup, partition: Partition) -> np.ndarray:
        aligned = partition.aligned(setup.lineup.calendar)
        read = aligned.predictions
        rows = np.ones(len(read.ticks), dtype=bool)
        if self.models:  # They all answer the same rows.
            rows &= setup.lineup.answers(partition, self.models[0])
        if self.champion is not None:
            rows &= setup.lineup.answers(partition, self.champion)
        if self.with_launches:  # A series that the data lacks is no launch.
            rows &= np.repeat(aligned.in_data[read.series] >= 0, np.diff(read.offsets))
        return rows


@dataclass(frozen=True, eq=False)
class _Kept(Predictor):
    """Gives the forecasts that a baseline has already made."""

    by_row: Forecast
    zero_where_none: bool

    def predict(self, chunk: Chunk, out: Forecast) -> None:
        out[:] = self.by_row[chunk.rows]
        if self.zero_where_none:
            out.point[~np.isfinite(out.point)] = 0.0
            out.quantiles[~np.isfinite(out.quantiles)] = 0.0


class _CentreAsPoint(Wrapper):
    """For a model that has only quantiles. Their mean shows whether it is far too high or too low."""

    def predict(self, chunk: Chunk, out: Forecast) -> None:
        self.inner.predict(chunk, out)
        if out.probabilities:
            out.point[:] = out.quantiles.mean(axis=0)


def row_sets(setup: Setup) -> list[RowSet]:
    """The plain ones come first, and of those the one with the most complete models."""
    plain = [RowSet(models) for models in setup.audit.alike or [[]]]
    found = list(plain)
    for champion, gaps in setup.audit.champion_gaps.items():
        if gaps:
            found += [replace(each, champion=champion) for each in plain]
    if setup.survey.has_launches:
        found += [replace(each, with_launches=True) for each in plain]
    return found


@dataclass(frozen=True, kw_only=True)
class RowSetScores:
    by_series: ScoreTable
    deviations: Deviations
    ready: dict[GroupedBy, ScoreTable]
    """Tables by cutoff and by step, on a cluster. They spare it another run of the baselines."""

    @classmethod
    def merge(cls, parts: Sequence[RowSetScores]) -> RowSetScores:
        return cls(
            by_series=ScoreTable.merge([part.by_series for part in parts]),
            deviations=Deviations.merge([part.deviations for part in parts]),
            ready={by: ScoreTable.merge([part.ready[by] for part in parts]) for by in parts[0].ready},
        )


def score_row_sets(backend: Backend, setup: Setup) -> list[RowSetScores]:
    """For each of ``row_sets``, from the one pass in which the baselines run."""
    # A cluster keeps no forecasts between passes, so the tables that are most often asked for come along.
    wanted: list[GroupedBy] = [] if isinstance(backend, LocalBackend) else [(CUTOFF,), (STEP,)]

    def of_partition(partition: Partition) -> tuple[list[RowSetScores], Warnings]:
        source = setup.lineup.source(partition)
        warnings = source.warnings
        baseline_forecasts(partition, setup.lineup).notes.warn(warnings, source.keys.labeller)
        found: list[RowSetScores] = []
        for row_set in row_sets(setup):
            scorer = row_set.scorer(setup, partition)
            by_series, deviations = _by_series_and_window(scorer, setup, partition)
            ready = {by: scorer.table(by) for by in wanted} if row_set.is_plain else {}
            if not found:
                scorer.warn_of_tiny_scales(warnings)
            found.append(RowSetScores(by_series=by_series, deviations=deviations, ready=ready))
        return found, warnings

    by_partition, warnings = zip(*backend.map(of_partition), strict=True)
    backend.warnings = Warnings.merge([backend.warnings, *warnings])
    return [RowSetScores.merge(parts) for parts in zip(*by_partition, strict=True)]


class _SeriesAndWindows(NamedTuple):
    by_series: Grouped
    deviations: Deviations

    @classmethod
    def merge(cls, parts: Sequence[_SeriesAndWindows]) -> _SeriesAndWindows:
        by_series = Grouped.merge([part.by_series for part in parts])
        return cls(by_series, Deviations.merge([part.deviations for part in parts]))


def _by_series_and_window(scorer: Scorer, setup: Setup, partition: Partition) -> tuple[ScoreTable, Deviations]:
    aligned = partition.aligned(setup.lineup.calendar)
    alignments = setup.expected.alignment, Alignment.DATE
    references = np.array([each.of_predictions(aligned, partition.panel) for each in alignments])
    averages = GroupAverages(scorer.source, partition.schema.ids)

    def of_cells(cells: Grouped) -> _SeriesAndWindows:
        keys = cells.keys._replace(cutoff=np.zeros_like(cells.keys.cutoff))
        whole_series = Grouped(keys, cells.sums).added_up()
        return _SeriesAndWindows(
            averages.average(whole_series, scorer.evaluation, scorer.weights),
            Deviations.of(cells, scorer.evaluation, scorer.weights, references, len(setup.lineup.baselines)),
        )

    found = scorer.fold(Split(by_cutoff=True, cutoffs_as_stops=True), of_cells, _SeriesAndWindows.merge)
    table = ScoreTable(scorer.evaluation, averages.labels(found.by_series.keys), found.by_series.sums)
    return table, found.deviations


def tables_by(backend: Backend, setup: Setup, by: Sequence[Hashable]) -> list[ScoreTable]:
    """For each plain set of rows."""

    def of_partition(partition: Partition) -> list[ScoreTable]:
        return [each.scorer(setup, partition).table(by) for each in row_sets(setup) if each.is_plain]

    with np.errstate(all="ignore"):
        return [ScoreTable.merge(parts) for parts in zip(*backend.map(of_partition, by), strict=True)]
