"""Compile the kernels that the package ships: ``python -m fastbase.runtime.jit.build [folder]``."""

from __future__ import annotations

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context
from pathlib import Path

from ..threads import get_num_threads
from . import objects
from .digest import digest_of
from .kernels import Kernel, kernels

_MOST_WORKERS = 4


def build(folder: Path) -> None:
    """Leave a current object of every kernel for every CPU there, and no other."""
    # Numba optimises for the first CPU of a group. The code is as good for the second, and that saves a third.
    groups = [["x86-64-v4"], ["x86-64-v3", "generic"]] if objects.architecture() == "x86_64" else [["generic"]]
    for path in folder.glob("*/*.o"):
        if path.stem not in kernels or not any(path.parent.name in cpus for cpus in groups):
            path.unlink(missing_ok=True)
    workers, jobs = min(max(get_num_threads() // len(groups), 1), _MOST_WORKERS), []
    with ExitStack() as pools:
        for cpus in groups:
            # Numba takes its CPU from the environment, once for each process.
            pool = pools.enter_context(ProcessPoolExecutor(workers, get_context("spawn"), _aim_at, (cpus[0],)))
            jobs += [pool.submit(_compile, each, cpus, folder) for each in _lacking(cpus, folder)]
    for job in jobs:
        job.result()


def _lacking(cpus: list[str], folder: Path) -> list[Kernel]:
    return [
        each
        for each in kernels.values()
        if not all(objects.shipped(each.name, cpu, folder).read(digest_of(each.function)) for cpu in cpus)
    ]


def _features(cpu: str) -> str:
    # LLVM leaves 512-bit vectors unused unless it is told otherwise.
    return "-prefer-256-bit" if cpu == "x86-64-v4" else ""


def _aim_at(cpu: str) -> None:
    for name in [name for name in os.environ if name.startswith("NUMBA_")]:
        del os.environ[name]
    os.environ.update(NUMBA_CPU_NAME=cpu, NUMBA_CPU_FEATURES=_features(cpu), NUMBA_DISABLE_INTEL_SVML="1")


def _compile(kernel: Kernel, cpus: list[str], folder: Path) -> None:
    from .entry import object_code

    for cpu, code in zip(cpus, object_code(kernel.function, *((cpu, _features(cpu)) for cpu in cpus)), strict=True):
        objects.shipped(kernel.name, cpu, folder).write(digest_of(kernel.function), code)


if __name__ == "__main__":
    build(Path(sys.argv[1] if sys.argv[1:] else str(objects.SHIPPED)))
