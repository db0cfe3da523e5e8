"""The sizes past which a call is refused. Each is checked before anything of that size is allocated."""

from typing import Any

MAX_PERIODS = 10_000_000
"""Largest horizon, lead or season length."""

MAX_WINDOWS = 100_000_000
"""Most backtest windows of one series."""

MAX_COUNT = 2_000_000_000
"""Largest window size or step size. The product of two still fits 64 bits."""

MAX_CELLS = 1_500_000_000
"""Most values in one result: 12 GB."""

MAX_UNSCORED = 100_000_000
"""Most rows of one backtest window that lie past the length of the longest series."""

MAX_WORK = 2e12
"""Most work in one pass over a partition, in steps of one to four nanoseconds."""

MAX_SQUARED = 1e140
"""The largest actual under a metric that squares errors. Not all may be below its inverse."""

MAX_THREADS = 4096
"""Most threads that may be asked for."""

MAX_LISTED_DATES = 200_000
"""Most dates spanned by a ``freq`` that pandas must step through one date at a time."""


def absent_in_series(rows: Any) -> Any:
    """The most periods without a row that a series of this many rows may have."""
    return 5_000_000 + 10 * rows


def absent_in_panel(rows: int) -> int:
    """The same for a whole panel. Each such period takes 8 bytes, or 16 where the rows' own times are kept."""
    return min(1_000_000_000, 50_000_000 + 200 * rows)
