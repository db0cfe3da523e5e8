"""A few series of a comparison, small enough to draw."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..backends import Partition
from ..panel.keys import Keys
from ..scoring.sources import Needs, PredictionsFeed
from .setup import Entry

MOST_WINDOWS = 6
MOST_PERIODS = 400


@dataclass(frozen=True)
class Excerpt:
    """The end of one series, and the last windows forecast for it. ``time`` has the data's dtype."""

    history: pd.DataFrame
    """Columns ``time`` and ``actual``."""
    forecasts: pd.DataFrame
    """Columns ``window`` (from 0), ``time``, ``model`` and ``baseline``."""


def excerpts(part: Partition, entry: Entry, wanted: Keys, model: int, baseline: int) -> dict[int, Excerpt]:
    """Those of the wanted series that are in this part, by their position among the wanted."""
    feed = entry(part)
    found = enumerate(feed.keys.find(wanted).tolist())
    return {i: _excerpt(feed, series, model, baseline) for i, series in found if series >= 0}


def _excerpt(feed: PredictionsFeed, series: int, model: int, baseline: int) -> Excerpt:
    aligned, timeline = feed.aligned, feed.aligned.timeline
    assert timeline is not None
    count = int(feed.schedule.counts[series])
    shown = min(count, MOST_WINDOWS)
    piece = feed.schedule.piece(slice(series, series + 1), count - shown, np.array([shown]))
    assert feed.rivals is not None
    block = feed.block(piece, Needs(feed.rivals.forecaster.levels, set(), 1, False, True, None))
    assert block.steps is not None
    window = np.repeat(np.arange(shown), np.diff(block.bounds))
    periods = aligned.stops[piece.origins][window] + block.steps - 1
    end = int(periods.max()) + 1
    begin = max(end - min(3 * (end - int(periods.min())) + 12, MOST_PERIODS), 0)
    values = aligned.values[aligned.starts[series] : aligned.ends[series]][begin:end]

    def times(at: np.ndarray) -> pd.Series:
        return feed.time_type.column(timeline.ticks(np.full(len(at), series), at))

    history = pd.DataFrame({"time": times(begin + np.arange(len(values))), "actual": values.copy()})
    points = block.predicted[0]
    rows = pd.DataFrame(
        {"window": window, "time": times(periods), "model": points[model], "baseline": points[baseline]}
    )
    return Excerpt(history, rows[periods >= begin].reset_index(drop=True))
