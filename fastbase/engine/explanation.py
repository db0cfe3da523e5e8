"""A forecast taken apart: ``forecast = level + season + the effect of each column that is known ahead``.

1. The *plain* forecast is the model's own, before any effects are put back.
2. Its *level* is its centred moving average over one cycle, and its *season* is the rest, as in classical
   decomposition (Hyndman and Athanasopoulos, 2021, section 3.4). If it is too short for that, the level is that of a
   longer forecast, moved by the mean difference between the two.
3. Effects multiply, so what they add together is shared out in proportion to the log of each column's factor. That is
   the logarithmic mean Divisia index (Ang, 2005), whose parts add up and do not depend on the order of the columns.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..frames.panel import Panel
from ..frames.schema import FORECAST, LEVEL, OUTLIER, SEASON, Schema
from ..models.base import Model, SeasonalModel
from ..models.forecast import Forecast, refuse_clashes
from ..models.regression.removal import SHUT
from ..runtime.errors import ArgumentError
from ..runtime.jit import Cube, Floats, Ints, Matrix
from ..runtime.sums import offsets_of, ranges
from ..runtime.warning import Warnings
from .known.effects import Effects
from .learning import Past
from .model_set import ModelSet
from .origins import ForecastOrigins
from .predictor import BySeason, Points, Predictor
from .results import run
from .schedule import Chunk, Schedule
from .views import View

CALENDAR = "calendar"
LIMIT = "limit"

_CYCLES = 2
"""A forecast of so many cycles shows its trend apart from its season."""


@dataclass(frozen=True, kw_only=True)
class Explainer:
    """For the one model of a call, once it has learned."""

    origins: ForecastOrigins
    models: ModelSet
    members: list[Predictor]
    long_horizon: int
    """At least two cycles. A shorter forecast cannot show its own season."""
    long_members: list[Predictor]
    """They have learned for that horizon."""
    effects: Effects | None

    @classmethod
    def of(cls, schema: Schema, origins: ForecastOrigins, models: ModelSet, past: Past) -> Explainer:
        members = models.learned(past)
        longest_season = max(_season_length(each.model, models) for each in _variants(members[0]))
        long_horizon = max(origins.h, _CYCLES * longest_season) if longest_season > 1 else origins.h
        explainer = cls(
            origins=origins,
            models=models,
            members=members,
            long_horizon=long_horizon,
            long_members=members if long_horizon == origins.h else models.learned(past.for_horizon(long_horizon)),
            effects=past.effects,
        )
        users_columns = [*schema.ids, schema.time_col, schema.target_col, *dict.fromkeys(explainer._column_names)]
        for name in [OUTLIER, FORECAST, LEVEL, SEASON, *explainer._extra_parts]:
            if name in users_columns:
                raise ArgumentError(f"You have a column called {name!r}, and explain adds one too.", "Rename yours.")
        refuse_clashes(users_columns)
        return explainer

    @property
    def _column_names(self) -> list[Hashable]:
        """The name of each column of events and covariates."""
        return [] if self.effects is None else [each.name for each in self.effects.known.columns.given]

    @property
    def _has_limits(self) -> bool:
        return self.models.lower is not None or self.models.upper is not None

    @property
    def _extra_parts(self) -> list[str]:
        names = []
        if self.effects is not None and self.effects.known.has_calendar:
            names.append(CALENDAR)
        if self._has_limits:
            names.append(LIMIT)
        return names

    def frame(self, panel: Panel, warnings: Warnings) -> pd.DataFrame:
        """A row for each series and period, from the first observation to the end of the horizon."""
        schedule = self.origins.schedule(panel)
        self.origins.warn(panel, schedule, warnings)
        results = run(schedule, self.models, self.models.wrapped(self.members))
        stops = schedule.all_origins().stops
        schedule.notes.warn(warnings, panel.keys.labeller)
        results.warn(warnings, self.models.names, panel.keys.labeller)
        forecast = results.forecasts[0].point
        with np.errstate(all="ignore"):
            parts = self._parts(schedule, forecast)

        counts = stops + schedule.h
        firsts = offsets_of(counts)[:-1]
        series = np.repeat(np.arange(len(panel)), counts)
        periods = np.arange(len(series)) - firsts[series]
        future_rows = ranges(firsts + stops, np.full(len(panel), schedule.h))

        def on_rows(rows: Ints, values: np.ndarray) -> Floats:
            column = np.full(len(series), np.nan)
            column[rows] = values.ravel()
            return column

        is_outlier = np.zeros(len(series), dtype=bool)
        outlier_series, outlier_periods = self._outliers(schedule)
        is_outlier[firsts[outlier_series] + outlier_periods] = True
        schema = panel.metadata.schema
        columns: dict[Any, Any] = panel.keys.repeat(counts)
        columns[schema.time_col] = panel.metadata.time_type.array(panel.timeline.ticks(series, periods))
        history = panel.values[ranges(panel.starts, panel.lengths)]
        columns[schema.target_col] = on_rows(ranges(firsts, panel.lengths), history)
        columns[OUTLIER] = is_outlier
        for name, values in {FORECAST: forecast, **parts}.items():
            columns[name] = on_rows(future_rows, values)
        return pd.DataFrame(columns, index=pd.RangeIndex(len(series)), copy=False)

    def _parts(self, schedule: Schedule, forecast: Matrix) -> dict[Hashable, Matrix]:
        """By series and step. They are NaN where the forecast is."""
        is_plain = self.effects is None and not self._has_limits
        plain = forecast if is_plain else self._plain(schedule, self.members)
        long_schedule = replace(schedule, h=self.long_horizon)
        long_plain = plain if self.long_horizon == schedule.h else self._plain(long_schedule, self.long_members)
        parts: dict[Hashable, Matrix] = {SEASON: self._season(schedule, plain, long_plain)}

        effects = self._effects(schedule, plain)
        parts |= effects
        if self._has_limits:
            is_clipped = (forecast == self.models.lower) | (forecast == self.models.upper)
            parts[LIMIT] = np.where(is_clipped, forecast - plain - sum(effects.values()), 0.0)
        # The level is what is left, so that no rounding keeps the parts from adding up.
        parts = {LEVEL: forecast - sum(parts.values()), **parts}
        return {name: np.where(np.isnan(forecast), np.nan, values) for name, values in parts.items()}

    def _plain(self, schedule: Schedule, members: Sequence[Predictor]) -> Matrix:
        """The forecast without effects and without limits."""
        unlimited = replace(self.models, lower=None, upper=None)
        plain = [each.with_points(lambda points: replace(points, puts_effects_back=False)) for each in members]
        [predictor] = unlimited.wrapped(plain)
        out = Forecast.empty((schedule.size, schedule.h))
        schedule.each(lambda chunk: predictor.predict(chunk, out[chunk.origins]), self.models.cost)
        return out.point

    def _season(self, schedule: Schedule, plain: Matrix, long_plain: Matrix) -> Matrix:
        season = np.zeros((schedule.size, schedule.h))
        # A model may forecast otherwise for a longer horizon. The mean of that difference is level, the rest season.
        difference = plain - long_plain[:, : schedule.h]
        difference -= difference.mean(axis=1, keepdims=True)

        def of_chunk(chunk: Chunk) -> None:
            for points, is_used in _variants_in(self.members[0], chunk):
                if (m := _season_length(points.model, self.models)) > 1:
                    rows = chunk.origins.start + np.flatnonzero(is_used)
                    season[rows] = seasonal_part(long_plain[rows], m)[:, : schedule.h] + difference[rows]

        schedule.each(of_chunk, self.models.cost)
        return np.where(np.isfinite(season), season, 0.0)

    def _effects(self, schedule: Schedule, plain: Matrix) -> dict[Hashable, Matrix]:
        """By name. Columns of one name, and all those of the calendar, make one part."""
        effects = self.effects
        if effects is None:
            return {}
        n_columns = len(effects.known.columns.all)
        names = [*self._column_names, *[CALENDAR] * (n_columns - len(self._column_names))]
        parts = {name: np.zeros_like(plain) for name in names}

        def of_chunk(chunk: Chunk) -> None:
            factors, units = effects.factors_by_column(chunk)
            for name, part in zip(names, shared_out(plain[chunk.origins], factors, units), strict=True):
                parts[name][chunk.origins] += part

        schedule.each(of_chunk, self.models.cost)
        return parts

    def _outliers(self, schedule: Schedule) -> tuple[Ints, Ints]:
        """The series and the period of each value that the model set aside."""
        found = [np.empty((2, 0), dtype=np.int64)]

        def of_chunk(chunk: Chunk) -> None:
            for points, is_used in _variants_in(self.members[0], chunk):
                origins, ages = points.model.outliers(points.view(chunk).batch)
                periods = _periods_of(chunk, points.model, origins, ages)
                found.append(np.array([chunk.origin_series[origins], periods])[:, is_used[origins]])

        schedule.each(of_chunk, self.models.cost)
        series, periods = np.concatenate(found, axis=1)
        return series, periods


def seasonal_part(forecast: Matrix, m: int) -> Matrix:
    """What each row has beyond its centred moving average of order ``m``. It needs more than ``m + 1`` steps.

    The average lacks half a cycle at each end. There it goes on in a straight line, with its mean slope.

    Examples
    --------
    >>> seasonal_part(np.array([[11.0, 10.0, 13.0, 12.0]]), 2)
    array([[ 1., -1.,  1., -1.]])
    """
    # The first step is taken off, so that the running sum of a large and steady series loses no digits.
    changes = forecast - forecast[:, :1]
    totals = np.pad(changes.cumsum(axis=1), ((0, 0), (1, 0)))
    trend = (totals[:, m:] - totals[:, :-m]) / m
    if m % 2 == 0:  # A window of even length has its centre between two steps.
        trend = (trend[:, 1:] + trend[:, :-1]) / 2
    slope = (trend[:, -1:] - trend[:, :1]) / (trend.shape[1] - 1)
    distances = np.arange(1, m // 2 + 1)
    before = trend[:, :1] - slope * distances[::-1]
    after = trend[:, -1:] + slope * distances
    return changes - np.hstack([before, trend, after])


def shared_out(plain: Matrix, factors: Cube, units: Floats) -> Cube:
    """By column, series and step: what each column's factor adds to the plain forecast.

    ``units`` is NaN for a series that is never negative, whose effects multiply its forecast. On a series of either
    sign they add instead, and a factor of 1.1 stands for a tenth of the series' unit.

    Examples
    --------
    >>> shared_out(np.array([[10.0]]), np.array([[[2.0]], [[2.0]], [[1.0]]]), np.array([np.nan])).ravel()
    array([15., 15.,  0.])
    """
    product = factors.prod(axis=0)
    is_closed = product < SHUT
    logs = np.log(np.where(is_closed, 1.0, factors))
    total = logs.sum(axis=0)
    logarithmic_mean = np.divide(np.expm1(total), total, out=np.ones_like(total), where=total != 0)
    sizes = np.where(np.isnan(units)[:, None], plain, units[:, None])
    # On a closed day nothing else matters, so the columns that close it take all.
    closes = is_closed & (factors == factors.min(axis=0))
    return np.where(closes, -plain / np.maximum(closes.sum(axis=0), 1), sizes * logarithmic_mean * logs)


def _season_length(model: Model, models: ModelSet) -> int:
    """The model's own. A seasonal model that states none has that of the data, and any other model has 1."""
    return model.stated_season or (models.season_length if isinstance(model, SeasonalModel) else 1)


