"""``evaluate`` and ``leaderboard``: which rows and columns count, and in what order."""

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import fastbase as fb
from tests.builders import frame, panel, quiet


def scores(board, metric):
    return board.set_index("model")[metric].to_dict()


def test_default_metrics_and_their_order():
    data = panel()
    rows = fb.backtest(data, 3)
    assert list(fb.evaluate(rows).columns) == ["model", "mae", "rmse", "smape", "n"]
    board = fb.evaluate(rows, data)
    assert list(board.columns) == ["model", "mase", "mae", "rmse", "smape", "n", "mase_skipped"]
    assert board["mase"].is_monotonic_increasing
    with pytest.warns(fb.DataWarning, match="constant or too short"):
        board = fb.leaderboard(frame([5, 5, 5, 6]), 1, n_windows=1)
    assert list(board.columns[1:5]) == ["mae", "rmse", "smape", "mase"]


def test_bias_sorts_by_size_and_coverage_by_distance():
    rows = frame([0] * 5, under=-3.0, near=1.0, over=2.0)
    assert list(fb.evaluate(rows, metrics="bias")["model"]) == ["near", "over", "under"]
    for name, misses in (("under", 3), ("near", 1), ("over", 0)):
        rows[f"{name}-lo-80"], rows[f"{name}-hi-80"] = [1.0] * misses + [-1.0] * (5 - misses), 2.0
    assert scores(fb.evaluate(rows, metrics="coverage"), "coverage-80") == {"near": 80, "over": 100, "under": 40}
    assert list(fb.evaluate(rows, metrics="coverage")["model"]) == ["near", "over", "under"]


def test_leaving_out_hard_rows_wins_nothing():
    rows = frame([10, 90, 30, nan], honest=[11, 20, 31, 0], sly=[11, np.inf, 31, 0], empty=[10, nan, nan, 0])
    with pytest.warns(fb.DataWarning) as caught:
        board = fb.evaluate(rows, metrics="mae").set_index("model")
    assert_allclose(board.loc[["honest", "sly", "empty"]], [[1, 2], [1, 2], [nan, 0]])
    dropped, empty = sorted(str(each.message) for each in caught)
    assert dropped.startswith("1 rows of 1 series ('a') are scored for no model, because sly had")
    assert empty.startswith("empty answered under half")


def test_a_model_without_bounds_drops_no_rows():
    rows = frame([1, 5], bare=0.0, full=0.0, **{"full-lo-90": 0.0, "full-hi-90": 2.0})
    with pytest.warns(fb.DataWarning, match="bare has bounds for under half"):
        board = fb.evaluate(rows, metrics=["coverage", "mae"])
    assert_allclose(board[["coverage-90", "mae", "n"]], [[50, 3, 2], [nan, 3, 2]])


def with_quantiles(**models):
    """Two rows, whose actuals are 10 and 20. Each model gives its quantiles by percent."""
    return frame([10, 20], **{f"{name}-q-{q}": each for name, own in models.items() for q, each in own.items()})


def test_losses_use_the_quantiles_that_models_share():
    rows = with_quantiles(a={10: [8, 22], 90: [13, 30]}, b={10: [8, 22], 50: 0, 90: [13, 30]}).assign(bare=1)
    with pytest.warns(fb.DataWarning) as caught:
        board = fb.evaluate(rows, metrics=["crps", "calibration"]).set_index("model")
    assert_allclose(board[["crps", "calibration-50", "n"]], [[1.65, nan, 2], [1.65, 0, 2], [nan, nan, 2]])
    shared, lacking = (str(each.message) for each in caught)
    assert "share (0.1, 0.9), and leave out 0.5" in shared
    assert lacking.startswith("bare, a lacks a quantile")


def test_no_shared_quantile_is_an_error_with_a_remedy():
    rows = with_quantiles(a={10: 1}, b={90: 2}, c={90: 3})
    with pytest.raises(fb.DataError, match=r"a has 0.1; b has 0.9; .* models=\['b', 'c'\]"):
        fb.evaluate(rows, metrics="wql")
    assert list(fb.evaluate(rows, metrics="wql", models=["b", "c"])["model"]) == ["c", "b"]


