"""Models and their options, applied to a batch: bounds, fallback and clipping."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from ..models import Model
from ..models.walks import Batch, Forecasts
from ..runtime import arguments
from ..runtime.sums import Sums
from ..uncertainty import calibration, textbook
from ..uncertainty.calibration import Calibration
from .schedule import Chunk, Cost, Schedule

Gather = Callable[[Callable[[Schedule], Any]], list[Any]]
"""Runs a function on the schedule of every part of the panel."""


@dataclass(frozen=True)
class Forecaster:
    models: tuple[Model, ...]
    season_length: int
    levels: tuple[float, ...] = ()
    intervals: str | None = None
    lower: float | None = None
    fallback: Model | None = None
    input_size: int | None = None
    calibrations: dict[int, Calibration] = field(default_factory=dict)
    """By position in ``members``."""

    @classmethod
    def checked(
        cls,
        models: Sequence[Model],
        season_length: int | None,
        *,
        level: Any = None,
        intervals: Any = None,
        lower: Any = None,
        fallback: Any = None,
        input_size: Any = None,
    ) -> Forecaster:
        """From a user's arguments."""
        if fallback is not None and not isinstance(fallback, Model):
            raise TypeError(f"fallback must be a fastbase model such as fb.Naive(), not {fallback!r}.")
        forecaster = cls(
            tuple(model.for_season(season_length) for model in models),
            season_length or 1,
            arguments.levels(level),
            None if intervals is None else arguments.choice("intervals", intervals, ("textbook", "calibrated")),
            None if lower is None else arguments.number("lower", lower),
            None if fallback is None else fallback.for_season(season_length),
            None if input_size is None else arguments.whole("input_size", input_size),
        )
        for model in forecaster.members:
            if intervals == "textbook" and forecaster.levels and not model.textbook:
                raise ValueError(f"{model.name} has no textbook interval. Leave intervals out, or pass 'calibrated'.")
        return forecaster

    @property
    def members(self) -> tuple[Model, ...]:
        return self.models if self.fallback is None else (*self.models, self.fallback)

    @property
    def names(self) -> list[str]:
        return [model.name for model in self.models]

    @property
    def layers(self) -> int:
        """Values per model and row: the forecast, then the lower and upper bound of each level."""
        return 1 + 2 * len(self.levels)

    @property
    def cost(self) -> Cost:
        rereads = self.input_size is not None
        return Cost(sum(model.passes for model in self.members) + rereads, self.layers)

    @property
    def shows_infinity(self) -> bool:
        """Whether an infinite value before an origin is sure to leave some forecast not finite."""
        as_they_come = self.lower is None and self.fallback is None and self.input_size is None
        return as_they_come and any(model.shows_infinity for model in self.models)

    def visible(self, batch: Batch) -> Batch:
        return batch if self.input_size is None else batch.sliding(self.input_size)

    def prepared(self, gather: Gather) -> Forecaster:
        """Learn from the whole panel what the models pool, and then what calibrated intervals pool."""
        members = list(self.members)
        for i, model in enumerate(members):
            if model.pools:
                members[i] = model.informed(self._pooled(gather, model.survey, self.cost))
        calibrations = {}
        for i, model in enumerate(members):
            if self.levels and (self.intervals == "calibrated" or not model.textbook):
                origins = calibration.MOST_ORIGINS // 8
                cost = Cost(1 + model.passes * origins, origins)
                errors = self._pooled(gather, partial(calibration.survey, model, self.season_length), cost)
                calibrations[i] = Calibration.from_errors(errors, self.levels)
        fallback = None if self.fallback is None else members.pop()
        return replace(self, models=tuple(members), fallback=fallback, calibrations=calibrations)

    def _pooled(self, gather: Gather, survey: Callable[[Batch], Sums], cost: Cost) -> Sums:
        def chunk(pieces: Iterator[Chunk]) -> Sums:
            return Sums.merge([survey(self.visible(piece.batch)) for piece in pieces])

        return Sums.merge(gather(lambda schedule: schedule.fold(chunk, Sums.merge, cost)))

    def predict(self, batch: Batch, out: np.ndarray, filled: np.ndarray | None = None) -> None:
        """Write ``out[layer, model, origin, step]``, and mark in ``filled`` what came from the fallback."""
        batch = self.visible(batch)
        spare = None
        for i in range(len(self.models)):
            self._predict_one(i, batch, out[:, i])
            if self.fallback is None or np.isfinite(out[0, i]).all():
                continue
            if spare is None:
                spare = np.empty((self.layers, len(batch), batch.h))
                self._predict_one(len(self.models), batch, spare)
            gaps = ~np.isfinite(out[0, i]) & np.isfinite(spare[0])
            np.copyto(out[:, i], spare, where=gaps)
            if filled is not None:
                filled[i] = gaps
        if self.lower is not None:
            np.maximum(out, self.lower, out=out)

    def _predict_one(self, i: int, batch: Batch, out: np.ndarray) -> None:
        calibrated = self.calibrations.get(i)
        forecasts = Forecasts.into(out[0], spread=bool(self.levels) and calibrated is None)
        self.members[i].predict(batch, forecasts)
        if calibrated is not None:
            widths: Any = calibrated.half_widths(batch, calibration.scale(self.members[i], self.season_length, batch))
        else:
            widths = (textbook.half_widths(forecasts, level) for level in self.levels)
        for k, width in enumerate(widths):
            np.subtract(out[0], width, out=out[1 + 2 * k])
            np.add(out[0], width, out=out[2 + 2 * k])
