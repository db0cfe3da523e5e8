"""Events that close a series: their periods are left out of the regression, and forecast as just zero."""

from __future__ import annotations

from ...runtime.jit import inline
from .histories import History, has_either_sign, zero_of
from .terms import EVENT, Term

CLOSURE = -1.0
"""The coefficient of a closure."""

_CHANCE = 0.01
"""Zeros on all of an event's periods are its doing if chance would put them there less often than this."""

_WHOLE = 0.999
"""The days of a month add up to its whole only to within rounding."""


@inline
def closes(history: History, kind: int, coefficient: float, exposure: float) -> bool:
    """Whether a term closes the whole of a period."""
    return kind == EVENT and coefficient == CLOSURE and exposure > _WHOLE * history.gain


@inline
def count_zeros(history: History) -> tuple[int, int]:
    """How many periods are zero, and how many are observed."""
    zero = zero_of(history.gain)
    zeros = observed = 0
    for t in range(len(history.values)):
        observed += history.factors[t] > 0
        zeros += (history.factors[t] > 0) & (history.values[t] == zero)
    return zeros, observed


@inline
def is_closure(history: History, term: Term, zeros: int, observed: int, closes_the_panel: bool) -> bool:
    """Whether the series is zero on all of an event's periods, and plainly because of it.

    Most closures need no such rule, since their estimate is -1. Two kinds do. One that falls on every Sunday has no
    open neighbours to be compared with, but it accounts for most zeros of its weekday. And in a series of either sign
    an effect is a difference, whose estimate never gives just zero.
    """
    if term.kind != EVENT:
        return False
    own = 0
    for i in range(len(term.periods)):
        t = term.periods[i]
        if history.factors[t] > 0:
            if history.values[t] != zero_of(history.gain) or not closes(history, EVENT, CLOSURE, term.exposures[i]):
                return False
            own += 1
    if closes_the_panel:
        return True
    zeros_elsewhere = (zeros - own + 1) / (observed - own + 1)
    is_in_most_seasons = 2 * own * history.lag > observed
    accounts_for_them = 2 * own > zeros or is_in_most_seasons or has_either_sign(history.gain)
    return accounts_for_them and zeros_elsewhere**own < _CHANCE


@inline
def leave_out_closed(history: History, term: Term, coefficient: float) -> None:
    for i in range(len(term.periods)):
        if closes(history, term.kind, coefficient, term.exposures[i]):
            history.values[term.periods[i]] = 0.0
            history.factors[term.periods[i]] = 0.0
