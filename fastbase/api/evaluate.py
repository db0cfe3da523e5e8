from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import Unpack

import numpy as np

from ..backends import Backend, Partition, open_predictions
from ..backtesting.origins import last_scored
from ..backtesting.schedule import Schedule
from ..calendars import digits
from ..calendars.base import Calendar
from ..calendars.misfits import Lookup
from ..forecasts.model_columns import ModelColumns
from ..panel.frame_types import LazyFrame, Table
from ..panel.metadata import Metadata, TimeSummary
from ..panel.schema import CUTOFF, STEP, ReadOptions, has_column
from ..runtime.arguments import several
from ..runtime.errors import DataError
from ..runtime.jit import Ints
from ..runtime.messages import Argument, Text
from ..scoring.by import by_columns
from ..scoring.evaluation import Average, Evaluation, Weights
from ..scoring.leaderboard import default_metrics, ranked, zeros_before
from ..scoring.sources import PredictionsSource
from .running import Columns, Data, Metrics


def evaluate(
    predictions: Table | LazyFrame,
    data: Data | None = None,
    *,
    metrics: Metrics = None,
    by: Columns | None = None,
    weights: Weights = None,
    average: Average = "mean",
    models: Columns | None = None,
    made_on: Hashable | None = None,
    **reading: Unpack[ReadOptions],
) -> Table:
    """Score forecasts: per series over all its rows, then averaged over series.

    All models are scored on the same rows, so leaving out hard ones wins nothing.

    Parameters
    ----------
    predictions
        Id, time, optionally ``cutoff`` and the target, and a column per model. Its quantiles are columns such as
        ``m-q-10``, ``m-ql0.1``, ``m-lo-80``, ``m-median``, ``m_lower`` (at 80%) or, beside one model, ``0.1``.
    data
        The series themselves. They give the actuals if ``predictions`` has none, and the history that
        scaled metrics need.
    metrics
        Names from ``fastbase.metrics``. Default: ``mae``, ``rmse``, ``smape`` and, with ``data``, ``mase``, and
        ``rmsse`` before it if a tenth of the history is zero.
        If no model has a point forecast or a median: ``crps``, ``wql`` and, with ``data``, ``sql``.
    by
        Id columns, ``"cutoff"``, ``"step"``, the time, any column of ``predictions``, or one of ``data`` that
        describes a series.
    weights
        A Series or dict by id, or ``"volume"``: the sum of ``|y|`` up to the first cutoff.
    average
        Over series: the ``"mean"`` or the ``"median"`` of their scores, or ``"pooled"`` for one score of all rows.
    models
        The models to score. Default: the numeric columns that are nothing else and that ``data`` lacks.
    made_on
        A column with the day on which each forecast was made, in place of ``cutoff``. Its cutoff is then the last
        period that had ended before that day.

    Returns
    -------
    The ``by`` columns, ``model``, a column per metric, ``n`` (rows scored), and a count such as
    ``mape_skipped`` for each metric that can leave rows out. Within a group, the best model comes first.

    Examples
    --------
    >>> import fastbase as fb, pandas as pd
    >>> rows = pd.DataFrame({"unique_id": "a", "ds": [1, 2], "y": [10, 20], "mine": [11, 17]})
    >>> fb.evaluate(rows, metrics=["mae", "bias"])
      model  mae  bias  n
    0  mine  2.0  -1.0  2
    """
    with open_predictions(predictions, data, reading, made_on, several(by)) as backend:
        target = backend.schema.target_col
        if data is None and not has_column(backend.predictions_sample, target):
            raise DataError(
                f"predictions has no column {target!r} of actuals.",
                Text("Pass data, or name it with ", Argument("target_col", ...), "."),
            )
        columns = ModelColumns.of(backend.predictions_sample, models, [*backend.other_columns, *several(by)])
        if CUTOFF in several(by) and not backend.has_cutoffs:
            raise DataError(Text(Argument("by", CUTOFF), f" needs a column {CUTOFF!r} in predictions."))
        calendar = _calendar(backend, STEP in several(by) or (CUTOFF in several(by) and made_on is not None))
        groups = by_columns(backend, by, calendar)

        def plan(partition: Partition) -> Schedule:
            return last_scored(partition.aligned(calendar))

        wanted: object = metrics
        if wanted is None:
            wanted = default_metrics(None if data is None else zeros_before(backend, plan), bool(columns.points))
        evaluation = Evaluation.checked(backend, columns.by_model, wanted, weights, without_point=columns.without_point)
        columns = columns.only(evaluation.probabilities)

        def make_source(partition: Partition) -> PredictionsSource:
            return PredictionsSource(partition.aligned(calendar), partition, columns)

        return ranked(backend, evaluation, make_source, groups, average, default=metrics is None)


def _calendar(backend: Backend, needed: bool) -> Calendar | None:
    if backend.metadata is not None and not backend.is_empty:
        return backend.metadata.calendar
    if not needed:
        return None
    summary = TimeSummary.merge(backend.map(lambda partition: partition.predictions.time_summary()))

    def times() -> Ints:
        return np.unique(np.concatenate(backend.map(lambda partition: partition.predictions.times())))

    schema = backend.schema
    if (
        summary.time_type.kind == "integer"
        and schema.spelled_dates
        and (found := digits.detect(times(), schema.time_col))
    ):
        raise DataError(
            f"The numbers in column {schema.time_col!r} look like dates, which have other steps.",
            Text(
                "Pass data, or ", Argument("date_format", found), " or, for plain numbers, ", Argument("freq", 1), "."
            ),
        )
    # Windows may lie far apart, which says nothing against a finer freq.
    schema = schema if schema.freq is None else replace(schema, gaps="zero")
    return Metadata.of(schema, summary, Lookup(lambda _: "", times)).calendar