def test_a_row_without_one_quantile_is_skipped_for_all():
    rows = with_quantiles(a={10: [8, nan], 90: [13, 30]}, b={10: 8, 90: 13})
    with pytest.warns(fb.DataWarning, match="Quantile metrics leave out 1 rows"):
        board = fb.evaluate(rows, metrics=["wql", "calibration"])
    assert_allclose(board[["wql", "n", "wql_skipped", "calibration-90_skipped"]], [[0.05, 2, 1, 0]] * 2)


def test_a_model_of_quantiles_alone():
    rows = with_quantiles(tail={90: [13, 30]}, middle={50: [11, 17], 90: [13, 30]})
    with pytest.warns(fb.DataWarning, match="tail has neither a point forecast nor a median") as caught:
        board = fb.evaluate(rows, metrics="mae")
    assert len(caught) == 1
    assert_allclose(board[["mae", "n"]], [[2, 2], [nan, 0]])
    with pytest.warns(fb.DataWarning) as caught:
        board = fb.evaluate(rows, metrics=["mae", "crps"])
    assert len(caught) == 2
    assert_allclose(board[["mae", "crps", "n"]], [[2, 1.3, 2], [nan, 1.3, 2]])
    assert list(fb.evaluate(rows, models="tail").columns[:4]) == ["model", "crps", "wql", "n"]
    board = fb.evaluate(rows.assign(ds=[3, 4]), frame([1, 3]), models="tail")
    assert_allclose(board.iloc[:, 1:4], [[0.65, 1.3, 2.6 / 30]])


def test_calibration_sorts_by_distance():
    rows = frame(range(10), **{"high-q-20": 4, "near-q-20": 2, "low-q-20": -1})
    assert list(fb.evaluate(rows, metrics="calibration")["model"]) == ["near", "low", "high"]


@pytest.mark.parametrize(
    ("asked", "metrics", "labels"),
    [
        ({"level": 80}, ["crps", "calibration"], ["crps", "calibration-10", "calibration-90"]),
        ({"level": 80, "quantiles": [0.025, 0.5, 0.975]}, ["coverage", "wql"], ["coverage-80", "wql"]),
        ({"level": 80, "quantiles": [0.025, 0.5, 0.975]}, ["winkler"], ["winkler-80"]),
        ({"quantiles": [0.025, 0.1, 0.5, 0.975]}, ["msis", "owa"], ["msis-95", "owa"]),
        ({"quantiles": 1 / 3}, ["sql", "calibration"], ["sql", "calibration-33.3333333333"]),
        ({"quantiles": 0.9}, ["mae"], ["mae"]),
    ],
)
def test_a_leaderboard_is_the_evaluation_of_a_backtest(asked, metrics, labels):
    data, options = panel(), {"models": [fb.Naive(), fb.Drift()], "intervals": "textbook", **asked}
    board = fb.leaderboard(data, 3, metrics=metrics, **options)
    assert list(board.columns[: len(labels) + 2]) == ["model", *labels, "n"]
    assert_frame_equal(board, fb.evaluate(fb.backtest(data, 3, **options), data, metrics=metrics))


def test_a_leaderboard_takes_the_deciles_if_none_are_named():
    options = {"models": fb.Naive(), "intervals": "textbook", "metrics": ["crps", "coverage"]}
    board = fb.leaderboard(panel(), 3, **options)
    assert_frame_equal(board, fb.leaderboard(panel(), 3, quantiles=np.arange(1, 10) / 10, **options))
    assert "coverage-60" in board


def test_which_columns_are_models():
    data = frame([1, 2, 4], price=3.0)
    extras = {"price": 3.0, "store": 7, "note": "x", "m-fallback": True, "m-lo-80": 0.0, "m-hi-80": 9.0}
    rows = frame([4], [3], m=3, whole=pd.array([5], dtype="Int64"), **extras)
    assert set(fb.evaluate(rows, data, by="store")["model"]) == {"m", "whole"}
    assert scores(fb.evaluate(rows, data, models="price"), "mae") == {"price": 1}


def test_actuals_and_scale_come_from_the_data_without_a_merge():
    data = frame([1, 3, 5, 100, 9])
    board = fb.evaluate(pd.DataFrame({"unique_id": "a", "ds": [4, 5, 6], "m": [98, 9, 0]}), data)
    assert (board["mase"].item(), board["n"].item()) == (0.5, 2)


