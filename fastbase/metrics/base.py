"""What a metric is: a term per row, averaged over rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..runtime.jit import Floats, Ints, Kernel, Matrix, OutMatrix, inline, kernel


def term(function: Callable[[float, float, float, float], float]) -> Kernel:
    """Compile ``function(y, a, b, c)`` together with the loop that sums it. NaN leaves a row out.

    A point metric gets ``(actual, forecast, 0, 0)``. An interval metric gets ``(actual, low, high, alpha)``,
    where ``alpha`` is the share that the interval may miss.
    """
    one_row = inline(function)

    def every_row(
        actual: Floats, first: Matrix, second: Matrix, alpha: float, factors: Floats, bounds: Ints,
        sums: OutMatrix, counts: OutMatrix,
    ) -> None:  # fmt: skip
        for model in range(len(first)):
            for cell in range(len(bounds) - 1):
                begin, end = bounds[cell], bounds[cell + 1]
                y, factor = actual[begin:end], factors[begin:end]
                a, b = first[model, begin:end], second[model, begin:end]
                n, total = 0, 0.0
                for i in range(len(y)):
                    value = one_row(y[i], a[i], b[i], alpha) * factor[i]
                    ok = value == value
                    n, total = n + ok, total + (value if ok else 0.0)
                sums[model, cell], counts[model, cell] = total, n

    every_row.__module__ = function.__module__
    every_row.__name__ = every_row.__qualname__ = f"{function.__name__}_over_rows"
    return kernel(every_row)


@dataclass(frozen=True)
class Metric:
    """The mean of ``term`` over a series' rows."""

    name: str
    term: Kernel
    root: bool = False
    """Take the square root of that mean."""
    power: int = 0
    """Divide each term by the series' scale: its mean lag-m change to this power."""
    over: Kernel | None = None
    """Divide by the sum of this term, over the whole group, instead of averaging."""
    interval: bool = False
    """Score the bounds of each level instead of the point forecast."""
    skips: bool = False
    """Can leave rows out, and so brings a count."""
    target: Callable[[float], float] | None = None
    """The best value at a level, where that is not simply the lowest."""

    def totals(
        self, actual: Floats, first: Matrix, second: Matrix, level: float, factors: Floats, bounds: Ints,
        out: np.ndarray,
    ) -> None:  # fmt: skip
        """Write the numerator and denominator of each model and cell of rows to ``out[0]`` and ``out[1]``.

        ``factors`` multiplies each row's term; NaN leaves the row out.
        """
        rows = (actual, first, second, 1 - level / 100, factors, bounds)
        self.term(*rows, out[0], out[1])
        if self.over is not None:
            self.over(*rows, out[1], np.empty_like(out[1]))

    def score(self, numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
        mean = numerator / denominator
        return np.sqrt(mean) if self.root else mean


def inverse(scales: np.ndarray) -> np.ndarray:
    """Factors that divide by each scale, and leave out the rows of a zero or unknown one."""
    return 1 / np.where((scales > 0) & (scales < np.inf), scales, np.nan)


def relative_accuracy(
    smape: np.ndarray, mase: np.ndarray, naive2_smape: np.ndarray, naive2_mase: np.ndarray
) -> np.ndarray:
    """M4's overall weighted average."""
    return (smape / naive2_smape + mase / naive2_mase) / 2
