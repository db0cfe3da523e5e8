"""Which dates to blame when a calendar does not fit."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..runtime.jit import Ints
from ..runtime.messages import SHOWN, listing
from .base import Calendar
from .differences import Differences
from .time_types import TimeType

Owner = Callable[[Any], str]
"""Names a series that has a tick, or two ticks in a row, in words such as " in series 'a'". Empty if it cannot."""


class Lookup(NamedTuple):
    """What takes another pass over the rows, and so is asked for only when it is needed."""

    owner: Owner
    times: Callable[[], Ints]
    """The distinct ticks of the whole panel, ascending."""


@dataclass(frozen=True)
class Misfits:
    dates: Ints
    """Likeliest culprits first."""
    pair: tuple[int, int]
    """A pair with the first date in it. It identifies the series: another may rightly have that date, but not both."""

    def words(self, time_type: TimeType, owner: Owner) -> str:
        first, *others = (time_type.show(tick) for tick in self.dates[:SHOWN])
        return listing([first + owner(self.pair), *others], len(self.dates))


def misfits(calendar: Calendar, differences: Differences) -> Misfits | None:
    """From each pair of consecutive times that does not fit, the one more likely to be wrong. None if all fit."""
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
