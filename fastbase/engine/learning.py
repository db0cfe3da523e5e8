"""The one stage in which anything is learned from the whole panel: collect, merge, apply.

Each partition gives its cutoffs and its share of a sample of series, in one pass for all models. The merged sample
is then seen as of each cutoff, so that nothing later reaches a forecast. ``Auto`` learns first, since its errors,
from which its quantiles come, depend on what it has learned.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple, TypeVar

import numpy as np

from ..models.auto import Auto
from ..models.base import Model
from ..models.batch import Batch
from ..models.composite import Composite, points_once
from ..runtime import threads
from ..runtime.jit import Ints, Matrix
from ..runtime.sums import Sums, numbered
from ..uncertainty.calibration import (
    ERRORS,
    MOST_PER_SERIES,
    MOST_VALUES,
    Calibration,
    PastErrors,
    Profiles,
    earlier_origins,
    scale_of,
)
from .backends.base import Backend, LocalBackend, Partition
from .external import Recorded
from .forecaster import Forecaster, cost_of
from .origins import ForecastOrigins
from .sample import PanelTime, Pools, Sample
from .schedule import Chunk, Cost, Schedule

Plan = Callable[[Partition], Schedule]
Result = TypeVar("Result")


def pooled(backend: Backend, forecaster: Forecaster, plan: Plan) -> Forecaster:
    """The forecaster, ready to predict at the origins of ``plan``."""
    if not forecaster.needs_pools:
        return forecaster
    assert backend.metadata is not None
    time = PanelTime.of(backend.metadata.calendar, backend.metadata.first_ticks)
    travels = not isinstance(backend, LocalBackend)

    def of_partition(partition: Partition) -> Collected:
        sample = Sample.drawn(ForecastOrigins(1).schedule(partition.panel), partition.panel.keys, time)
        return collect(sample.packed() if travels else sample, plan(partition), time)

    return apply(forecaster, backend.map(of_partition), time)


class Collected(NamedTuple):
    sample: Sample
    cutoffs: Ints
    h: int
    lead: int


def collect(sample: Sample, schedule: Schedule, time: PanelTime) -> Collected:
    def distinct(parts: Iterable[Ints]) -> Ints:
        cutoffs = np.concatenate(list(parts))
        return cutoffs[numbered(cutoffs)[1]]

    cutoffs = schedule.fold(lambda chunks: distinct(map(time.cutoffs, chunks)), distinct, Cost(rows=0, reads=False))
    return Collected(sample, cutoffs, schedule.h, schedule.lead)


def apply(forecaster: Forecaster, parts: Sequence[Collected], time: PanelTime) -> Forecaster:
    sample, h, lead = Sample.merge([part.sample for part in parts]), parts[0].h, parts[0].lead
    pools = Pools.of(time, np.unique(np.concatenate([part.cutoffs for part in parts])), forecaster.input_size)
    steps = max(min(h, int((sample.ends - sample.starts).max(initial=0)) - lead), 1)
    # Neighbouring pools share most of their origins, so as many as fit are worked out together.
    origins = min(ERRORS, MOST_PER_SERIES * max(len(sample.starts), 1))
    groups = threads.slices(len(pools), max(MOST_VALUES // (2 * origins * steps), 1)) or [slice(0, 0)]
    batches = [partial(sample.batch, pools, range(len(pools))[group], h, lead) for group in groups]

    def learned(model: Model, inside: tuple[Composite, ...] = ()) -> Model:
        """``inside`` are the models around this one, each of which may change the series that it sees."""
        if isinstance(model, Composite) and model.learns_from_panel:
            return model.with_members([learned(member, (*inside, model)) for member in model.members])
        if not isinstance(model, Auto):
            return model

        def scores(batch: Batch) -> Sums:
            return model.collect(reduce(lambda seen, outer: outer.members_batch(seen), inside, batch))

        found = [each for batch in batches for each in _in_chunks(scores, batch(), cost_of([model]))]
        return model.with_pools(Sums.merge(found), len(pools))

    members = [learned(model) for model in forecaster.members]
    forecaster = replace(forecaster.with_members(members), pools=pools)
    if not forecaster.is_calibrated:
        return forecaster
    by_group = [
        _calibrate(forecaster, batch(), range(len(pools))[group], steps)
        for batch, group in zip(batches, groups, strict=True)
    ]
    fitted = (Calibration.joined(each) for each in zip(*by_group, strict=True))
    return replace(forecaster, calibrations=[None if isinstance(each, Recorded) else next(fitted) for each in members])


def _calibrate(forecaster: Forecaster, batch: Batch, pools: range, steps: int) -> list[Calibration]:
    models, target = [each for each in forecaster.members if not isinstance(each, Recorded)], forecaster.target
    earlier, actual, totals = earlier_origins(batch, steps, target.cumulative)

    def forecasts(batch: Batch) -> list[tuple[Matrix, Matrix]]:
        profiles = Profiles(batch, target)
        return [(profiles.of(model), points_once(model, batch)) for model in models]

    found = _in_chunks(forecasts, earlier, cost_of(models))

    def fit(i: int) -> Calibration:
        rows, points = map(np.concatenate, zip(*(each[i] for each in found), strict=True))
        past = PastErrors(earlier.pools, earlier.series, earlier.stops, rows, points, actual, totals)
        return Calibration.fitted(past, scale_of(models[i]), pools, batch.lead, target)

    return (
        threads.run(fit, range(len(models)), large=True)
        if actual.size > _WORTH_THREADS
        else [*map(fit, range(len(models)))]
    )


_WORTH_THREADS = 20_000


def _in_chunks(work: Callable[[Batch], Result], batch: Batch, cost: Cost) -> list[Result]:
    """``work`` on each chunk of a batch, in parallel."""

    def of_chunks(chunks: Iterator[Chunk]) -> list[Result]:
        return [work(replace(each.batch, pools=batch.pools[each.origins], replay=batch.replay)) for each in chunks]

    return Schedule.of(batch).fold(of_chunks, lambda parts: [each for part in parts for each in part], cost)
