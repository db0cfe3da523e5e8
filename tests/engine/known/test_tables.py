"""Tables of events as people keep them, and those that are refused."""

import datetime as dt

import holidays
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import fastbase as fb
from tests.builders import frame
from tests.engine.known.shops import DAYS, FACTORS, PAST, TABLE, H, ahead, forecast_of, past, sales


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
        lambda table: table.merge(pd.DataFrame({"unique_id": range(3)}), how="cross"),
        lambda table: table.assign(ds=table["ds"] + pd.Timedelta(hours=9)),
        lambda table: table.assign(ds=table["ds"].dt.to_period("D")),
        lambda table: table.rename(columns={"ds": "day"}),
        lambda table: table.assign(promo=~table["promo"]).rename(columns={"promo": "full price"}),
        pl.from_pandas,
    ],
)
def test_ways_to_write_the_same_events(written):
    data = past(sales(3))
    assert_allclose(ahead(data, written(TABLE)), ahead(data, TABLE), rtol=1e-9)


@pytest.mark.parametrize("starts", [(50, 130, 220, 310, 390), (50, 130, 220, 310)])
@pytest.mark.parametrize("value", [True, 1, "sale"])
def test_a_table_of_campaigns_alone_is_none_with_a_row_for_every_period(starts, value):
    days = np.add.outer(starts, range(7)).ravel()
    y = np.where(np.isin(range(400), days), 200.0, 100.0)
    got = ahead(frame(y[:PAST], DAYS[:PAST]), pd.DataFrame({"ds": DAYS[days], "promo": value}))
    assert_allclose(got, y[PAST:], rtol=0.01)


def test_a_full_table_may_stop_early_only_for_a_series_that_ended():
    data, table = past(sales(20)), sales(20).drop(columns="y").merge(TABLE)
    with pytest.raises(fb.DataError, match=r"stops before 2023-02-06 for 1 series \(0\)"):
        ahead(data, table[(table["unique_id"] > 0) | (table["ds"] < DAYS[PAST])])
    data, table = (each[(each["unique_id"] > 0) | (each["ds"] < DAYS[PAST - 1])] for each in (data, table))
    assert (ahead(data, table) == 0).sum() == 19


def test_events_of_some_ids_reach_only_their_series():
    data = past(pd.concat([sales(2).assign(store="a"), sales(2, factors=np.ones(400)).assign(store="b")]))
    got = ahead(data, TABLE.assign(store="a"), id_col=["store", "unique_id"]).reshape(4, H)
    assert_allclose(got / got[:, :1], [FACTORS[PAST:] / FACTORS[PAST]] * 2 + [np.ones(H)] * 2, rtol=0.03)


