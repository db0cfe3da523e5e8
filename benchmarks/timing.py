"""How time and memory are measured."""

import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .workloads import Job


@dataclass(frozen=True)
class Race:
    """Seconds for the same work, and the ratio of theirs to ours that we aim for."""

    work: str
    peer: str
    ours: float
    theirs: float
    target: float | None

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


@dataclass(frozen=True)
class Stopwatch:
    """``share`` shrinks the workloads. Below full size, everything runs just once."""

    share: float = 1.0

    def run(self, job: Job, budget: float = 1.5) -> tuple[float, Any]:
        """The best time, and the result. A first run warms up, unless it takes so long that this cannot matter."""
        times: list[float] = []
        spent = 0.0
        while not times or (self.share == 1 and times[0] < 5 and spent < budget):
            result = None
            start = time.perf_counter()
            result = job()
            times.append(time.perf_counter() - start)
            spent += times[-1] if len(times) > 1 else 0.0
        return min(times), result

    def best(self, job: Job) -> float:
        return self.run(job)[0]

    def race(
        self, work: str, peer: str, target: float | None, ours: Job, theirs: list[Job], same: Callable[[Any, Any], None]
    ) -> Race:
        """The peer gets the best of its variants. ``same`` raises unless the results agree."""
        mine, result = self.run(ours)
        runs = [self.run(job) for job in theirs]
        for _, other in runs:
            same(result, other.to_pandas() if hasattr(other, "to_pandas") else other)
        race = Race(work, peer, mine, min(seconds for seconds, _ in runs), target)
        print(f"{race.ratio:8.2f} x  {1000 * mine:9.2f} ms  {work} (against {peer}, target {target})", flush=True)
        return race


def peak_bytes(job: Job) -> int:
    """The most that Python and NumPy held at once during the job, plus what its result holds in Arrow."""
    import pyarrow as pa

    arrow = pa.total_allocated_bytes()
    tracemalloc.start()
    try:
        result = job()
        peak = tracemalloc.get_traced_memory()[1] + pa.total_allocated_bytes() - arrow
        del result
        return peak
    finally:
        tracemalloc.stop()
