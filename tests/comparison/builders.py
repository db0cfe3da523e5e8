"""Panels and backtests of known quality."""

import numpy as np

import fastbase as fb


def shops(series=60, length=150, seed=0):
    return 30 + 6 * (np.arange(length) % 7 == 5) + np.random.default_rng(seed).normal(size=(series, length))


def foreseeing(data, share, h=7, n_windows=6, model=None):
    """A backtest whose model knows this share of another's errors."""
    rows = fb.backtest(data, h, model or fb.SeasonalAverage(), n_windows=n_windows)
    plain = rows.pop(rows.columns[-1])
    return rows.assign(mine=plain + share * (rows["y"] - plain))


def verdict(rows, data, **options):
    return fb.compare(rows, data, **options).verdict("mine")


def figures(rows, data, **options):
    return fb.compare(rows, data, **options).summary.set_index("model").loc["mine"]
