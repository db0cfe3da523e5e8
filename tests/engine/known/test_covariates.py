"""Prices and other numbers."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import fastbase as fb
from tests.builders import frame, quiet
from tests.engine.known.shops import DAYS, PAST, H, ahead, forecast_of, past

SERIES = 12
PRICES = 3 * np.random.default_rng(0).choice([1, 0.85, 0.6], (SERIES, 400), p=[0.6, 0.25, 0.15])
MEANS = 200 * (PRICES / 3) ** -1.5


def table(**columns):
    ids = {"unique_id": np.repeat(range(SERIES), 400), "ds": np.tile(DAYS, SERIES)}
    return pd.DataFrame(ids | {name: values.ravel() for name, values in columns.items()})


SOLD = table(y=np.random.default_rng(1).poisson(MEANS).astype(float), price=PRICES)
HISTORY = past(SOLD.drop(columns="price"))
PLAN = SOLD.drop(columns="y")


def with_price(day, price):
    return PLAN.assign(price=PLAN["price"].mask((PLAN["ds"] == DAYS[day]) & (PLAN["unique_id"] == 0), price))


def test_the_coefficient_of_a_price_is_its_elasticity():
    assert_allclose(ahead(HISTORY, None, covariates=PLAN), MEANS[:, PAST:].ravel(), rtol=0.04)
    shown = fb.effects(HISTORY, covariates=PLAN)
    assert shown[["event", "offset", "n"]].drop_duplicates().to_numpy().tolist() == [["price", 0, PAST]]
    assert_allclose(shown["effect"], -1.5, atol=0.06)


def test_two_prices_that_move_together_are_told_apart():
    rivals = PRICES * np.random.default_rng(2).lognormal(0, 0.05, PRICES.shape)
    y = 100 * PRICES**-3 * rivals**1.5 * np.random.default_rng(3).lognormal(0, 0.02, PRICES.shape)
    shown = fb.effects(table(y=y, own=PRICES, rival=rivals), covariates=["own", "rival"])
    assert shown.groupby("event")["effect"].mean().to_dict() == pytest.approx({"own": -3, "rival": 1.5}, abs=0.06)


def test_a_stated_elasticity_is_used_as_it_is():
    got = ahead(HISTORY, None, covariates=PLAN, effects={"price": -3}).reshape(SERIES, H)
    assert_allclose(got / got[:, :1], (PRICES[:, PAST:] / PRICES[:, [PAST]]) ** -3)


@pytest.mark.parametrize(
    "written",
    [
        lambda plan: plan.sample(frac=1, random_state=0),
        lambda plan: plan.assign(price=100 * plan["price"]),
        lambda plan: plan.set_index(["unique_id", "ds"])["price"],
        lambda plan: [plan[plan["ds"] >= DAYS[PAST - 5]], past(plan)],
        lambda plan: plan[(plan["price"].diff() != 0) | (plan["ds"] >= DAYS[PAST]) | (plan["ds"] == DAYS[0])],
        lambda plan: pd.concat(
            plan.assign(ds=plan["ds"] + pd.Timedelta(hours=k), price=plan["price"] + k - 1) for k in range(3)
        ),
        pl.from_pandas,
    ],
)
def test_ways_to_write_the_same_prices(written):
    assert_allclose(ahead(HISTORY, None, covariates=written(PLAN)), ahead(HISTORY, None, covariates=PLAN), rtol=1e-6)


@pytest.mark.parametrize("cumulative", [False, True])
def test_a_backtest_by_name_equals_a_forecast_with_the_table(cumulative):
    options = {"level": 80, "cumulative": cumulative}
    rows = fb.backtest(SOLD, H, fb.Auto(), n_windows=1, covariates="price", **options).drop(columns=["cutoff", "y"])
    assert_frame_equal(rows, fb.forecast(HISTORY, H, fb.Auto(), covariates=PLAN, **options), rtol=1e-9)


@pytest.mark.parametrize("cumulative", [False, True])
def test_quantiles_cover_at_every_price(cumulative):
    options = {"n_windows": 20, "quantiles": 0.9, "cumulative": cumulative, "covariates": "price"}
    rows = fb.backtest(SOLD, 7, fb.Auto(), **options).merge(PLAN)
    assert (rows["y"] <= rows["Auto-q-90"]).groupby(rows["price"]).mean().between(0.83, 0.97).all()


def test_knowing_the_price_is_no_skill():
    rows = fb.backtest(SOLD, H, fb.WindowAverage(5, alias="mine"), n_windows=8, covariates="price")
    assert fb.compare(rows, SOLD).beats_baselines()
    assert fb.compare(rows, SOLD, covariates="price").verdict().outcome == "fail"


def test_costs_booked_as_negatives_follow_the_price_alike():
    costs = HISTORY.assign(y=-HISTORY["y"])
    assert_allclose(ahead(costs, None, covariates=PLAN), -ahead(HISTORY, None, covariates=PLAN))


@pytest.mark.parametrize("unit", [1, -1e9])
def test_a_series_of_either_sign_gets_a_straight_line(unit):
    rng = np.random.default_rng(0)
    flow = rng.normal(size=400)
    y = unit * (0.5 + 3 * flow)
    data = frame(y[:PAST] + unit * rng.normal(0, 0.2, PAST), DAYS[:PAST])
    assert_allclose(ahead(data, None, covariates=pd.Series(flow, DAYS)), y[PAST:], atol=0.2 * abs(unit))


@pytest.mark.parametrize("scale", [lambda c: c, lambda c: 1.8 * c + 32], ids=["Celsius", "Fahrenheit"])
def test_cold_and_heat_both_raise_the_load(scale):
    celsius = 12 - 8 * np.cos(2 * np.pi * np.arange(400) / 365) + np.random.default_rng(0).normal(0, 4, 400)
    truth = pd.Series(100 + 0.15 * (celsius - 14) ** 2, DAYS)
    weather = pd.Series(scale(celsius), DAYS, name="temperature")
    for end in (200, 380):
        errors = [
            (forecast_of(truth[:end], H, covariates=each) - truth[end - H : end]).abs().mean()
            for each in (weather, None)
        ]
        assert errors[0] < 0.4 * errors[1]


@pytest.mark.parametrize("price", [0, 0.03, 300])
def test_a_mistyped_future_price_is_capped_and_named(price):
    with pytest.warns(fb.DataWarning, match=r"'price' lies far outside its past in the forecasts of 1 series \(0\)"):
        got = ahead(HISTORY, None, covariates=with_price(PAST + 3, price))
    assert got[3] == pytest.approx(MEANS.min() / 2 if price > 3 else 2 * MEANS.max(), rel=0.05)


@pytest.mark.parametrize("price", [0, 0.03, 300])
def test_a_mistyped_past_price_is_a_gap(price):
    with pytest.warns(fb.DataWarning, match=r"'price' has a few past values in 1 series \(0\)"):
        got = ahead(HISTORY, None, covariates=with_price(200, price))
    assert_allclose(got, ahead(HISTORY, None, covariates=with_price(200, np.nan)))


def test_a_price_that_never_changed_borrows_the_panels_elasticity_or_is_unknown():
    steady = frame(np.full(PAST, 100.0), DAYS[:PAST], 99)
    cut = pd.DataFrame({"unique_id": 99, "ds": DAYS, "price": np.where(np.arange(400) < PAST, 1, 0.8)})
    got = ahead(pd.concat([HISTORY, steady]), None, covariates=[PLAN, cut])
    assert_allclose(got[-H:], 100 * 0.8**-1.5, rtol=0.02)
    with pytest.warns(fb.DataWarning, match="effect of 'price' is unknown"):
        assert_allclose(ahead(steady, None, covariates=cut), 100)


@quiet
def test_a_trend_is_no_effect_of_a_price_that_only_rises():
    truth = pd.Series(100 + 0.5 * np.arange(400), DAYS)
    rising = pd.Series(2 * 1.001 ** np.arange(400), DAYS)
    assert_allclose(forecast_of(truth, H, covariates=rising), forecast_of(truth, H))


@quiet
def test_meaningless_numbers_in_a_short_history_are_seldom_believed():
    months = pd.date_range("2020", periods=20, freq="MS")
    believed = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        junk = pd.DataFrame(rng.normal(size=(20, 5)), months)
        believed += fb.effects(pd.Series(rng.normal(100, 10, 20), months), covariates=junk)["effect"].any()
    assert believed <= 2


def test_random_walks_are_seldom_believed_of_a_short_panel_that_errs_together():
    hours = pd.date_range("2024", periods=24 * 40, freq="h")
    keys = {"unique_id": np.repeat(range(20), len(hours)), "ds": np.tile(hours, 20)}
    believed = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        shared_level = rng.normal(0, 0.01, 40).cumsum().repeat(24)
        values = 100 * np.exp(shared_level + rng.normal(0, 0.002, (20, len(hours))))
        junk = pd.DataFrame(rng.normal(size=(40, 5)).cumsum(axis=0), hours[::24])
        believed += fb.effects(pd.DataFrame(keys | {"y": values.ravel()}), covariates=junk)["effect"].any()
    assert believed <= 5


@pytest.mark.parametrize(
    ("plan", "words"),
    [
        (past(PLAN), "'price' lacks periods to forecast, such as 2023-02-06 for 12 series"),
        (with_price(PAST + 1, np.nan), r"such as 2023-01-25 for 1 series \(0\)"),
        (PLAN[PLAN["unique_id"] != 4], r"for 1 series \(4\)"),
        (with_price(3, np.inf), "In covariates: Column 'price' is infinite at 2022-01-06 in 0"),
        (PLAN.assign(brand="a"), "'brand' must be numeric.*Names belong in events"),
        (PLAN.rename(columns={"unique_id": "shop"}), "'price' is both"),
        (PLAN.assign(unique_id=PLAN["unique_id"].astype(str)), "None of the series in covariates"),
        (SOLD, "'y' is the target"),
        (PLAN[["ds"]], "no column of numbers"),
        (PLAN[:0], "covariates has no rows"),
        ([PLAN, PLAN[["ds", "price"]][:400]], "Two tables in covariates have the column 'price'"),
    ],
)
def test_what_is_refused(plan, words):
    with pytest.raises(fb.DataError, match=words):
        fb.forecast(HISTORY, H, covariates=plan)


@quiet
def test_a_backtest_needs_numbers_only_where_it_has_an_actual():
    is_absent = (SOLD["ds"] == DAYS[395]) & (SOLD["unique_id"] == 0)
    assert fb.backtest(SOLD[~is_absent], H, fb.Naive(), covariates="price")["Naive"].notna().all()
    with pytest.raises(fb.DataError, match="lacks periods"):
        fb.backtest(SOLD, H, fb.Naive(), covariates=PLAN[~is_absent])
    assert fb.fitted(SOLD[:400], fb.Naive(), covariates=PLAN[~is_absent])["Naive"][1:].notna().all()


def test_a_week_takes_the_mean_of_its_days():
    weekly = PRICES[0, :399].reshape(-1, 7).mean(axis=1)
    truth = pd.Series(1000 * weekly**-2, DAYS[6::7])
    got = forecast_of(truth, 6, 0.001, covariates=pd.Series(PRICES[0], DAYS), week_label="end")
    assert_allclose(got, truth[-6:], rtol=0.01)


@pytest.mark.parametrize("freq", ["W-MON", "MS"])
def test_a_price_holds_from_its_change_to_the_next(freq):
    days = pd.date_range("2018-01-01", "2024-06-30")
    daily = pd.Series(np.where(np.arange(len(days)) // 47 % 2, 2.0, 3.0), days)
    changes = daily[(daily.diff() != 0) | (days >= "2024-03-01")]
    truth = 400 * daily.resample(freq, label="left", closed="left").mean() ** -2
    assert_allclose(forecast_of(truth, 4, covariates=changes), forecast_of(truth, 4, covariates=daily))
    assert_allclose(forecast_of(truth, 4, covariates=changes), truth[-4:], rtol=0.02)


def test_a_named_column_and_a_frame_of_its_future_are_one_table():
    got = ahead(past(SOLD), None, covariates=["price", PLAN[PLAN["ds"] >= DAYS[PAST]]])
    assert_allclose(got, ahead(HISTORY, None, covariates=PLAN))


def test_prices_of_a_misspelt_id_are_named():
    plan = PLAN.assign(unique_id=PLAN["unique_id"].mask(PLAN.index < 200, 99))
    with pytest.warns(fb.DataWarning, match=r"covariates has rows for 1 series \(99\) that data lacks"):
        ahead(HISTORY, None, covariates=plan)


def test_four_weeks_show_a_plain_elasticity():
    price = pd.Series(np.repeat([2, 3, 2.5, 2, 3], 7), DAYS[:35])
    truth = 400 / price**2
    assert_allclose(forecast_of(truth, 7, covariates=price), truth[-7:], rtol=0.05)
