"""Score every model on the same rows, over all the parts of a source."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..backends import Backend, Partition
from ..columns.ranking import rank_rows
from ..columns.selection import take
from ..metrics.base import Metric
from ..metrics.registry import METRICS, NAMES, OWA
from ..models import Model, Naive2, history
from ..panel.descriptors import VOLUME, checked_weights, weights_of
from ..panel.schema import CUTOFF, STEP, no_such_column
from ..runtime.arguments import choice, several
from ..runtime.errors import DataError
from ..runtime.jit import Floats, Ints
from ..runtime.warning import Warnings
from .scorer import Rubric, Scorer, Tally, View
from .sources import NOT_IN_DATA, Feed, Needs
from .table import Column, Scores

DROPPED = "{count} rows of {series} are scored for no model, because {models} had no forecast for them."
MOSTLY_EMPTY = "{models} answered under half of the rows, and so scores NaN."
MOSTLY_UNBOUNDED = "{models} has bounds for under half of the rows, and so scores NaN on interval metrics."
NO_ACTUALS = "No row has an actual value, so every score is NaN. The data must cover the dates forecast."


@dataclass(frozen=True)
class Evaluation:
    """The models, the metrics and the weights of one call."""

    source: Backend
    names: list[Hashable]
    columns: list[Column]
    rubric: Rubric
    weights: pd.Series | str | None
    reference: Model | None

    @classmethod
    def of(
        cls, source: Backend, names: Sequence[Hashable], metrics: Any,
        levels: tuple[float, ...], weights: Any, models: Sequence[Model] = (),
    ) -> Evaluation:  # fmt: skip
        """``models`` are those among ``names`` that fastbase runs itself."""
        wanted = metric_names(metrics)
        parts: list[tuple[Metric, int]] = []
        columns = []
        for name in wanted:
            members = [METRICS["smape"], METRICS["mase"]] if name == OWA else [METRICS[name]]
            if members[0].interval and not levels:
                raise ValueError(f"The metric {name!r} needs intervals: pass level=, or columns such as 'model-lo-95'.")
            for k, level in enumerate(levels if members[0].interval else (0.0,)):
                parts += [(metric, k) for metric in members if (metric, k) not in parts]
                label = f"{name}-{level:g}" if members[0].interval else name
                columns.append(Column(label, members[-1], level, [parts.index((metric, k)) for metric in members]))

        levels = levels if any(metric.interval for metric, _ in parts) else ()
        weights = checked_weights(weights)
        scaled = [name for name in wanted if name == OWA or METRICS[name].power]
        if source.metadata is None and (scaled or isinstance(weights, str)):
            what = f"The metric {scaled[0]!r}" if scaled else "weights='volume'"
            raise ValueError(f"{what} needs each series' history: pass data as well.")
        stated = [model for model in models if (model.stated_season or 1) > 1]
        if scaled and stated and source.season_length is None and not source.is_empty:
            raise ValueError(
                f"{scaled[0]} is scaled by changes over one season, which integer time does not imply. "
                f"Give the call season_length={stated[0].stated_season}, as {stated[0].name} has, or season_length=1."
            )
        reference = Naive2(source.season_length or 1) if OWA in wanted else None
        counted = np.ones((1 + len(levels), len(names) + (reference is not None)), dtype=bool)
        return cls(source, list(names), columns, Rubric(tuple(parts), levels, counted), weights, reference)

    def by_columns(self, by: Any) -> list[Hashable]:
        """A ``by`` argument, checked."""
        source, names = self.source, list(dict.fromkeys(several(by)))
        sample = source.sample
        known = [*source.schema.ids, CUTOFF, STEP, *source.data_columns]
        known += [] if sample is None else [*sample.columns, *filter(None, sample.index.names)]
        for name in names:
            if name not in known:
                raise no_such_column(name, "by", list(dict.fromkeys(known)))
        return names

    def score(
        self, feed: Callable[[Partition], Feed], groupings: Sequence[Sequence[Hashable] | None]
    ) -> tuple[Evaluation, list[Scores]]:
        """Scores by each list of columns; ``None`` asks for each cutoff's share of the overall score.

        Also returns the exam as it was sat, in which models that answer too little do not count.
        """
        exam = self
        while True:
            scores, tally, warnings = exam._sit(feed, groupings)
            counted = 2 * tally.answered >= tally.rows
            counted[1:] &= counted[0]
            if np.array_equal(counted, exam.rubric.counted):
                break
            # Only now is it known who answered under half, and their gaps must drop no rows.
            exam = replace(exam, rubric=replace(exam.rubric, counted=counted))

        labels, own = [str(name) for name in self.names], len(self.names)
        lacking = [name for i, name in enumerate(labels) if counted[0, i] and tally.answered[0, i] < tally.rows]
        warnings.name_models(DROPPED, lacking or ["Naive2"])
        warnings.about(MOSTLY_EMPTY, labels, ~counted[0, :own])
        warnings.about(MOSTLY_UNBOUNDED, labels, counted[0, :own] & ~counted[:, :own].all(axis=0))
        if 0 < tally.series == warnings.series(NOT_IN_DATA):
            ids = list(self.source.schema.ids)
            raise DataError(f"None of the series in predictions is in data. Check that {ids} match, in type too.")
        if not tally.rows and not self.source.is_empty and (len(scores[0]) or self.source.metadata is not None):
            warnings.add(NO_ACTUALS, 0, 0, [])
        self.source.warnings = Warnings.merge([self.source.warnings, warnings])
        return exam, scores

    def _sit(
        self, feed: Callable[[Partition], Feed], groupings: Sequence[Sequence[Hashable] | None]
    ) -> tuple[list[Scores], Tally, Warnings]:
        names = [name for each in groupings for name in ([CUTOFF] if each is None else each)]
        needs = Needs(
            self.rubric.levels, self.rubric.powers, self.source.season_length or 1,
            CUTOFF in names, STEP in names, self.reference,
        )  # fmt: skip
        sitting = _Sitting(feed, needs, self.rubric, self.weights, groupings)
        scores, tallies, warnings = zip(*self.source.gather(sitting, names), strict=True)
        return (
            [Scores.merge(each) for each in zip(*scores, strict=True)],
            Tally.merge(tallies),
            Warnings.merge(warnings),
        )


def metric_names(metrics: Any) -> list[str]:
    names = [choice("metrics", name, NAMES) for name in several(metrics)]
    if not names:
        raise ValueError("metrics is empty. Leave it out for the default set.")
    return list(dict.fromkeys(names))


@dataclass(frozen=True)
class _Sitting:
    """The work on one part. It travels to the part, so it holds nothing of the source."""

    feed: Callable[[Partition], Feed]
    needs: Needs
    rubric: Rubric
    weights: pd.Series | str | None
    groupings: Sequence[Sequence[Hashable] | None]

    def __call__(self, part: Partition) -> tuple[list[Scores], Tally, Warnings]:
        feed, warnings = self.feed(part), Warnings()
        feed.note(warnings)
        groupings = [_Grouping(feed, by) for by in self.groupings]
        scorer = Scorer(self.rubric, [each.view for each in groupings], self._weights(feed), len(feed.keys))
        tally = feed.schedule.fold(
            lambda pieces: scorer.score(feed.block(piece, self.needs) for piece in pieces),
            Tally.merge,
            feed.cost,
        )
        warnings.count(DROPPED, scorer.dropped, feed.keys.labeller)
        causes: dict[str, Ints] = {}
        for (metric, k), skipped in zip(self.rubric.columns, scorer.skipped, strict=True):
            if not metric.interval or self.rubric.counted[1 + k, :].any():
                cause = _why_skipped(metric)
                causes[cause] = np.maximum(causes.get(cause, 0), skipped)
        for cause, skipped in causes.items():
            warnings.count(cause, skipped, feed.keys.labeller)
        scores = [
            Scores(each.labels(sums.keys), sums.values) for each, sums in zip(groupings, tally.views, strict=True)
        ]
        return scores, replace(tally, views=[], series=len(feed.keys)), warnings

    def _weights(self, feed: Feed) -> Floats | None:
        scheduled = feed.schedule.counts > 0
        if not isinstance(self.weights, str):
            return None if self.weights is None else weights_of(feed.keys, self.weights, scheduled)
        assert self.weights == VOLUME
        volumes = np.zeros(len(scheduled))
        volumes[scheduled] = history.totals(feed.schedule.firsts()).volume
        return volumes


def _why_skipped(metric: Metric) -> str:
    if metric.interval:
        return "Interval metrics leave out {count} rows of {series}, for want of some model's bounds or of a scale."
    if metric.power:
        return "Scaled metrics leave out {count} rows of {series}, whose history is constant or too short for a scale."
    return metric.name + " leaves out {count} rows of {series}, whose actual is zero."


class _Grouping:
    """The view for some ``by`` columns, and the way back from its keys to their values."""

    def __init__(self, feed: Feed, by: Sequence[Hashable] | None) -> None:
        self.by, self.time_type = [CUTOFF] if by is None else by, feed.time_type
        self.described = {
            name: feed.keys.columns[name] if name in feed.keys.columns else feed.describing(name)
            for name in self.by
            if name not in (CUTOFF, STEP)
        }
        groups = None
        self.examples = np.arange(len(feed.keys))
        if self.described and list(self.described) == list(feed.keys.columns):
            groups = self.examples
        elif self.described:
            groups, count = rank_rows(list(self.described.values()), nulls=True)
            self.examples = np.empty(count, dtype=np.int64)
            self.examples[groups] = np.arange(len(groups))
        self.view = View(groups, CUTOFF in self.by, STEP in self.by, shares=by is None)

    def labels(self, keys: np.ndarray) -> dict[Hashable, pd.Series]:
        found = {name: take(values, self.examples[keys[0]]) for name, values in self.described.items()}
        if self.view.cutoff:
            found[CUTOFF] = self.time_type.column(keys[1].copy())
        found[STEP] = pd.Series(keys[2])
        return {name: found[name] for name in self.by}
