"""Models together with the options of a call: quantiles, a fallback, a lower limit and a sliding window."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, get_args

import numpy as np

from ..models.average import HistoricAverage
from ..models.base import Intervals, Model, TextbookModel
from ..models.forecast import Forecast, Quantiles
from ..models.walks import Spread
from ..runtime import arguments
from ..runtime.errors import Argument, ArgumentError, ArgumentTypeError, Text
from ..uncertainty import textbook
from ..uncertainty.calibration import Calibration, Profiles, Target
from .external import External, Recorded
from .sample import Pools
from .schedule import Chunk, Cost
from .views import View, rescaled


@dataclass(frozen=True)
class Forecaster:
    """Turns a chunk of origins into a ``Forecast``. ``pooling.pooled`` adds what it must know of the whole panel."""

    models: tuple[Model, ...]
    season_length: int
    quantiles: Quantiles = field(default_factory=Quantiles)
    intervals: Intervals = "calibrated"
    cumulative: bool = False
    lower: float | None = None
    fallback: Model | None = None
    input_size: int | None = None
    pools: Pools | None = None
    calibrations: Sequence[Calibration | None] = ()
    """One for each of ``members`` but an ``External``, if quantiles are calibrated."""

    @classmethod
    def checked(
        cls,
        models: Sequence[Model],
        season_length: int | None,
        long_season: int | None = None,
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
        if isinstance(fallback, External) or not isinstance(fallback, Model | None):
            raise ArgumentTypeError(
                Text(Argument("fallback"), f" must be a fastbase model such as fb.Naive(), not {fallback!r}.")
            )
        intervals = "calibrated" if intervals is None else arguments.choice("intervals", intervals, get_args(Intervals))
        forecaster = cls(
            tuple(model.for_season(season_length, long_season) for model in models),
            season_length or 1,
            Quantiles.checked(level, quantiles),
            intervals,
            arguments.flag("cumulative", cumulative),
            None if lower is None else arguments.number("lower", lower),
            None if fallback is None else fallback.for_season(season_length, long_season),
            None if input_size is None else arguments.whole("input_size", input_size),
        )
        if intervals == "textbook" and forecaster.probabilities:
            lacking = [model.name for model in forecaster.members if not isinstance(model, TextbookModel | External)]
            if lacking or forecaster.cumulative:
                raise ArgumentError(
                    f"{lacking[0] if lacking else 'A cumulative total'} has no textbook interval.",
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
    def by_model(self) -> dict[Hashable, Quantiles]:
        """The quantiles of each model. An ``External`` has its own."""
        return {each.name: each.quantiles if isinstance(each, Recorded) else self.quantiles for each in self.models}

    @property
    def probabilities(self) -> tuple[float, ...]:
        return self.quantiles.probabilities

    @property
    def is_calibrated(self) -> bool:
        own = not all(isinstance(model, Recorded) for model in self.members)
        return own and bool(self.probabilities) and self.intervals == "calibrated"

    @property
    def needs_pools(self) -> bool:
        return self.is_calibrated or any(model.learns_from_panel for model in self.members)

    @property
    def target(self) -> Target:
        return Target(self.probabilities, self.season_length, self.cumulative, self.lower)

    @property
    def cost(self) -> Cost:
        cost = cost_of(self.members)
        if self.input_size is not None:
            cost = replace(cost, passes=cost.passes + 1, memory=self.input_size)
        return replace(cost, rows=cost.rows + len(self.probabilities))

    @property
    def reveals_infinity(self) -> bool:
        """Whether an infinite value in a history is sure to show in the forecasts, as it does in a plain mean."""
        untouched = self.lower is None and self.fallback is None and self.input_size is None
        return untouched and any(type(model) is HistoricAverage for model in self.models)

    def view(self, chunk: Chunk, season: int) -> View:
        """What a model with this season gets: the history that it may see, and the pool of each origin."""
        batch = chunk.batch if self.pools is None else replace(chunk.batch, pools=self.pools.of_origins(chunk))
        view = View.of(chunk, batch, season)
        return view if self.input_size is None else replace(view, batch=view.batch.sliding(self.input_size))

    def predict(self, chunk: Chunk, out: Forecast, filled: np.ndarray | None = None) -> None:
        """Write ``out[model, origin, step]``, and mark in ``filled`` what came from the fallback."""
        views: dict[tuple[bool, bool], tuple[View, Profiles, np.ndarray | None]] = {}

        def run(i: int, out: Forecast) -> None:
            if isinstance(model := self.members[i], Recorded):
                return model.fill(chunk, out)
            season, squares = model.stated_season or 1, model.refits or bool(self.probabilities)
            kind = chunk.timeline is not None and chunk.timeline.calendar.follows_clock(season), squares
            if kind not in views:
                view = self.view(chunk, season)
                batch, powers = rescaled(view.batch) if squares else (view.batch, None)
                views[kind] = replace(view, batch=batch), Profiles(batch, self.target), powers
            view, profiles, powers = views[kind]
            self._predict_member(i, view, profiles, out)
            if powers is not None:
                out.point[:], out.quantiles[:] = (
                    np.ldexp(each, powers[:, None]) for each in (out.point, out.quantiles)
                )

        spare = None
        for i in range(len(self.models)):
            own = out[i]
            run(i, own)
            if self.fallback is None or np.isfinite(own.point).all():
                continue
            if spare is None:
                spare = Forecast.empty(own.point.shape, self.probabilities)
                run(len(self.models), spare)
            gaps = ~np.isfinite(own.point) & np.isfinite(spare.point)
            own.point[gaps] = spare.point[gaps]
            gaps = np.logical_or.accumulate(gaps, axis=1) if self.cumulative else gaps
            own.quantiles[:, gaps] = spare.quantiles[:, gaps]
            if filled is not None:
                filled[i] = gaps
        if self.lower is not None:
            periods = np.arange(1, chunk.batch.h + 1) if self.cumulative else 1
            np.maximum(out.point, self.lower, out=out.point)
            np.maximum(out.quantiles, self.lower * periods, out=out.quantiles)
        if self.cumulative:
            out.point.cumsum(axis=-1, out=out.point)

    def _predict_member(self, i: int, view: View, profiles: Profiles, out: Forecast) -> None:
        """Write the points of single steps, and the quantiles that the call asks for."""
        model = self.members[i]
        if isinstance(model, TextbookModel) and self.probabilities and not self.is_calibrated:
            spread = Spread(np.empty(out.point.shape), np.empty(len(view.batch)))
            view.fill(lambda batch, outs: model.predict(batch, outs[0], Spread(*outs[1:])), [out.point, *spread])
            textbook.fill_quantiles(out, spread)
            return
        view.fill(lambda batch, outs: model.predict(batch, *outs), [out.point])
        if self.is_calibrated and (calibration := self.calibrations[i]):
            calibration.fill_quantiles(out, model, profiles, self.cumulative)


def cost_of(models: Sequence[Model]) -> Cost:
    members = max((len(model.members) for model in models), default=0)
    memories = [model.memory for model in models if model.refits]
    return Cost(sum(model.passes for model in models), 1 + members, memory=max(memories, default=0))
