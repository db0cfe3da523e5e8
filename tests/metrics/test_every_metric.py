import inspect
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy import nan
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import fastbase as fb
from fastbase.metrics import MetricName
from fastbase.metrics.base import METRICS as ALL_METRICS
from fastbase.metrics.terms import Takes
from fastbase.runtime import threads
from tests.builders import panel, quiet
from tests.metrics.twins import TWINS, group_score, scale

METRICS = {name: metric for name, metric in ALL_METRICS.items() if metric.parts == (metric,) and not metric.is_guarded}
"""The others have tests of their own."""


def test_every_metric_has_a_twin_and_an_array_function():
    assert set(METRICS) == set(TWINS)
    assert sorted(ALL_METRICS) == sorted(fb.metrics.__all__) == sorted(get_args(MetricName))


@quiet
@pytest.mark.parametrize("name", METRICS)
@settings(max_examples=10)
@given(seed=st.integers(0, 2**32), h=st.integers(1, 40))
def test_arrays_equal_the_twin(name, seed, h):
    rng = np.random.default_rng(seed)
    y, f = rng.integers(-2, 4, (2, 4, h)).astype(float)
    history = rng.integers(0, 3, (4, 9)).astype(float)
    history[0], history[1, :3] = 1, nan
    y[rng.random(y.shape) < 0.1] = f[rng.random(y.shape) < 0.1] = nan
    given = {
        "actual": y,
        "predicted": f,
        "low": f - 1,
        "high": f + 2,
        "level": 80,
        "history": history,
        "season_length": 2,
        "quantiles": [0.1, 0.9],
    }
    if METRICS[name].takes is Takes.QUANTILE:
        given["predicted"] = np.stack([f - 1, f + 2], axis=-1)
    function = getattr(fb.metrics, name)
    got = function(**{key: given[key] for key in inspect.signature(function).parameters})
    got = got[:, 0] if METRICS[name].per_quantile else got
    for row in range(4):
        rows = pd.DataFrame({"y": y[row], "f": f[row], "low": f[row] - 1, "high": f[row] + 2, "level": 80}).dropna()
        rows = rows.assign(scale1=scale(history[row], 2, 1), scale2=scale(history[row], 2, 2))
        assert_allclose(got[row], TWINS[name](rows), atol=1e-12)


@quiet
@settings(max_examples=14)
@given(
    seed=st.integers(0, 2**32),
    freq=st.sampled_from(["D", "MS", "B", "15min"]),
    by=st.sampled_from([[], ["unique_id"], ["cutoff"], ["step"], ["region"], ["step", "region"], ["cutoff", "step"]]),
    weights=st.sampled_from([None, "volume", "given"]),
    origin=st.sampled_from(["series", "panel"]),
    piece=st.sampled_from([40, 1 << 19]),
)
def test_frames_equal_the_twin(seed, freq, by, weights, origin, piece):
    rng, m = np.random.default_rng(seed), 3
    data = panel(series=5, length=24, freq=freq, seed=seed, ragged=True, gaps=0.1)
    data["y"] = data["y"].where(rng.random(len(data)) > 0.15, 0).where(data["unique_id"] != "s1", 4)
    data["region"] = np.where(data["unique_id"] < "s2", "north", "south")
    dates = pd.date_range("2024-01-01", periods=24, freq=freq)
    wide = data.pivot(index="ds", columns="unique_id", values="y").reindex(dates)
    given_weights = pd.Series(rng.uniform(0, 2, wide.shape[1]), wide.columns)
    models = [fb.Naive(), fb.Drift()]
    reading = {"season_length": m, "freq": freq}
    running = {"n_windows": 4, "step_size": 2, "lead": 1, "level": 80, "origin": origin, **reading}
    running["intervals"] = "textbook"
    scoring = {"metrics": list(METRICS), "by": by, "weights": given_weights if weights == "given" else weights}

    rows = fb.backtest(data, 3, models, **running)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(threads, "PIECE", piece)
        got = fb.evaluate(rows.sample(frac=1, random_state=0), data, **scoring, **reading)
        assert_frame_equal(fb.leaderboard(data, 3, models, **running, **scoring), got, rtol=1e-9)

    first_cutoffs = rows.groupby("unique_id")["cutoff"].min()
    volume = pd.Series({key: wide[key][:cutoff].abs().sum() for key, cutoff in first_cutoffs.items()})
    by_id = {None: given_weights * 0 + 1, "volume": volume, "given": given_weights}[weights]
    histories = [wide[key][:cutoff].to_numpy() for key, cutoff in zip(rows["unique_id"], rows["cutoff"], strict=True)]
    rows = rows.assign(
        scale1=[scale(each, m, 1) for each in histories],
        scale2=[scale(each, m, 2) for each in histories],
        step=dates.searchsorted(rows["ds"]) - dates.searchsorted(rows["cutoff"]),
        region=np.where(rows["unique_id"] < "s2", "north", "south"),
        level=80,
    ).dropna(subset=["y", "Naive", "Drift"])
    bounded = rows[["Naive-lo-80", "Drift-lo-80"]].notna().all(axis=1)
    for score in got.to_dict("records"):
        model, own = score["model"], rows[(rows[by] == [score[name] for name in by]).all(axis=1)]
        own = own.assign(f=own[model], low=own[f"{model}-lo-80"].where(bounded), high=own[f"{model}-hi-80"])
        assert score["n"] == len(own)
        assert score["mape_skipped"] == (own["y"] == 0).sum()
        assert score["mase_skipped"] == own["scale1"].isna().sum()
        assert score["winkler-80_skipped"] == score["wql_skipped"] == own["low"].isna().sum()
        for name, metric in METRICS.items():
            label = f"{name}-{10 if metric.per_quantile else 80}" if metric.is_numbered else name
            assert_allclose(score[label], group_score(name, own, by_id), atol=1e-9)


