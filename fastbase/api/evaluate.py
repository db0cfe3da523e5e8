from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

from ..backends import Backend, Partition, open_predictions
from ..calendars.base import Calendar
from ..forecasts.predictions import ModelColumns
from ..panel.metadata import Metadata, TimeSummary
from ..panel.schema import CUTOFF, STEP, ReadOptions, has_column
from ..runtime.arguments import several
from ..runtime.errors import DataError
from ..scoring.board import board, default_metrics
from ..scoring.evaluation import Evaluation
from ..scoring.sources import PredictionsFeed


def evaluate(
    predictions: Any,
    data: Any = None,
    *,
    metrics: str | Sequence[str] | None = None,
    by: Any = None,
    weights: Any = None,
    models: Any = None,
    **reading: Unpack[ReadOptions],
) -> Any:
    """Score forecasts: per series over all its rows, then averaged over series.

    All models are scored on the same rows, so leaving out hard ones wins nothing.

    Parameters
    ----------
    predictions
        Id, time, optionally ``cutoff`` and the target, and a column per model.
    data
        The series themselves. They give the actuals if ``predictions`` has none, and the history that
        scaled metrics need.
    metrics
        Names from ``fastbase.metrics``. Default: ``mae``, ``rmse``, ``smape`` and, with ``data``, ``mase``.
    by
        Id columns, ``"cutoff"``, ``"step"``, or any column that describes a series.
    weights
        A Series or dict by id, or ``"volume"``: the sum of ``|y|`` up to the first cutoff.
    models
        The columns to score. Default: the numeric ones that are nothing else and that ``data`` lacks.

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
    with open_predictions(predictions, data, reading) as source:
        target = source.schema.target_col
        if data is None and not has_column(source.sample, target):
            raise DataError(f"predictions has no column {target!r} of actuals. Pass data, or name it with target_col=.")
        columns = ModelColumns.of(source.sample, models, [*source.other_columns, *several(by)])
        wanted = default_metrics(source) if metrics is None else metrics
        exam = Evaluation.of(source, columns.names, wanted, columns.levels, weights)
        by = exam.by_columns(by)
        if CUTOFF in by and not has_column(source.sample, CUTOFF):
            raise DataError(f"by={CUTOFF!r} needs a column {CUTOFF!r} in predictions.")
        calendar = _calendar(source, STEP in by)

        def feed(part: Partition) -> PredictionsFeed:
            return PredictionsFeed(part.aligned(calendar), part.data, target, columns)

        return board(exam, feed, by, metrics is None)


def _calendar(source: Backend, needed: bool) -> Calendar | None:
    if source.metadata is not None and not source.is_empty:
        return source.metadata.calendar
    if not needed:
        return None
    survey = TimeSummary.merge(source.gather(lambda part: part.predictions.survey()))
    # Windows may lie far apart, which says nothing against a finer freq.
    return Metadata.of(replace(source.schema, gaps="zero"), survey).calendar
