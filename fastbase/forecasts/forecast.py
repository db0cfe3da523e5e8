"""Point forecasts with their quantiles: what models make, and what is scored, drawn and written."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..runtime.arguments import number, several
from ..runtime.errors import ArgumentError
from ..runtime.messages import Argument, Text


def canonical(probability: float) -> float:
    """A probability without rounding error, so that the lower bound at 80% is the quantile at 0.1."""
    return round(probability, 12)


def checked_probabilities(quantiles: Any) -> tuple[float, ...]:
    """A ``quantiles`` argument, ascending."""
    # Through text, a float32 becomes the number that was typed.
    given = [float(str(each)) if isinstance(each, np.floating) else each for each in several(quantiles)]
    found = sorted({canonical(number("quantiles", each)) for each in given})
    for each in found:
        if not 0 < each < 1:
            raise ArgumentError(
                Text(Argument("quantiles"), f" must lie between 0 and 1 (0.9, not 90), but holds {each:g}.")
            )
    return tuple(found)


def tails(level: float) -> tuple[float, float]:
    """The probabilities of the two quantiles that bound a central interval.

    Examples
    --------
    >>> tails(80)
    (0.1, 0.9)
    """
    return canonical(0.5 - level / 200), canonical(0.5 + level / 200)


@dataclass(frozen=True)
class Forecast:
    """Point forecasts, and the quantiles at some probabilities. NaN is no answer.

    ``point`` may have any shape, such as (model, origin, step) or (model, row). Indexing and reshaping give views,
    so that each step of a computation can fill in its own part.

    Examples
    --------
    >>> forecast = Forecast(np.array([5.0, 6.0]), (0.1, 0.9), np.array([[3.0, 2.0], [7.0, 10.0]]))
    >>> forecast[1:].interval(80)
    (array([2.]), array([10.]))
    """

    point: np.ndarray
    probabilities: tuple[float, ...]
    """Ascending."""
    quantiles: np.ndarray
    """For each probability, an array shaped like ``point``."""

    @classmethod
    def empty(cls, shape: tuple[int, ...], probabilities: tuple[float, ...] = ()) -> Forecast:
        values = np.empty((1 + len(probabilities), *shape))
        return cls(values[0], probabilities, values[1:])

    def __getitem__(self, index: Any) -> Forecast:
        index = index if isinstance(index, tuple) else (index,)
        return Forecast(self.point[index], self.probabilities, self.quantiles[:, *index])

    def __setitem__(self, index: Any, other: Forecast) -> None:
        index = index if isinstance(index, tuple) else (index,)
        self.point[index], self.quantiles[:, *index] = other.point, other.quantiles

    def reshape(self, *shape: int) -> Forecast:
        quantiles = self.quantiles.reshape(len(self.probabilities), *shape)
        return Forecast(self.point.reshape(shape), self.probabilities, quantiles)

    def quantile(self, probability: float) -> np.ndarray:
        return self.quantiles[self.probabilities.index(probability)]

    def interval(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        low, high = tails(level)
        return self.quantile(low), self.quantile(high)
