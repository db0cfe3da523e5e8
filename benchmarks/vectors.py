"""The shipped code for each kind of CPU, beside what Numba compiles for this very one."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

import fastbase as fb
from fastbase.runtime.jit.objects import fitting_cpus

from .competitions import training_frame
from .timing import Stopwatch
from .workloads import DAILY


def targets(watch: Stopwatch) -> Iterator[dict[str, str]]:
    codes = {f"Shipped, `{cpu}`": {"NUMBA_CPU_NAME": cpu} for cpu in fitting_cpus()}
    if watch.share == 1:  # It may take a minute to compile.
        codes["Compiled on first use"] = {"NUMBA_OPT": "3"}
    for name, settings in codes.items():
        command = [sys.executable, "-m", "benchmarks.vectors", str(watch.share)]
        yield {"Code": name} | json.loads(subprocess.check_output(command, env={**os.environ, **settings}))


def main() -> None:
    watch = Stopwatch(float(sys.argv[1]))
    daily = partial(fb.forecast, DAILY.scaled(watch.share).frame(), DAILY.h)
    jobs = {
        "`forecast`, daily": daily,
        "`Auto`, daily": partial(daily, fb.Auto()),
        "`ETS`, M3 monthly": partial(fb.forecast, training_frame("M3", "monthly", watch.share), 18, fb.ETS(12)),
    }
    fb.warmup()
    print(json.dumps({name: f"{1000 * watch.best(job):.0f} ms" for name, job in jobs.items()}))


if __name__ == "__main__":
    main()
