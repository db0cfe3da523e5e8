"""A slow, obvious twin of every metric, and of the way that scores are averaged."""

import numpy as np
import pandas as pd
from numpy import nan


def scale(history, m, power):
    while power == 2 and len(history) and not abs(history[0]) > 0:
        history = history[1:]
    changes = np.abs(history[m:] - history[:-m]) ** power
    changes = changes[~np.isnan(changes)]
    return changes.mean() if len(changes) and changes.any() else nan


def winkler(r):
    miss = np.maximum(r.low - r.y, 0) + np.maximum(r.y - r.high, 0)
    return r.high - r.low + 2 / (1 - r.level / 100) * miss


def pinball(r):
    q = (1 - r.level / 100) / 2
    losses = [np.maximum(p * (r.y - bound), (p - 1) * (r.y - bound)) for p, bound in ((q, r.low), (1 - q, r.high))]
    return sum(losses) / 2


def quantile_loss(r):
    q = (1 - r.level / 100) / 2
    return sum(2 * ((r.y - bound) * ((r.y <= bound) - p)).abs() for p, bound in ((q, r.low), (1 - q, r.high))) / 2


def wql(r):
    size = r.y[r.low.notna()].abs().sum()
    return quantile_loss(r).sum() / size if size else nan


# From the rows of one series (y, f, low, high, level, scale1, scale2) to its score. pandas' mean skips NaN.
# The quantiles are the two bounds, and calibration is that of the lower one.
TWINS = {
    "mae": lambda r: (r.f - r.y).abs().mean(),
    "mse": lambda r: ((r.f - r.y) ** 2).mean(),
    "rmse": lambda r: ((r.f - r.y) ** 2).mean() ** 0.5,
    "bias": lambda r: (r.f - r.y).mean(),
    "mape": lambda r: (100 * (r.f - r.y).abs() / r.y.abs())[r.y != 0].mean(),
    "smape": lambda r: (200 * (r.f - r.y).abs() / (r.y.abs() + r.f.abs())).fillna(0).mean(),
    "wape": lambda r: 100 * (r.f - r.y).abs().sum() / r.y.abs().sum() if r.y.any() else nan,
    "pbias": lambda r: 100 * (r.f - r.y).sum() / r.y.abs().sum() if r.y.any() else nan,
    "mase": lambda r: ((r.f - r.y).abs() / r.scale1).mean(),
    "rmsse": lambda r: ((r.f - r.y) ** 2 / r.scale2).mean() ** 0.5,
    "coverage": lambda r: 100 * r.y.between(r.low, r.high)[r.low.notna()].mean(),
    "winkler": lambda r: winkler(r).mean(),
    "msis": lambda r: (winkler(r) / r.scale1).mean(),
    "pinball": lambda r: pinball(r).mean(),
    "crps": lambda r: quantile_loss(r).mean(),
    "wql": wql,
    "sql": lambda r: (quantile_loss(r) / r.scale1).mean(),
    "calibration": lambda r: 100 * (r.y <= r.low)[r.low.notna()].mean(),
}


def group_score(name, rows, weights):
    if name in ("wape", "pbias", "wql"):
        own = weights.loc[rows["unique_id"]].to_numpy()
        return TWINS[name](rows.assign(**{each: rows[each] * own for each in ("y", "f", "low", "high")}))
    scores = pd.Series({key: TWINS[name](own) for key, own in rows.groupby("unique_id")}, dtype=float).dropna()
    return np.average(scores, weights=weights.loc[scores.index]) if weights.loc[scores.index].sum() else nan
