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


def _timed(panel: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame, float, float]:
    start = perf_counter()
    board = fb.leaderboard(panel, H, n_windows=WINDOWS)
    between = perf_counter()
    forecasts = fb.forecast(panel, H)
    return board, forecasts, between - start, perf_counter() - between


def demo() -> int:
    say(f"A synthetic panel of daily sales: {SERIES:,} series of {DAYS} days, {SERIES * DAYS:,} rows.")
    say("The first run compiles its kernels; later runs load them from a cache.")
    sys.stdout.flush()
    # A tiny run compiles the kernels that the large one uses, and no others.
    compiling = sum(_timed(synthetic_panel(10))[2:])
    board, forecasts, ranking, forecasting = _timed(synthetic_panel(SERIES))
    say("", f"Leaderboard, best first, over {WINDOWS} backtest windows of {H} days:", *table(board))
    say("", f"The first of {len(forecasts):,} forecast rows:", *table(forecasts.head()))
    say("", "Time taken:", f"  leaderboard  {ranking:6.3f} s", f"  forecast     {forecasting:6.3f} s")
    say(f"Apart from that, {compiling:.1f} s went on compiling kernels or loading them.")
    return 0


def warmup() -> int:
    start = perf_counter()
    count = fb.warmup()
    say(f"{count} kernels are ready, after {perf_counter() - start:.1f} s.")
    return 0
