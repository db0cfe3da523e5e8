"""A user's function of one series as a model."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..runtime.errors import Argument, ArgumentError, Text
from ..runtime.jit import Floats, Ints, OutFloats, OutMatrix, UserFunction, borrowed, user_loop
from .base import SeasonalModel
from .batch import Batch
from .walks import first_observed


def model(function: Callable[..., Any], *, season_length: int | None = None, alias: str | None = None) -> CustomModel:
    """Make ``function(y, h)``, or ``function(y, h, m)``, a model that runs at the speed of the built-in ones.

    ``y`` is one series' history up to the origin: read-only, with NaN for missing, and with at least one observation.
    ``m`` is the season length. The function returns ``h`` values, with NaN where it has no answer. It is compiled by
    Numba on first use, which fixes the global values that it reads. The model takes its name.

    Examples
    --------
    >>> @model
    ... def middle(y, h):
    ...     return np.full(h, np.nanmedian(y[-3:]))
    >>> middle.forecast([[1.0, 2.0, 900.0, 4.0]], h=2)
    array([[4., 4.]])
    """
    if isinstance(function, CustomModel):
        return replace(function, season_length=season_length or function.season_length, alias=alias or function.alias)
    compiled = UserFunction.of(function, "fb.model", ("y", "h"), ("y", "h", "m"))
    return CustomModel(season_length, function=compiled, alias=alias)


@dataclass(frozen=True, kw_only=True)
class CustomModel(SeasonalModel):
    """What ``fastbase.model`` returns. Calling it runs the plain function."""

    function: UserFunction

    refits, passes = True, 2

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.function.plain(*arguments, **named)

    @property
    def name(self) -> str:
        return self.alias or self.function.name

    @property
    def _is_seasonal(self) -> bool:
        return self.function.plain.__code__.co_argcount == 3

    def for_season(self, season_length: int | None, long_season: int | None = None) -> Self:
        if self._is_seasonal and not (self.season_length or season_length):
            raise ArgumentError(
                f"{self.name} needs a season_length, because integer time and arrays imply no season.",
                Text(
                    f"State it, as in fb.model({self.function.name}, season_length=12), or give the call a ",
                    Argument("season_length"), ".",
                ),
            )  # fmt: skip
        return super().for_season(season_length) if self._is_seasonal else self

    def write_points(self, batch: Batch, out: OutMatrix) -> None:
        sizes = (batch.lead + batch.h, self.m) if self._is_seasonal else (batch.lead + batch.h,)
        function = self.function.compiled([Floats, *[int] * len(sizes)], returns_many=True)
        starts, ends = batch.starts[batch.series], batch.ends[batch.series]
        # The user did not choose the origins at which errors are measured, and those may be too early for the function.
        may_fail = batch.trials if len(batch.trials) and not batch.replay else np.full(len(batch), batch.replay)
        values, padded = batch.values.view(), np.empty(batch.stops.max(initial=0, where=batch.stops > ends - starts))
        values.flags.writeable = False
        if (o := _at_every_origin(function, sizes, values, starts, ends, batch.stops, may_fail, padded, out)) >= 0:
            y = np.full(batch.stops[o], np.nan)
            y[: ends[o] - starts[o]] = values[starts[o] : ends[o]][: len(y)]
            given = f"a history of {len(y):,} period(s) and h={sizes[0]}"
            remedy = "y ends at the origin, and may be short. Return NaN where there is no answer."
            count = len(self.function.result(given, remedy, y, *sizes))
            raise ArgumentError(f"{self.name} returned {count:,} value(s) for {given}.", "It must return h.")


@user_loop
def _at_every_origin(
    function: Any, sizes: tuple[int, ...], values: Floats, starts: Ints, ends: Ints, stops: Ints, may_fail: np.ndarray,
    padded: OutFloats, out: OutMatrix,
) -> int:  # fmt: skip
    """Returns the first origin at which the function must not fail and does, or -1."""
    for o in range(len(stops)):
        y, row = borrowed(values)[starts[o] : ends[o]][: stops[o]], borrowed(out)[o]
        for j in range(len(row)):
            row[j] = math.nan
        if first_observed(y) == len(y):
            continue
        if len(y) < stops[o]:
            for t in range(stops[o]):
                padded[t] = y[t] if t < len(y) else math.nan
            y = borrowed(padded)[: stops[o]]
        arguments = (y,) + sizes  # noqa: RUF005 (Numba cannot unpack into a tuple)
        try:
            found = function(*arguments)
        except Exception:
            if may_fail[o]:
                continue
            return o
        if len(found) != sizes[0]:
            if may_fail[o]:
                continue
            return o
        for j in range(len(row)):
            row[j] = found[sizes[0] - len(row) + j]
    return -1
