"""Set up a comparison: the baselines, the metric, and the rows that a model should have."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..engine.backends.base import Backend, Partition
from ..engine.known.inputs import KnownArguments, Needs
from ..engine.learning import in_chunks
from ..engine.model_set import ModelSet
from ..engine.origins import last_scored
from ..engine.schedule import Cost, Schedule
from ..engine.scoring.evaluation import Evaluation, interval_levels
from ..engine.scoring.leaderboard import count_zeros, default_metrics, share_of_zeros
from ..engine.season import Seasons, plain_seasons
from ..frames.actuals import Disagreement, compared_actuals, refuse_disagreement
from ..frames.keys import Keys
from ..frames.model_columns import ModelColumns
from ..frames.predictions import no_shared_series
from ..frames.schema import has_column
from ..frames.time.calendars import Calendar
from ..metrics.base import METRICS, Metric, MetricSpec, Takes, largest_size
from ..metrics.scales import UsualScale, measured
from ..models import Auto, Naive, Zero, default_models
from ..models.base import Model, model_list
from ..models.forecast import Quantiles, tails
from ..runtime.arguments import several
from ..runtime.errors import Argument, ArgumentError, ArgumentTypeError, Code, DataError, Text
from ..runtime.jit import Floats, Ints, Matrix
from ..runtime.warning import Warnings
from .audit import Audit, audit
from .source import WithBaselines
from .windows import Alignment, Design, ExpectedRows

SUFFIX = " (baseline)"
NO_HISTORY = "{count} rows of {series} lie before any history, so no baseline can forecast them."


@dataclass(frozen=True, eq=False)
class Setup:
    """All that is settled before any row is scored."""

    evaluation: Evaluation
    """Of the user's models, and then the baselines."""
    plan: WithBaselines
    expected: ExpectedRows
    usual_scale: UsualScale
    n_series: int
    history: int
    """How many periods the median series has at its last cutoff."""
    confirmed: bool
    """Whether the data holds most of the actuals."""
    launches: bool
    """Whether some rows lie before their series' first observation."""
    found_season: int | None
    """The baselines' season, if neither the call nor the calendar gave one."""
    audit: Audit


def set_up(
    backend: Backend, calendar: Calendar, models: Any, baselines: Any, metric: Any, weights: Any,
    known_ahead: KnownArguments, holdout: bool,
) -> Setup:  # fmt: skip
    columns, own, to_run = _columns(backend, models, baselines)
    found = backend.map(partial(_Inspected.of, calendar, backend.season_length or 1))
    design, zeros = Design.merge([each.design for each in found]), share_of_zeros([each.zeros for each in found])
    backend.warnings = Warnings.merge([backend.warnings, *(each.warnings for each in found)])
    refuse_disagreement([each.disagreement for each in found])
    if not design.known_series:
        raise no_shared_series(backend.schema)
    if not len(design.windows[0].labels):
        raise DataError("No row of predictions has an actual.", "The data must cover the dates forecast.")

    last_origins = partial(_last_origins, calendar)
    plain = Seasons() if backend.season_length else plain_seasons(backend, last_origins, design.known_series)
    season = backend.season_length or plain.length
    if to_run is None:
        to_run = [*default_models(season), *[Zero()] * (zeros > 0.5), Auto()]
    backend.check_seasons(to_run)
    to_run = [_renamed(model, columns.names) for model in to_run]
    points = any(name in columns.points for name in columns.names[:own])
    name, columns = _metric(default_metrics(zeros, points)[0] if metric is None else metric, columns)
    quantiles = columns.by_model | {model.name: Quantiles(named=columns.probabilities) for model in to_run}
    evaluation = Evaluation.checked(backend, quantiles, [name], weights, to_run, columns.without_point)
    [spec] = evaluation.specs
    spec.metric.check_size(max(each.largest for each in found))
    for column, takes_part in zip(columns.names[own:], evaluation.included(spec.probabilities)[own:], strict=False):
        if not takes_part:
            raise DataError(f"The baseline {column!r} lacks the columns that {spec.label} takes.")

    expected, asked = design.expected_rows(holdout), evaluation.quantiles
    dated = design.windows[Alignment.DATE]
    assert backend.metadata is not None
    last = calendar.locate(np.array([backend.metadata.last]))[0][0] // calendar.step
    ahead = max(int((dated.labels + dated.last).max() - 1 - last), 0)
    known = known_ahead.read(backend, Needs.ACTUALS_AND_AHEAD, ahead)
    model_set = ModelSet.checked(
        to_run, season, backend.long_season or plain.long, level=asked.levels, quantiles=asked.named, fallback=Naive(),
        cumulative=expected.cumulative, has_events=known is not None,
    )  # fmt: skip
    plan = WithBaselines(calendar, columns, own, model_set, (expected.lead + 1, expected.horizon), known)
    audited = audit(backend, plan, expected, design.known_series)
    return Setup(
        evaluation.without(audited.too_few), plan.learned(backend), expected,
        UsualScale.of([each.scales for each in found], evaluation.season_length), design.known_series,
        int(np.median(np.concatenate([each.stops for each in found]))),
        sum(each.unconfirmed for each in found) < 0, any(each.launches for each in found), plain.length, audited,
    )  # fmt: skip


