"""The search for the weight of simple exponential smoothing.

The one-step error follows ``error = (1 - alpha) * error + change``, which is one instruction given the changes.
The squared error can have several minima, so a grid finds the basins, and Newton's method their floors.
"""

import math

import numpy as np

from ..runtime.jit import Floats, OutFloats, inline

_NODES = 32
_KEEP, _ERROR, _SQUARES, _CHANGES = range(0, 4 * _NODES, _NODES)
_TOLERANCE = 1.5e-3
_HOPELESS = 1.05
"""A basin whose node has this many times the least error of any node does not have the lowest floor."""


def alpha_scratch(longest: int) -> OutFloats:
    """Scratch space for ``best_level`` on up to this many values."""
    return np.empty(_CHANGES + longest)


@inline
def best_level(x: Floats, low: float, high: float, work: OutFloats) -> tuple[float, float]:
    """The last level of ``x``, which has no NaN, and the alpha from ``low`` to ``high`` that gives it.

    That alpha has the least squared one-step error. Where all do equally well, it is the middle of the range.
    """
    middle = (low + high) / 2
    if len(x) == 0:
        return math.nan, middle
    changes, later, newest = work[_CHANGES : _CHANGES + len(x) - 1], x[1:], x[len(x) - 1]
    for t in range(len(changes)):
        changes[t] = later[t] - x[t]
    _grid(changes, low, high, work)
    errors, last = work[_SQUARES:_CHANGES], _NODES - 1
    if errors[0] == errors[1] == errors[last]:
        return newest - _descend(changes, middle, middle, middle)[0], middle
    lag, least, alpha, lowest = 0.0, math.inf, middle, math.inf
    for k in range(_NODES):
        lowest = min(lowest, errors[k])
    for k in range(_NODES):
        left, right = max(k - 1, 0), min(k + 1, last)
        if (k == 0 or errors[k] < errors[left]) and errors[k] <= min(errors[right], _HOPELESS * lowest):
            a, b, c = 1 - work[_KEEP + left], 1 - work[_KEEP + k], 1 - work[_KEEP + right]
            # Start from the lowest point of the parabola through the three.
            fall, rise = (errors[left] - errors[k]) * (c - b), (errors[right] - errors[k]) * (b - a)
            start = b + (fall * (c - b) - rise * (b - a)) / (2 * (fall + rise)) if fall + rise > 0 else b
            found, error, at = _descend(changes, a, start if a <= start <= c else b, c)
            if error < least:
                lag, least, alpha = found, error, at
    return newest - lag, alpha


@inline
def _grid(changes: Floats, low: float, high: float, work: OutFloats) -> None:
    """The squared error at every node. The nodes lie closer at small alpha, where the error changes fastest."""
    for k in range(_NODES):
        share = k / (_NODES - 1)
        work[_KEEP + k] = 1 - (low + (high - low) * share * share)
        work[_ERROR + k] = work[_SQUARES + k] = 0.0
    odd = len(changes) % 4
    for t in range(odd):
        change = changes[t]
        for k in range(_NODES):
            error = work[_ERROR + k] = work[_KEEP + k] * work[_ERROR + k] + change
            work[_SQUARES + k] += error * error
    # The loop over the nodes vectorises. It takes four changes at a time, so that it seldom waits on memory.
    for t in range(odd, len(changes), 4):
        four = changes[t:]
        a, b, c, d = four[0], four[1], four[2], four[3]
        for k in range(_NODES):
            keep = work[_KEEP + k]
            first = keep * work[_ERROR + k] + a
            second = keep * first + b
            third = keep * second + c
            work[_ERROR + k] = fourth = keep * third + d
            work[_SQUARES + k] += (first * first + second * second) + (third * third + fourth * fourth)


@inline
def _descend(changes: Floats, left: float, alpha: float, right: float) -> tuple[float, float, float]:
    """At the minimum between ``left`` and ``right``: the last value less the last level, the error, and alpha."""
    while True:
        keep = 1 - alpha
        # The one-step error, its derivative in alpha and half its second; then the sums that Newton's step needs.
        error = first = second = squares = slope = bend = steep = 0.0
        for t in range(len(changes)):
            second = keep * second - first
            first = keep * first - error
            error = keep * error + changes[t]
            squares, slope = squares + error * error, slope + error * first
            steep, bend = steep + first * first, bend + error * second
        left, right = (left, alpha) if slope >= 0 else (alpha, right)
        curve = steep + 2 * bend
        goal = alpha - slope / curve if curve > 0 else math.nan
        trusted = left <= goal <= right and abs(goal - alpha) <= 0.9 * (right - left)
        goal = alpha if slope == 0 else goal if trusted else (left + right) / 2
        step = goal - alpha
        if not abs(step) > (_TOLERANCE if trusted else _TOLERANCE**2) * alpha:
            return (1 - goal) * (error + step * (first + step * second)), squares + step * slope, goal
        alpha = goal
