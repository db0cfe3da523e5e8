"""A metric's *term*: its value on one row, compiled together with the loop that adds rows up."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Self

import numpy as np

from ..forecasts.forecast import Forecast
from ..runtime.jit import Floats, Ints, Matrix, OutMatrix, inline, kernel


class Takes(Enum):
    """What a metric scores."""

    POINT = "a point forecast"
    INTERVAL = "the two bounds of an interval"
    QUANTILE = "one quantile at a time"


@dataclass(frozen=True)
class Cells:
    """A cell is one series' rows in one group: given by ``offsets`` if adjacent, or else by a number per row."""

    size: int
    offsets: Ints
    numbers: Ints

    @classmethod
    def consecutive(cls, offsets: Ints) -> Self:
        return cls(len(offsets) - 1, offsets, offsets[:0])

    @classmethod
    def scattered(cls, numbers: Ints, size: int) -> Self:
        return cls(size, numbers[:0], numbers)

    def count(self, flags: np.ndarray) -> Floats:
        """How many of each cell's rows are flagged."""
        if len(self.numbers) or not self.size:
            return np.bincount(self.numbers, flags, self.size).astype(np.float64)
        return np.add.reduceat(flags, self.offsets[:-1], dtype=np.float64)


def _with_four_arguments(function: Callable[..., float], takes: Takes) -> Callable[[float, float, float, float], float]:
    """So that one loop serves every kind of term."""

    def of_point(y: float, point: float, unused: float, alpha: float) -> float:
        return function(y, point)

    def of_quantile(y: float, quantile: float, unused: float, p: float) -> float:
        return function(y, quantile, p)

    return function if takes is Takes.INTERVAL else inline(of_point if takes is Takes.POINT else of_quantile)


class Term:
    def __init__(self, function: Callable[..., float], takes: Takes) -> None:
        self.takes = takes
        one_row = _with_four_arguments(inline(function), takes)

        def every_row(
            actual: Floats, first: Matrix, second: Matrix, alpha: float, factors: Floats, offsets: Ints, numbers: Ints,
            sums: OutMatrix, counts: OutMatrix,
        ) -> None:  # fmt: skip
            for model in range(len(first)):
                for cell in range(len(offsets) - 1):
                    rows = slice(offsets[cell], offsets[cell + 1])
                    y, a, b, factor = actual[rows], first[model, rows], second[model, rows], factors[rows]
                    n, total = 0, 0.0
                    for i in range(len(y)):
                        value = one_row(y[i], a[i], b[i], alpha) * factor[i]
                        ok = value == value
                        n, total = n + ok, total + (value if ok else 0.0)
                    sums[model, cell] += total
                    counts[model, cell] += n
                y, a, b = actual[:], first[model], second[model]
                for i in range(len(numbers)):
                    value = one_row(y[i], a[i], b[i], alpha) * factors[i]
                    if value == value:
                        sums[model, np.uint64(numbers[i])] += value
                        counts[model, np.uint64(numbers[i])] += 1

        every_row.__module__ = function.__module__
        every_row.__name__ = every_row.__qualname__ = f"{function.__name__}_over_rows"
        self._kernel = kernel(every_row)

    def add_up(
        self, actual: Floats, forecast: Forecast, probabilities: tuple[float, ...], factors: Floats, cells: Cells
    ) -> tuple[OutMatrix, OutMatrix]:
        """By model and cell: the sum of term × factor, and the number of rows on which that is not NaN.

        ``forecast`` is by model and row. ``probabilities`` says which of its quantiles the term takes. A term of
        one quantile is averaged over them, so ``factors`` must leave out the rows that lack any.
        """
        sums, counts = np.zeros((2, len(forecast.point), cells.size))
        if self.takes is Takes.POINT:
            passes = [(forecast.point, forecast.point, 0.0)]
        elif self.takes is Takes.INTERVAL:
            low, high = probabilities
            passes = [(forecast.quantile(low), forecast.quantile(high), 2 * low)]
        else:
            passes = [(forecast.quantile(p), forecast.quantile(p), p) for p in probabilities]
        for each in passes:
            self._kernel(actual, *each, factors, cells.offsets, cells.numbers, sums, counts)
        return (sums, counts) if len(passes) == 1 else (sums / len(passes), counts / len(passes))


def point_term(function: Callable[[float, float], float]) -> Term:
    """Decorate ``function(actual, forecast)``. It returns NaN to leave a row out, and if either is NaN."""
    return Term(function, Takes.POINT)


def interval_term(function: Callable[[float, float, float, float], float]) -> Term:
    """Decorate ``function(actual, low, high, alpha)``, where ``alpha`` is the share that the interval may miss."""
    return Term(function, Takes.INTERVAL)


def quantile_term(function: Callable[[float, float, float], float]) -> Term:
    """Decorate ``function(actual, quantile, p)``, where ``p`` is the quantile's probability."""
    return Term(function, Takes.QUANTILE)
