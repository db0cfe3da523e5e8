"""Take the fitted effects out of each history, and work out those of the periods to forecast."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ...runtime.jit import Floats, Ints, OutFlags, OutFloats, OutInts, OutMatrix, inline, kernel
from ..walks import fill
from .closures import closes
from .histories import Histories, History, has_either_sign, history_of, reach_of
from .terms import NUMBER, Regressors, Term, Terms, factor_of, future_of, is_number, past_of

NEARLY_CLOSED = 0.1
"""A period whose factor is under this gets its neighbours' mean, since dividing would magnify its noise."""

BEYOND, BEYOND_IF_STATED = 2.0, 10.0
"""A number's factor is at most this many times its highest in the past, and at least its lowest over this."""

SHUT = 1e-4
"""A factor under this is that of an estimated closure, and counts as 0."""


class Outlook(NamedTuple):
    """A forecast of the history without its effects is to be multiplied by ``factors``, and ``shifts`` added."""

    factors: OutMatrix
    shifts: OutMatrix
    """These two go by series and step. Only a series of either sign has shifts."""
    is_capped: OutFlags
    """By term: whether a future value of its number was capped."""
    matters: OutFlags
    """By term: whether it acts on some period to forecast that is not closed anyway."""


@kernel
def remove_effects(values: Floats, starts: Ints, histories: Histories, out: OutFloats) -> None:
    """A closed period gets the mean of its neighbours. Left missing, it would hide part of the season."""
    for s in range(len(starts)):
        history = history_of(histories, s)
        rest = out[histories.offsets[s] : histories.offsets[s + 1]]
        y = values[starts[s] :][: len(rest)]
        if has_either_sign(history.gain):
            for t in range(len(y)):
                rest[t] = y[t] - _shift(history.factors[t], histories.scales[s], history.gain)
        else:
            for t in range(len(y)):
                rest[t] = y[t] / history.factors[t]
        for t in range(len(y)):
            if history.factors[t] < NEARLY_CLOSED and not math.isnan(y[t]):
                rest[t] = _mean_of_open(history, rest, t, history.lag)
                if math.isnan(rest[t]):
                    rest[t] = _mean_of_open(history, rest, t, histories.season.day)


@inline
def _shift(factor: float, scale: float, gain: float) -> float:
    """What a factor adds to a series of either sign."""
    return (factor - 1) * (scale / gain)


@inline
def _mean_of_open(history: History, rest: Floats, t: int, lag: int) -> float:
    """Over the periods that lie whole lags away. NaN if none was open."""
    total = count = 0.0
    for k in range(-reach_of(lag), reach_of(lag) + 1):
        other = t + k * lag
        if 0 <= other < len(rest) and history.factors[other] >= NEARLY_CLOSED:
            total += rest[other]
            count += 1
    return total / count if count else math.nan


@kernel
def future_factors(histories: Histories, terms: Terms, regressors: Regressors, out: Outlook) -> None:
    """``out`` comes with factors of 1, and all else 0."""
    for i in range(len(terms.series)):
        future = future_of(terms, regressors, i)
        if future.coefficient == 0 or len(future.periods) == 0:
            continue
        history = history_of(histories, terms.series[i])
        factors = out.factors[terms.series[i]]
        lowest, highest = _allowed_exposures(history, past_of(terms, regressors, i), terms.is_fixed[i])
        for k in range(len(future.periods)):
            exposure = min(max(future.exposures[k], lowest), highest)
            out.is_capped[i] |= exposure != future.exposures[k]
            if closes(history, future.kind, future.coefficient, exposure):
                factors[future.periods[k]] = 0.0
            else:
                factors[future.periods[k]] *= factor_of(future.kind, future.coefficient, exposure)

    for s in range(len(out.factors)):
        gain = histories.gains[s]
        for j in range(out.factors.shape[1]):
            if out.factors[s, j] < SHUT:
                out.factors[s, j] = 0.0
            elif has_either_sign(gain):
                out.shifts[s, j] = _shift(out.factors[s, j], histories.scales[s], gain)
                out.factors[s, j] = 1.0

    for i in range(len(terms.series)):
        future = future_of(terms, regressors, i)
        for k in range(len(future.periods)):
            is_open = out.factors[terms.series[i], future.periods[k]] > 0
            out.matters[i] |= is_open and future.exposures[k] != 0


@inline
def _allowed_exposures(history: History, past: Term, is_stated: bool) -> tuple[float, float]:
    if past.kind != NUMBER:
        return -math.inf, math.inf
    lowest = highest = 0.0
    for exposure in past.exposures:
        lowest = min(lowest, exposure)
        highest = max(highest, exposure)
    margin = math.log(BEYOND_IF_STATED if is_stated else BEYOND) * history.gain / abs(past.coefficient)
    return lowest - margin, highest + margin


class Summary(NamedTuple):
    """By term: what ``fastbase.effects`` says of it."""

    effects: OutFloats
    periods: OutInts
    """How many of its past periods were observed."""


def summarise(
    values: Floats, starts: Ints, histories: Histories, terms: Terms, regressors: Regressors, families: Ints
) -> Summary:
    """An event's effect is that of all the terms of its family together, such as its own and its turn to a Sunday.

    ``families`` goes by regressor. The terms of a family follow each other in each series.
    """
    summary = Summary(np.empty(len(terms.series)), np.empty(len(terms.series), dtype=np.int64))
    is_first = np.ones(len(terms.series) + 1, dtype=bool)
    is_first[1:-1] = (np.diff(terms.series) != 0) | (np.diff(families[terms.regressors]) != 0)
    longest = int(np.diff(histories.offsets).max(initial=0))
    _summarise(values, starts, histories, terms, regressors, np.flatnonzero(is_first), np.empty(longest), summary)
    return summary


@kernel
def _summarise(
    values: Floats,
    starts: Ints,
    histories: Histories,
    terms: Terms,
    regressors: Regressors,
    family_offsets: Ints,
    factors: OutFloats,
    out: Summary,
) -> None:
    fill(factors, 1.0)
    for f in range(len(family_offsets) - 1):
        family = range(family_offsets[f], family_offsets[f + 1])
        s = terms.series[family_offsets[f]]
        for i in family:
            term = past_of(terms, regressors, i)
            for k in range(len(term.periods)):
                factor = factor_of(term.kind, term.coefficient, term.exposures[k])
                factors[term.periods[k]] *= factor if factor >= SHUT else 0.0
        for i in family:
            term = past_of(terms, regressors, i)
            change = exposure = 0.0
            out.periods[i] = 0
            for k in range(len(term.periods)):
                change += factors[term.periods[k]] - 1
                exposure += term.exposures[k]
                out.periods[i] += not math.isnan(values[starts[s] + term.periods[k]])
            stands_alone = is_number(term.kind) or terms.is_fixed[i] or exposure == 0
            out.effects[i] = term.coefficient if stands_alone else change / exposure
        for i in family:
            for t in past_of(terms, regressors, i).periods:
                factors[t] = 1.0
