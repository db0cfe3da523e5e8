"""The one stage in which anything is learned from the whole panel: collect, merge, apply.

Each partition collects sums for all the models that need them, the sums are merged, and the forecaster takes the
result. ``Auto`` goes first, since its errors, from which its intervals come, depend on its weights.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ..backends.base import Backend, Partition
from ..backends.local import LocalBackend
from ..models.auto import Auto
from ..models.base import Model
from ..models.batch import Batch
from ..runtime.sums import Sums
from ..uncertainty import calibration
from ..uncertainty.calibration import Calibration
from .forecaster import Forecaster, passes_of
from .schedule import Chunk, Cost, Schedule

Plan = Callable[[Partition], Schedule]
Collector = Callable[[Batch, slice], Sums]
"""From the visible history of a chunk, and its place among the schedule's origins."""


def pooled(backend: Backend, forecaster: Forecaster, plan: Plan, keep: bool = False) -> Forecaster:
    """The forecaster, ready to predict at the origins of ``plan``.

    ``keep`` spends memory for each origin, so that ``Auto`` need not backtest its candidates a second time.
    """
    if isinstance(backend, LocalBackend):
        return pooled_locally(forecaster, lambda: plan(backend.partition), keep)

    def collect(collectors: list[Collector], cost: Cost) -> list[Sums]:
        return _merge(backend.map(lambda partition: _collect(forecaster, plan(partition), collectors, cost)))

    return _with_calibrations(_with_weights(forecaster, collect, None), collect)


def pooled_locally(forecaster: Forecaster, plan: Callable[[], Schedule], keep: bool) -> Forecaster:
    """As ``pooled``, where one schedule holds the whole panel."""
    if not any(isinstance(model, Auto) or forecaster.is_calibrated(model) for model in forecaster.members):
        return forecaster
    schedule = plan()
    collect = partial(_collect, forecaster, schedule)
    return _with_calibrations(_with_weights(forecaster, collect, schedule.size if keep else None), collect)


def _with_weights(forecaster: Forecaster, collect: Callable[..., list[Sums]], origins: int | None) -> Forecaster:
    autos = {i: model for i, model in enumerate(forecaster.members) if isinstance(model, Auto)}
    kept = {i: np.empty((len(auto.members) + 1, origins)) for i, auto in autos.items() if origins is not None}

    def scores(i: int, batch: Batch, origins: slice) -> Sums:
        backtests = autos[i].backtest_candidates(batch)
        if i in kept:
            kept[i][:, origins] = backtests
        return autos[i].collect(batch, backtests)

    members = list(forecaster.members)
    pools = collect([partial(scores, i) for i in autos], forecaster.cost) if autos else []
    for i, pool in zip(autos, pools, strict=True):
        members[i] = autos[i].with_pool(pool)
    return replace(forecaster.with_members(members), backtests=kept)


def _with_calibrations(forecaster: Forecaster, collect: Callable[..., list[Sums]]) -> Forecaster:
    models = {i: model for i, model in enumerate(forecaster.members) if forecaster.is_calibrated(model)}
    if not models:
        return forecaster

    def errors(model: Model, batch: Batch, _: slice) -> Sums:
        return calibration.collect(model, forecaster.season_length, batch)

    origins = calibration.MOST_ORIGINS // 8
    cost = Cost(1 + origins * sum(map(passes_of, models.values())), origins)
    found = collect([partial(errors, model) for model in models.values()], cost)
    levels = forecaster.quantiles.levels
    return replace(
        forecaster,
        calibrations={i: Calibration.from_errors(each, levels) for i, each in zip(models, found, strict=True)},
    )


def _collect(forecaster: Forecaster, schedule: Schedule, collectors: list[Collector], cost: Cost) -> list[Sums]:
    def work(chunks: Iterator[Chunk]) -> list[Sums]:
        return _merge(
            [[each(forecaster.visible(chunk.batch), chunk.origins) for each in collectors] for chunk in chunks]
        )

    return schedule.fold(work, _merge, cost)


def _merge(parts: list[list[Sums]]) -> list[Sums]:
    return [Sums.merge(each) for each in zip(*parts, strict=True)]
