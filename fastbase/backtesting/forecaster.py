"""Models together with the options of a call: quantiles, a fallback, a lower limit and a sliding window."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, get_args

import numpy as np

from ..forecasts.columns import Quantiles
from ..forecasts.forecast import Forecast
from ..models.auto import Auto
from ..models.average import HistoricAverage
from ..models.base import Intervals, Model, TextbookModel
from ..models.batch import Batch
from ..models.walks import Spread
from ..runtime import arguments
from ..runtime.errors import ArgumentError, ArgumentTypeError
from ..runtime.jit import Matrix
from ..runtime.messages import Argument, Text
from ..uncertainty import calibration, textbook
from ..uncertainty.calibration import Calibration
from .schedule import Chunk, Cost

_REFIT_PASSES = 30
"""Roughly how often a model that refits reads the history at each origin."""


@dataclass(frozen=True)
class Forecaster:
    """Turns a chunk of origins into a ``Forecast``. ``pooling.pooled`` adds what it must know of the whole panel."""

    models: tuple[Model, ...]
    season_length: int
    quantiles: Quantiles = field(default_factory=Quantiles)
    intervals: Intervals | None = None
    lower: float | None = None
    fallback: Model | None = None
    input_size: int | None = None
    calibrations: dict[int, Calibration] = field(default_factory=dict)
    """By position in ``members``."""
    backtests: dict[int, Matrix] = field(default_factory=dict)
    """By position in ``members``: the backtests of an ``Auto``'s candidates, where pooling has kept them."""

    @classmethod
    def checked(
        cls,
        models: Sequence[Model],
        season_length: int | None,
        *,
        level: Any = None,
        quantiles: Any = None,
        cumulative: Any = False,
        intervals: Any = None,
        lower: Any = None,
        fallback: Any = None,
        input_size: Any = None,
    ) -> Forecaster:
        """From a user's arguments."""
        if fallback is not None and not isinstance(fallback, Model):
            raise ArgumentTypeError(
                Text(Argument("fallback"), f" must be a fastbase model such as fb.Naive(), not {fallback!r}.")
            )
        if intervals is not None:
            arguments.choice("intervals", intervals, get_args(Intervals))
        forecaster = cls(
            tuple(model.for_season(season_length) for model in models),
            season_length or 1,
            Quantiles.checked(level, quantiles),
            intervals,
            None if lower is None else arguments.number("lower", lower),
            None if fallback is None else fallback.for_season(season_length),
            None if input_size is None else arguments.whole("input_size", input_size),
        )
        for model in forecaster.members:
            if intervals == "textbook" and forecaster.is_calibrated(model):
                raise ArgumentError(
                    f"{model.name} has no textbook interval.",
                    Text("Leave ", Argument("intervals"), " out, or pass 'calibrated'."),
                )
        return forecaster

    @property
    def members(self) -> tuple[Model, ...]:
        """The models, and then the fallback."""
        return self.models if self.fallback is None else (*self.models, self.fallback)

    def with_members(self, members: Sequence[Model]) -> Forecaster:
        own = len(self.models)
        return replace(self, models=tuple(members[:own]), fallback=members[own] if members[own:] else None)

    @property
    def names(self) -> list[str]:
        return [model.name for model in self.models]

    @property
    def probabilities(self) -> tuple[float, ...]:
        return self.quantiles.probabilities

    def is_calibrated(self, model: Model) -> bool:
        """Whether the model's quantiles come from its past errors."""
        return bool(self.probabilities) and (self.intervals == "calibrated" or not isinstance(model, TextbookModel))

    @property
    def cost(self) -> Cost:
        rereads = self.input_size is not None
        return Cost(sum(map(passes_of, self.members)) + rereads, 1 + len(self.probabilities))

    @property
    def reveals_infinity(self) -> bool:
        """Whether an infinite value in a history is sure to show in the forecasts, as it does in a plain mean."""
        untouched = self.lower is None and self.fallback is None and self.input_size is None
        return untouched and any(type(model) is HistoricAverage for model in self.models)

    def visible(self, batch: Batch) -> Batch:
        """The part of the history that the models may see."""
        return batch if self.input_size is None else batch.sliding(self.input_size)

    def predict(self, chunk: Chunk, out: Forecast, filled: np.ndarray | None = None) -> None:
        """Write ``out[model, origin, step]``, and mark in ``filled`` what came from the fallback."""
        batch = self.visible(chunk.batch)
        spare = None
        for i in range(len(self.models)):
            self._predict_member(i, batch, chunk.origins, out[i])
            if self.fallback is None or np.isfinite(out.point[i]).all():
                continue
            if spare is None:
                spare = Forecast.empty((len(batch), batch.h), self.probabilities)
                self._predict_member(len(self.models), batch, chunk.origins, spare)
            gaps = ~np.isfinite(out.point[i]) & np.isfinite(spare.point)
            out[i][gaps] = spare[gaps]
            if filled is not None:
                filled[i] = gaps
        if self.lower is not None:
            np.maximum(out.point, self.lower, out=out.point)
            np.maximum(out.quantiles, self.lower, out=out.quantiles)

    def _predict_member(self, i: int, batch: Batch, origins: slice, out: Forecast) -> None:
        model = self.members[i]
        if isinstance(model, TextbookModel) and self.probabilities and i not in self.calibrations:
            spread = Spread(np.empty(out.point.shape), np.empty(len(batch)))
            model.predict(batch, out.point, spread)
            textbook.fill_quantiles(out, spread)
        elif isinstance(model, Auto) and i in self.backtests:
            model.predict(batch, out.point, self.backtests[i][:, origins])
        else:
            model.predict(batch, out.point)
        if i in self.calibrations:
            self.calibrations[i].fill_quantiles(out, batch, calibration.scale(model, self.season_length, batch))


def passes_of(model: Model) -> int:
    """Roughly how often a model reads the history again at each origin."""
    return _REFIT_PASSES * model.refits + sum(map(passes_of, model.members))