def test_series_that_the_data_lacks_are_reported():
    rows = pd.concat([frame([4], [3], m=3.0), frame([4], [3], "b", m=0.0)])
    with pytest.warns(fb.DataWarning) as caught:
        board = fb.evaluate(rows, frame([1, 2, 4], kind="x"), by="kind", metrics=["mae", "mase"])
    assert any("1 series ('b') that data lacks" in str(each.message) for each in caught)
    assert_allclose(board[["mae", "mase", "mase_skipped"]], [[1, 1, 0], [4, nan, 1]])


def test_ids_of_another_type_are_an_error_not_a_row_of_nan():
    with pytest.raises(fb.DataError, match="None of the series"):
        fb.evaluate(pd.DataFrame({"unique_id": ["1"], "ds": 3, "m": 1.0}), frame([1, 2, 4], ids=1))


@pytest.mark.parametrize("freq", ["D", "ME", "B", "W-WED"])
def test_steps_without_data(freq):
    data = panel(freq=freq, length=80)
    rows = fb.backtest(data, 6, lead=2, step_size=9)
    assert_frame_equal(fb.evaluate(rows, by="step", metrics="mae"), fb.evaluate(rows, data, by="step", metrics="mae"))


def test_predictions_with_other_dtypes_match_the_data():
    data = panel()
    rows = fb.backtest(data, 3).drop(columns="y")
    other = rows.astype({"unique_id": "category", "ds": "datetime64[s]", "cutoff": str}).set_index("unique_id")
    assert_frame_equal(fb.evaluate(other, data), fb.evaluate(rows, data))


def test_weights_by_several_ids():
    rows = pd.DataFrame({"store": [1, 1, 2], "sku": list("aba"), "ds": 1, "y": 0.0, "m": [1.0, 2.0, 4.0]})
    weights = pd.Series([1, 0, 3], pd.MultiIndex.from_tuples([("a", 1), ("b", 1), ("a", 2)], names=["sku", "store"]))
    board = fb.evaluate(rows, id_col=["store", "sku"], weights=weights, metrics="mae")
    assert board["mae"].item() == 13 / 4


def test_the_scale_stops_at_each_cutoff():
    board = fb.leaderboard(frame([1, 2, 3, 13, 23]), 1, fb.Naive(), n_windows=2, metrics="mase", by="cutoff")
    assert_allclose(board["mase"], [10, 2.5])


def test_no_score_is_infinite():
    with pytest.warns(fb.DataWarning, match="2 scores are NaN"):
        board = fb.evaluate(frame([0, 0], m=[1e200, 1.0]), metrics=["wape", "mse", "mae"])
    assert_allclose(board[["wape", "mse", "mae"]], [[nan, nan, 5e199]])


@pytest.mark.parametrize("size", [1e-180, -1e-150, 1e150, -1e200])
@pytest.mark.parametrize("metric", ["mse", "rmse", "rmsse"])
def test_values_that_cannot_be_squared_are_refused(size, metric):
    data = frame(size * (np.arange(20) % 2))
    with pytest.raises(fb.DataError, match=f"{metric} cannot square"):
        fb.leaderboard(data, 1, fb.Naive(), metrics=["mae", metric])
    with pytest.raises(fb.DataError, match="rmse cannot square"):
        fb.metrics.rmse([0, size], [0, 0])
    assert_allclose(fb.leaderboard(data, 1, fb.Naive(), metrics=["mae", "mase"]).loc[0, "mae"], abs(size))


def test_data_too_short_for_any_window_says_so():
    with pytest.warns(fb.DataWarning) as caught:
        board = fb.leaderboard(frame([1, 2]), 5)
    assert list(board["n"]) == [0, 0, 0]
    assert any("windows" in str(each.message) for each in caught)


def test_a_stated_season_needs_the_calls_on_integer_time():
    data = frame(np.arange(20.0))
    with pytest.raises(ValueError, match="season_length=4"):
        fb.leaderboard(data, 2, fb.SeasonalNaive(4))
    assert fb.leaderboard(data, 2, fb.SeasonalNaive(4), season_length=4)["mase"].item() == 1
    assert fb.leaderboard(data, 2, fb.SeasonalNaive(4), metrics="mae")["mae"].item() == 4


ROWS = frame([4, 5], [3, 4], m=3.0, cutoff=2)
DATA = frame([1, 2, 4, 5])


