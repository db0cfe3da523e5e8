import pandas as pd
import pytest
from numpy import nan
from pandas.testing import assert_frame_equal, assert_series_equal

import fastbase as fb
from tests.builders import frame, panel, quiet


@pytest.mark.parametrize("freq", ["h", "B", "ME"])
def test_halves_are_the_users_own_rows_in_order(freq):
    data = panel(ragged=True, freq=freq).astype({"y": "float32", "unique_id": "category"}).assign(price=7)
    train, test = fb.split(data.sample(frac=1, random_state=0), 4)
    assert_frame_equal(test, data.groupby("unique_id", observed=True).tail(4))
    assert_frame_equal(train, data.drop(test.index))


def test_h_counts_periods_and_not_rows():
    with pytest.warns(fb.DataWarning, match="no row") as caught:
        train, test = fb.split(frame([1, 2, 3, 5], [1, 2, 3, 5]), 3)
    assert (list(train["ds"]), list(test["ds"]), len(caught)) == ([1, 2], [3, 5], 1)


def test_trailing_nan_is_in_neither_half():
    with pytest.warns(fb.DataWarning, match="2 missing values after") as caught:
        train, test = fb.split(frame([nan, 2, 3, nan, nan]), 1)
    assert (list(train["ds"]), list(test["ds"]), len(caught)) == ([1, 2], [3], 1)


def test_a_short_series_is_all_test():
    with pytest.warns(fb.DataWarning, match=r"\('b'\) had no more than h"):
        train, test = fb.split(pd.concat([frame([1, 2, 3]), frame([7, 8], ids="b")]), 2)
    assert (list(train["y"]), list(test["y"])) == ([1], [2, 3, 7, 8])


@pytest.mark.parametrize("index", [[], ["ds"], ["unique_id", "ds"], ["note", "ds"]])
@pytest.mark.parametrize("dtype", ["Int32", "float32"])
def test_zero_rows_are_added_and_dtypes_kept(index, dtype):
    def build(y, ds, ids, note):
        rows = frame(pd.array(y, dtype=dtype), ds, list(ids), note=pd.array(note, dtype="string"))
        return rows.set_index(index) if index else rows

    data = build([None, 1, 2, 3, 4, 5], [0, 2, 4, 5, 4, 6], "aaaabb", list("uvwxyz"))
    train, test = fb.split(data, 2, gaps="zero", freq=1)
    assert_frame_equal(train, build([None, 1, 0, 2, 4], [0, 2, 3, 4, 4], "aaaab", ["u", "v", None, "w", "y"]))
    assert_frame_equal(test, build([3, 0, 0, 5], [5, 6, 5, 6], "aabb", ["x", None, None, "z"]))


def test_text_dates_come_back_as_dates_since_a_half_may_be_ambiguous():
    train, _ = fb.split(frame([1, 2, 3], ["11/01/2024", "12/01/2024", "13/01/2024"]), 1)
    assert fb.forecast(train, 1, [fb.Naive()])["ds"].item() == pd.Timestamp("2024-01-13")


def test_a_series_gives_series():
    sales = pd.Series([1, 2, 3], pd.DatetimeIndex(["2024-01-01", "2024-01-02", "2024-01-03"]))
    for half, expected in zip(fb.split(sales, 1), (sales[:2], sales[2:]), strict=True):
        assert_series_equal(half, expected)


@quiet
@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_a_panel_gives_panels_that_match_a_backtest(zone):
    data = panel(ragged=True, gaps=0.1, start="2024-03-01")
    data["ds"] = data["ds"].dt.tz_localize(zone)
    train, test = fb.split(fb.Panel.from_frame(data), 5)
    rows = fb.backtest(data, 5, n_windows=1)
    assert_frame_equal(fb.forecast(train, 5), rows.drop(columns=["cutoff", "y"]))
    assert list(test.to_frame()["y"].dropna()) == list(rows["y"].dropna())
