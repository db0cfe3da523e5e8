"""Predictions as other libraries write them."""

import pandas as pd
import pytest

import fastbase as fb
from fastbase.frames.model_columns import ModelColumns

PROPHET = [
    f"{name}{side}"
    for name in ("trend", "yhat", "additive_terms", "Christmas Day", "weekly", "price", "multiplicative_terms")
    for side in ("_lower", "_upper", "")
]


def read(names, models=None):
    """By model: its point column, and its quantiles' columns by probability. The data has y, price and 0.7."""
    frame = pd.DataFrame(1.0, index=[0], columns=["y", *names])
    found = ModelColumns.of(frame, models, ["y", "price", "0.7"])
    return {
        model: (found.points.get(model), {p: name for (own, p), name in found.quantiles.items() if own == model})
        for model in found.names
    }


@pytest.mark.parametrize(
    ("low", "high"),
    [
        ("m-q-10", "m-q-90"),
        ("m-ql0.1", "m-ql0.9"),
        ("m_ql0.10000000149011612", "m_ql0.8999999761581421"),
        ("m-lo-80", "m-hi-80.0"),
        ("m_lower", "m_upper"),
        ("0.1", "0.9"),
        (0.1, 0.9),
    ],
)
@pytest.mark.parametrize("models", [None, "m"])
def test_every_spelling_of_a_quantile(low, high, models):
    assert read([low, "m", high], models) == {"m": ("m", {0.1: low, 0.9: high})}
    assert read(["m", high], models) == {"m": ("m", {0.9: high})}


@pytest.mark.parametrize(
    ("names", "models", "expected"),
    [
        (["m-q-97.5"], None, {"m": (None, {0.975: "m-q-97.5"})}),
        (["m-q-50", "n-hi-90"], "m", {"m": ("m-q-50", {0.5: "m-q-50"})}),
        (["y-q-10"], None, {"y": (None, {0.1: "y-q-10"})}),
        (["m", "m-q-100", "m-lo-0.95"], None, {"m": ("m", {})}),
        (["m", "m-median"], None, {"m": ("m", {0.5: "m-median"})}),
        (["m-median", "m-lo-80"], None, {"m-median": ("m-median", {0.1: "m-lo-80", 0.5: "m-median"})}),
        (["m-median", "m-lo-80"], "m", {"m": ("m-median", {0.1: "m-lo-80", 0.5: "m-median"})}),
        (["m", "m-median", "m-median-q-5"], None, {"m": ("m", {}), "m-median": ("m-median", {0.05: "m-median-q-5"})}),
        (["0.5", "0.9"], None, {"predictions": ("0.5", {0.5: "0.5", 0.9: "0.9"})}),
        (["0.9"], "predictions", {"predictions": (None, {0.9: "0.9"})}),
        (["0.1", "0.2", "0.3"], ["0.1", "0.2"], {"0.1": ("0.1", {}), "0.2": ("0.2", {})}),
        (["a", "b", "0.9"], "b", {"b": ("b", {0.9: "0.9"})}),
        (["a", "b", "0.9"], ["a", "b"], {"a": ("a", {}), "b": ("b", {})}),
        (["a", "a-q-5", "b", "0.9"], ["a", "b"], {"a": ("a", {0.05: "a-q-5"}), "b": ("b", {0.9: "0.9"})}),
        (["m", "0.7", "price", "price-lo-80", "y_lower"], None, {"m": ("m", {})}),
        (["price", "price-lo-80"], "price", {"price": ("price", {0.1: "price-lo-80"})}),
        (["m_lower"], None, {"m_lower": ("m_lower", {})}),
        ([*PROPHET, "cap", "m"], None, {"yhat": ("yhat", {0.1: "yhat_lower", 0.9: "yhat_upper"}), "m": ("m", {})}),
        (
            ["yhat", "yhat_lower", "m", "m_lower"],
            None,
            {"yhat": ("yhat", {0.1: "yhat_lower"}), "m": ("m", {0.1: "m_lower"})},
        ),
    ],
)
def test_which_columns_are_whose(names, models, expected):
    assert read(names, models) == expected


def test_bare_quantiles_beside_several_models_are_ambiguous():
    with pytest.raises(fb.DataError, match=r"several models .* \(a, b\)\. Name theirs, as in models=\['a'\]"):
        read(["a", "b", "0.1"])


def test_a_name_without_columns_is_no_model():
    with pytest.raises(fb.DataError, match="no column 'n'"):
        read(["m-q-10", "0.9"], "n")


@pytest.mark.parametrize(
    "names",
    [
        ["timesfm", "timesfm-q-0.1", "timesfm-q-0.9"],
        ["m", "m-q-0.1", "m-q-0.9"],
        ["m", "m_q0.100", "m_q0.900"],
        ["pred", "q_0.1", "q_0.9", "fold", "lower_bound", "upper_bound"],
    ],
)
def test_timesfm_darts_and_skforecast(names):
    assert read(names) == {names[0]: (names[0], {0.1: names[1], 0.9: names[2]})}


def test_our_own_small_percentages_stay_percentages():
    assert list(read(["m", "m-q-0.1", "m-q-0.9", "m-q-50"])["m"][1]) == [0.5, 0.009, 0.001]
    assert list(read(["m", "m-q-0.1"])["m"][1]) == [0.001]


def test_prophet_without_bounds():
    names = ["trend", "Christmas Day", "additive_terms", "weekly", "multiplicative_terms", "yhat", "other"]
    assert list(read(names)) == ["yhat", "other"]


def test_folds_and_the_parameters_of_a_distribution_are_no_models():
    names = ["fold", "A", "A-loc", "A-scale", "A-df", "B-median", "B-mu-1", "B-std-1", "large-scale"]
    rows = pd.DataFrame({"unique_id": "a", "ds": [1, 2], "y": 3.0} | dict.fromkeys(names, 1.0))
    assert list(fb.evaluate(rows)["model"]) == ["A", "B-median", "large-scale"]
    assert list(fb.evaluate(rows, models="A-loc")["model"]) == ["A-loc"]
    assert list(fb.evaluate(rows[["unique_id", "ds", "y", "fold"]].assign(**{"q_0.5": 2.0}))["mae"]) == [1]
