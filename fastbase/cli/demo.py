"""The commands that read no file, and so need no extra."""

from __future__ import annotations

import sys
from time import perf_counter

import numpy as np
import pandas as pd

import fastbase as fb

from .terminal import say, table

SERIES, DAYS, H, WINDOWS = 10_000, 730, 28, 5


def synthetic_panel(series: int) -> pd.DataFrame:
    """Daily sales, the same on every run: each series has its own level, weekly pattern, wander and noise."""
    rng = np.random.default_rng(0)
    week = rng.normal(0, 0.25, (series, 7))
    logs = rng.normal(0, 0.015, (series, DAYS)).cumsum(axis=1) + rng.normal(4, 0.8, (series, 1))
    logs += week[:, np.arange(DAYS) % 7]
    logs += rng.normal(0, 0.1, (series, DAYS))
    names = [f"item_{i:05}" for i in range(series)]
    return pd.DataFrame(
        {
            "unique_id": pd.Categorical.from_codes(np.repeat(np.arange(series, dtype=np.int32), DAYS), pd.Index(names)),
            "ds": np.tile(pd.date_range("2023-01-01", periods=DAYS).to_numpy(), series),
            "y": np.exp(logs, out=logs).round(1).ravel(),
        },
        copy=False,
    )


def demo() -> int:
    say(f"A synthetic panel of daily sales: {SERIES:,} series of {DAYS} days, {SERIES * DAYS:,} rows.")
    sys.stdout.flush()
    panel = synthetic_panel(SERIES)
    models = [fb.HistoricAverage(), fb.Naive(), fb.SeasonalNaive(), fb.WindowAverage(), fb.Drift(), fb.Auto()]
    start = perf_counter()
    board = fb.leaderboard(panel, H, models, n_windows=WINDOWS).drop(columns="mase_skipped")
    between = perf_counter()
    forecasts = fb.forecast(panel, H, fb.Auto(), level=80)
    ranking, forecasting = between - start, perf_counter() - between
    say("", f"Leaderboard, best first, over {WINDOWS} backtest windows of {H} days, in {ranking:.2f} s:", *table(board))
    say("", f"Auto with an 80% interval, {len(forecasts):,} rows in {forecasting:.2f} s:", *table(forecasts.head(7)))
    return 0


def warmup() -> int:
    start = perf_counter()
    count = fb.warmup()
    say(f"{count} kernels are ready, after {perf_counter() - start:.1f} s.")
    if "numba" in sys.modules:
        say("Some were not shipped for this machine and these settings, so Numba compiles and caches them.")
    return 0
