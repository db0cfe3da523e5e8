"""The slow twin of ``Holt`` and ``ETS``: one form at a time, in the textbook's component form."""

import numpy as np
import pandas as pd

from fastbase.models.ets import DESIGN

NONE, LINEAR, DAMPED = range(3)


def first_season(y, m, multiplied):
    means = pd.Series(y).rolling(m, min_periods=(3 * m + 3) // 4).mean().to_numpy()[m - 1 :]
    trend = means if m % 2 else (means[:-1] + means[1:]) / 2
    at = m // 2 + np.arange(len(trend))
    ratios = pd.Series(y[at] / trend if multiplied else y[at] - trend).groupby(at % m).mean()
    indices = ratios.reindex(range(m)).to_numpy()
    return indices / indices.mean() if multiplied else indices - indices.mean()


def run(y, trend, indices, multiplied, weights, alpha, beta, gamma, phi):
    """The weighted squared error and the final states, for several sets of parameters at once."""
    m, remove, restore = len(indices), *((np.divide, np.multiply) if multiplied else (np.subtract, np.add))
    at = np.flatnonzero(~np.isnan(y))[: max(10, 2 * m)]
    line = np.poly1d(np.polyfit(at, remove(y[at], indices[at % m]), min(len(at) - 1, 1)))
    level, slope = (line(-1), line(0) - line(-1)) if trend else (line(0), 0.0)
    season, squares = [np.full(len(alpha), each) for each in indices], 0.0
    for t, value in enumerate(y):
        expected, slope, index = level + phi * slope, phi * slope, season[t % m]
        level = expected
        if not np.isnan(value):
            squares = squares + weights[t] * (value - restore(expected, index)) ** 2
            level = alpha * remove(value, index) + (1 - alpha) * expected
            slope = slope + beta / alpha * (level - expected)
            season[t % m] = gamma * remove(value, expected) + (1 - gamma) * index
    return squares, level, slope, np.array(season)


def fit(y, trend, indices, multiplied, weights, most_beta):
    """The squared error of one form, and its forecast for any period."""
    centre = np.full(4, 0.5)
    for turn, design in enumerate(DESIGN.reshape(-1, 16, 4)):
        unit = np.vstack([centre, np.clip(centre + 0.5 * 0.55**turn * design[1:], 0, 1)])
        alpha = 1e-4 + 0.9998 * unit[:, 0]
        beta, gamma = (
            most_beta * alpha * unit[:, 1] ** 2 * (trend > 0),
            (1 - alpha) * unit[:, 2] ** 2 * (len(indices) > 1),
        )
        phi = 0.8 + 0.18 * unit[:, 3] if trend == DAMPED else np.ones(16)
        squares, level, slope, season = run(y, trend, indices, multiplied, weights, alpha, beta, gamma, phi)
        best = 0
        for i in range(16):
            best = i if squares[i] < squares[best] * (1 - 1e-9) else best
        centre = unit[best]

    def forecast(t):
        base = level[best] + slope[best] * (phi[best] ** np.arange(1, t - len(y) + 2)).sum()
        return base * season[t % len(season), best] if multiplied else base + season[t % len(season), best]

    return squares[best], forecast


def holt(y, damped):
    head = np.flatnonzero(~np.isnan(y))[0]
    forecast = fit(y[head:], DAMPED if damped else LINEAR, np.zeros(1), False, np.ones(len(y)), 1.0)[1]
    return lambda t: forecast(t - head)


def ets(y, m):
    head, last = np.flatnonzero(~np.isnan(y))[[0, -1]]
    y, n, positive = y[head : last + 1], (~np.isnan(y)).sum(), np.nanmin(y) > 0
    weights, level = np.ones(len(y)), y[0]
    for t in np.flatnonzero(~np.isnan(y)) if positive else ():
        level += max(1 / max(m, 4), 1 / (t + 1)) * (y[t] - level)
        weights[t] = y[0] / level
    seasons = [(np.zeros(1), False)]
    if m > 1 and n >= 2 * m:
        seasons += [(first_season(y[: 6 * m], m, each), each) for each in (False, True)[: 1 + positive]]
    scores, forecasts = [], []
    for indices, multiplied in seasons:
        for trend in (NONE, LINEAR, DAMPED):
            k = [3, 5, 6][trend] + (m if len(indices) > 1 else 0)
            if not np.isnan(indices).any() and (n > k + 1 or k == 3):
                squares, forecast = fit(y, trend, indices, multiplied, weights, 0.2)
                variance = squares / n + (1e-10 * np.nanmean(np.abs(y))) ** 2 + 1e-300
                scores.append(n * np.log(variance) + 2 * k * n / max(n - k - 1, 1))
                forecasts.append(forecast)
    shares = np.exp((min(scores) - np.array(scores)) / 12)
    return lambda t: np.average([each(t - head) for each in forecasts], weights=shares)
