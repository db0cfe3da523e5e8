"""Forecasts as a frame, with the columns of statsforecast."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..panel.panel import Panel
from ..panel.schema import CUTOFF, Schema
from .forecaster import Forecaster
from .predicted import Predicted
from .schedule import Schedule


def bound_name(model: str, side: str, level: float) -> str:
    return f"{model}-{side}-{level:g}"


def refuse_clashes(names: Iterable[Hashable]) -> None:
    seen: set[Hashable] = set()
    for name in names:
        if name in seen:
            raise ValueError(f"The result would have two columns called {name!r}. Rename yours, or use alias=.")
        seen.add(name)


def model_columns(forecaster: Forecaster) -> list[tuple[str, int, int | None]]:
    """Each column's name, model and layer. The fallback's flag has no layer."""
    columns: list[tuple[str, int, int | None]] = []
    levels = list(enumerate(forecaster.levels))
    for i, name in enumerate(forecaster.names):
        columns.append((name, i, 0))
        columns += [(bound_name(name, "lo", level), i, 1 + 2 * k) for k, level in reversed(levels)]
        columns += [(bound_name(name, "hi", level), i, 2 + 2 * k) for k, level in levels]
        if forecaster.fallback is not None:
            columns.append((f"{name}-fallback", i, None))
    return columns


def check_names(schema: Schema, forecaster: Forecaster, cutoffs: bool) -> None:
    keys = [*schema.ids, schema.time_col, schema.target_col, *([CUTOFF] if cutoffs else [])]
    refuse_clashes([*keys, *(name for name, _, _ in model_columns(forecaster))])


def forecast_frame(
    panel: Panel, schedule: Schedule, forecaster: Forecaster, result: Predicted, cutoffs: bool = False
) -> pd.DataFrame:
    schema, time_type, h = panel.metadata.schema, panel.metadata.time_type, schedule.h
    series = np.repeat(np.arange(len(panel)), schedule.counts)
    columns: dict[Hashable, Any] = panel.keys.repeat(schedule.counts * h)
    columns[schema.time_col] = time_type.array(panel.timeline.ticks(series, result.stops + schedule.lead, h))
    if cutoffs:
        columns[CUTOFF] = time_type.array(np.repeat(panel.timeline.ticks(series, result.stops - 1), h))
    if result.actual is not None:
        columns[schema.target_col] = result.actual.ravel()
    for name, model, layer in model_columns(forecaster):
        source = result.filled if layer is None else result.values[layer]
        assert source is not None
        columns[name] = source[model].ravel()
    return pd.DataFrame(columns, index=pd.RangeIndex(schedule.size * h), copy=False)
