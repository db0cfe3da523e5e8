"""The effects of known events on each series: estimated, shrunk toward the panel's, and taken out of its history.

An effect is a factor. It compares a series on an event's periods with a *reference*: what periods without any event,
around them and in nearby seasons, suggest. Events that coincide share their effect by backfitting.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..runtime.jit import Floats, Ints, Matrix, OutFloats, OutInts, OutMatrix, inline, kernel
from ..runtime.sums import offsets_of, sums_by
from .average import sum_observed
from .batch import Batch
from .history import extremes
from .profiles import kind_of_season
from .seasonality import ADDED
from .walks import fill

SEASONS = 4
"""A reference looks this many seasons to either side."""
CLOSED = 0.1
"""A period at under this share of its usual value says nothing of the level, or of other events."""
PANEL_EVIDENCE, OWN_EVIDENCE = 4.0, 12.0
"""The squared standard errors from which the panel's effect counts, and from which a series' own overrules it."""
SWEEPS = 2
_LEAST_SPREAD, _LARGEST = 0.1, 4.0
"""So that no series decides for the panel, none counts as more exact than this, or as raised by more."""
_OFFSET = 100.0
"""A series of either sign is raised by this many times its largest size, which makes its factors differences."""
_NOTHING, SHUT = 1e-9, 1e-4
"""The factor of a closure, by which one can still divide, and the most that counts as one."""
ORIGIN, EVENT, OFFSET, RAW, NOISE, VARIANCE, EFFECT, SEEN = FIELDS = range(8)
"""The record of an event in a series. ``RAW`` is its change before shrinking. ``NOISE`` is the variance that the
series' other periods suggest for that, and ``VARIANCE`` is raised to the scatter of the event's own."""
_Y, _CLEAN, _MASKED, _BASE, _FACTOR, _OLD, _SUMS = range(7)
_ROWS = _SUMS + 4


class Layout(NamedTuple):
    """All columns of events. Run ``r`` is the event ``events[r]``, at the times ``slots[runs[r]:runs[r + 1]]``."""

    runs: Ints
    events: Ints
    slots: Ints
    begins: Ints
    ends: Ints
    """These two are by slot, as positions, of which a period has ``step``."""
    step: int
    parts: Ints
    reaches: Ints
    """By column: an event has an effect for each part of its day, or for so many periods on either side too.
    Their numbers follow its own."""


class Removed(NamedTuple):
    """A batch without its events. A forecast of it is to be multiplied by ``factors``, and ``shifts`` added."""

    batch: Batch
    factors: Matrix
    shifts: Matrix | None
    records: Matrix
    shocks: Floats
    """By period: the sum of the series' standardised noise. Last comes the sum of its squares."""


def without_events(
    batch: Batch, placed: Ints, layout: Layout, priors: Matrix, lag: int, reach: int, keep: bool
) -> Removed:
    """Each series of the batch has one origin. Records and shocks are empty, unless they are to be kept.

    A row of ``placed`` has the position at which a series begins, and for each column its first run and the one after
    its last. ``priors`` has four rows for each pool, or none if effects are not to be shrunk.
    """
    offsets, longest = offsets_of(batch.ends - batch.starts), int(batch.stops.max(initial=0)) + batch.lead + batch.h
    variants, first, after = layout.parts + 2 * layout.reaches, placed[:, 1::2], placed[:, 2::2]
    runs, widest = (after - first) @ variants, min(int((layout.ends - layout.begins).max(initial=1)), longest)
    listed = (layout.runs[after] - layout.runs[first]).sum(axis=1).max(initial=0) * widest + len(variants) * longest
    values, factors, traits = np.empty(offsets[-1]), np.empty((len(batch), batch.h)), np.empty((len(batch), 2))
    records = np.empty((runs.sum() * keep, len(FIELDS)))
    dates = np.maximum(batch.cutoffs + 1 - batch.stops, 0)
    shocks = np.zeros((int((dates + batch.stops).max(initial=0)) + 1) * keep)
    scratch = np.empty(longest, np.int64), np.empty(listed, np.int64), np.empty(2 * runs.max(initial=0) + 2, np.int64)
    work = np.empty((_ROWS, max(longest + 2 * min(reach, longest), runs.max(initial=0)) + 1))
    count = _remove(
        (batch.values, batch.starts, offsets, batch.stops, batch.pools, batch.lead), placed.ravel(),
        tuple(layout), priors, lag, reach, dates, scratch, work, values, factors, traits, records, shocks,
    )  # fmt: skip
    shifts = traits[:, :1] * (factors - 1) * (factors > 0) if traits[:, 0].any() else None
    rest = replace(batch, values=values, starts=offsets[:-1], ends=offsets[1:], whole=traits[:, 1] > 0)
    return Removed(rest, factors, shifts, records[:count], shocks)


