"""The sums behind scores. They merge across chunks and machines, so that no row need be kept."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..runtime.jit import Floats, Ints
from ..runtime.sums import numbered, sums_by


@dataclass(frozen=True)
class ScoreSums:
    """Arrays by metric, model and group. A score is its numerator over its denominator."""

    numerator: np.ndarray
    denominator: np.ndarray
    used: np.ndarray
    """Rows that the metric scored."""
    rows: Floats
    """By group: rows that have an actual and the point forecast of every model that has those."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        return self.numerator, self.denominator, self.used, self.rows

    @classmethod
    def side_by_side(cls, parts: Sequence[ScoreSums]) -> ScoreSums:
        if len(parts) == 1:
            return parts[0]
        return cls(*(np.concatenate(each, axis=-1) for each in zip(*(part._arrays for part in parts), strict=True)))

    def regrouped(self, groups: Ints, count: int) -> ScoreSums:
        """Add up the groups that get the same new number."""
        if count == len(groups) and (groups == np.arange(count)).all():
            return self
        return ScoreSums(*(sums_by(groups, count, each) for each in self._arrays))


class GroupKeys(NamedTuple):
    """What sets the groups of one partition apart. Whatever they are not split by is 0."""

    series: Ints
    """A series, or a group of series."""
    cutoff: Ints
    window: Ints
    step: Ints
    row: Ints
    """From the time, and from other columns that may vary by row."""


class Grouped(NamedTuple):
    keys: GroupKeys
    sums: ScoreSums

    def added_up(self) -> Grouped:
        """With each key once, in order."""
        groups, examples = numbered(*self.keys)
        return Grouped(GroupKeys(*(each[examples] for each in self.keys)), self.sums.regrouped(groups, len(examples)))

    @classmethod
    def merge(cls, parts: Sequence[Grouped]) -> Grouped:
        if len(parts) == 1:
            return parts[0]
        keys = GroupKeys(*map(np.concatenate, zip(*(part.keys for part in parts), strict=True)))
        return cls(keys, ScoreSums.side_by_side([part.sums for part in parts])).added_up()
