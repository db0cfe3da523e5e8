"""The pytest-benchmark suite: ``pytest benchmarks/test_speed.py [--share 0.1]``."""

import math

import pytest

import fastbase as fb

from .cases import CASES


@pytest.mark.filterwarnings("ignore::fastbase.DataWarning")
@pytest.mark.benchmark(min_rounds=5, max_time=0.3)
@pytest.mark.parametrize("name", CASES)
def test_speed(benchmark, name, share):
    job = CASES[name](share)
    job()  # Compiles.
    result = benchmark(job)
    if isinstance(result, float):
        assert math.isfinite(result)
    else:
        assert len(result.summary if isinstance(result, fb.Comparison) else result) > 0