def panel_priors(records: Matrix, shocks: Floats, families: Ints) -> Matrix:
    """The panel's effect of each event, less one, and the variance between series; then the same for signed series.

    The variance is by the method of moments (DerSimonian and Laird, 1986). Noise that series share by date makes them
    count as fewer. An event that was not seen gets what those of its family, such as all holidays, have in common.
    """
    shared = max((shocks[:-1] ** 2).sum() / shocks[-1], 1.0) if shocks[-1] else 1.0
    known, kin = records[records[:, NOISE] < math.inf].T, np.append(families, families + len(families))
    events = ((known[OFFSET] > 0) * len(families) + known[EVENT]).astype(np.int64)
    with np.errstate(all="ignore"):
        changes = np.minimum(known[RAW], _LARGEST * (1 + known[NOISE]))
        mean, scatter, within, variance = _means(events, len(kin), changes, known[NOISE])
        variance = np.fmax(shared * variance, _means(events, len(kin), changes, known[VARIANCE])[3])
        seen = np.flatnonzero(mean == mean)
        usual, between, _, least = _means(kin[seen], len(kin), mean[seen], variance[seen])
        of_family = usual, np.fmax(least, between / (np.bincount(kin[seen], minlength=len(kin)) - 1)), between
        mean, variance, spread = np.where(mean == mean, [mean, variance, scatter - within], np.array(of_family)[:, kin])
        effect = np.nan_to_num(mean * np.fmax(1 - PANEL_EVIDENCE * variance / mean**2, 0))
    # Where the panel shows little effect, its series differ by noise alone.
    priors = np.array([effect, np.fmin(np.fmax(spread, 0), effect**2)])
    # Rounded, so that the order of the series changes nothing.
    return priors.reshape(2, 2, -1).swapaxes(0, 1).reshape(4, -1).astype(np.float32).astype(np.float64)


def _means(groups: Ints, count: int, values: Floats, noise: Floats) -> tuple[Floats, ...]:
    """By group: the weighted mean, the scatter around it, the mean noise, and the variance of that mean."""
    weights = 1 / (noise + _LEAST_SPREAD**2)
    sums = sums_by(groups, count, weights * np.array([np.ones(len(values)), values, values**2, noise, weights * noise]))
    mean, square, within, variance = sums[1:] / sums[0]
    return mean, square - mean**2, within, variance / sums[0]


