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
    options = {"made_on": "day", "week_label": "end" if freq == "W-SUN" else None}
    found = figures(archive, data, baselines=fb.Naive(), **options)
    assert (found["skill"], found["left_out"], found["share_tied"]) == (0, 0, 1)
    got, expected = fb.evaluate(archive, data, by="cutoff", **options), fb.evaluate(rows, data, by="cutoff")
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


@pytest.mark.parametrize(("days", "name"), [(90, "mine"), (180, "mine"), (365, "yhat")])
def test_prophets_cutoffs_do_not(recwarn, days, name):
    data = long(shops(1, 90), "MS")
    cutoffs = data["ds"].max() - pd.to_timedelta(365 + days * np.arange(4), "D")
    rows = pd.concat(
        data[data["ds"].between(each, each + pd.Timedelta(365, "D"), "right")].assign(cutoff=each) for each in cutoffs
    )
    fb.evaluate(rows.assign(**{name: 30.0}), data)
    assert not recwarn


def weekly_archive(freq, days, lead):
    data = long(np.random.default_rng(0).normal(size=(5, 60)).cumsum(axis=1), freq)
    rows = fb.backtest(data, 2, fb.Naive(alias="mine"), n_windows=8, lead=lead)
    return rows.assign(day=rows.pop("cutoff") + pd.Timedelta(days, "D")), data


@pytest.mark.parametrize("freq", ["W-SUN", "W-SAT"])
@pytest.mark.parametrize(("days", "lead", "label"), [(10, 1, "start"), (3, 0, "end")])
def test_weeks_that_may_begin_or_end_on_their_dates_are_asked_about(freq, days, lead, label):
    archive, data = weekly_archive(freq, days, lead)
    for call in (fb.compare, fb.evaluate):
        with pytest.raises(fb.DataError, match=r"week_label='start' or.*week_label='end'"):
            call(archive, data, made_on="day")
    assert figures(archive, data, baselines=fb.Naive(), made_on="day", week_label=label)["share_tied"] == 1


@pytest.mark.parametrize(("freq", "days", "lead"), [("W-SUN", 10, 0), ("W-SUN", 7, 1), ("W-MON", 10, 1)])
def test_weeks_whose_meaning_shows_or_does_not_matter(freq, days, lead):
    assert figures(*weekly_archive(freq, days, lead), baselines=fb.Naive(), made_on="day")["share_tied"] == 1
