"""Slow twins of what ``Auto`` and ``ETS`` do to a history before they fit it."""

import numpy as np
import pandas as pd


def is_multiplicative(y):
    return (y < 0).sum() <= 0.02 * len(y)


def indices(y, m, multiplied, decay):
    """By position, or None for no season."""
    launch = np.argmax(np.append(np.abs(y) > 0, True))
    launch = launch if launch >= m else 0
    if m < 2 or len(y) - launch < 2 * m:
        return None
    least = max(3 * m * np.isfinite(y).sum() // (4 * len(y)), 1)
    means = pd.Series(y).rolling(m, min_periods=least).mean().to_numpy()[m - 1 :]
    trend = means if m % 2 else (means[:-1] + means[1:]) / 2
    t = m // 2 + np.arange(len(trend))
    rows = pd.DataFrame({"position": t % m, "weight": decay ** ((t[-1] - t) // m)})
    rows = rows.assign(value=y[t], base=trend) if multiplied else rows.assign(value=y[t] - trend, base=1.0)
    found, squares, freedom, variances = np.full(m, np.nan), 0, 0, 0
    for position, (_, weight, value, base) in (
        (key, own.to_numpy().T) for key, own in rows[launch:].dropna().query("base > 1e-12").groupby("position")
    ):
        found[position] = weight @ value / (weight @ base)
        squares += weight @ ((value - found[position] * base) ** 2 / base)
        freedom += weight.sum() - weight**2 @ base / (weight @ base)
        variances += weight**2 @ base / (weight @ base) ** 2
    if np.isfinite(found).sum() < 2 or (multiplied and not np.nansum(found) > 0):
        return None
    centred = np.nan_to_num(found / np.nanmean(found) - 1 if multiplied else found - np.nanmean(found))
    noise = variances * squares / freedom if freedom > 1e-6 else 0
    if not centred @ centred > noise:
        return None
    shrunk = centred * (1 - noise / (centred @ centred))
    return np.maximum(1 + shrunk, 0) if multiplied else shrunk


def without_outliers(history, m):
    history = history.copy()
    head, last = np.flatnonzero(np.isfinite(history))[[0, -1]]
    y = history[head : last + 1][-3 * max(6 * m, 48) :]
    if len(sizes := np.sort(abs(y[abs(y) > 0]))) >= max(12, 0.75 * np.isfinite(y).sum()):
        for t in np.flatnonzero(abs(y[:-2]) > 4 * sizes[-3]):
            others = np.array([y[u] for u in (t - m, t + m) if m > 1 and 0 <= u < len(y)])
            y[t] = y[t] if any(abs(y[t] - others) <= np.maximum(np.minimum(y[t], others), 0)) else np.nan
    y = y[-max(6 * m, 48) :]
    multiplied, periods = is_multiplicative(y), np.arange(len(y))
    season = indices(y[: max(len(y) - m, 3 * m)], m, multiplied, 0.85)
    factors = season[periods % m] if season is not None and multiplied else np.ones(len(y))
    shifts = season[periods % m] if season is not None and not multiplied else np.zeros(len(y))
    telling = np.flatnonzero(np.isfinite(y) & (factors >= 0.3))
    adjusted = (y - shifts)[telling] / factors[telling]
    levels = np.array([np.median(adjusted[k - 3 : k]) if k >= 3 else np.nan for k in np.searchsorted(telling, periods)])
    units = np.maximum(np.abs(levels), 0 if multiplied else np.nansum(np.abs(y)) / len(y))
    sizes, gaps = units * np.maximum(factors, 1), y - levels * factors - shifts
    with np.errstate(all="ignore"):
        misses = np.nan_to_num(np.abs(gaps) / sizes, nan=np.inf, posinf=np.inf)[telling[3:]]
    bar = max((1 + np.sort(misses)[int(0.8 * (len(misses) - 1))]) ** 3 - 1, 0.15) if len(misses) > 2 else np.inf

    t, rare = 0, 2 * np.sort(misses)[int(0.95 * (len(misses) - 1))] if len(misses) else np.inf
    while t < len(y):
        after = t + 1
        if sizes[t] > 0 and abs(gaps[t]) > bar * sizes[t]:
            expected, later = levels[t] * factors + shifts, telling[telling > t]
            back = later[~((y - expected) * np.sign(gaps[t]) > bar / 2 * units[t] * factors)[later]]
            after = back[0] if len(back) else len(y)
            if (later < after).sum() >= 2:
                after = later[1] + 1
            elif abs(gaps[t]) > (rare if len(back) else 0.4) * sizes[t]:
                for u in range(t, after):
                    others = np.array([y[v] for v in (u - m, u + m) if m > 1 and v in periods])
                    alike = abs(y[u] - others) <= np.maximum(bar / 2 * sizes[t], np.minimum(y[u], others) - levels[t])
                    y[u] = y[u] if any(alike) else np.nan
        t = after
    return history


def is_closed(y, m, t):
    """Whether the position of period ``t`` has been zero for too long to be chance."""
    past = pd.Series(y).dropna()
    own = past[past.index % m == t % m]
    run = own[own.abs()[::-1].cumsum()[::-1] == 0]
    return m > 1 and len(run) >= 4 and m * (past.loc[run.index[0] :] == 0).mean() ** len(run) < 0.01