@pytest.mark.parametrize(
    ("events", "words"),
    [
        (TABLE[:PAST], "stops before 2023-02-06"),
        (TABLE[:PAST].assign(promo=np.where(TABLE["promo"][:PAST], "deal", "usual"))[["ds", "promo"]], "stops before"),
        (TABLE.assign(price=2.5), "'price' is no id of the data, and its value 2.5 is no flag"),
        (TABLE.assign(shop=np.arange(400) + 2), "'shop' is no id"),
        (pd.concat([TABLE.assign(shop="a"), TABLE.assign(shop="b")]), "'shop' looks like an id"),
        (TABLE.assign(**{"Unique ID": "a"}), "'Unique ID' looks like an id"),
        (TABLE.assign(unique_id="0"), "None of the series in events"),
        (TABLE.drop(columns="ds"), "no column 'ds'.*events takes a frame"),
        (TABLE.assign(until=DAYS), "'until' holds dates.*call it 'end'"),
        (TABLE.assign(until=DAYS.strftime("%d/%m/%Y")), "'until' holds dates"),
        (TABLE.assign(y=1), "'y' is the target"),
        (TABLE.assign(promo=np.where(TABLE["promo"], "2", "0")), "its value 2 is no flag.*covariates"),
        (pd.DataFrame({"start": DAYS[[9]], "end": DAYS[[8]]}), "starts at 2022-01-12 ends before that"),
        (
            pd.DataFrame({"start": DAYS[[5, 9]], "end": [DAYS[6], None]}),
            "empty for the event that starts at 2022-01-12",
        ),
        (pd.DataFrame({"ds": DAYS[[9]], "holiday": "a", "lower_window": 1}), "'lower_window' must hold.* 0 to -366"),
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


def test_a_series_without_a_row_has_no_events_and_a_spare_id_is_named():
    data = past(sales(2))
    table = pd.concat([TABLE.assign(unique_id=0), TABLE.assign(unique_id=7)])
    with pytest.warns(fb.DataWarning, match=r"events has rows for 1 series \(7\) that data lacks"):
        got = ahead(data, table).reshape(2, H)
    assert (got[0] == 0).sum() == 1
    assert_allclose(got[1], ahead(data, None)[H:])
    with pytest.warns(fb.DataWarning, match=r"1 series \(7\)"):
        fb.evaluate(fb.backtest(data, H), data, events=table, by="promo")


@pytest.mark.parametrize("first", [0, 250, 360])
def test_open_is_turned_round_however_little_of_the_past_its_table_has(first):
    is_open = ~TABLE["closed"].to_numpy() | (np.arange(400) < first)
    table = pd.DataFrame({"ds": DAYS, "open": is_open})[first:]
    got = ahead(past(sales(3, factors=is_open)), table)[:H]
    assert_allclose(got / got[0], is_open[PAST:], atol=0.01)


def test_most_days_on_promotion_in_a_list_of_events_stay_the_event():
    promo = np.arange(400) % 10 < 6
    table = TABLE.assign(promo=promo)[promo | TABLE["closed"]]
    factors = np.where(promo, 2, 1) * ~TABLE["closed"].to_numpy()
    got = ahead(past(sales(3, factors=factors)), table)[:H]
    assert_allclose(got / got.max(), factors[PAST:] / 2, atol=0.02)


def test_columns_of_the_data_may_be_named_where_it_covers_the_forecast():
    data = sales(3).merge(TABLE)
    expected = fb.backtest(data, H, fb.Auto(), events=TABLE)
    for given in (data.sample(frac=1, random_state=0), data.set_index(["unique_id", "ds"]), fb.Panel.from_frame(data)):
        assert_frame_equal(fb.backtest(given, H, fb.Auto(), events=["promo", "closed"]), expected, rtol=1e-9)
    assert_frame_equal(fb.backtest(data, H, fb.Auto(), events=["promo", TABLE[["ds", "closed"]]]), expected, rtol=1e-9)
    with pytest.raises(fb.DataError, match=r"stops before.*Pass a frame"):
        fb.forecast(data, H, events="promo")


@pytest.mark.parametrize(
    "written",
    [
        lambda table: table,
        lambda table: table.rename(columns={"start": "ds"}),
        lambda table: table.rename(columns=str.title).rename(columns={"Name": "name"}),
        lambda table: table.assign(end=table["end"].dt.strftime("%d %b %Y")),
        lambda table: table.assign(end=[*table["end"][:-1].dt.date, dt.date(9999, 12, 31)]),
        pl.from_pandas,
    ],
)
def test_a_start_and_an_end_cover_the_days_between_them(written):
    firsts = np.array([30, 120, 200, 290, 395])
    days = np.add.outer(firsts, range(5)).ravel()
    data = past(sales(3, factors=np.where(np.isin(range(400), days), 2, 1)))
    table = pd.DataFrame({"start": DAYS[firsts], "end": DAYS[firsts + 4], "name": "sale"})
    assert_allclose(ahead(data, written(table)), ahead(data, dict.fromkeys(DAYS[days], "sale")), rtol=1e-9)


def test_each_day_of_prophets_windows_has_its_own_effect():
    dates = np.array([40, 131, 222, 306, 394])
    factors = np.ones(400)
    factors[dates - 5], factors[dates], factors[dates + 1] = 2, 0, 1.5
    table = pd.DataFrame(
        {"holiday": "fair", "ds": DAYS[dates], "lower_window": -5, "upper_window": 1, "prior_scale": 9}
    )
    data = past(sales(5, factors=factors))
    got = ahead(data, table)[:H]
    assert_allclose(got / got[0], factors[PAST:], atol=0.05)
    assert sorted(set(fb.effects(data, table)["offset"])) == [-5, -4, -3, -2, -1, 0, 1]
    assert (ahead(data, table, effects={"fair": -1})[:H] == 0).sum() == 7


def test_a_bare_list_of_dates_is_one_event():
    data = past(sales(3, factors=~TABLE["closed"].to_numpy()))
    dates = pd.DataFrame({"day": DAYS[TABLE["closed"]]})
    assert_allclose(ahead(data, dates), ahead(data, dict.fromkeys(dates["day"], "closed")))
    assert (ahead(data, dates) == 0).sum() == 3


def test_numbers_beside_names_are_codes():
    codes = np.array([0, "2", 0, 0, "A", "0", "", 1, 0])[np.arange(400) % 9]
    factors = np.select([codes == "1", codes == "2", codes == "A"], [0.5, 1.5, 2], 1)
    shown = fb.effects(past(sales(factors=factors)), pd.DataFrame({"ds": DAYS, "display": codes})).query("offset == 0")
    assert shown.groupby("event")["effect"].mean().to_dict() == pytest.approx({"1": -0.5, "2": 0.5, "A": 1}, abs=0.05)


@pytest.mark.parametrize(("country", "language"), [("AE", "en_US"), ("AE", "ar"), ("TR", "tr"), ("MY", "ms_MY")])
def test_a_holiday_is_the_same_whether_its_date_is_estimated_or_not(country, language):
    def names(calendar):
        days = pd.date_range("2015", "2045")
        return set(fb.effects(frame(np.ones(len(days)), days), calendar)["event"])

    marked = holidays.country_holidays(country, language=language)
    plain = holidays.country_holidays(country, language=language, years=range(2015, 2046))
    mark = marked.tr(marked.estimated_label).replace("%s", "").strip(" ()")
    assert any(mark in name for name in plain.values())
    assert len(names(marked)) > 4
    assert not any(mark in name for name in names(marked))


def test_the_mark_of_an_estimate_is_known_in_a_copy_too():
    table = dict.fromkeys(DAYS[TABLE["closed"]][:-1], "Eid") | {DAYS[TABLE["closed"]][-1]: "Eid (estimated)"}
    assert (ahead(past(sales(1)), table) == 0).sum() == 1


def test_an_empty_cell_beside_open_and_closed_is_neither():
    data = past(sales(2, factors=~TABLE["closed"].to_numpy()))
    table = pd.DataFrame({"ds": DAYS, "open": 1.0 - TABLE["closed"]})
    assert_allclose(ahead(data, table.assign(open=table["open"].mask(table.index == PAST))), ahead(data, table))
    with pytest.raises(fb.DataError, match="stops before"):
        ahead(data, table.assign(open=table["open"].mask(table.index >= PAST)))
    with pytest.warns(fb.DataWarning, match="'open' of the events says no in every row"):
        ahead(data, table[table["open"] == 0])


def test_closed_saturdays_and_sundays_may_be_two_flags():
    table = pd.DataFrame({"ds": DAYS, "saturday": DAYS.day_of_week == 5, "sunday": DAYS.day_of_week == 6})
    assert fb.effects(sales(1, factors=DAYS.day_of_week < 5), table)["effect"].tolist() == [-1, -1]


def test_a_month_may_be_named_by_its_first_day_where_the_data_has_its_last():
    months = pd.date_range("2015", periods=72, freq="ME")
    table = pd.DataFrame({"ds": months.strftime("%Y-%m"), "promo": np.arange(72) % 5 == 0})
    truth = pd.Series(np.where(table["promo"], 150.0, 100.0), months)
    assert_allclose(forecast_of(truth, 6, events=table, effects={"promo": 0.5}), truth[-6:], rtol=0.03)