@quiet
@pytest.mark.parametrize(
    ("rows", "data", "options", "named"),
    [
        (ROWS.drop(columns="y"), None, {}, "Pass data"),
        (ROWS.drop(columns="m"), DATA, {}, "models="),
        (ROWS, DATA, {"models": ["other"]}, "'other'"),
        (ROWS.assign(m="x"), DATA, {"models": ["m"]}, "must be numeric"),
        (ROWS.assign(y=[1, np.inf]), DATA, {}, "infinite at 4 in series 'a'"),
        (ROWS.assign(ds=3), DATA, {}, "several rows for 3 in series 'a'"),
        (ROWS.assign(cutoff=3), DATA, {}, "not after"),
        (ROWS.assign(cutoff=[2, nan]), DATA, {}, "'cutoff' is empty"),
        (ROWS.assign(ds=[6, 7]), DATA.assign(ds=[2, 4, 6, 8]), {}, "row for 7"),
        (ROWS.assign(ds=[3, 10**12]), DATA, {}, "mistyped"),
        (ROWS, DATA.assign(ds=pd.date_range("2024", periods=4)), {}, "same type"),
        (ROWS, None, {"metrics": "mase"}, "pass data"),
        (ROWS, None, {"weights": "volume"}, "pass data"),
        (ROWS, DATA, {"metrics": "r2"}, "metrics"),
        (ROWS, DATA, {"metrics": []}, "metrics"),
        (ROWS, DATA, {"metrics": "coverage"}, "level"),
        (ROWS, DATA, {"metrics": "crps"}, "needs quantiles"),
        (ROWS.assign(**{"m-q-10": "x"}), DATA, {"metrics": "crps"}, "'m-q-10' of predictions must be numeric"),
        (ROWS, DATA, {"by": "region"}, "'region'"),
        (ROWS.drop(columns="cutoff"), DATA, {"by": "cutoff"}, "cutoff"),
        (ROWS, DATA, {"weights": {"b": 1}}, "nothing for series 'a'"),
        (ROWS, DATA, {"weights": {"a": -1}}, "negative"),
    ],
)
def test_bad_input_is_named(rows, data, options, named):
    with pytest.raises(ValueError, match=named):
        fb.evaluate(rows, data, **options)


def test_date_format_settles_the_text_dates_of_predictions():
    data = frame(range(9), pd.date_range("2024-01-01", periods=9))
    rows = pd.DataFrame({"unique_id": "a", "ds": ["08/01/2024", "09/01/2024"], "cutoff": "07/01/2024", "m": 7.0})
    assert fb.evaluate(rows, data, date_format="%d/%m/%Y", metrics="mae")["mae"].item() == 0.5


@pytest.mark.parametrize("options", [{}, {"lead": 2}, {"origin": "panel"}, {"cutoffs": [20]}])
@pytest.mark.parametrize("zeros", [slice(-4, None), slice(-9, None), slice(3), slice(4), slice(2), slice(1, 30)])
def test_only_zeros_before_the_last_cutoff_choose_the_default_metrics(zeros, options):
    y = np.arange(1.0, 41)
    y[zeros] = 0
    data = pd.DataFrame({"unique_id": "a", "ds": range(1, 41), "y": y})
    seen = y[: fb.backtest(data, 6, n_windows=None if "cutoffs" in options else 1, **options)["cutoff"].max()]
    assert ("rmsse" in fb.leaderboard(data, 6, **options)) == ((seen == 0).mean() >= 0.1)


def test_without_data_zero_does_not_win_on_slow_movers():
    y = np.random.default_rng(0).poisson(0.3, 500)
    rows = pd.DataFrame({"unique_id": "a", "ds": range(500), "y": y, "zero": 0.0, "mean": 0.3})
    assert list(fb.evaluate(rows)["model"]) == ["mean", "zero"]
    assert list(fb.evaluate(rows.assign(y=y + 1))) == ["model", "mae", "rmse", "smape", "n"]


@pytest.mark.filterwarnings("ignore::fastbase.DataWarning")
def test_a_series_that_is_not_scored_has_no_say_in_the_default_metrics():
    data = pd.DataFrame(
        {"unique_id": [0] * 50 + [1] * 20, "ds": [*range(50), *range(20)], "y": [*range(1, 51), *[0] * 20]}
    )
    board = fb.leaderboard(data, 3, origin="panel")
    assert board.columns[1] == "mase"
    pd.testing.assert_frame_equal(board, fb.evaluate(fb.backtest(data, 3, origin="panel"), data))
