"""Calendars as businesses keep them. Where one is refused, the test follows the advice."""

import numpy as np
import pandas as pd
import pytest
from pandas import date_range

import fastbase as fb
from fastbase.frames.columns import distinct_numbers
from fastbase.frames.placement import _evenness
from tests.builders import frame, quiet
from tests.frames.calls import dates, future, naive, series

HOURS = date_range("2024-03-04", periods=35 * 24, freq="h")
FISCAL = pd.Timestamp("2021-01-03") + pd.to_timedelta(7 * np.cumsum([0] + [4, 4, 5] * 12), "D")
DAYS = date_range("2024-01-01", periods=400)
OFFSETS = ["BME", "BMS", "BQE-DEC", "BQS-JAN", "BYE-DEC", "SMS", "SME", "SMS-16", "WOM-3FRI", "3WOM-3FRI"]


@pytest.mark.parametrize("zone", [None, "America/New_York"])
@pytest.mark.parametrize("freq", [*OFFSETS, pd.offsets.LastWeekOfMonth(weekday=3)], ids=str)
def test_offsets_that_fit_exactly(freq, zone):
    times = date_range("2001-01-01", periods=45, freq=freq, tz=zone)
    assert future(times[:30], times[4:30], h=15) == [*times[30:], *times[30:]]


def test_last_trading_days_keep_off_weekends():
    times = date_range("2021-01-01", periods=42, freq="BME")
    assert future(times[:38].delete(4).insert(4, pd.Timestamp("2021-05-28")), h=4) == list(times[38:])
    paydays = date_range("2021-01-01", periods=40, freq="MS") + pd.Timedelta(days=24) + 0 * pd.offsets.BDay()
    assert future(paydays[:20], h=20) == list(paydays[20:])


@pytest.mark.parametrize(
    ("times", "season"),
    [
        (HOURS[(HOURS.hour >= 7) & (HOURS.hour <= 17)], 11),
        (HOURS[HOURS.hour.isin([9, 10, 11, 14, 15]) & (HOURS.day_of_week < 5)] + pd.Timedelta("30min"), 5),
        (HOURS[(HOURS.hour >= 9) & (HOURS.hour < np.array([18] * 5 + [13, 0])[HOURS.day_of_week])], 49),
        (HOURS[HOURS.day_of_week < 5], 24),
        (HOURS[HOURS.hour.isin([8, 12, 19])].tz_localize("Europe/Berlin"), 3),
        (HOURS[(HOURS.hour >= 7) & (HOURS.hour <= 17)].tz_localize("America/New_York"), 11),
        (DAYS[DAYS.day_of_week != 6], 6),
        (DAYS[~DAYS.day_of_week.isin([4, 5])], 5),
        (DAYS[DAYS.day_of_week.isin([0, 2, 4])], 3),
        (DAYS[DAYS.day_of_week.isin([0, 1, 3, 4])], 4),
    ],
)
def test_times_that_the_whole_panel_skips(times, season):
    h = len(times) // 7
    assert future(times[:-h], times[h:-h], h=h) == [*times[-h:], *times[-h:]]
    assert fb.Panel.from_frame(series(times)).season_length == season
    rows = fb.backtest(series(times), h, fb.Naive(), n_windows=4)
    assert list(fb.evaluate(rows, metrics="mae", by="step")["mae"]) == list(range(1, h + 1))


@quiet
@pytest.mark.parametrize("freq", ["D", "h"])
@pytest.mark.parametrize("share", [0.1, 0.3])
def test_gaps_at_random_are_no_closures(freq, share):
    rng, times = np.random.default_rng(0), date_range("2024", periods=60 if freq == "D" else 120, freq=freq)
    seasons = [
        fb.Panel.from_frame(series(times[rng.random(len(times)) > share]), gaps="missing").season_length
        for _ in range(100)
    ]
    assert np.isin(seasons, (7, 24)).mean() >= 0.98


@quiet
def test_a_season_that_counts_the_closed_times():
    data = series(DAYS[DAYS.day_of_week != 6][:60])
    sunday, monday = dates("2024-03-10 2024-03-11")
    for options in ({"season_length": 7}, {"gaps": "zero"}, {"freq": "D"}):
        assert naive(data, **options)["ds"].item() == sunday
    with pytest.raises(fb.DataError, match=r"Use 6 or.*freq='D'"):
        fb.forecast(data, 1, fb.SeasonalNaive(7))
    assert fb.forecast(data, 1, fb.SeasonalNaive(6)).to_numpy().tolist() == [["a", monday, 55]]
    assert fb.forecast(data, 2, fb.SeasonalNaive(7), freq="D")["SeasonalNaive"][1] == 55


