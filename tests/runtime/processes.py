"""Run a script in a Python process of its own."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import fastbase

ROOT = Path(fastbase.__file__).parents[1]

JIT = {"NUMBA_OPT": 3}
"""The default level, but stating one sets the shipped objects aside."""

PRELUDE = '''
import numpy as np
import fastbase as fb

def scan():
    """A kernel that is quick to compile, checked."""
    from fastbase.runtime.scans import ValueCounts
    assert ValueCounts.of(np.array([0.0, 3.0, np.nan])) == (2, 1, 0)

def compilations(call):
    from numba.core.event import install_recorder
    with install_recorder("numba:compile") as recorder:
        call()
    return len(recorder.buffer)
'''


def start(script, folder, *, root=ROOT, prefix=(), stderr=subprocess.PIPE, **variables):
    """Warnings are errors. ``root`` holds the package; a variable set to None is removed."""
    path = folder / f"script_{os.urandom(4).hex()}.py"
    path.write_text(PRELUDE + textwrap.dedent(script))
    environment = {**os.environ, "PYTHONPATH": root, **variables}
    return subprocess.Popen(
        [*prefix, sys.executable, "-W", "error", path],
        env={name: str(value) for name, value in environment.items() if value is not None},
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=stderr,
        text=True,
    )


def finish(process):
    """What the script printed. It must succeed, and write nothing to standard error."""
    with process:
        try:
            out, errors = process.communicate(timeout=300)
        finally:
            process.kill()
    assert (process.returncode, errors or "") == (0, ""), errors
    return out.strip()


def run(script, folder, **options):
    return finish(start(script, folder, **options))


def installed(folder):
    """A copy of the package, with nothing compiled."""
    compiled = shutil.ignore_patterns("__pycache__", "shipped")
    shutil.copytree(ROOT / "fastbase", folder / "fastbase", ignore=compiled)
    return folder
