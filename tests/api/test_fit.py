"""A fitted forecaster gives any part of the panel what it got there, and takes newer rows and other plans."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import fastbase as fb
from tests.builders import frame, long, one_of_each, panel, quiet

DAYS = pd.date_range("2015", periods=134)
LAST = DAYS[119]


def shops():
    """Shop 0 is never shut and never promotes, shop 1 mostly promotes, and only shop 2 has a label in words."""
    rng = np.random.default_rng(0)
    rows = long(rng.normal(50, 2, (6, len(DAYS))))
    shop = rows["unique_id"]
    rows["open"] = ((rng.random(len(rows)) > 0.1) | (shop == 0)).astype(int)
    rows["promo"] = rng.random(len(rows)) < np.select([shop == 0, shop == 1], [0, 0.7], 0.2)
    rows["kind"] = np.where(rng.random(len(rows)) < 0.1, np.where(shop == 2, "fair", "2"), None)
    rows["price"] = rng.uniform(2, 3, len(rows))
    rows["heat"] = rng.uniform(1, 9, len(rows)) - 5 * (shop == 3)
    rows["y"] *= rows["open"] * (1 + rows["promo"] / 2) * (1 + rows["kind"].notna() / 4) * 2.5 / rows["price"]
    return rows


ROWS = shops()
SALES = ROWS.loc[ROWS["ds"] <= LAST, ["unique_id", "ds", "y"]]
FLAGS = ROWS[["unique_id", "ds", "open", "promo", "kind"]]
NUMBERS = ROWS[["unique_id", "ds", "price", "heat"]]
TABLES = {"events": FLAGS, "covariates": NUMBERS}


def of(rows, series):
    is_by_series = isinstance(rows, pd.DataFrame) and "unique_id" in rows
    return rows[rows["unique_id"] == series].reset_index(drop=True) if is_by_series else rows


def assert_each_series_as_in_the_panel(data, h, models, tables=None, **options):
    tables = tables or {}
    expected = fb.forecast(data, h, models, **tables, **options)
    forecaster = pickle.loads(pickle.dumps(fb.fit(data, h, models, **tables, **options)))
    assert_frame_equal(forecaster.forecast(data, **tables), expected, check_exact=True)
    for series in data["unique_id"].unique():
        own_tables = {name: of(table, series) for name, table in tables.items()}
        for given in (own_tables, tables) if tables else ({},):
            assert_frame_equal(forecaster.forecast(of(data, series), **given), of(expected, series), check_exact=True)


@pytest.fixture(scope="module")
def forecaster():
    return fb.fit(SALES, 7, fb.Auto(), level=80, **TABLES)


@quiet
def test_every_model_answers_for_one_series_as_in_the_panel():
    assert_each_series_as_in_the_panel(panel(4, 70, ragged=True, gaps=0.03), 5, one_of_each(), level=80)


@quiet
@pytest.mark.parametrize(
    "options",
    [
        {"origin": "panel", "keep_cutoff": True},
        {"gaps": "zero", "quantiles": 0.9, "cumulative": True},
        {"level": 80, "intervals": "textbook", "lower": 30, "upper": 50, "fallback": fb.Naive()},
    ],
)
def test_every_option_is_kept(options):
    models = fb.SeasonalNaive() if "intervals" in options else fb.Auto()
    assert_each_series_as_in_the_panel(panel(4, 60, ragged=True, gaps=0.05), 3, models, **options)


@quiet
@pytest.mark.parametrize("freq", ["MS", "ME", "W-TUE", "B", "h"])
def test_a_series_too_short_to_show_its_calendar_has_that_of_the_panel(freq):
    data = panel(3, 60, freq)
    assert_each_series_as_in_the_panel(data[(data["unique_id"] < "s2") | (data.index == 179)], 8, fb.Auto(), level=80)


def test_a_season_that_only_the_panel_shows_is_kept():
    data = panel(8, 50).assign(ds=np.tile(np.arange(50), 8))
    assert_each_series_as_in_the_panel(data[(data["unique_id"] > "s0") | (data["ds"] > 38)], 7, fb.ETS())


@quiet
@pytest.mark.parametrize(
    "tables",
    [
        TABLES,
        {"events": FLAGS.loc[FLAGS["promo"], ["unique_id", "ds", "promo"]]},
        {"events": FLAGS.loc[FLAGS["kind"].notna(), ["unique_id", "ds", "kind"]]},
        {"events": dict.fromkeys(DAYS[5::20], "Fair")},
    ],
)
def test_a_series_own_rows_of_a_table_mean_what_they_meant_in_the_whole(tables):
    assert_each_series_as_in_the_panel(SALES, 7, fb.Auto(), tables, level=80)


@quiet
def test_days_of_a_table_stay_days_though_one_series_has_only_mondays():
    weeks = panel(2, 60, "W-MON")
    mondays = weeks["ds"].unique()[3::6]
    events = pd.DataFrame({"unique_id": np.repeat(["s0", "s1"], 10), "ds": [*mondays, *mondays + pd.Timedelta(2, "D")]})
    weeks["y"] += 20 * weeks["ds"].isin(mondays)
    past = weeks[weeks["ds"] < mondays[-1]]
    assert_each_series_as_in_the_panel(past, 2, fb.Naive(), {"events": events}, effects={"event": 0.7}, calendar=True)


def test_newer_rows_and_a_new_id_are_near_a_new_fit(forecaster):
    later = ROWS.loc[ROWS["ds"] <= DAYS[126], list(SALES)]
    rows, flags, numbers = (of(each, 4).assign(unique_id=99) for each in (later, FLAGS, NUMBERS))
    found = forecaster.forecast(rows, events=flags, covariates=numbers)
    expected = of(fb.forecast(later, 7, fb.Auto(), level=80, **TABLES), 4).assign(unique_id=99)
    assert_frame_equal(found, expected, rtol=0.05)


def test_another_plan_has_its_effect(forecaster):
    def total(**changes):
        rows = of(ROWS, 0)
        plan = pd.concat([rows[rows["ds"] <= LAST], rows[rows["ds"] > LAST].assign(**changes)])
        return forecaster.forecast(of(SALES, 0), events=plan[list(FLAGS)], covariates=plan[list(NUMBERS)])["Auto"].sum()

    assert total(promo=True) / total() == pytest.approx(1.5, rel=0.03)
    assert total(price=2.0) / total(price=3.0) == pytest.approx(1.5, rel=0.03)
    assert total(open=0) == 0


def test_a_new_label_is_warned_of_and_can_be_stated(forecaster):
    plan = FLAGS.assign(kind=FLAGS["kind"].mask(FLAGS["ds"] == DAYS[120], "Anniversary"))
    with pytest.warns(fb.DataWarning, match="'Anniversary' is unknown.*effects="):
        plain = forecaster.forecast(of(SALES, 0), events=plan, covariates=NUMBERS)
    stated = forecaster.forecast(of(SALES, 0), events=plan, covariates=NUMBERS, effects={"Anniversary": 0.5})
    assert stated["Auto"][0] / plain["Auto"][0] == pytest.approx(1.5)
    assert plain["Auto"][5] == pytest.approx(forecaster.forecast(of(SALES, 0), **TABLES)["Auto"][5])


def test_earlier_rows_use_nothing_that_was_learned_later():
    data = panel(5, 90)
    data = data[(data["unique_id"] > "s0") | (data["ds"] <= "2024-02-15")]
    other_future = data.assign(
        y=data["y"].mask(data["ds"] > "2024-02-15", data["y"].sample(frac=1, random_state=0).array)
    )
    rows = of(data, "s1").query("ds <= '2024-03-10'")
    first, second = (fb.fit(each, 3, fb.Auto(), level=80) for each in (data, other_future))
    with pytest.warns(fb.DataWarning, match="ended so early"):
        assert_frame_equal(first.forecast(rows), second.forecast(rows), check_exact=True)
    assert not first.forecast(of(data, "s1")).equals(second.forecast(of(data, "s1")))
    with pytest.raises(fb.DataError, match=r"series 's1' end at 2024-02-14, but .* up to 2024-02-15"):
        first.forecast(rows.query("ds < '2024-02-15'"))
    assert fb.fit(data, 90, fb.Naive()).forecast(rows[:9])["Naive"][0] == rows["y"][8]


@pytest.mark.parametrize(
    ("fitted", "given"),
    [("D", "W"), ("D", "MS"), ("D", "h"), ("D", "3D"), ("W", "D"), ("MS", "ME"), ("MS", "QS"), ("B", "D")],
)
def test_another_frequency_is_refused(fitted, given):
    with pytest.raises(fb.DataError, match="fitted on data of the frequency"):
        fb.fit(panel(2, freq=fitted), 2, fb.Naive()).forecast(panel(1, 12, given, start="2030-01-01"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"events": None}, "with the column '.*' in events, which this call lacks"),
        ({"events": FLAGS.drop(columns="promo")}, "with the column 'promo' in events"),
        ({"events": FLAGS.assign(rain=0)}, "without the column 'rain' in events"),
        ({"events": FLAGS.assign(promo="TV")}, "'promo' was a flag"),
        ({"events": FLAGS.astype({"unique_id": str})}, "ids in events are such as '0', not 0"),
        ({"events": FLAGS[FLAGS["ds"] <= DAYS[122]]}, "stops before"),
        ({"covariates": None}, "with the column 'heat' in covariates"),
        ({"covariates": NUMBERS.assign(rain=1)}, "without the column 'rain' in covariates"),
        ({"covariates": NUMBERS.assign(price=-1)}, "it was positive when"),
        ({"covariates": of(NUMBERS, 1)}, "lacks periods to forecast"),
        ({"rows": SALES.drop(columns="unique_id")}, "rows have no column 'unique_id'"),
    ],
)
def test_rows_and_tables_unlike_those_of_the_fit_are_refused(forecaster, changes, message):
    with pytest.raises(fb.DataError, match=message):
        forecaster.forecast(**{"rows": of(SALES, 0), **TABLES, **changes})


def test_a_complete_table_that_lacks_the_series_is_warned_of(forecaster):
    with pytest.warns(fb.DataWarning, match="'open'.* has no row for any of these series"):
        forecaster.forecast(of(SALES, 0), events=of(FLAGS, 1), covariates=NUMBERS)


def test_what_cannot_be_fitted_is_refused():
    with pytest.raises(fb.DataError, match="without the column 'event' in events: it had none"):
        fb.fit(SALES, 1).forecast(SALES, events={LAST: "Fair"})
    with pytest.raises(ValueError, match="External"):
        fb.fit(SALES, 1, fb.External(lambda train, h: train))
    with pytest.raises(fb.DataError, match="empty"):
        fb.fit(SALES[:0], 1)


def test_a_fit_needs_only_the_past_of_its_tables():
    forecaster = fb.fit(ROWS[ROWS["ds"] <= LAST], 7, fb.SES(0.1), events="promo", covariates="price")
    tables = {"events": ROWS[["unique_id", "ds", "promo"]], "covariates": ROWS[["unique_id", "ds", "price"]]}
    assert_frame_equal(forecaster.forecast(SALES, **tables), fb.forecast(SALES, 7, fb.SES(0.1), **tables))


def test_rows_may_be_of_any_kind_or_none(forecaster):
    polars = pytest.importorskip("polars")
    expected = forecaster.forecast(SALES, **TABLES)
    assert_frame_equal(forecaster.forecast(polars.from_pandas(SALES), **TABLES).to_pandas(), expected)
    assert_frame_equal(forecaster.forecast(fb.Panel.from_frame(SALES), **TABLES), expected)
    assert_frame_equal(forecaster.forecast(SALES.set_index(["unique_id", "ds"])["y"], **TABLES), expected)
    assert_frame_equal(
        fb.fit(polars.from_pandas(SALES), 7, fb.Auto(), level=80, **TABLES).forecast(SALES, **TABLES), expected
    )
    assert list(forecaster.forecast(SALES[:0], **TABLES)) == list(expected)


def test_many_threads_share_one(forecaster):
    expected = forecaster.forecast(SALES, **TABLES)
    with ThreadPoolExecutor(6) as pool:
        found = pool.map(lambda series: forecaster.forecast(of(SALES, series), **TABLES), range(6))
    assert_frame_equal(pd.concat(found, ignore_index=True), expected, check_exact=True)


def test_a_pickle_holds_no_data_also_after_use():
    def size(series):
        data = panel(series, 200).assign(promo=lambda rows: rows.index % 9 == 0)
        past = data[data["ds"] < "2024-07-01"]
        forecaster = fb.fit(past, 3, fb.Auto(), level=80, events="promo")
        forecaster.forecast(past, events=data.drop(columns="y"))
        return len(pickle.dumps(forecaster))

    assert size(200) < size(5) + 100


def test_a_pickle_of_another_version_is_refused_before_its_classes_are_looked_up(forecaster, monkeypatch):
    stored = pickle.dumps(forecaster).replace(b"PanelEffects", b"GoneForGood_")
    monkeypatch.setattr(fb, "__version__", "9.0")
    with pytest.raises(fb.DataError, match=r"pickled by fastbase 0\..*version 9.0. Fit it again"):
        pickle.loads(stored)


def test_it_says_what_it_is_and_a_model_says_where_to_go(forecaster):
    assert repr(forecaster) == "<Forecaster of Auto for h=7, fitted on 6 series up to 2015-04-30>"
    for call in (lambda: fb.Auto().predict(4), lambda: fb.Naive().fit(frame([1.0]))):
        with pytest.raises(AttributeError, match=r"fb\.forecast\(data, h, model\).*fb\.fit"):
            call()