@pytest.mark.parametrize(
    ("times", "season"),
    [(FISCAL, 12), (DAYS[DAYS.day.isin([1, 11, 21])], 36), (FISCAL.tz_localize("Asia/Tokyo"), 12)],
)
def test_uneven_periods_are_sent_to_a_list(times, season):
    with pytest.raises(fb.DataError, match="pass freq a list") as refusal:
        future(times[:-3])
    assert "freq='" not in str(refusal.value)
    assert future(times[:-3], h=3, freq=times) == list(times[-3:])
    assert fb.Panel.from_frame(series(times), freq=list(times)).season_length == season
    with pytest.raises(fb.DataError, match=r"1 period.* too soon"):
        future(times[:-3], h=4, freq=times)
    with pytest.raises(fb.DataError, match=f"lacks 1 date.*{times[2].date()}.*series 'a'"):
        future(times, freq=times.delete(2))


def test_an_exchanges_calendar_as_text():
    days = date_range("2024-03-18", "2024-04-05", freq="B").drop("2024-03-29")
    panel = fb.Panel.from_frame(series(days[:9]), freq=days.astype(str))
    assert (panel.season_length, naive(panel, freq=days.astype(str))["ds"].item()) == (5, pd.Timestamp("2024-04-01"))


@pytest.mark.parametrize("low", [0, -2])
def test_jitter(low):
    data = series(HOURS[:96] + pd.to_timedelta(np.random.default_rng(0).integers(low, 3, 96), "s"))
    with pytest.raises(fb.DataError, match=r"round\('h'\)" if low else r"aggregate\(data, to='h', how='mean'\)"):
        naive(data)
    mended = data.assign(ds=data["ds"].dt.round("h")) if low else fb.aggregate(data, to="h", how="mean")
    assert list(fb.forecast(mended, 2, fb.SeasonalNaive())["SeasonalNaive"]) == [73, 74]


def test_transactions_are_sent_to_aggregate():
    times = HOURS[0] + pd.to_timedelta(np.unique(np.random.default_rng(0).integers(0, 20 * 86_400, 400)), "s")
    with pytest.raises(fb.DataError, match=r"aggregate\(data, to='D'\)"):
        future(times)
    assert naive(fb.aggregate(series(times), to="D"))["ds"].item() == pd.Timestamp("2024-03-24")


@pytest.mark.parametrize(
    ("zone", "start"),
    [
        ("Europe/Berlin", "2023-10-28"),
        ("Australia/Sydney", "2024-04-06"),
        ("America/Santiago", "2018-05-12"),
    ],
)
@pytest.mark.parametrize("freq", ["h", "15min"])
def test_the_autumn_hour_without_a_zone(zone, start, freq):
    data = frame(np.full(200, 5.0), date_range(start, periods=200, freq=freq, tz=zone).tz_localize(None))
    with pytest.raises(fb.DataError, match=r"daylight saving.*aggregate\(data, how='mean'\)"):
        naive(data)
    for mended in (fb.aggregate(data, how="mean"), data.assign(ds=data["ds"].dt.tz_localize(zone, ambiguous="infer"))):
        assert fb.forecast(mended, 1, fb.HistoricAverage())["HistoricAverage"].item() == 5


@pytest.mark.parametrize(
    ("fine", "coarse"), [("D", "MS"), ("D", "ME"), ("D", "W"), ("B", "BME"), ("h", "D"), ("MS", "QS"), ("D", "SMS")]
)
def test_a_series_with_a_longer_step_is_named(fine, coarse):
    data = series(date_range("2024", periods=400, freq=fine), date_range("2024", periods=12, freq=coarse))
    with pytest.raises(fb.DataError, match=r"Series 'b' has a longer step.*apart.*gaps='zero'"):
        naive(data)
    with pytest.raises(fb.DataError, match="Series 'b' has a longer step"):
        fb.Panel.from_wide(data.pivot(index="ds", columns="unique_id", values="y").asfreq(fine))
    assert naive(data[400:])["Naive"].item() == 12
    assert len(naive(data, gaps="zero")) == 2


def test_sparse_series_are_not_taken_for_coarser_ones():
    rng = np.random.default_rng(0)
    ids, days = np.nonzero(rng.random((20_000, 200)) < np.geomspace(0.02, 1, 20_000)[:, None])
    with pytest.warns(fb.DataWarning, match="no row"):
        assert len(fb.Panel.from_frame(frame(np.ones(len(ids)), DAYS[days], ids), gaps="missing")) == len(
            np.unique(ids)
        )


