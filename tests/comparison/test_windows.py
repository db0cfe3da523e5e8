"""Windows of any honest shape are complete. Rows, windows and series that were dropped are counted."""

import numpy as np
import pandas as pd
import pytest

import fastbase as fb
from tests.builders import long, quiet
from tests.comparison.builders import figures

pytestmark = quiet
DAY = pd.Timedelta(days=1)


def known(freq, length, series):
    data = long(100 + np.random.default_rng(0).normal(0, 10, (series, length)), freq)
    return data, data.assign(mine=data["y"] + np.random.default_rng(1).normal(0, 3, len(data)))


def windows(rows, cutoffs, ends):
    pairs = zip(cutoffs, ends, strict=True)
    return pd.concat([rows[rows["ds"].between(a, b, "right")].assign(cutoff=a) for a, b in pairs], ignore_index=True)


def left_out(rows, data):
    return figures(rows, data, baselines=fb.Naive())["left_out"]


def prophets(horizon, period):
    def shape(last):
        cutoffs = last - DAY * (horizon + period * np.arange(8))
        return cutoffs, cutoffs + horizon * DAY

    return shape


def months(every, ahead):
    def shape(last):
        cutoffs = pd.date_range(end=last - 200 * DAY, periods=8 * every, freq="ME")[::every]
        return cutoffs, cutoffs + pd.offsets.MonthEnd(ahead)

    return shape


def to_the_years_end(last):
    cutoffs = pd.date_range(end=last - 400 * DAY, periods=30, freq="MS")
    return cutoffs, cutoffs + pd.DateOffset(months=1) + pd.offsets.YearEnd(0)


def to_the_months_end(last):
    cutoffs = pd.date_range(end=last - 42 * DAY, periods=24, freq="7D")
    return cutoffs, cutoffs + pd.offsets.MonthEnd()


def one_a_day_early(last):
    ends = last - DAY * 7 * np.arange(8)
    return ends - DAY * (7 + (np.arange(8) == 3)), ends


SHAPES = {
    "calendar months": ("D", months(1, 1)),
    "three months, monthly": ("D", months(1, 3)),
    "one month, quarterly": ("D", months(3, 1)),
    "the weeks of each month": ("W", months(1, 1)),
    "the business days of each month": ("B", months(1, 1)),
    "Prophet on weeks": ("W-MON", prophets(92, 46)),
    "Prophet on weeks, far apart": ("W-MON", prophets(45, 180)),
    "Prophet on months": ("MS", prophets(100, 50)),
    "Prophet on business days": ("B", prophets(30, 45)),
    "to the year's end": ("MS", to_the_years_end),
    "weekly, to the month's end": ("D", to_the_months_end),
    "one run a day early": ("D", one_a_day_early),
}


@pytest.mark.parametrize("series", [1, 6])
@pytest.mark.parametrize(("freq", "shape"), SHAPES.values(), ids=SHAPES)
def test_windows_of_unequal_length_are_complete(freq, shape, series):
    data, rows = known(freq, 1200 if freq in "DB" else 300, series)
    rows = windows(rows, *shape(data["ds"].max()))
    assert rows.groupby("cutoff").size().nunique() > 1
    assert left_out(rows, data) == 0
    assert fb.compare(rows, data).beats_baselines()
    inside = rows.groupby(["unique_id", "cutoff"]).cumcount().eq(1) & rows["cutoff"].eq(rows["cutoff"].shift(-1))
    if series > 1 or inside.any():
        assert left_out(rows.drop(index=(inside if series == 1 else rows["y"]).idxmax()), data) == 1


@pytest.mark.parametrize(("days", "more"), [(2, 0), (6, 0), (3, 1)])
def test_regions_that_plan_on_different_days_are_complete(days, more):
    data, rows = known("D", 300, 8)
    cutoffs = data["ds"].max() - DAY * 7 * np.arange(3, 13)
    north = windows(rows[rows["unique_id"] < 5], cutoffs, cutoffs + 7 * DAY)
    south = windows(rows[rows["unique_id"] >= 5], cutoffs[more:] + days * DAY, cutoffs[more:] + (7 + days) * DAY)
    assert left_out(pd.concat([north, south]), data) == 0
    assert left_out(pd.concat([north, south[7:]]), data) == 7 * (1 + more)
    assert left_out(pd.concat([north[north["unique_id"] > 0], south]), data) >= 70


def test_one_series_run_a_day_early_is_complete():
    data, rows = known("D", 200, 5)
    rows = windows(rows, *prophets(7, 7)(data["ds"].max()))
    rows.loc[:6, "cutoff"] -= DAY
    assert left_out(rows, data) == 0


@pytest.mark.parametrize("series", [1, 6])
@pytest.mark.parametrize(("h", "kept"), [(7, [0, 1, 2, 3, 4]), (7, [3, 4, 5, 6]), (28, range(20)), (3, [1])])
@pytest.mark.parametrize("window", [0, 4, 7])
def test_a_window_that_was_cut_short_is_not(series, h, kept, window):
    data, rows = known("D", 300, series)
    rows = windows(rows, *prophets(h, h)(data["ds"].max()))
    hard = rows["cutoff"].eq(rows["cutoff"].unique()[window]) & ~rows.groupby(["unique_id", "cutoff"]).cumcount().isin(
        kept
    )
    assert left_out(rows[~hard], data) == hard.sum()


def test_keeping_one_window_of_each_series_is_not():
    data, rows = known("D", 200, 8)
    rows = windows(rows, *prophets(7, 7)(data["ds"].max()))
    assert left_out(rows[rows["cutoff"].rank(method="dense") == rows["unique_id"] + 1], data) == 8 * 7 * 7


@pytest.mark.parametrize(("h", "windows_cut", "kept"), [(7, 7, 2), (28, 1, 25), (2, 5, 1)])
def test_adjoining_windows_skip_no_date(h, windows_cut, kept):
    data, rows = known("D", 400, 3)
    cutoffs = data["ds"].max() - DAY * h * np.arange(1, 13)
    rows = windows(rows, cutoffs, cutoffs + h * DAY)
    hard = rows["cutoff"].isin(cutoffs[2 : 2 + windows_cut]) & (rows["ds"] > rows["cutoff"] + kept * DAY)
    assert left_out(rows[~hard], data) == hard.sum()


def test_each_series_best_day_is_no_schedule():
    data, rows = known("D", 200, 7)
    rows = windows(rows, *prophets(7, 1)(data["ds"].max()))
    assert left_out(rows[rows["cutoff"].rank(method="dense") == rows["unique_id"] + 1], data) == 7 * 6 * 7