def _variants(member: Predictor) -> list[Points]:
    """The model with each season that it uses. There are several only where the data had to show the season."""
    variants = member.variants if isinstance(member, BySeason) else [member]
    return [each for each in variants if isinstance(each, Points)]


def _variants_in(member: Predictor, chunk: Chunk) -> list[tuple[Points, np.ndarray]]:
    """Each with the origins at which it is used."""
    chosen = member.chosen(chunk) if isinstance(member, BySeason) else np.zeros(len(chunk.batch), dtype=np.int64)
    return [(points, chosen == i) for i, points in enumerate(_variants(member))]


def _periods_of(chunk: Chunk, model: Model, origins: Ints, ages: Ints) -> Ints:
    """From how long before its origin a model saw each value, to its period in the series."""
    if not len(origins) or not chunk.follows_clock(model.stated_season or 1):
        return chunk.batch.stops[origins] - ages
    # The model saw the local clock, which skips and repeats hours. So the periods' own numbers go through that view.
    lengths = chunk.batch.ends - chunk.batch.starts
    offsets = offsets_of(lengths)
    numbers = ranges(np.zeros_like(lengths), lengths).astype(np.float64)
    seen = View.of(chunk, replace(chunk.batch, values=numbers, starts=offsets[:-1], ends=offsets[1:]), clock=True).batch
    return seen.values[seen.starts[origins] + seen.stops[origins] - ages].astype(np.int64)