def test_evenness_equals_its_twin():
    rng = np.random.default_rng(0)
    for _ in range(200):
        gaps = rng.integers(rng.integers(1, 12), 14, rng.integers(1, 9))
        even, y, (out, steps) = gaps[gaps <= 1.3 * gaps.min()], np.full(gaps.sum() + 1, np.nan), np.empty((2, 1))
        y[np.cumsum([0, *gaps])] = 1
        _evenness(y, np.array([0]), np.array([len(y)]), out, steps)
        each = np.log(np.e * (even.min() - 0.5) / (np.ptp(even) + 1))
        assert out[0] == pytest.approx(((len(even) - 1) * each - 1.5 * (len(gaps) - len(even))) * (gaps.min() > 1))
        assert steps[0] == gaps.min()


def test_distinct_numbers_equal_numpy():
    numbers = np.random.default_rng(0).integers(-50_000, 50_000, 1_300_000) * 86_400
    np.testing.assert_array_equal(distinct_numbers(numbers), np.unique(numbers))


TWO_DAYS = date_range("2024-12-30 22:00", periods=4, freq="h")


@pytest.mark.parametrize(
    ("columns", "following"),
    [
        ({"Date": TWO_DAYS.strftime("%d/%m/%Y"), "Time": TWO_DAYS.strftime("%H.%M.%S")}, "2024-12-31 02:00"),
        ({"sale_date": TWO_DAYS.date, "sale_time": TWO_DAYS.time}, "2024-12-31 02:00"),
        ({"date": TWO_DAYS.normalize(), "time": TWO_DAYS.strftime("%I:%M %p")}, "2024-12-31 02:00"),
        ({"dt": [20241230, 20241230, 20241230, 20241231], "HourOfDay": [22, 23, 24, 1]}, "2024-12-31 01:00"),
        ({"hour": TWO_DAYS.hour, "day": TWO_DAYS.day, "month": 12, "year": 2024}, "2024-12-31 02:00"),
        ({"Year": 2024, "Month": ["Sep", "October", "nov", "12"]}, "2025-01-01"),
        ({"year": 2024.0, "qtr": ["Q1", "Q2", "Q3", "Q4"]}, "2025-01-01"),
        ({"iso_year": [2020, 2020, 2020, 2021], "week": [51, 52, 53, 1]}, "2021-01-11"),
        ({"year": [2025, 2025, 2025, 2026], "week": [51, 52, 53, 1]}, "2026-01-11"),
        ({"year": 2023, "week": [50, 51, 52, 53]}, "2024-01-07"),
    ],
)
def test_time_in_several_columns(columns, following):
    data, options = pd.DataFrame({**columns, "y": [1, 2, 3, 5]}), {"id_col": None, "time_col": list(columns)}
    assert naive(data, **options).to_dict("list") == {"ds": [pd.Timestamp(following)], "Naive": [5]}
    rows = fb.backtest(data, 1, fb.Naive(), n_windows=1, **options)
    for predictions in (rows, data[3:].assign(Naive=3)):
        assert fb.evaluate(predictions, data, metrics="mae", **options).to_numpy().tolist() == [["Naive", 2, 1]]
    assert naive(fb.Panel.from_wide(data, time_col=list(columns))).to_numpy().tolist() == [
        ["y", pd.Timestamp(following), 5]
    ]


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"year": 2023, "month": 2, "day": [28, 29]}, "year 2023, month 2, day 29"),
        ({"year": 2021, "week": [53, 54]}, "no such date.*week 5"),
        ({"year": 2021, "month": [12, 13]}, "'month'.* 1 to 12.*'13'"),
        ({"year": 2021, "month": [12, None]}, "empty in 1 row"),
        ({"date": "2024-01-01", "time": ["09:00", "noon"]}, "'noon'"),
        ({"year": 2021, "period": [1, 2]}, "do not make a time"),
    ],
)
def test_parts_that_make_no_time(columns, words):
    with pytest.raises(ValueError, match=words):
        naive(pd.DataFrame({**columns, "y": [1, 2]}), id_col=None, time_col=list(columns))


