"""A verdict says what the baselines knew, and what they did not see."""

import re

import numpy as np
import pytest

import fastbase as fb
from tests.builders import long
from tests.comparison.builders import shops, verdict


@pytest.fixture(scope="module")
def informed():
    """Sales that follow a promotion and a price, and a model that knows both but is 12% too high."""
    rng = np.random.default_rng(0)
    data = long(shops(8))
    data["promo"] = (rng.random(len(data)) < 0.2).astype(int)
    data["price"] = rng.uniform(2, 4, len(data))
    data["region"] = np.where(data["unique_id"] < 4, "north", "south")
    data["y"] *= (1 + data["promo"]) * 3 / data["price"]
    rows = fb.backtest(data, 7, fb.Zero(), n_windows=6).drop(columns="Zero")
    return rows.assign(mine=1.12 * rows["y"]), data


def test_following_the_advice_turns_an_unfair_pass_into_a_fail(informed):
    found = verdict(*informed)
    assert found.outcome == "pass"
    assert "The baselines knew only the history. They did not see promo and price, which vary in time" in found.text
    advice = {name: [column] for name, column in re.findall(r"(\w+)=\['(\w+)'\]", found.text)}
    assert advice == {"events": ["promo"], "covariates": ["price"]}

    fair = verdict(*informed, **advice)
    assert fair.outcome == "fail"
    assert fair.text.endswith("The baselines knew the history, the events in promo and the numbers in price.")


def test_a_table_counts_as_seen_and_the_calendar_is_named(informed):
    rows, data = informed
    text = verdict(rows, data, events=data[["unique_id", "ds", "promo"]], calendar=True).text
    assert "knew the history, the events in promo and the calendar. They did not see price, which varies" in text
    assert text.endswith("add covariates=['price'].")


COLUMNS = {
    "names on a few days": (lambda data: data["region"].where(data.index % 50 == 7), "events"),
    "categories": (lambda data: data["ds"].dt.day_name().astype("category"), "events"),
    "one flag in the last row": (lambda data: data.index == data.index[-1], "events"),
    "counts": (lambda data: data["ds"].dt.day, "covariates"),
    "a number for each series": (lambda data: data["unique_id"] * 1.5, None),
    "empty for some series": (lambda data: data["unique_id"].where(data["unique_id"] > 3), None),
    "dates": (lambda data: data["ds"], None),
    "dates as text": (lambda data: data["ds"].astype(str), None),
    "lists": (lambda data: data["promo"].map(lambda each: [each]), None),
}


@pytest.mark.parametrize("kind", ["sorted", "shuffled", "arrow"])
@pytest.mark.parametrize(("make", "argument"), COLUMNS.values(), ids=COLUMNS)
def test_a_column_is_named_if_it_varies_in_time_and_could_be_passed(informed, make, argument, kind):
    rows, data = informed
    data = data.assign(other=make(data)).drop(columns=["promo", "price"])
    if kind != "sorted":
        data = data.sample(frac=1, random_state=0)
    if kind == "arrow":
        data = pytest.importorskip("pyarrow").table(data.reset_index(drop=True))
    text = verdict(rows, data, baselines=fb.Naive()).text
    assert text.endswith(f"pass {argument}=['other']." if argument else "The baselines knew only the history.")


def test_the_parts_of_the_time_are_not_unseen(informed):
    parts = ["year", "month", "day"]
    rows, data = informed
    dates = data["ds"].dt
    data = data[["unique_id", "y"]].assign(year=dates.year, month=dates.month, day=dates.day)
    assert verdict(rows, data, time_col=parts, baselines=fb.Naive()).text.endswith("knew only the history.")
