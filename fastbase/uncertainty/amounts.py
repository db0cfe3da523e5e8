"""Quantiles of an amount: the point forecast, plus a quantile of past errors times the series' own scale."""

import math
from typing import Any

import numpy as np

from ..runtime.jit import Floats, Matrix, OutFloats, OutMatrix, OutStrided, inline
from .profile import AGE, AMOUNT, KIND, LEVEL, LOWEST, PERIODS, RANGE, SIGNED, UNIT, WANDER

LARGE = 3.0
"""So many scales make a large error."""

IDLE_SHARE = 0.1
"""A forecast of up to this share of the recent level is next to nothing, as it is out of season."""

_AT_95 = math.log(0.975 / 0.025)


@inline
def amount_errors(
    row: Floats, scale: float, points: Floats, actual: Floats, cycles: Floats, cumulative: bool, idle: bool,
    work: OutMatrix, out: OutFloats,
) -> None:  # fmt: skip
    """One origin's errors over the width expected of them, on its idle steps or on its others.

    ``actual`` holds totals if they are cumulative.
    """
    centres, widths, most_idle = work[0], work[1], _most_idle(row)
    _centres_and_widths(row, scale, points, cycles, cumulative, centres, widths)
    for j in range(len(out)):
        error = (actual[j] - centres[j]) / widths[j]
        out[j] = error if (abs(error) < math.inf) & ((centres[j] <= most_idle) == idle) else math.nan


def counted_once(errors: Matrix, then: Floats, today: Floats) -> Matrix:
    """Measure a large error against no less than half its series' scale today. Errors are by origin and step.

    Otherwise a shift that raised a series' scale would widen its intervals twice, and those of every other series too.
    """
    factors = np.minimum(2 * then / today, 1)[:, None]
    if (factors == 1).all():
        return errors
    sizes = np.abs(errors)
    large = LARGE * np.maximum(np.nansum(factors * sizes, axis=0) / np.maximum((sizes >= 0).sum(axis=0), 1), 1)
    return np.copysign(np.maximum(factors * sizes, np.minimum(sizes, large)), errors)


@inline
def amount_quantiles(
    row: Floats, scale: float, points: Floats, factors: Floats, ranges: Floats, errors: Matrix, idle_errors: Matrix,
    logits: Floats, cycles: Floats, lead: int, cumulative: bool, work: OutMatrix, out: OutStrided, o: int,
) -> None:  # fmt: skip
    """Write ``out[probability, o, step]``, from the quantiles of standardised errors by probability and step."""
    age, h, last, most_idle = int(row[AGE]), len(points), errors.shape[1] - 1, _most_idle(row)
    centres, widths, limits, own = work[0], work[1], work[2], work[3]
    falls = work[5]
    _centres_and_widths(row, scale, points, cycles, cumulative, centres, widths)
    # Steps count from the last observation, and go on widening past the last that was measured.
    later, floor = 0 if cumulative else age, -math.inf if row[SIGNED] else 0.0
    for j in range(0 if age else last + 1, h):
        measured = random_walk_width(min(j + later, last), lead, cumulative)
        widths[j] *= random_walk_width(j, lead + age, cumulative) / measured
    # A 95% bound is no further out than the range of the history, and twice what a steady rise through that adds.
    # Further ahead than the history is long, that grows as a random walk does.
    for j in range(h):
        ahead = (age + lead + j + 1) / row[PERIODS]
        periods = j + 1 if cumulative else 1
        span = max(
            ranges[j] if cumulative and ranges[j] >= 0 else row[RANGE] * periods, LARGE * scale * math.sqrt(periods)
        )
        limits[j] = span / _AT_95 * (1 + 2 * min(ahead, math.sqrt(ahead)))
        # A series may stay where it is, however surely the model has it falling below its lowest recent value.
        falls[j] = row[LOWEST] * periods - centres[j]
    moved, total, squares = work[4] if len(factors) else centres, 0.0, 0.0
    for j in range(len(factors)):  # A total's error grows with the mean square of its factors.
        total = factors[j] * expected(points[j], row[SIGNED] != 0) + (total if cumulative else 0.0)
        moved[j], squares = total, squares + factors[j] ** 2
        gain = math.sqrt(squares / (j + 1)) if cumulative else factors[j]
        widths[j] *= gain
        limits[j] *= gain
        falls[j] *= gain
    for k in range(len(out)):
        share_of_fall = max(logits[k], 0.0) / 2
        up, down = max(logits[k], 1.0), min(logits[k], -1.0)
        busy, idle = errors[k, min(later, last) :], idle_errors[k, min(later, last) :]
        for j in range(min(len(busy), h)):
            own[j] = idle[j] if centres[j] <= most_idle else busy[j]
        for j in range(len(busy), h):
            own[j] = idle_errors[k, last] if centres[j] <= most_idle else errors[k, last]
        for j in range(h):
            distance, most, least = widths[j] * own[j], up * limits[j], down * limits[j]
            distance = most if distance > most else least if distance < least else distance
            staying = falls[j] * share_of_fall
            distance = staying if (staying > distance) & (staying > 0) else distance
            quantile = moved[j] + distance
            quantile = floor if quantile < floor else quantile
            own[j] = np.rint(quantile) if row[UNIT] else quantile
        for j in range(h):
            out[k, o, j] = own[j]


@inline
def _most_idle(row: Floats) -> float:
    return IDLE_SHARE * row[LEVEL] if row[KIND] == AMOUNT and not row[SIGNED] else -math.inf


@inline
def _centres_and_widths(
    row: Floats, scale: float, points: Floats, cycles: Floats, cumulative: bool, centres: OutFloats, widths: OutFloats
) -> None:
    """Errors are larger where the forecast is, and grow with the ``cycles`` after the first as the series wanders."""
    signed, factor, wander = row[SIGNED] != 0, scale / math.sqrt(row[LEVEL] + scale), row[WANDER]
    for j in range(len(points)):
        centres[j] = widths[j] = expected(points[j], signed)
    for j in range(1, len(points) if cumulative else 0):
        centres[j] += centres[j - 1]
        widths[j] = centres[j] / (j + 1)
    least = row[LEVEL] if signed else 0.0  # Errors do not vanish where a series passes through zero.
    for j in range(len(points)):
        widths[j] = factor * math.sqrt((max(abs(widths[j]), least) + scale) * (1 + wander * cycles[j]))


@inline
def expected(value: float, signed: bool) -> float:
    """A series that has never been negative is not expected to be."""
    return 0.0 if value < 0 and not signed else value


@inline
def random_walk_width(step: Any, lead: int, cumulative: bool) -> Any:
    """Roughly how a random walk's error grows with the step, counted from 0, or the error of its running total."""
    return np.sqrt(lead + step + 1.0) * (step + 1.0 if cumulative else 1.0)
