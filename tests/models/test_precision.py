"""Values on which the textbook's one-pass formulas lose their digits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastbase as fb
from tests.builders import frame, quiet

TEXTBOOK = [
    fb.HistoricAverage(), fb.Naive(), fb.SeasonalNaive(4), fb.WindowAverage(9), fb.Drift(), fb.LinearTrend(),
    fb.SeasonalAverage(4), fb.SeasonalAverage(4, 5), fb.SeasonalDrift(4), fb.SeasonalTrend(4),
]  # fmt: skip
NOISE = np.random.default_rng(0).integers(-512, 512, size=400) / 1024


def half_width(model, y):
    got = model.forecast(y, 3, level=95, intervals="textbook")
    return got["hi-95"] - got["mean"]


@pytest.mark.parametrize("model", TEXTBOOK, ids=repr)
def test_a_large_level_leaves_the_interval_alone(model):
    assert_allclose(half_width(model, 1e9 + NOISE), half_width(model, NOISE), rtol=1e-5)


@pytest.mark.parametrize("model", [fb.Drift(), fb.LinearTrend(), fb.SeasonalDrift(4), fb.SeasonalTrend(4)], ids=repr)
def test_a_steep_trend_leaves_the_interval_alone(model):
    assert_allclose(half_width(model, 1e7 * np.arange(400) + NOISE), half_width(model, NOISE), rtol=1e-4)


@quiet
@pytest.mark.parametrize("model", [fb.WindowAverage(2), fb.SeasonalAverage(1, 2)], ids=repr)
@pytest.mark.parametrize("level", [None, 80])
def test_a_spike_leaves_a_window_without_residue(model, level):
    got = fb.backtest(frame([1e17, 1, 2, 3, 4, 5]), 1, [model], n_windows=5, level=level, intervals="textbook")
    assert list(got[model.name][2:]) == [1.5, 2.5, 3.5]