def _columns(backend: Backend, models: Any, baselines: Any) -> tuple[ModelColumns, int, list[Model] | None]:
    """The columns to read, how many of them are the user's own models, and the baselines to run, if any are stated."""
    sample, given = backend.predictions_sample, several(baselines)
    named = [each for each in given if isinstance(each, str) or (isinstance(each, int) and has_column(sample, each))]
    others = [each for each in given if each not in named]
    to_run = None if baselines is None else model_list("baselines", others) if others or not named else []
    columns = ModelColumns.of(sample, models, backend.other_columns)
    own = [name for name in columns.names if name not in named]
    if not own:
        raise ArgumentError(
            Text(Argument("baselines"), f" takes all of {columns.names}, so no model is left to judge.")
        )
    if named:
        columns = ModelColumns.of(sample, [*own, *dict.fromkeys(named)], backend.other_columns, "baselines")
    return columns, len(own), to_run


def _last_origins(calendar: Calendar, partition: Partition) -> tuple[Keys, Schedule]:
    return partition.predictions.groups.keys, last_scored(partition.aligned(calendar))


class _Inspected(NamedTuple):
    """One partition. Its series are taken at their last cutoffs."""

    design: Design
    zeros: Floats
    scales: Matrix
    stops: Ints
    largest: float
    unconfirmed: int
    """The actuals that the data lacks, less those that it holds."""
    disagreement: Disagreement
    launches: bool
    warnings: Warnings

    @classmethod
    def of(cls, calendar: Calendar, season_length: int, partition: Partition) -> _Inspected:
        aligned = partition.aligned(calendar)
        aligned.predictions.check_finite()
        origins, warnings, read = last_scored(aligned), Warnings(), aligned.predictions
        early = (aligned.before_history & aligned.scored) * np.diff(read.offsets)
        warnings.count(NO_HISTORY, np.bincount(read.series, early), read.groups.keys.labeller)
        held, rows = (int(np.count_nonzero(each == each)) for each in (aligned.actuals, aligned.best_actuals))
        scales = in_chunks(partial(measured, season_length=season_length), last := origins.all_origins(), Cost())
        return cls(
            Design.of(aligned, partition.panel), count_zeros(origins), np.concatenate(scales, axis=1), last.stops,
            largest_size(aligned.best_actuals), rows - 2 * held, compared_actuals(aligned, warnings), early.any(),
            warnings,
        )  # fmt: skip


def _renamed(model: Model, taken: list[Hashable]) -> Model:
    while model.name in taken:
        model = replace(model, alias=model.name + SUFFIX)
    return model


def _metric(given: Any, columns: ModelColumns) -> tuple[str | Metric, ModelColumns]:
    """The metric's name, and the columns that it may take: for an interval metric, those of its one level."""
    if isinstance(given, Metric):
        return given, columns.only(())
    if not isinstance(given, str):
        raise ArgumentTypeError(Text(Argument("metric"), f" must be one name, such as 'mase', not {given!r}."))
    metric = METRICS.get(given.partition("-")[0])
    if metric is not None and metric.target is not None:
        raise ArgumentError(
            Text(Argument("metric", given), " cannot rank models, since lower is not better."),
            Text(Code("Use evaluate to see it.", "The leaderboard command shows it for the baselines.")),
        )
    if metric is None or metric.takes is Takes.POINT:
        return given, columns.only(())
    if metric.takes is Takes.QUANTILE:
        return given, columns
    labels = {MetricSpec(metric, tails(level)).label: level for level in interval_levels(columns.by_model)}
    chosen = [level for label, level in labels.items() if given in (metric.name, label)]
    if labels and len(chosen) != 1:
        raise ArgumentError(Text(Argument("metric"), f" must name one level: {' or '.join(map(repr, labels))}."))
    return metric.name, columns.only(tails(chosen[0]) if chosen else ())
