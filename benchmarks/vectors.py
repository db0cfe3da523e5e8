"""``ETS`` under each set of vector instructions, with what its machine code holds."""

import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial

import fastbase as fb
from fastbase.runtime.jit.compiler import _kernels

from .competitions import training_frame
from .timing import Stopwatch

TARGETS = {
    "This processor": {},
    "AVX2 alone": {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""},
    "`NUMBA_CPU_NAME=generic`": {"NUMBA_CPU_NAME": "generic"},
}
_BITS = {"x": 128, "y": 256, "z": 512}


def targets(watch: Stopwatch) -> Iterator[dict[str, str]]:
    for name, settings in TARGETS.items() if platform.machine() == "x86_64" else ():
        with tempfile.TemporaryDirectory() as cache:  # A kernel from the cache does not show its code.
            command = [sys.executable, "-m", "benchmarks.vectors", str(watch.share)]
            output = subprocess.check_output(command, env={**os.environ, **settings, "NUMBA_CACHE_DIR": cache})
        seconds, bits = json.loads(output)
        yield {"Compiled for": name, "Vector width": f"{bits} bits", "Time": f"{1000 * seconds:.0f} ms"}


def main() -> None:
    watch = Stopwatch(float(sys.argv[1]))
    job = partial(fb.forecast, training_frame("M3", "monthly", watch.share), 18, fb.ETS(12))
    job()  # It compiles.
    seconds = watch.best(job)
    compiled = _kernels["fastbase.models.ets", "average_of_forms_over_batch"].compile()
    # The lanes of a multiplicative season divide, so packed divisions show that the recursion is vectorised.
    registers = re.findall(r"divpd\s.*%([xyz])mm", compiled.inspect_asm(compiled.signatures[0]))
    assert registers, "the smoothing loop is not vectorised"
    print(json.dumps([seconds, max(_BITS[each] for each in registers)]))


if __name__ == "__main__":
    main()
