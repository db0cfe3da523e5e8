"""The names of forecast columns, such as ``Naive-lo-80``. No other module spells or parses them."""

from __future__ import annotations

import re
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..columns.numbers import is_numeric
from ..panel.schema import column, no_such_column
from ..runtime.arguments import levels, several
from ..runtime.errors import ArgumentError, DataError
from ..runtime.messages import Argument, Text
from .forecast import Forecast, checked_probabilities, tails

_BOUND = re.compile(r"(.+)-(lo|hi)-(\d+(?:\.\d+)?)")
_MEDIAN = "-median"
"""neuralforecast calls the point forecast of a quantile model ``NHITS-median``, and its bounds ``NHITS-lo-80``."""


@dataclass(frozen=True)
class Quantiles:
    """The quantiles that a call asks for, as it names them."""

    levels: tuple[float, ...] = ()
    """Of central intervals, in percent."""
    named: tuple[float, ...] = ()
    """The probabilities of single quantiles."""

    @classmethod
    def checked(cls, level: Any, quantiles: Any) -> Quantiles:
        """From a user's arguments."""
        return cls(levels(level), checked_probabilities(quantiles))

    @cached_property
    def _bounds(self) -> dict[str, float]:
        pairs = ((level, *each) for level in self.levels for each in zip(("lo", "hi"), tails(level), strict=True))
        return {f"{side}-{level:g}": p for level, side, p in pairs}

    @cached_property
    def _singles(self) -> dict[str, float]:
        return {f"q-{percent(p)}": p for p in self.named}

    @cached_property
    def probabilities(self) -> tuple[float, ...]:
        return tuple(sorted({*self._bounds.values(), *self.named}))

    def as_arrays(self, forecast: Forecast) -> dict[str, np.ndarray]:
        """What a model's own ``forecast`` method returns, under keys such as ``"lo-80"`` and ``"q-10"``."""
        bounds = {name: forecast.quantile(p) for name, p in self._bounds.items()}
        singles = {name: forecast.quantile(p) for name, p in self._singles.items()}
        # A quantile that is also a bound is copied, so that a change to one does not reach the other.
        singles |= {name: singles[name].copy() for name, p in self._singles.items() if p in self._bounds.values()}
        return {"mean": forecast.point, **bounds, **singles}

    def as_columns(self, model: str, forecast: Forecast, filled: np.ndarray | None) -> dict[str, np.ndarray]:
        """One model's columns, in statsforecast's order. ``filled`` marks what its fallback answered."""
        arrays, order = self.as_arrays(forecast), [*sorted(self._bounds, key=self._bounds.__getitem__), *self._singles]
        columns = {model: forecast.point, **{f"{model}-{name}": arrays[name] for name in order}}
        return columns if filled is None else {**columns, f"{model}-fallback": filled}


def percent(probability: float) -> str:
    """A probability as it stands in a column's name.

    Examples
    --------
    >>> percent(0.1), percent(0.975)
    ('10', '97.5')
    """
    return np.format_float_positional(round(100 * probability, 10), trim="-")


def is_quantile_of(model: str, name: str) -> bool:
    """Whether a column is named like one of this model's bounds."""
    found = _BOUND.fullmatch(name)
    return found is not None and found[1] in (model, model.removesuffix(_MEDIAN))


@dataclass(frozen=True)
class ModelColumns:
    """Which columns of a user's frame hold which model's forecasts."""

    names: list[Hashable]
    quantiles: dict[tuple[Hashable, float], Hashable]
    """Columns by model and probability."""

    @classmethod
    def of(cls, frame: pd.DataFrame, models: Any, others: Collection[Hashable]) -> ModelColumns:
        """``others`` are columns that are not models unless ``models`` says so."""
        matches = {name: _BOUND.fullmatch(str(name)) for name in frame.columns}
        names = [getattr(each, "name", each) for each in several(models)]
        for name in names:
            if name not in frame.columns:
                raise no_such_column(name, "models", list(frame.columns))
        if models is None:
            candidates = [name for name, match in matches.items() if not match and name not in others]
            names = [name for name in candidates if is_numeric(column(frame, name, "models"))]
        if not names or len(set(names)) < len(names):
            raise DataError(
                "predictions must have one or more distinct model columns: numeric ones that data does not have "
                f"too. Its columns are {list(frame.columns)}.",
                Text("Name the models with ", Argument("models", ...), "."),
            )
        found = {(m[1], m[2], float(m[3])): name for name, m in matches.items() if m and 1 < float(m[3]) < 100}
        quantiles = {}
        for name in names:
            for stem in (str(name).removesuffix(_MEDIAN), str(name)):
                for (model, side, level), low in found.items():
                    if (model, side) == (stem, "lo") and (stem, "hi", level) in found:
                        below, above = tails(level)
                        quantiles[name, below], quantiles[name, above] = low, found[stem, "hi", level]
        return cls(names, quantiles)

    @property
    def levels(self) -> tuple[float, ...]:
        """Those at which some model has both bounds."""
        lower = {(model, round(100 - 200 * p, 9)) for model, p in self.quantiles if p < 0.5}
        return tuple(sorted({level for model, level in lower if self.has(model, tails(level))}))

    def has(self, model: Hashable, probabilities: Sequence[float]) -> bool:
        return all((model, p) in self.quantiles for p in probabilities)


def refuse_clashes(names: Iterable[Hashable]) -> None:
    """Refuse a result in which two columns would have the same name."""
    seen: set[Hashable] = set()
    for name in names:
        if name in seen:
            raise ArgumentError(f"The result would have two columns called {name!r}.", "Rename yours, or use alias=.")
        seen.add(name)