@pytest.mark.parametrize("dtype", [object, "string", "category", "Int64", float])
def test_an_empty_part_of_a_key_is_a_value(dtype):
    province = pd.Series([None, None, None, 7, 7, 7]).astype("Int64").astype(dtype)
    data = pd.DataFrame({"province": province, "country": "A", "ds": [1, 2, 3] * 2, "y": [1, 2, 4, 1, 2, 9]})
    options = {"id_col": ["province", "country"]}
    rows = fb.backtest(data.sample(frac=1, random_state=0), 1, fb.Naive(), n_windows=1, **options)
    weights = pd.Series([1, 3], pd.MultiIndex.from_frame(rows[options["id_col"]]))
    assert fb.evaluate(rows[1:], data, metrics="mase", **options)["mase"].item() == 2
    assert fb.evaluate(rows, data, metrics="mae", weights=weights, **options)["mae"].item() == (7 + 3 * 2) / 4
    with pytest.raises(fb.DataError, match="empty in 3 row"):
        naive(data.assign(country=province), **options)


def test_a_series_that_ended_long_ago_is_named(recwarn):
    data = series(DAYS[:20], DAYS[:17])
    naive(data, 4), naive(data, 3, origin="panel"), naive(series(range(20), range(5)))
    assert not recwarn
    with pytest.warns(fb.DataWarning, match=r"1 series \('b'\) ended.*origin='panel'"):
        naive(data, 3)


def test_filled_zeros_on_the_last_date_are_observed():
    data = pd.concat([frame([1, 2, 3, np.nan]), frame([5, 6], ids="b")])
    assert list(fb.backtest(data, 1, fb.Naive(), n_windows=1, gaps="zero", origin="panel")["ds"]) == [4, 4]


@quiet
def test_a_season_of_24_hours_is_a_day_whatever_the_opening_hours():
    data = series(HOURS[(HOURS.hour >= 9) & (HOURS.hour < 17)])
    assert (
        fb.forecast(data, 17, fb.SeasonalNaive(), season_length=24, gaps="missing")["SeasonalNaive"].iloc[-1]
        == len(data) - 7
    )
    with pytest.raises(fb.DataError, match="Use 56"):
        fb.forecast(data, 1, fb.SeasonalNaive(168))


def test_forecasts_for_closed_days_are_passed_over():
    rows = pd.DataFrame({"unique_id": "a", "ds": DAYS[35:49], "m": 0})
    board = fb.evaluate(rows, series(DAYS[DAYS.day_of_week != 6]), metrics="mae")
    assert board.to_numpy().tolist() == [["m", np.mean(range(31, 43)), 12]]


@pytest.mark.parametrize("periods", [4, 13])
def test_years_of_other_periods_are_not_weeks_or_months(periods):
    with pytest.raises(fb.DataError, match=f"season_length={periods}"):
        future([100 * year + period + 1 for year in (2022, 2023) for period in range(periods)])


@pytest.mark.parametrize(("freq", "seconds"), [("D", 600), ("20min", 30), ("10s", 1)])
def test_readings_around_the_mark_are_rounded(freq, seconds):
    rng, marks = np.random.default_rng(0), date_range("2024", periods=200, freq=freq)
    with pytest.raises(fb.DataError, match=rf"round\('{freq}'\)"):
        future((marks + pd.to_timedelta(rng.integers(-seconds, seconds + 1, 200), "s"))[rng.random(200) < 0.8])


def test_a_training_set_with_filled_zeros_can_be_read_again():
    data = pd.DataFrame({"year": 2024, "month": [1, 2, 4, 5], "y": 4})
    options = {"id_col": None, "time_col": ["year", "month"], "gaps": "zero"}
    assert fb.forecast(fb.split(data, 1, **options)[0], 1, fb.HistoricAverage(), **options)["HistoricAverage"][0] == 3


def test_weeks_that_holidays_move_are_no_days():
    moved = date_range("2022-01-03", periods=104, freq="W-MON") + pd.to_timedelta((np.arange(104) % 17 == 2) * 1, "D")
    with pytest.raises(fb.DataError, match="holidays move them, pass freq a list"):
        future(moved[:100])
    assert future(moved[:100], h=4, freq=moved) == list(moved[100:])
    with pytest.raises(fb.DataError, match="another step than the rest, forecast those apart"):
        future(date_range("2022", periods=104, freq="W"), date_range("2022", periods=24, freq="MS"))


@pytest.mark.parametrize(("coarse", "helps"), [("W", True), ("MS", False)])
def test_a_stated_freq_is_advised_only_where_it_lets_a_longer_step_in(coarse, helps):
    with pytest.raises(fb.DataError, match="has a longer step") as caught:
        naive(series(DAYS, date_range("2024", periods=12, freq=coarse)))
    assert ("state freq" in str(caught.value)) == helps
