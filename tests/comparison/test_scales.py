"""Series with a tiny scale, or none."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastbase as fb
from tests.builders import long, quiet
from tests.comparison.builders import figures, foreseeing, shops, verdict

pytestmark = quiet


@pytest.mark.parametrize("history", [0.0, 4.0, np.nan])
@pytest.mark.parametrize("metric", ["guarded_mase", "guarded_rmsse"])
def test_a_series_without_a_scale_is_scored(history, metric):
    y = shops()
    y[0, : 105 if np.isnan(history) else None] = history
    data = long(y)
    rows = foreseeing(data, 0.4, model=fb.Auto())
    result = fb.compare(rows, data, metric=metric)
    assert (result.n_rows, result.beats_baselines()) == (len(rows), True)
    rows.loc[:6, "mine"] = 1e9
    assert verdict(rows, data, metric=metric).outcome == "fail"


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_rounding_noise_is_no_scale(dtype):
    units = np.arange(1, 60, dtype=dtype)
    price = np.array(1.99, dtype) * units / units
    assert len(set(price)) > 1
    assert np.isnan([fb.metrics.mase([2.5], [2.0], price), fb.metrics.rmsse([2.5], [2.0], price)]).all()
    assert fb.metrics.mase([3.0], [1.0], 1e14 + np.arange(9)) == 2


def test_a_scale_is_not_taken_from_the_next_series():
    units = np.arange(1.0, 60)
    data = pd.DataFrame(
        {"unique_id": np.repeat([0, 1], 59), "ds": [*range(59)] * 2, "y": [*1.99 * units / units, *units]}
    )
    late = pd.DataFrame({"unique_id": [0, 1], "ds": 70, "cutoff": 69, "y": 3.0, "mine": 2.0})
    assert_allclose(fb.evaluate(late, data, metrics="mase", by="unique_id")["mase"], [np.nan, 1])


@pytest.mark.parametrize("culprit", ["the series", "the model"])
def test_a_tiny_scale_decides_nothing_and_is_named(culprit):
    y = shops()
    y[3] = 50 + 1e-5 * y[3] + 9 * (np.arange(150) > 145) * (culprit == "the series")
    data = long(y)
    for share, outcome in ((0.3, "pass"), (-0.5, "fail")):
        rows = foreseeing(data, share)
        rows["mine"] = rows["mine"].mask(rows["unique_id"] == 3, rows["y"] + (0.5 if culprit == "the model" else 2e-5))
        with pytest.warns(fb.DataWarning, match=r"scale of 1 series \(3\) is tiny"):
            assert verdict(rows, data).outcome == outcome
    for metric in ("mase", "guarded_mase"):
        score = figures(rows, data, metric=metric)["score"]
        assert score == pytest.approx(fb.evaluate(rows, data, metrics=metric)[metric][0])
        assert (score > 100) == (metric == "mase" and culprit == "the model")


def test_a_published_metric_leaves_out_a_series_without_a_scale_and_the_verdict_says_so():
    y = shops()
    y[0] = 4
    assert "rests on 2,478 of 2,520 rows" in verdict(foreseeing(long(y), 0.4), long(y), metric="mase").text


def test_where_no_series_has_a_scale_the_advice_gives_a_verdict():
    data = long(shops(length=40), "W")
    rows = foreseeing(data, 0.5, h=2, model=fb.HistoricAverage())
    with pytest.raises(fb.DataError, match="metric='guarded_mase'"):
        fb.compare(rows, data, metric="mase")
    assert verdict(rows, data, metric="guarded_mase").outcome == "pass"


@pytest.mark.parametrize("level", [0, 100])
def test_several_tiny_scales_fail_no_good_model(level):
    y = shops(10)
    y[:2] = level + 1e-5 * (y[:2] - 30)
    data = long(y)
    assert verdict(foreseeing(data, 0.5).eval("mine = mine + 0.05"), data).outcome == "pass"


@pytest.mark.parametrize("series", [5, 11])
def test_one_late_step_on_a_tiny_scale_fails_no_model_on_a_small_panel(series):
    y = shops(series)
    y[0] = 50 + 1e-5 * y[0] + 9 * (np.arange(150) > 145)
    assert verdict(foreseeing(long(y), 0.3, n_windows=8), long(y)).outcome == "pass"


@pytest.mark.parametrize("unit", [1, 1e-7])
def test_a_disaster_counts_in_full_in_any_unit(unit):
    y = shops(30)
    y[0, 110:] += np.arange(40) * 9
    y[0] *= unit
    data = long(y)
    rows = foreseeing(data, 0.4)
    rows["mine"] = rows["mine"].mask(rows["unique_id"] == 0, 10 * rows["y"])
    result = fb.compare(rows, data)
    assert result.summary.set_index("model").loc["mine", "score"] == pytest.approx(fb.evaluate(rows, data)["mase"][0])
    assert not result.beats_baselines()


def netting_to_zero(size, dtype):
    a, b = np.random.default_rng(0).uniform(0, size, (2, 150)).round(2).astype(dtype)
    return (a + b) - a - b


@pytest.mark.parametrize("metric", ["mase", "rmsse"])
@pytest.mark.parametrize(("size", "dtype"), [(100, "float64"), (1e6, "float64"), (30, "float32")])
def test_rounding_noise_around_zero_is_no_scale(metric, size, dtype):
    y = shops(20)
    y[0] = netting_to_zero(size, dtype)
    guarded = f"guarded_{metric}"
    assert np.isnan(getattr(fb.metrics, metric)([0.0, 5.0], [0.0, 0.0], y[0]))
    assert verdict(foreseeing(long(y), 0.4).eval("mine = mine + 0.01"), long(y), metric=guarded).outcome == "pass"
    y[0, -2] = 5
    assert fb.leaderboard(long(y), 7, fb.SeasonalNaive(), metrics=metric)[metric][0] == pytest.approx(1, abs=0.1)
    assert verdict(foreseeing(long(y), 0.4), long(y), metric=guarded).outcome == "pass"
