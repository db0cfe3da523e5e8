"""What ``Auto`` forecast in version 0.1.0, as a yardstick for today's accuracy."""

import os
import pickle
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import pandas as pd

import fastbase as fb

from . import panels
from .regression import check_out

COMMIT = "f8c4c1f"


def released_auto() -> dict[str, pd.DataFrame]:
    """Its backtest of every real panel. The bounds at 20% to 80%, with the point as the median, are the deciles."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = check_out(COMMIT, Path(scratch, "release"))
        command = [sys.executable, "-m", "benchmarks.release", panels.DATA]
        environment = {**os.environ, "PYTHONPATH": str(folder)}
        return pickle.loads(subprocess.check_output(command, cwd=folder, env=environment))


if __name__ == "__main__":
    warnings.simplefilter("ignore", fb.DataWarning)
    panels.DATA = Path(sys.argv[1])
    rows = {
        name: panels.load(name).backtest([fb.Auto()], level=[20, 40, 60, 80])
        for name in panels.TUNING | panels.HELD_OUT
    }
    pickle.dump({name: each.assign(**{"Auto-q-50": each["Auto"]}) for name, each in rows.items()}, sys.stdout.buffer)
