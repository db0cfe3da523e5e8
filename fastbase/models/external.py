"""Any function as a model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..runtime.errors import ArgumentError, ArgumentTypeError
from ..runtime.jit import OutMatrix
from .base import Model
from .batch import Batch


@dataclass(frozen=True, init=False)
class External(Model):
    """Run any model through the windows of ``forecast``, ``backtest`` or ``leaderboard``.

    ``function(train, h)`` is called once per window. ``train`` has the rows of every series up to its cutoff, with your
    columns and in your kind of frame. It returns the id, the time and one model's forecasts, with any bounds or
    quantiles, for the ``h`` periods after each series' last row. The column is named after the function.

    Examples
    --------
    >>> import fastbase as fb, pandas as pd
    >>> def doubled(train, h):
    ...     return fb.forecast(train, h, fb.Naive()).eval("Naive = 2 * Naive")
    >>> sales = pd.DataFrame({"unique_id": "a", "ds": [1, 2, 3], "y": [3, 4, 6]})
    >>> fb.backtest(sales, 1, External(doubled), n_windows=2)
      unique_id  ds  cutoff    y  doubled
    0         a   2       1  4.0      6.0
    1         a   3       2  6.0      8.0
    """

    function: Callable[[Any, int], Any]

    def __init__(self, function: Callable[[Any, int], Any], alias: str | None = None) -> None:
        if not callable(function):
            raise ArgumentTypeError(f"External takes a function of (train, h), not {function!r}.")
        object.__setattr__(self, "function", function)
        super().__init__(alias=alias)

    @property
    def name(self) -> str:
        function = getattr(self.function, "func", self.function)  # Of a functools.partial.
        name = getattr(function, "__name__", type(function).__name__)
        return self.alias or (name if name.isidentifier() else "External")

    def predict(self, batch: Batch, out: OutMatrix) -> None:
        raise ArgumentError(
            f"{self.name} is an External, which runs only as one of the models of forecast, backtest or leaderboard.",
            "To compare with it, backtest it and name its column in baselines.",
        )