@kernel
def _remove(
    series: tuple[Floats, Ints, Ints, Ints, Ints, int], placed: Ints,
    layout: tuple[Ints, Ints, Ints, Ints, Ints, int, Ints, Ints], priors: Matrix, lag: int, reach: int, dates: Ints,
    scratch: tuple[OutInts, OutInts, OutInts], work: OutMatrix, out: OutFloats, factors: OutMatrix, traits: OutMatrix,
    records: OutMatrix, shocks: OutFloats,
) -> int:  # fmt: skip
    """``traits`` get each series' offset, and whether it has only whole numbers. Returns the number of records."""
    (values, starts, offsets, stops, pools, lead), (marks, periods, runs), count = series, scratch, 0
    for s in range(len(starts)):
        adjusted, limit = out[offsets[s] : offsets[s + 1]], stops[s] + lead + factors.shape[1]
        y, own = values[starts[s] :][: len(adjusted)], placed[s * (1 + 2 * len(layout[6])) :]
        listed = runs[: 2 * _list(layout, own[1:], own[0], marks[:limit], periods, runs) + 1]
        signed, (low, high) = kind_of_season(y) == ADDED, extremes(y, 0.0, 0.0)
        size = max(high, -low) if high > low else 1.0
        offset = _OFFSET * signed
        season = lag if len(y) >= 2 * lag > 2 else 0
        noise = _reference(y, 1 / size, offset, marks[:limit], season, min(reach, len(y)), work)
        if len(shocks):
            _add_shocks(work, len(y), noise, shocks[dates[s] :], shocks[len(shocks) - 1 :])
        prior = priors[4 * pools[s] + 2 * signed :][:2] if len(priors) else priors
        found = records[count:][: len(listed) // 2]
        _backfit(listed, periods, noise, offset, season, prior, work, limit, found)
        for r in range(len(found)):
            found[r, ORIGIN], found[r, OFFSET], count = s, offset * size, count + 1
        factor, base, fractions = work[_FACTOR], work[_BASE], 0
        least = CLOSED * max(sum_observed(factor[: len(y)])[1] / len(y), 1.0)
        for t in range(len(y)):
            # A closed period gets its reference. Left missing, it would leave the models without part of the season.
            scaled, usual = work[_Y, t] / factor[t], abs(base[t]) if base[t] else math.nan
            value = ((scaled if factor[t] >= least else usual) - offset) * size
            adjusted[t] = value if ((factor[t] != 1) | (least > 1)) & (y[t] == y[t]) else y[t]
            fractions += np.floor(y[t]) < y[t]
        traits[s, 0], traits[s, 1], ahead = offset * size, not fractions, factor[stops[s] + lead :]
        for j in range(factors.shape[1]):
            factors[s, j] = ahead[j] if ahead[j] > SHUT else 0.0
    return count


@inline
def _list(
    layout: tuple[Ints, Ints, Ints, Ints, Ints, int, Ints, Ints], own: Ints, first: int, marks: OutInts,
    periods: OutInts, out: OutInts,
) -> int:  # fmt: skip
    """List one series' events, of which it returns the number, and mark each period with the last column in it.

    Event ``out[2 * k + 1]`` has ``periods[out[2 * k] : out[2 * k + 2]]``. A period before or after a label counts as
    that only if the column has nothing nearer.
    """
    runs, events, slots, begins, ends, step, parts, reaches = layout
    count = size = out[0] = 0
    for t in range(len(marks)):
        marks[t] = -1
    for c in range(len(parts)):
        for variant in range(parts[c] + 2 * reaches[c]):
            shift = 0 if variant < parts[c] else (variant + 1) // 2 if variant % 2 else -variant // 2
            for r in range(own[2 * c], own[2 * c + 1]):
                done = 0
                for slot in slots[runs[r] : runs[r + 1]]:
                    t, end = begins[np.uint64(slot)] - first, ends[np.uint64(slot)] - first
                    if step > 1:
                        t, end = t // step, (end - 1) // step + 1
                    elif parts[c] > 1:
                        t, end = t - (t - end) * variant // parts[c], t - (t - end) * (variant + 1) // parts[c]
                    t, end = max(t + shift, done), min(end + shift, len(marks))
                    while t < end:
                        periods[np.uint64(size)] = t
                        size += not shift or marks[np.uint64(t)] != c
                        marks[np.uint64(t)], t = c, t + 1
                    done = t if t == end else done
                if size > out[2 * count]:
                    out[2 * count + 1], out[2 * count + 2], count = events[r] + variant, size, count + 1
    return count


@inline
def _reference(y: Floats, scale: float, offset: float, marks: Ints, lag: int, reach: int, work: OutMatrix) -> float:
    """Fill the rows of values and references, and return the noise: a value's variance over its reference.

    The reference is the mean of clean values in nearby seasons, the nearer counting more, corrected by how far the
    clean values within ``reach`` lie from theirs. Where no season has one, it is the mean of those, with a minus sign.
    It is 0 where it is unknown.
    """
    n = len(y)
    values, clean, masked, base = work[_Y, :n], work[_CLEAN, :n], work[_MASKED, :n], work[_BASE, :n]
    usual, seasonal = work[_FACTOR, :n], work[_OLD, :n]
    observed = zeros = total = energy = 0.0
    for t in range(n):
        value, is_clean = y[t] * scale + offset if y[t] == y[t] else 0.0, (y[t] == y[t]) & (marks[t] < 0)
        values[t], clean[t], masked[t], usual[t], seasonal[t] = value, is_clean, value * is_clean, 0.0, 0.0
        observed, zeros = observed + (y[t] == y[t]), zeros + (is_clean & (value == 0))
        total, energy = total + value, energy + value * value
    fill(work[_Y, n : len(marks)], 0.0)
    fill(work[_BASE, n : len(marks)], 0.0)
    for k in range(1, SEASONS + 1 if lag else 0):
        for ahead, behind in ((k * lag, 0), (0, k * lag)):
            sums, weights, source, counted = usual[behind:], seasonal[behind:], masked[ahead:], clean[ahead:]
            for t in range(n - k * lag):
                sums[t], weights[t] = sums[t] + source[t] * (1 / k), weights[t] + counted[t] * (1 / k)
    for t in range(n):
        usual[t], seasonal[t] = usual[t] / seasonal[t] if seasonal[t] else 0.0, seasonal[t] > 0
    levels, counts, seen, expected = work[_SUMS], work[_SUMS + 1], work[_SUMS + 2], work[_SUMS + 3]
    a = b = c = d = 0.0
    for t in range(reach + 1):
        levels[t] = counts[t] = seen[t] = expected[t] = 0.0
    for t in range(n):  # Running sums, after as many zeros as the reach and before as many repeats.
        a, b, c, d = a + masked[t], b + clean[t], c + masked[t] * seasonal[t], d + usual[t] * clean[t]
        at = np.uint64(t + reach + 1)
        levels[at], counts[at], seen[at], expected[at] = a, b, c, d
    for t in range(n + reach + 1, n + 2 * reach + 1):
        levels[t], counts[t], seen[t], expected[t] = a, b, c, d
    doubt = PANEL_EVIDENCE * energy / total  # So many usual values speak for the mean of all periods, clean or not.
    mean, squares, sizes, width = (a + doubt) / (b + doubt * observed / total), 0.0, 0.0, np.uint64(2 * reach + 1)
    for t in range(n):
        end = np.uint64(t) + width
        near, around = counts[end] - counts[t] - clean[t], levels[end] - levels[t] - masked[t]
        over = seen[end] - seen[t] - masked[t] * seasonal[t] + mean
        under = expected[end] - expected[t] - usual[t] * clean[t] + mean
        found = (usual[t] * over if seasonal[t] else around) / (under if seasonal[t] else near if near else math.nan)
        found = (found if found > _NOTHING else _NOTHING) if (found < math.inf) & (y[t] == y[t]) else 0.0
        base[t], counts_here = found if seasonal[t] else -found, clean[t] * (found > 0) * ((seasonal[t] > 0) | (d == 0))
        squares, sizes = squares + counts_here * (values[t] - found) ** 2, sizes + counts_here * found
    if not (sizes and mean > 0):
        return math.inf
    # Zeros alone show no noise, and a few sparse values are a poor reference, so both lean on the whole series.
    noise = max((squares + zeros / b * energy) / (sizes + zeros / b * total), _NOTHING)
    pull = noise / (noise + mean)
    for t in range(n):
        base[t] += pull * (math.copysign(mean, base[t]) - base[t]) if base[t] else 0.0
    return noise


@inline
def _add_shocks(work: Matrix, n: int, noise: float, by_period: OutFloats, squares: OutFloats) -> None:
    total = 0.0
    for t in range(n):
        base = abs(work[_BASE, t])
        shock = (work[_Y, t] - base) / math.sqrt(noise * base) if work[_CLEAN, t] * base else 0.0
        by_period[t], total = by_period[t] + shock, total + shock * shock
    squares[0] += total


@inline
def _backfit(
    listed: Ints, periods: Ints, noise: float, offset: float, lag: int, prior: Matrix, work: OutMatrix, limit: int,
    out: OutMatrix,
) -> None:  # fmt: skip
    """Estimate each effect in turn, given the others, and leave their product for each period."""
    values, bases, factors, effects = work[_Y], work[_BASE], work[_FACTOR, :limit], work[_OLD, : len(listed) // 2]
    fill(factors, 1.0)
    fill(effects, 1.0)
    for _ in range(SWEEPS):
        for r in range(len(effects)):
            event, own, undo = listed[2 * r + 1], periods[listed[2 * r] : listed[2 * r + 2]], 1 / effects[r]
            seen, total, expected, scatter = _compared(own, values, bases, factors, undo, 1.0)
            # Without a reference in its own season, an event always takes one part of that, which models know already.
            habit = not seen and lag > 0
            if not seen:
                seen, total, expected, scatter = _compared(own, values, bases, factors, undo, -1.0)
            raw, weight = (total / expected - 1, expected / max(noise, scatter / expected)) if seen else (0.0, 0.0)
            effect = 1 + raw * expected / (expected + noise) if seen else 1.0
            if len(prior):
                gap = raw - prior[0, event]
                trust = 1 - min(1 / (prior[1, event] * weight + 1), OWN_EVIDENCE / max(gap * gap * weight, _NOTHING))
                effect = 1 + prior[0, event] + trust * gap
            closed = total == offset * seen and (effect < CLOSED or (offset > 0 and seen > 1))
            effect = _NOTHING if closed else 1.0 if habit and seen else max(effect, _NOTHING)
            for i in range(len(own) if effect != effects[r] else 0):
                factors[np.uint64(own[i])] *= effect * undo
            effects[r] = effect
            if len(out):
                out[r, EVENT], out[r, SEEN] = event, seen
                out[r, RAW], out[r, NOISE], out[r, VARIANCE], out[r, EFFECT] = raw, noise / expected, 1 / weight, effect


@inline
def _compared(
    periods: Ints, values: Floats, bases: Floats, factors: Floats, undo: float, sign: float
) -> tuple[int, float, float, float]:
    """Over the periods whose reference has this sign: their number, their sum, what the other events suggest for that,
    and the variance of the sum by their own scatter, so that one spike among them is no effect."""
    seen, total, expected, squares, products, weights = 0, 0.0, 0.0, 0.0, 0.0, 0.0
    for i in range(len(periods)):
        t = np.uint64(periods[i])
        others = factors[t] * undo
        counts = (others >= CLOSED) & (sign * bases[t] > 0)
        value, base = values[t] if counts else 0.0, sign * bases[t] * others if counts else 0.0
        seen, total, expected = seen + counts, total + value, expected + base
        squares, products, weights = squares + value * value, products + value * base, weights + base * base
    ratio = total / expected
    return seen, total, expected, (squares - 2 * ratio * products + ratio * ratio * weights) * seen / max(seen - 1, 1)
