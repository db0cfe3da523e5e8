"""The names of forecast columns, such as ``Naive-lo-80``. They are spelled here, and parsed in ``model_columns``."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..runtime.arguments import levels
from ..runtime.caching import cached_property
from ..runtime.errors import ArgumentError
from .forecast import Forecast, checked_probabilities, tails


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
        return {f"{side}-{level:.10g}": p for level, side, p in pairs}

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


def paired_levels(probabilities: tuple[float, ...]) -> tuple[float, ...]:
    """The levels of the intervals that symmetric pairs of these quantiles bound, ascending.

    Examples
    --------
    >>> paired_levels((0.025, 0.1, 0.5, 0.7, 0.9, 0.975))
    (80.0, 95.0)
    """
    found = (round(100 - 200 * p, 10) for p in probabilities if p < 0.5)
    return tuple(sorted(level for level in found if set(tails(level)) <= set(probabilities)))


def refuse_clashes(names: Iterable[Hashable]) -> None:
    """Refuse a result in which two columns would have the same name."""
    seen: set[Hashable] = set()
    for name in names:
        if name in seen:
            raise ArgumentError(f"The result would have two columns called {name!r}.", "Rename yours, or use alias=.")
        seen.add(name)
