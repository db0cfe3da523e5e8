"""What all models share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from ..runtime.arguments import several, whole
from ..runtime.jit import Ints, OutMatrix
from ..runtime.limits import MAX_PERIODS
from ..runtime.sums import Sums
from .walks import Batch, Forecasts


@dataclass(frozen=True)
class Model(ABC):
    """A baseline. ``alias`` names its column, which otherwise takes the name of the class."""

    alias: str | None = field(default=None, kw_only=True)

    textbook: ClassVar[bool] = False
    """Whether ``predict`` writes standard errors."""

    shows_infinity: ClassVar[bool] = False
    """Whether an infinite value anywhere in a history is sure to leave its forecast not finite."""

    pools: ClassVar[bool] = False
    """Whether the model learns from the whole panel, through ``survey`` and ``informed``."""

    def __post_init__(self) -> None:
        if self.alias is not None and not (isinstance(self.alias, str) and self.alias):
            raise TypeError(f"alias must be text that is not empty, not {self.alias!r}.")

    @property
    def name(self) -> str:
        return self.alias or type(self).__name__

    @property
    def passes(self) -> int:
        """Roughly how often the history is read again at every origin: 0 unless something is refitted."""
        return 0

    @property
    def stated_season(self) -> int | None:
        return None

    def for_season(self, season_length: int | None) -> Self:
        """This model, with the data's season length wherever it states none."""
        return self

    @abstractmethod
    def predict(self, batch: Batch, out: Forecasts) -> None:
        """Write the forecasts from every origin of the batch."""

    def points(self, batch: Batch) -> OutMatrix:
        out = Forecasts.into(np.empty((len(batch), batch.h)))
        self.predict(batch, out)
        return out.mean

    def hindcast(self, batch: Batch, origins: Ints, earlier: Batch, places: Ints) -> OutMatrix:
        """Forecasts from the origins ``places`` of ``earlier``, made for these ``origins`` of ``batch``."""
        return self.points(earlier)[places]

    def survey(self, batch: Batch) -> Sums:
        """This batch's share of what a pooling model needs to know of the panel."""
        raise TypeError(f"{self.name} pools nothing.")

    def informed(self, pool: Sums) -> Self:
        """This model, knowing the merged surveys of the whole panel."""
        return self

    def forecast(
        self,
        array: Any,
        h: int,
        *,
        level: float | Sequence[float] | None = None,
        intervals: str | None = None,
        lower: float | None = None,
    ) -> Any:
        """Forecast each row of a (series, time) array; a 1-D array is one series. NaN is missing.

        Returns a (series, h) array. With ``level``, returns a dict of such arrays under
        ``"mean"``, ``"lo-80"``, ``"hi-80"`` and so on. The options are those of ``fastbase.forecast``.
        """
        # The engine is built on the models, so it can only be imported once they are.
        from ..backtesting.arrays import forecast_array

        return forecast_array(self, array, h, level, intervals, lower)


@dataclass(frozen=True)
class SeasonalModel(Model):
    """A model with a season. Left at ``None``, ``season_length`` comes from the data."""

    season_length: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.season_length is not None:
            whole("season_length", self.season_length, most=MAX_PERIODS)

    @property
    def stated_season(self) -> int | None:
        return self.season_length

    @property
    def m(self) -> int:
        return required(self, "season_length", self.season_length)

    def for_season(self, season_length: int | None) -> Self:
        if self.season_length is not None:
            return self
        return replace(self, season_length=required(self, "season_length", season_length))


def required(model: Model, name: str, value: int | None) -> int:
    """A size that defaults to the season length, which not all data implies."""
    if value is None:
        raise ValueError(
            f"{model.name} needs a {name}, because integer time and arrays imply no season. "
            f"State it, as in {type(model).__name__}({name}=12), or give the call a season_length."
        )
    return int(value)


def model_list(name: str, given: Any) -> list[Model]:
    """The models of an argument: at least one, with distinct names."""
    models = several(given)
    if not models:
        raise ValueError(f"{name} is empty. Leave it out for the default set.")
    seen: set[str] = set()
    for model in models:
        if not isinstance(model, Model):
            raise TypeError(f"{name} takes fastbase models such as fb.Naive(), not {model!r}.")
        if model.name in seen:
            raise ValueError(f"Two of the {name} are called {model.name!r}. Give one an alias=.")
        seen.add(model.name)
    return models
