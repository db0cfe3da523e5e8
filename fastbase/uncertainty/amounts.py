"""Quantiles of an amount: the point forecast, plus a quantile of past errors times the series' own scale."""

import math
from typing import Any

import numpy as np

from ..runtime.jit import Floats, Matrix, OutFloats, OutMatrix, inline
from .profile import AGE, AMOUNT, KIND, LEVEL, SIGNED, UNIT

IDLE_SHARE = 0.1
"""A forecast of up to this share of the recent level is next to nothing, as on a closed day or out of season."""


@inline
def amount_errors(
    row: Floats, scale: float, points: Floats, actual: Floats, cumulative: bool, idle: bool,
    work: OutMatrix, out: OutFloats,
) -> None:  # fmt: skip
    """One origin's errors over the width expected of them, on its idle steps or on its others.

    ``actual`` holds totals if they are cumulative.
    """
    centres, widths, most_idle = work[0], work[1], _most_idle(row)
    _centres_and_widths(row, scale, points, cumulative, centres, widths)
    for j in range(len(out)):
        error = (actual[j] - centres[j]) / widths[j]
        out[j] = error if (abs(error) < math.inf) & ((centres[j] <= most_idle) == idle) else math.nan


@inline
def amount_quantiles(
    row: Floats, scale: float, points: Floats, errors: Matrix, idle_errors: Matrix, lead: int, cumulative: bool,
    work: OutMatrix, out: OutMatrix,
) -> None:  # fmt: skip
    """Write ``out[probability, step]``, from the quantiles of standardised errors by step and probability."""
    age, signed, whole, most_idle = int(row[AGE]), row[SIGNED] != 0, row[UNIT] != 0, _most_idle(row)
    centres, widths = work[0], work[1]
    _centres_and_widths(row, scale, points, cumulative, centres, widths)
    # Steps count from the last observation, and go on widening past the last that was measured.
    later, last = 0 if cumulative else age, len(errors) - 1
    for j in range(0 if age else last + 1, len(points)):
        measured = random_walk_width(min(j + later, last), lead, cumulative)
        widths[j] *= random_walk_width(j, lead + age, cumulative) / measured
    for k in range(len(out)):
        for j in range(len(points)):
            step = np.uint64(min(j + later, last))
            error = idle_errors[step, k] if centres[j] <= most_idle else errors[step, k]
            quantile = expected(centres[j] + widths[j] * error, signed)
            out[k, j] = np.rint(quantile) if whole else quantile


@inline
def _most_idle(row: Floats) -> float:
    return IDLE_SHARE * row[LEVEL] if row[KIND] == AMOUNT and not row[SIGNED] else -math.inf


@inline
def _centres_and_widths(
    row: Floats, scale: float, points: Floats, cumulative: bool, centres: OutFloats, widths: OutFloats
) -> None:
    """Errors are larger where the forecast is, as at the peak of a season."""
    signed, factor = row[SIGNED] != 0, scale / math.sqrt(row[LEVEL] + scale)
    for j in range(len(points)):
        centres[j] = widths[j] = expected(points[j], signed)
    for j in range(1, len(points) if cumulative else 0):
        centres[j] += centres[j - 1]
        widths[j] = centres[j] / (j + 1)
    for j in range(len(points)):
        widths[j] = factor * math.sqrt(abs(widths[j]) + scale)


@inline
def expected(value: float, signed: bool) -> float:
    """A series that has never been negative is not expected to be."""
    return 0.0 if value < 0 and not signed else value


@inline
def random_walk_width(step: Any, lead: int, cumulative: bool) -> Any:
    """Roughly how a random walk's error grows with the step, counted from 0, or the error of its running total."""
    return np.sqrt(lead + step + 1.0) * (step + 1.0 if cumulative else 1.0)