def arguments_of(name, series=30):
    """Whole numbers without gaps, so that no series is odd and every type holds them exactly."""
    rng = np.random.default_rng(0)
    actual, point, history = (rng.integers(1, 99, (series, width)).astype(float) for width in (5, 5, 12))
    is_quantile = ALL_METRICS[name].takes is Takes.QUANTILE
    given = {
        "actual": actual,
        "predicted": np.stack([point - 1, point + 2], axis=-1) if is_quantile else point,
        "low": point - 1,
        "high": point + 2,
        "history": history,
        "level": 80,
        "quantiles": [0.1, 0.9],
    }
    wanted = inspect.signature(getattr(fb.metrics, name)).parameters
    return {key: value for key, value in given.items() if key in wanted}


@pytest.mark.parametrize("name", ALL_METRICS)
@pytest.mark.parametrize(
    "stored", [np.float32, np.int16, np.asfortranarray, lambda values: np.repeat(values, 2, axis=1)[:, ::2]]
)
def test_pieces_and_the_storage_of_an_array_change_no_score(name, stored, monkeypatch):
    function, arguments = getattr(fb.metrics, name), arguments_of(name)
    expected = function(**arguments)
    monkeypatch.setattr(threads, "PIECE", 160)
    changed = {key: stored(value) for key, value in arguments.items() if isinstance(value, np.ndarray)}
    assert_allclose(function(**arguments | changed), expected, rtol=1e-12)


@pytest.mark.parametrize("name", ALL_METRICS)
@pytest.mark.parametrize("infinity", [np.inf, -np.inf])
def test_an_infinite_value_is_found_in_any_input(name, infinity, monkeypatch):
    monkeypatch.setattr(threads, "PIECE", 160)
    arguments = arguments_of(name)
    for key in [key for key, value in arguments.items() if isinstance(value, np.ndarray)]:
        spoiled = arguments[key].copy()
        spoiled[17, 3] = infinity
        with pytest.raises(fb.DataError, match=f"{key} is infinite in row 17, column 3"):
            getattr(fb.metrics, name)(**arguments | {key: spoiled})


