"""Known events in every call."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import fastbase as fb
from tests.builders import frame, one_of_each, quiet

DAYS = pd.date_range("2022-01-03", periods=400)
PAST, H = 386, 14
TABLE = pd.DataFrame({"ds": DAYS, "promo": np.arange(400) // 3 % 4 == 1, "closed": np.arange(400) % 23 == 22})
FACTORS = np.where(TABLE["promo"], 1.5, 1) * ~TABLE["closed"].to_numpy()


def sales(series=20, level=100.0, counts=False, factors=FACTORS, seed=0):
    rng, means = np.random.default_rng(seed), level * factors * (1 + 0.2 * (DAYS.day_of_week == 5))
    y = rng.poisson(means, (series, 400)) if counts else means * rng.lognormal(0, 0.05, (series, 400))
    return pd.DataFrame({"unique_id": np.repeat(range(series), 400), "ds": np.tile(DAYS, series), "y": y.ravel()})


def past(data):
    return data[data["ds"] < DAYS[PAST]]


def ahead(data, events, h=H, model=None, **options):
    return fb.forecast(data, h, model or fb.HistoricAverage(alias="m"), events=events, **options)["m"].to_numpy()


@quiet
@pytest.mark.parametrize("model", one_of_each(), ids=lambda model: model.name)
def test_every_model_gets_the_effects_and_zero_when_closed(model):
    data = past(sales(3))
    plain = fb.forecast(past(sales(3, factors=np.ones(400))), H, model)[model.name].to_numpy().reshape(3, H)
    got = fb.forecast(data, H, model, level=80, events=TABLE).iloc[:, 2:].to_numpy().reshape(3, H, 3)
    assert_allclose(got[..., 0], plain * FACTORS[PAST:], rtol=0.12)
    assert (got[:, FACTORS[PAST:] == 0] == 0).all()


@pytest.mark.parametrize("options", [{}, {"cumulative": True}, {"input_size": 90}])
def test_a_backtest_equals_forecasts_from_its_cutoffs(options):
    data, holidays = sales(), dict.fromkeys(DAYS[40::60], "fair")
    shared = {"level": 80, "events": [TABLE, holidays], "cumulative": "cumulative" in options}
    rows = fb.backtest(data, H, fb.Auto(), n_windows=2, **shared | options).drop(columns="y")
    for cutoff, window in rows.groupby("cutoff"):
        known = data[data["ds"] <= cutoff].groupby("unique_id").tail(options.get("input_size", 400))
        live = fb.forecast(known, H, fb.Auto(), keep_cutoff=True, **shared)
        assert_frame_equal(window.reset_index(drop=True), live, rtol=1e-9)


def test_fitted_choices_and_the_leaderboard_use_them():
    data = sales(2)
    rows = fb.backtest(data, 1, fb.Naive(), n_windows=30, events=TABLE)
    assert_allclose(fb.fitted(data, fb.Naive(), events=TABLE).groupby("unique_id").tail(30)["Naive"], rows["Naive"])
    assert_frame_equal(fb.leaderboard(data, 1, fb.Naive(), n_windows=30, events=TABLE), fb.evaluate(rows, data))
    auto = fb.Auto([fb.SeasonalAverage(), fb.SeasonalNaive(12)])
    assert (fb.choices(past(data), H, auto, events=TABLE)["SeasonalAverage"] == 1).all()
    assert (fb.choices(past(data), H, auto)["SeasonalAverage"] < 1).all()


@pytest.mark.parametrize("cumulative", [False, True])
@pytest.mark.parametrize(("level", "counts"), [(100, False), (3, True)])
def test_quantiles_cover_promotions_and_other_days(level, counts, cumulative):
    data = sales(100, level, counts)
    options = {"n_windows": 6, "quantiles": 0.9, "cumulative": cumulative, "events": TABLE}
    rows = fb.backtest(data, H, fb.SeasonalAverage(alias="m"), **options).merge(TABLE)
    assert ((rows["m-q-90"] % 1 == 0) == counts)[rows["m"] > 0].all()
    if cumulative:
        assert (rows["m-q-90"].diff()[rows["closed"] & (rows["periods_summed"] > 1)] == 0).all()
    for _, own in rows[~rows["closed"]].groupby("promo"):
        assert (own["y"] > own["m-q-90"]).mean() < 0.14
        assert (own["y"] >= own["m-q-90"]).mean() > 0.06


def test_textbook_bounds_and_the_fallback_follow():
    data = past(sales(2))
    rows = fb.forecast(
        data, H, fb.SeasonalNaive(999), fallback=fb.Naive(), level=80, intervals="textbook", events=TABLE
    )
    assert_allclose(rows["SeasonalNaive"][:H], rows["SeasonalNaive"][0] / FACTORS[PAST] * FACTORS[PAST:], rtol=0.03)
    assert ((rows["SeasonalNaive-hi-80"] == 0) == np.tile(FACTORS[PAST:] == 0, 2)).all()


@pytest.mark.parametrize(
    "written",
    [
        lambda table: table[table["promo"] | table["closed"]],
        lambda table: table.astype({"promo": int, "closed": float}).sample(frac=1, random_state=0),
        lambda table: table.assign(promo=table["promo"].map({True: "Yes"}), ds=table["ds"].dt.strftime("%d %b %Y")),
        lambda table: table.assign(open=~table["closed"]).drop(columns="closed"),
        lambda table: table.assign(promo=table["promo"].map({True: "1E+00", False: "n/a"})),
        lambda table: table.set_index("ds")[["closed", "promo"]],
        lambda table: [table[:100], table[100:]],
        lambda table: [table.set_index("ds")["promo"], dict.fromkeys(DAYS[table["closed"]].date, True)],
        lambda table: table.merge(pd.DataFrame({"unique_id": range(5)}), how="cross"),
        lambda table: table.assign(ds=table["ds"] + pd.Timedelta(hours=9)),
        lambda table: table.assign(ds=table["ds"].dt.to_period("D")),
        pl.from_pandas,
    ],
)
def test_ways_to_write_the_same_events(written):
    data = past(sales(3))
    assert_allclose(ahead(data, written(TABLE)), ahead(data, TABLE), rtol=1e-9)


def test_frequent_labels_leave_plain_days_to_compare_with():
    kinds = np.where(np.arange(400) % 6, None, np.where(np.arange(400) % 12, "small", "large"))
    factors = np.select([kinds == "small", kinds == "large"], [1.5, 2], 1)
    got = ahead(past(sales(factors=factors)), pd.DataFrame({"ds": DAYS, "deal": kinds}))[:H]
    assert_allclose(got / got[0], factors[PAST:], rtol=0.05)


@pytest.mark.parametrize("starts", [(50, 130, 220, 310, 390), (50, 130, 220, 310)])
@pytest.mark.parametrize("value", [True, 1, "sale"])
def test_a_table_of_campaigns_alone_is_none_with_a_row_for_every_period(starts, value):
    days = np.add.outer(starts, range(7)).ravel()
    y = np.where(np.isin(range(400), days), 200.0, 100.0)
    got = ahead(frame(y[:PAST], DAYS[:PAST]), pd.DataFrame({"ds": DAYS[days], "promo": value}))
    assert_allclose(got, y[PAST:], rtol=0.01)


def test_a_full_table_may_stop_early_only_for_a_series_that_ended():
    data, table = past(sales(20)), sales(20).drop(columns="y").merge(TABLE)
    with pytest.raises(fb.DataError, match="stops before"):
        ahead(data, table[(table["unique_id"] > 0) | (table["ds"] < DAYS[PAST])])
    data, table = (each[(each["unique_id"] > 0) | (each["ds"] < DAYS[PAST - 1])] for each in (data, table))
    assert (ahead(data, table) == 0).sum() == 19


def test_events_of_some_ids_reach_only_their_series():
    data = past(pd.concat([sales(2).assign(store="a"), sales(2, factors=np.ones(400)).assign(store="b")]))
    got = ahead(data, TABLE.assign(store="a"), id_col=["store", "unique_id"]).reshape(4, H)
    assert_allclose(got / got[:, :1], [FACTORS[PAST:] / FACTORS[PAST]] * 2 + [np.ones(H)] * 2, rtol=0.03)


class Lazy(dict):
    """Fills in a year when it is asked for a date of it, as the calendars of the holidays package do."""

    def get(self, day):
        self[dt.date(day.year, 1, 30)], self[dt.date(day.year, 7, 1)] = "Founders' Day; Fair", "Summer"
        return super().get(day)


def test_a_calendar_that_fills_itself_and_the_days_around_a_holiday():
    factors = np.where(DAYS.strftime("%m-%d") == "01-30", 0, np.where(DAYS.strftime("%m-%d") == "01-29", 2, 1))
    data = past(sales(factors=factors))
    got = ahead(data, Lazy())[:H]
    assert_allclose(got / got[0], factors[PAST:], rtol=0.1)
    shown = fb.effects(data, Lazy()).groupby(["event", "offset"])["effect"].mean()
    assert shown["Fair", 0] == -1
    assert shown["Fair", -1] == pytest.approx(1, abs=0.1)
    assert abs(shown["Summer", 0]) < 0.03


def test_a_series_own_plain_effect_overrules_the_panel_and_a_new_one_borrows():
    data = past(pd.concat([sales(30), sales(1, factors=1 / np.where(FACTORS, FACTORS, np.inf)).assign(unique_id=30)]))
    shown = fb.effects(data, TABLE).pivot(index="unique_id", columns="event", values="effect")
    assert_allclose(shown["promo"], [0.5] * 30 + [-1 / 3], atol=0.05)
    assert (shown["closed"] == -1).all()
    young = frame([100.0, 100.0], DAYS[PAST - 2 : PAST], 31)
    assert_allclose(ahead(pd.concat([data, young]), TABLE)[-H:], 100 * FACTORS[PAST:], rtol=0.03)


def test_one_spike_among_flagged_days_is_no_effect():
    data = past(sales(1, factors=np.ones(400)))
    data.loc[22, "y"] *= 30
    assert abs(fb.effects(data, TABLE[["ds", "closed"]])["effect"].item()) < 0.3


def test_a_series_that_sells_only_on_promotions_stays_sane():
    data = past(sales(10, 5, True, factors=TABLE["promo"].to_numpy() * 1.0))
    assert 4 < ahead(data, TABLE, model=fb.Auto(alias="m")).max() < 8


@pytest.mark.parametrize("unit", [1, 1e200, 1e-200])
def test_a_series_of_either_sign_gets_differences(unit):
    y = (np.random.default_rng(0).normal(0, 0.3, 400) + 5 * TABLE["promo"]) * ~TABLE["closed"]
    got = ahead(frame(y[:PAST] * unit, DAYS[:PAST]), TABLE) / unit
    assert_allclose(got, 5 * (TABLE["promo"] & ~TABLE["closed"])[PAST:], atol=0.25)
    assert (got[TABLE["closed"][PAST:]] == 0).all()


@pytest.mark.parametrize("zone", [None, "Asia/Kolkata", "Europe/Berlin"])
def test_a_date_covers_its_hours_each_with_its_own_effect(zone):
    hours = pd.date_range("2024-01-01", "2024-05-01", freq="h", tz=zone, inclusive="left")
    special = hours.day % 10 == 0
    y = 100 * np.where(special & (hours.hour < 12), 0.5, 1) * np.where(special & (hours.hour == 23), 2, 1)
    data = frame(y * np.random.default_rng(0).lognormal(0, 0.02, len(y)), hours)
    got = ahead(data[:-48], dict.fromkeys(hours[special].date, "fair"), 48, fb.SeasonalAverage(alias="m"))
    assert_allclose(got, y[-48:], rtol=0.05)


@pytest.mark.parametrize(
    ("freq", "days"), [("W-SUN", -3), ("W-MON", 3), ("MS", 20), ("ME", -20), ("QE", -70), ("QS", 70), ("SMS", 5)]
)
def test_a_date_falls_into_its_period(freq, days):
    times, rng = pd.date_range("1990", periods=130, freq=freq), np.random.default_rng(0)
    special = rng.random(130) < 0.2
    y, events = np.where(special, 200, 100), dict.fromkeys(times[special] + pd.Timedelta(days=days), "sale")
    assert_allclose(ahead(frame(y[:115] + rng.normal(size=115), times[:115]), events, 15), y[115:], rtol=0.03)


def test_monthly_periods_integer_time_and_a_date_beside_an_hour():
    flags = np.random.default_rng(0).random(130) < 0.2
    y, months = np.where(flags, 200.0, 100.0), pd.period_range("2000", periods=130, freq="M")
    assert_allclose(ahead(frame(y[:120], months[:120]), dict.fromkeys(months[flags].end_time.date, "a"), 10), y[120:])
    assert_allclose(ahead(frame(y[:120]), frame(y, promo=flags).drop(columns="y"), 10), y[120:])
    rows = pd.DataFrame({"date": DAYS[:130].repeat(24), "hour": np.tile(range(24), 130), "y": y.repeat(24)})
    events = pd.DataFrame({"date": DAYS[:130], "promo": flags})
    assert_allclose(ahead(rows[:-240], events, 240, id_col=None, time_col=["date", "hour"]), rows["y"][-240:])


def test_a_holiday_on_a_weekend_is_not_moved_to_a_business_day():
    days = pd.bdate_range("2024", periods=200)
    data = frame(np.where(days.day_of_week == 0, 50.0, 100.0), days)
    assert fb.effects(data, pd.DataFrame({"ds": pd.date_range("2024", periods=20, freq="2W"), "a": True})).empty


def test_in_weekly_data_a_flag_that_every_week_has_marks_the_weeks_with_more():
    shut = (DAYS.day_of_week == 6) | (np.arange(400) % 35 == 2)
    weeks = fb.aggregate(sales(5, factors=~shut), to="W", partial="keep")[lambda rows: rows["ds"] <= DAYS[-1]]
    assert_allclose(fb.effects(weeks, TABLE[["ds"]].assign(closed=shut))["effect"], -1 / 6.2, atol=0.02)


@pytest.mark.parametrize(
    ("events", "words"),
    [
        (TABLE[:PAST], "stops before 2023-02-06"),
        (TABLE[:PAST].assign(promo=np.where(TABLE["promo"][:PAST], "deal", "usual"))[["ds", "promo"]], "stops before"),
        (TABLE.assign(price=2.5), "'price' is no id of the data, and its value 2.5 is no flag"),
        (TABLE.assign(shop=np.arange(400) + 2), "'shop' is no id"),
        (pd.concat([TABLE.assign(shop="a"), TABLE.assign(shop="b")]), "'shop' looks like an id"),
        (TABLE.assign(unique_id="0"), "None of the series in events"),
        (TABLE[["ds"]], "no column of events"),
        (TABLE.rename(columns={"ds": "day"}), "no column 'ds'.*events takes a frame"),
        (TABLE.assign(ds=range(400)), "same type"),
        ({"Christmas": dt.date(2022, 12, 25)}, "not a date"),
    ],
)
def test_what_is_refused(events, words):
    with pytest.raises(fb.DataError, match=words):
        fb.forecast(past(sales(2)), H, events=events)


@pytest.mark.parametrize("events", ["holidays.csv", [DAYS[0]], DAYS, 3])
def test_other_kinds_are_told_what_is_taken(events):
    with pytest.raises(TypeError, match="events takes a frame"):
        fb.forecast(past(sales(2)), H, events=events)


def test_a_mapping_to_dates_is_told_to_turn_round():
    with pytest.raises(fb.DataError, match="from each date to its name"):
        fb.forecast(past(sales(2)), H, events={"Fair": [DAYS[0], DAYS[9]]})


def test_past_events_alone_and_none_at_all_change_nothing_ahead():
    data = past(sales(2, factors=np.ones(400)))
    for events in (
        {},
        [],
        TABLE[:0],
        TABLE.assign(promo=False, closed=None),
        {DAYS[3]: "a", DAYS[4]: "b", DAYS[5]: "c"},
    ):
        assert_allclose(ahead(data, events), ahead(data, None), rtol=1e-3)


def test_knowing_the_events_is_no_skill():
    data = sales()
    rows = fb.backtest(data, H, fb.SeasonalAverage(7, 2, alias="mine"), n_windows=8, events=TABLE)
    assert fb.compare(rows, data).beats_baselines()
    result = fb.compare(rows, data, events=TABLE)
    assert result.verdict().outcome == "fail"
    assert result.by("closed").query("closed")["score"].max() == 0


def test_by_a_column_of_the_data_or_of_the_events():
    data = sales(3).merge(TABLE).assign(name=lambda rows: rows["closed"].map({True: "shut"}), kind="x")
    events, rows = [TABLE, dict.fromkeys(DAYS[TABLE["closed"]], "shut")], fb.backtest(data, H, fb.Naive())
    for by, of_events in (("promo", "promo"), ("name", "event")):
        expected = fb.evaluate(rows.merge(data), by=[by, "kind", "step"], metrics="mae", models="Naive")
        options = {"metrics": "mae", "by": [by, "kind", "step"]}
        assert_frame_equal(fb.leaderboard(data, H, fb.Naive(), **options), expected)
        assert_frame_equal(fb.evaluate(rows, data.sample(frac=1, random_state=0), **options), expected)
        options["by"][0] = of_events
        got = fb.evaluate(rows, data.drop(columns=by), events=events, **options)
        assert_frame_equal(got.iloc[:, 1:], expected.iloc[:, 1:])
        assert got[of_events].dropna().tolist() == expected[by].dropna().tolist()


def test_a_plot_marks_them():
    data = past(sales(1))
    figure = fb.plot(data, fb.forecast(data, H, fb.Naive()), events=[TABLE, {DAYS[390]: "$fair$"}], history=20)
    marks = {line.get_label(): len(line.get_xdata()) for line in figure.axes[0].lines}
    assert (marks["promo"], marks["closed"], marks["event"]) == (*TABLE[PAST - 20 :].iloc[:, 1:].sum(), 1)
    assert [text.get_text() for text in figure.axes[0].texts] == ["$fair$"]
