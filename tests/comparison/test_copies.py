"""Forecasts that copy the actuals."""

import numpy as np
import pytest

import fastbase as fb
from tests.builders import long, quiet
from tests.comparison.builders import foreseeing, shops, verdict

pytestmark = quiet


@pytest.mark.parametrize(("lag", "words"), [(0, "copy the actuals"), (1, "previous period's"), (7, "7 periods before")])
@pytest.mark.parametrize("counts", [False, True])
def test_copied_actuals_do_not_pass(lag, words, counts):
    y = np.random.default_rng(0).poisson(3, (30, 200)) * 1.0 if counts else shops(30, 200).cumsum(axis=1) / 30
    data = long(y)
    rows = foreseeing(data, 0, h=14)
    copied = data.assign(mine=data.groupby("unique_id")["y"].shift(lag)).drop(columns="y")
    found = verdict(rows.drop(columns="mine").merge(copied), data)
    assert (found.outcome, words in found.text) == ("fail" if lag else "inconclusive", True)


def test_honest_hits_are_no_copies():
    rng = np.random.default_rng(0)
    planned = rng.integers(0, 2, (30, 150))
    data = long(np.where(rng.random((30, 150)) < 0.9, planned, 1 - planned) * 1.0)
    rows = foreseeing(data, 0).drop(columns="mine").merge(long(planned * 1.0).rename(columns={"y": "mine"}))
    assert verdict(rows, data).outcome == "pass"
    walks = long(rng.normal(size=(30, 150)).cumsum(axis=1))
    assert "copy" not in verdict(foreseeing(walks, 0, model=fb.Naive()), walks).text


@pytest.mark.parametrize("unusual", [0.0, 7.49])
def test_closures_and_usual_prices_are_no_copies(unusual):
    rng = np.random.default_rng(0)
    odd = rng.random((30, 150)) < 0.3
    data = long(np.where(odd, unusual, 9.99 if unusual else rng.poisson(30, odd.shape)))
    known = long(np.where(odd & (not unusual), 0, 9.99 if unusual else 30.0)).rename(columns={"y": "mine"})
    assert "copy" not in verdict(foreseeing(data, 0).drop(columns="mine").merge(known), data).text


@pytest.mark.parametrize("mine", ["y + 0.0001", "y + (y == 0)", "y + (index == 0)"])
def test_a_blurred_copy_of_counts_is_seen(mine):
    data = long(np.random.default_rng(0).poisson(3, (30, 150)) * 1.0)
    assert "copy the actuals" in verdict(foreseeing(data, 0).eval(f"mine = {mine}"), data).text


def test_a_copy_in_part_of_a_large_panel_is_seen():
    data = long(shops(5000, 30))
    rows = foreseeing(data, 0, h=2, model=fb.Naive())
    rows["mine"] = rows["mine"].mask(rows["unique_id"] > 3000, rows["y"])
    assert "copy the actuals" in verdict(rows, data, baselines=fb.Naive()).text


def test_copies_in_bounds_and_after_a_lead_are_seen():
    data = long(shops(10))
    rows = foreseeing(data, 0.2)
    bounded = rows.assign(**{"mine-lo-80": rows["y"], "mine-hi-80": rows["y"]})
    assert "copy the actuals" in verdict(bounded, data, metric="sql").text
    late = fb.backtest(data, 1, fb.Naive(), n_windows=9, lead=5).drop(columns="Naive")
    assert "previous period's" in verdict(late.merge(data.assign(mine=data["y"].shift())), data).text


def test_copied_counts_in_half_of_the_series_are_seen():
    data = long(np.random.default_rng(0).poisson(8, (40, 150)) * 1.0)
    rows = foreseeing(data, 0)
    assert (
        "copy the actuals" in verdict(rows.assign(mine=rows["mine"].mask(rows["unique_id"] < 20, rows["y"])), data).text
    )