def test_owa_is_relative_to_naive2():
    data = panel(length=60)
    models = [fb.Naive2(), fb.Drift()]
    board = fb.leaderboard(data, 5, models, metrics=["smape", "mase", "owa"]).set_index("model")
    relative = board[["smape", "mase"]] / board.loc["Naive2", ["smape", "mase"]]
    assert_allclose(board["owa"], relative.mean(axis=1))
    alone = fb.evaluate(fb.backtest(data, 5, [fb.Drift()]), data, metrics="owa")
    assert alone["owa"].item() == pytest.approx(board.loc["Drift", "owa"])
    assert fb.metrics.owa([4, 6], [4, 5], history=[1, 2, 3]) == pytest.approx(
        (100 / 11 / (100 / 7 + 100 / 3) + 1 / 4) / 2
    )


def test_quantiles_come_as_a_models_dict_or_on_the_last_axis():
    history, actual = np.split(np.random.default_rng(0).normal(size=(3, 30)), [24], axis=1)
    made = fb.Naive().forecast(history, 6, level=80, quantiles=[0.3, 0.5], intervals="textbook")
    quantiles, stacked = [0.9, 0.1, 0.3], np.stack([made["hi-80"], made["lo-80"], made["q-30"]], axis=-1)
    errors = actual[..., None] - stacked
    losses = 2 * np.maximum(errors * quantiles, errors * (np.array(quantiles) - 1))
    for predicted in (made, stacked, dict(zip(quantiles, stacked.transpose(2, 0, 1), strict=True))):
        assert_allclose(fb.metrics.crps(actual, predicted, quantiles), losses.mean(axis=(1, 2)))
        assert_allclose(fb.metrics.calibration(actual, predicted, quantiles), 100 * (errors <= 0).mean(axis=1))
    assert_allclose(fb.metrics.crps(actual, made["q-50"], 0.5), fb.metrics.mae(actual, made["q-50"]))
    assert fb.metrics.calibration([1, 2], [1, 1], 0.5) == 50


def test_a_position_needs_all_the_quantiles_of_a_loss():
    predicted = np.array([[8, 14], [nan, 99]])
    assert fb.metrics.crps([10, 20], predicted, [0.25, 0.75]) == 1.5
    assert fb.metrics.wql([10, 20], predicted, [0.25, 0.75]) == 0.15
    assert list(fb.metrics.calibration([10, 200], predicted, [0.25, 0.75])) == [0, 50]
    assert predicted[1, 1] == 99


def test_arrays_say_what_they_skip():
    with pytest.warns(fb.DataWarning, match="1 values of 1 series .row 1."):
        assert list(fb.metrics.mape([[1, 2], [0, 4]], [[1, 2], [3, 5]])) == [0, 25]
    with pytest.warns(fb.DataWarning, match="undefined"):
        assert np.isnan(fb.metrics.wape([0, 0], [1, 2]))
    with pytest.warns(fb.DataWarning, match="undefined"):
        assert np.isnan(fb.metrics.mse([1], [-1e200]))


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda: fb.metrics.mae([[1, 2]], [[1, 2, 3]]), "predicted has shape"),
        (lambda: fb.metrics.mae([1, np.inf], [1, 2]), "actual is infinite"),
        (lambda: fb.metrics.mase([[1], [2]], [[1], [2]], [[1, 2]]), "history has 1"),
        (lambda: fb.metrics.mase([1], [1], [1, 2], season_length=0), "season_length"),
        (lambda: fb.metrics.winkler([1], [0], [2], 0.8), "level"),
        (lambda: fb.metrics.winkler([1], [0], [2], [80, 95]), "level"),
        (lambda: fb.metrics.crps([1, 2], [[1, 2, 3], [1, 2, 3]], [0.1, 0.9]), r"call for \(2, 2\)"),
        (lambda: fb.metrics.crps([1, 2], [[1, 2], [1]], [0.1, 0.9]), "rectangular"),
        (lambda: fb.metrics.crps([1], [[np.inf]], [0.1]), "predicted is infinite"),
        (lambda: fb.metrics.crps([1], {"q-10": [1]}, [0.1, 0.9]), "no quantile at 0.9"),
        (lambda: fb.metrics.crps([1], [[1, 2]], [0.1, 0.1]), "distinct"),
        (lambda: fb.metrics.crps([1], [[]], []), "one or more"),
        (lambda: fb.metrics.crps([1], [[1]], [90]), "0.9, not 90"),
    ],
)
def test_bad_arrays_are_named(call, named):
    with pytest.raises(ValueError, match=named):
        call()
