"""Quantiles of an amount: the point forecast, plus a quantile of past errors times the series' own scale."""

import math
from typing import Any

import numpy as np

from ..runtime.jit import Floats, Matrix, OutFloats, OutMatrix, inline
from .profile import AGE, LEVEL, SIGNED, UNIT


@inline
def amount_errors(row: Floats, scale: float, points: Floats, actual: Floats, cumulative: bool, out: OutFloats) -> None:
    """One origin's errors, each over the width expected of it. ``actual`` holds totals if they are cumulative."""
    centre = 0.0
    for j in range(len(out)):
        centre = expected(points[j], row[SIGNED] != 0) + (centre if cumulative else 0.0)
        error = (actual[j] - centre) / _width(centre / (j + 1) if cumulative else centre, scale, row[LEVEL])
        out[j] = error if abs(error) < math.inf else math.nan


@inline
def amount_quantiles(
    row: Floats, scale: float, points: Floats, errors: Matrix, lead: int, cumulative: bool, out: OutMatrix
) -> None:
    """Write ``out[probability, step]``, from the quantiles of standardised errors by step and probability."""
    age, signed, whole = int(row[AGE]), row[SIGNED] != 0, row[UNIT] != 0
    centre = 0.0
    for j in range(len(points)):
        centre = expected(points[j], signed) + (centre if cumulative else 0.0)
        width = _width(centre / (j + 1) if cumulative else centre, scale, row[LEVEL])
        # Steps count from the last observation, and go on widening past the last that was measured.
        measured = min(j if cumulative else j + age, len(errors) - 1)
        if age or measured != j:
            width *= random_walk_width(j, lead + age, cumulative) / random_walk_width(measured, lead, cumulative)
        for k in range(len(out)):
            quantile = expected(centre + width * errors[measured, k], signed)
            out[k, j] = np.rint(quantile) if whole else quantile


@inline
def expected(value: float, signed: bool) -> float:
    """A series that has never been negative is not expected to be."""
    return 0.0 if value < 0 and not signed else value


@inline
def _width(centre: float, scale: float, level: float) -> float:
    """Errors are larger where the forecast is, as at the peak of a season."""
    return scale * math.sqrt((abs(centre) + scale) / (level + scale))


@inline
def random_walk_width(step: Any, lead: int, cumulative: bool) -> Any:
    """Roughly how a random walk's error grows with the step, counted from 0, or the error of its running total."""
    return np.sqrt(lead + step + 1.0) * (step + 1.0 if cumulative else 1.0)
