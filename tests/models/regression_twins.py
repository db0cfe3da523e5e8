"""The regression of known inputs for one series, written slowly from its formulas, on dense arrays."""

import numpy as np
import pandas as pd


def standardised(y):
    """Over the mean of ``|y|``, turned so that the total is positive. A series of either sign is 1 plus a little."""
    upright = y * (-1 if np.nansum(y) < 0 else 1) / np.nanmean(np.abs(y))
    has_either_sign = (upright < 0).sum() > 0.02 * np.isfinite(y).sum()
    return 1 + 1e-4 * upright if has_either_sign else np.maximum(upright, 0)


def exposures(positions, shares, first, step, count):
    """The share of each of ``count`` periods that an event covers."""
    return np.array([shares[(positions - first) // step == t].sum() / step for t in range(count)])


def by_period(positions, values, step, count):
    """The mean over each period of a number that holds until its next row, and whether the period has a row."""
    known = pd.Series(values, positions).dropna()
    held = known.reindex(range(step * count), method="ffill")
    return held.groupby(held.index // step).mean().to_numpy(), np.isin(range(count), known.index // step)


def number_columns(values, n, is_logged):
    """A number without gaps and centred on its past, and what a straight line leaves of its square."""
    x = pd.Series(np.log(values) if is_logged else values).ffill().bfill().to_numpy()
    x = x - x[:n].mean()
    inside = np.clip(x, x[:n].min(), x[:n].max())
    square = (np.exp(inside) - 1) ** 2 if is_logged else inside**2
    return x, square - np.polyval(np.polyfit(x[:n], square[:n], 1), inside)


def change_to_sunday(y):
    """By weekday: to the open day whose mean is, by ratio, furthest from those of the other open days."""
    means = np.array([np.nanmean(y[day::7]) for day in range(7)])
    logs = np.log(means[means > 0.05 * means.mean()])
    sunday = np.exp(logs[np.abs(logs[:, None] - logs).sum(axis=1).argmax()])
    return np.array([min(sunday / mean - 1, 1) if mean else 0 for mean in means])


def neighbours(n, lag):
    """A matrix with a row for each period, which marks as many neighbours before it as after it."""
    found = np.zeros((n, n))
    for t in range(n):
        reach = np.clip(min(t, n - 1 - t) // lag, 1, 4 if lag > 1 else 8)
        others = [t + k * lag for k in range(-reach, reach + 1) if k]
        found[t, [other for other in others if 0 <= other < n]] = 1
    return found


def fitted(y, factors, lag):
    around = neighbours(len(y), lag)
    return factors * (around @ y) / (around @ factors)


def dispersion(y, factors, lag):
    return ((y - fitted(y, factors, lag)) ** 2).sum() / fitted(y, factors, lag).sum()


def factors_of(x, b, is_number):
    return np.exp(b * x) if is_number else 1 + b * x


def score_and_information(y, x, b, lag, is_number):
    """Of the quasi-Poisson likelihood over a term's own periods, with the derivative taken numerically."""
    mean, above, below = (fitted(y, factors_of(x, b + step, is_number), lag) for step in (0, 1e-6, -1e-6))
    slope = (above - below) / 2e-6
    own = np.ones(len(y), dtype=bool) if is_number else x != 0
    return (slope * (y - mean) / mean)[own].sum(), (slope**2 / mean)[own].sum()


def estimate(y, x, lag, is_number):
    """The coefficient at which the score is zero."""
    b = 0.0
    for _ in range(30):
        score, information = score_and_information(y, x, b, lag, is_number)
        b += score / information
    return b
