"""Which dates to blame when a calendar does not fit."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..runtime.jit import Ints
from ..runtime.messages import SHOWN, listing
from .base import Calendar
from .differences import Differences
from .time_types import TimeType

Owner = Callable[[Any], str]
"""From a tick, or a link as a pair of ticks, to words such as " in series 'a'", or to nothing."""


@dataclass(frozen=True)
class Misfits:
    dates: Ints
    """Likeliest culprits first."""
    pair: tuple[int, int]
    """A link of the first. Another series may have the same date by right, but not the same link."""

    def words(self, time_type: TimeType, owner: Owner) -> str:
        first, *others = (time_type.show(tick) for tick in self.dates[:SHOWN])
        return listing([first + owner(self.pair), *others], len(self.dates))


def misfits(calendar: Calendar, differences: Differences) -> Misfits | None:
    """Of each link that does not fit, the end that looks worse. None if all fit."""
    periods, fit = calendar.periods(differences.earlier, differences.later)
    fit &= periods > 0
    if fit.all():
        return None
    dates, sound = differences.dates, np.tile(fit, 2)
    positions, anchors = calendar.locate(dates)
    phases = pd.MultiIndex.from_arrays([positions % calendar.step, anchors])
    odd = dates[~sound]
    _, which, broken = np.unique(odd, return_inverse=True, return_counts=True)
    # From the strongest evidence to the weakest. A date that no series could have needs no other.
    signs = [~phases[~sound].isin(phases[sound].unique()), broken[which] > 1, ~np.isin(odd, dates[sound])]
    guilt = np.where(calendar.admits(odd), np.array([4, 2, 1]) @ np.array(signs), 8).reshape(2, -1)
    blamed = np.flatnonzero(guilt == guilt.max(axis=0))
    blamed = blamed[np.lexsort((odd[blamed], -guilt.flat[blamed]))]
    earlier, later = odd.reshape(2, -1)[:, blamed[0] % guilt.shape[1]]
    return Misfits(pd.unique(odd[blamed]), (int(earlier), int(later)))
