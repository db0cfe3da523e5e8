"""What ``calendar=True`` finds without a table."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastbase as fb
from tests.builders import frame
from tests.engine.known.shops import forecast_of

DAYS = pd.date_range("2018-01-01", "2024-01-07")


@pytest.mark.parametrize(
    "marked",
    [
        DAYS.day == 15,
        DAYS.is_month_end,
        DAYS.isin(pd.date_range("2018", "2025", freq="BMS")),
        DAYS.strftime("%m%d") == "1224",
    ],
    ids=["the 15th", "the last day", "the first working day", "24 December"],
)
def test_days_of_the_month_and_of_the_year(marked):
    truth = pd.Series(np.where(marked, 200.0, 100.0) * np.where(DAYS.day_of_week > 4, 0.7, 1), DAYS)
    assert_allclose(forecast_of(truth, 28, calendar=True), truth[-28:], rtol=0.05)


def test_what_happened_on_a_date_once_is_no_pattern():
    truth = pd.Series(np.where(DAYS == "2023-01-03", 500.0, 100.0), DAYS)[-500:]
    assert forecast_of(truth, 7, calendar=True, model=fb.WindowAverage(28)).max() < 105


@pytest.mark.parametrize("freq", ["MS", "ME", "QS"])
@pytest.mark.parametrize("weekend", [0, 1])
def test_a_period_sells_as_much_as_it_has_open_days(freq, weekend):
    days = pd.date_range("1995", "2024-12-31")
    truth = pd.Series(np.where(days.day_of_week > 4, weekend, 1.0), days).resample(freq).sum()
    errors = [(forecast_of(truth, 12, 0.001, calendar=flag) / truth[-12:] - 1).abs().max() for flag in (True, False)]
    assert errors[0] < min(0.006, errors[1])


def test_a_fixed_date_moves_from_week_to_week():
    days = pd.date_range("2010-01-04", periods=7 * 750)
    truth = pd.Series(np.where(days.strftime("%m%d") == "0501", 0, 1.0), days).resample("W-SUN").sum()
    assert_allclose(forecast_of(truth, 8, calendar=True, week_label="end"), truth[-8:], rtol=0.04)


def test_effects_lists_only_what_the_calendar_found():
    noise = np.random.default_rng(0).lognormal(0, 0.02, len(DAYS))
    shown = fb.effects(pd.Series(np.where(DAYS.day == 1, 150, 100) * noise, DAYS), calendar=True)
    assert shown[["event", "n"]].to_numpy().tolist() == [["day 1 of the month", 73]]
    assert shown["effect"].item() == pytest.approx(0.5, abs=0.02)


def test_it_needs_dates():
    with pytest.raises(fb.DataError, match="calendar=True needs dates"):
        fb.forecast(frame([1, 2, 3]), 1, calendar=True)
