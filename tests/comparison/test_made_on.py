"""Forecasts stamped with the day on which they were made."""

import numpy as np
import pandas as pd
import pytest

import fastbase as fb
from tests.builders import long, quiet
from tests.comparison.builders import figures, shops

pytestmark = quiet


@pytest.mark.parametrize(
    ("freq", "first", "last"),
    [("MS", 31, 55), ("ME", 1, 28), ("QS", 92, 170), ("W-MON", 7, 13), ("W-SUN", 1, 7), ("D", 1, 1), ("B", 1, 1)],
)
def test_baselines_see_the_periods_that_had_ended_when_a_forecast_was_made(freq, first, last):
    data = long(np.random.default_rng(0).normal(size=(5, 60)).cumsum(axis=1), freq)
    rows = fb.backtest(data, 2, fb.Naive(alias="mine"), n_windows=8)
    stamped = [rows.assign(day=rows["cutoff"] + pd.Timedelta(days, "D")) for days in {first, last}]
    archive = pd.concat(stamped).drop(columns="cutoff")
    found = figures(archive, data, baselines=fb.Naive(), made_on="day")
    assert (found["skill"], found["left_out"], found["share_tied"]) == (0, 0, 1)
    got, expected = fb.evaluate(archive, data, made_on="day", by="cutoff"), fb.evaluate(rows, data, by="cutoff")
    pd.testing.assert_frame_equal(got[["cutoff", "mase", "mae"]], expected[["cutoff", "mase", "mae"]])


@pytest.mark.parametrize("times", [lambda ds: ds.dt.date, lambda ds: ds.dt.to_period("M")])
def test_a_stamp_may_be_finer_than_the_times(times):
    data = long(shops(3, 60), "MS")
    rows = fb.backtest(data, 2, fb.Naive())
    archive = rows.assign(ds=times(rows["ds"]), cutoff=rows["cutoff"] + pd.Timedelta("35 days 09:36:00"))
    got = fb.evaluate(archive, data.assign(ds=times(data["ds"])), made_on="cutoff")
    pd.testing.assert_frame_equal(got, fb.evaluate(rows, data))


def test_cutoffs_inside_periods_point_to_made_on(recwarn):
    data = long(shops(3, 60), "MS")
    rows = fb.backtest(data, 2, fb.Naive())
    fb.evaluate(rows.assign(cutoff=rows["cutoff"] + pd.offsets.MonthEnd()), data)
    assert not recwarn
    with pytest.warns(fb.DataWarning, match="9 cutoffs of 3 series .* made_on='cutoff'"):
        fb.compare(rows.assign(cutoff=rows["cutoff"] + pd.Timedelta(4, "D")), data)
