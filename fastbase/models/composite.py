"""Models that are made of other models: what they share, and their plain mean or median."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from ..runtime.arguments import choice
from ..runtime.jit import Ints, Matrix, OutFloats, OutMatrix, kernel
from ..runtime.limits import MAX_COUNT
from .base import Model, model_list
from .batch import Batch
from .window import median


@dataclass(frozen=True)
class Composite(Model):
    """A model whose ``members`` forecast some form of the same series."""

    @abstractmethod
    def with_members(self, members: Sequence[Model]) -> Self: ...

    def members_batch(self, batch: Batch) -> Batch:
        """The series as the members see them."""
        return batch

    def outliers(self, batch: Batch) -> tuple[Ints, Ints]:
        """Those that any member sets aside."""
        seen = self.members_batch(batch)
        origins, ages = np.concatenate([member.outliers(seen) for member in self.members], axis=1)
        return origins, ages

    @property
    def refits(self) -> bool:
        return any(member.refits for member in self.members)

    @property
    def replay_memory(self) -> int:
        return min(self.memory, max((each.replay_memory for each in self.members if each.refits), default=MAX_COUNT))

    @property
    def stated_season(self) -> int | None:
        return max((member.stated_season or 0 for member in self.members), default=0) or None

    def for_season(self, season_length: int | None, long_season: int | None = None) -> Self:
        return self.with_members([member.for_season(season_length, long_season) for member in self.members])


@dataclass(frozen=True)
class Combine(Composite):
    """The mean or median of some models' forecasts. One that has no answer is left out.

    Examples
    --------
    >>> from fastbase import Drift, Naive
    >>> Combine([Naive(), Drift()]).forecast([[1.0, 2.0, 3.0]], h=2)
    array([[3.5, 4. ]])
    """

    models: Sequence[Model]
    how: Literal["mean", "median"] = "mean"

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "models", tuple(model_list("models", self.models, distinct=False)))
        choice("how", self.how, ("mean", "median"))

    @property
    def members(self) -> Sequence[Model]:
        return self.models

    def with_members(self, members: Sequence[Model]) -> Self:
        return replace(self, models=members)

    def write_points(self, batch: Batch, out: OutMatrix) -> None:
        points = np.stack([points_once(model, batch).ravel() for model in self.models])
        _combine(points, self.how == "median", np.empty(len(points)), out.reshape(-1))


@kernel
def _combine(points: Matrix, by_median: bool, work: OutFloats, out: OutFloats) -> None:
    for i in range(len(out)):
        n, total = 0, 0.0
        for value in points[:, i]:
            if abs(value) < math.inf:
                work[n], n, total = value, n + 1, total + value
        out[i] = median(work[:n]) if by_median or not n else total / n


def points_once(model: Model, batch: Batch) -> OutMatrix:
    """A model's points. An origin that a replay has in several pools is worked out once, unless the pool matters."""
    if not batch.replay or model.learns_from_panel:
        return model.points(batch)
    distinct, places = batch.at(np.arange(len(batch)), batch.stops)
    return model.points(distinct)[places] if len(distinct) < len(batch) else model.points(batch)
