"""Refusals come before any large allocation: they are tried in a process that could not make one."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastbase as fb
from fastbase.runtime import limits
from tests.builders import frame, panel
from tests.frames.calls import naive, series

CAPPED = """
import resource, sys
import numpy as np, pandas as pd, fastbase as fb
from tests.builders import frame, panel

def mistyped(years, alone=False, freq="s"):
    times = list(pd.date_range("2024-06-03 09:00", periods=100, freq=freq, unit="s"))
    wrong = times[50].replace(year=2024 + years)
    own = [wrong] if alone else [*times[:50], wrong, *times[51:]]
    parts = {"fine": times, "typo": own}
    return pd.concat(frame(np.ones(len(ds)), np.array(ds, "M8[s]"), name) for name, ds in parts.items())

fb.set_num_threads(1)
fb.forecast(panel().iloc[::-1], 1, [fb.Naive()])
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + 200 * 2**20,) * 2)
for call in sys.argv[1:]:
    try:
        print(type(eval(call)))
    except Exception as error:
        print(type(error).__name__, error)
"""
REFUSALS = {
    **{
        f"fb.{call}(mistyped({years}), 5, {options})": "DataError .*series 'typo'.*mistyped"
        for call in ("forecast", "leaderboard")
        for years in (-1, 1, 10, 27, 1000)
        for options in ("", "gaps='zero'", "origin='panel'", "freq='s'")
    },
    **{
        f"fb.{call}(mistyped({years}, alone=True), 5, {options})": "DataError .*series 'typo'.*mistyped"
        for call in ("forecast", "backtest")
        for years in (-1, 1, 1000)
        for options in ("gaps='zero'", "origin='panel'")
    },
    "fb.forecast(mistyped(1000, freq='bh'), 5, freq='bh')": "DataError .*mistyped",
    "fb.forecast(panel(), 10**9)": "ArgumentError h=1,000,000,000 is past the limit",
    "fb.split(panel(), 10**30)": "ArgumentError h=",
    "fb.forecast(panel(1000, 3), 10**6)": "ArgumentError .*h=1,000,000",
    "fb.backtest(panel(1, 10**5, 'h'), 10**4, n_windows=10**5, step_size=1)": "ArgumentError .*n_windows",
    "fb.backtest(panel(), 1, n_windows=10**9)": "ArgumentError n_windows=",
    "fb.leaderboard(panel(), 1, lead=10**9)": "ArgumentError lead=",
    "fb.forecast(panel(), 1, season_length=10**9)": "ArgumentError season_length=",
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on address space")
def test_refusals_under_a_memory_cap():
    command = [sys.executable, "-c", CAPPED, *REFUSALS]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    said = dict(zip(REFUSALS, done.stdout.splitlines(), strict=True))
    assert {call: line for call, line in said.items() if not re.match(REFUSALS[call], line)} == {}


def test_many_series_each_within_the_limit_can_pass_the_panels(monkeypatch):
    monkeypatch.setattr(limits, "absent_in_panel", lambda rows: 100)
    with pytest.raises(fb.DataError, match=r"limit of 100 periods.*between 2 and 80 in series 'b'"):
        naive(series([1, 2, 50], [1, 2, 80]))


@pytest.mark.parametrize("options", [{}, {"cutoffs": ["2024-01-05"]}])
def test_a_horizon_far_longer_than_any_series(options):
    with pytest.raises(ValueError, match="h=1000000 is longer than every series"):
        fb.leaderboard(panel(series=1000, length=10), 1_000_000, **options)


def test_work_that_would_take_hours():
    with pytest.raises(ValueError, match=r"limit on work.* hour.*input_size"):
        fb.leaderboard(frame(np.ones(1_000_000)), 1, fb.ETS(), n_windows=500_000)


@pytest.mark.parametrize("n_windows", [2, 3])
def test_cutoffs_exclude_any_number_of_windows(n_windows):
    with pytest.raises(ValueError, match="cutoffs names the windows"):
        fb.backtest(frame([1, 2, 3]), 1, cutoffs=[2], n_windows=n_windows)
