"""Predictors that change what another one writes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..models.forecast import Forecast, Quantiles
from ..runtime.caching import shared
from .predictor import Predictor
from .schedule import Chunk


@dataclass(frozen=True, eq=False)
class Wrapper(Predictor):
    inner: Predictor

    @property
    def quantiles(self) -> Quantiles:
        return self.inner.quantiles


@dataclass(frozen=True, eq=False)
class WithFallback(Wrapper):
    """Another predictor fills in where this one has no answer."""

    fallback: Predictor
    cumulative: bool

    def predict(self, chunk: Chunk, out: Forecast) -> None:
        self.inner.predict(chunk, out)
        if np.isfinite(out.point).all():
            return
        spare = predicted(chunk, self.fallback, out.point.shape)
        gaps = ~np.isfinite(out.point) & np.isfinite(spare.point)
        out.point[gaps] = spare.point[gaps]
        gaps = np.logical_or.accumulate(gaps, axis=1) if self.cumulative else gaps
        for p in set(out.probabilities) & set(spare.probabilities):
            out.quantile(p)[gaps] = spare.quantile(p)[gaps]
        if out.filled is not None:
            out.filled[:] = gaps


@dataclass(frozen=True, eq=False)
class Limited(Wrapper):
    """No period is forecast below ``lower`` or above ``upper``."""

    lower: float | None
    upper: float | None
    cumulative: bool

    def predict(self, chunk: Chunk, out: Forecast) -> None:
        self.inner.predict(chunk, out)
        np.clip(out.point, self.lower, self.upper, out=out.point)
        if not self.cumulative:
            np.clip(out.quantiles, self.lower, self.upper, out=out.quantiles)
            return
        # From one step to the next, a running total's quantile can rise only by what one period may have.
        rises = np.diff(out.quantiles, axis=-1, prepend=0.0)
        allowed = np.clip(rises, self.lower, self.upper)
        changed = (np.abs(allowed - rises) > 0).any(axis=(0, 2))
        out.quantiles[:, changed] = np.sort(allowed[:, changed].cumsum(axis=-1), axis=0)


class RunningTotals(Wrapper):
    """Adds the points up. It comes last, since the other wrappers work on single periods."""

    def predict(self, chunk: Chunk, out: Forecast) -> None:
        self.inner.predict(chunk, out)
        out.point.cumsum(axis=-1, out=out.point)


class ByRow(Wrapper):
    """Writes ``out[row]``, for the rows that the schedule lists or else for every step of every origin."""

    def predict(self, chunk: Chunk, out: Forecast) -> None:
        shape = len(chunk.batch), chunk.batch.h
        if chunk.places is None:
            return self.inner.predict(chunk, out.reshape(*shape))
        (origins, steps), every_step = chunk.places, Forecast.empty(shape, out.probabilities)
        self.inner.predict(chunk, every_step)
        out[:] = every_step[origins, steps]
        out.point[steps < 0] = out.quantiles[:, steps < 0] = np.nan


@shared
def predicted(chunk: Chunk, predictor: Predictor, shape: tuple[int, ...]) -> Forecast:
    """What a predictor writes, worked out once for all that need it."""
    out = Forecast.empty(shape, predictor.quantiles.probabilities)
    predictor.predict(chunk, out)
    return out
