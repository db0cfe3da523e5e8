import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastbase as fb
from tests.builders import panel, quiet


def backtest(data, h=4, noise=0.3, **options):
    """A user's backtest: the actuals plus a little noise, and a poor model."""
    rows = fb.backtest(data, h, fb.Naive(), **{"n_windows": 6, **options}).drop(columns="Naive")
    errors = np.random.default_rng(0).normal(size=len(rows))
    return rows.assign(good=rows["y"].fillna(0) + noise * errors, poor=rows["y"].fillna(0) + 9 * errors)


def summary(result):
    return result.summary.set_index("model")


@quiet
@pytest.mark.parametrize("metric", ["mase", "guarded_rmsse", "mae", "wape", "smape", "owa"])
@pytest.mark.parametrize("options", [{}, {"origin": "panel"}, {"lead": 2, "step_size": 3}])
def test_scores_are_those_of_a_backtest_of_the_baselines(metric, options):
    data = panel(series=9, length=150, ragged=True, gaps=0.03)
    mine = backtest(data, **options)
    baselines = [fb.SeasonalNaive(), fb.Drift(), fb.Auto()]
    result = fb.compare(mine.sample(frac=1, random_state=0), data, metric=metric, baselines=baselines, weights="volume")
    both = fb.backtest(data, 4, baselines, n_windows=6, **options).assign(good=mine["good"], poor=mine["poor"])
    expected = fb.evaluate(both, data, metrics=metric, weights="volume").set_index("model")[metric]
    got = summary(result)
    assert_allclose(got["score"], expected[got.index])
    assert result.best_baseline == expected.drop(["good", "poor"]).idxmin()
    assert_allclose(got["skill"], 1 - got["score"] / expected[result.best_baseline], atol=1e-12)
    assert (got["left_out"] == 0).all()
    known = got.dropna()
    assert ((known["skill_lo"] <= known["skill"]) & (known["skill"] <= known["skill_hi"])).all()


def test_verdicts():
    data = panel(length=90)
    result = fb.compare(backtest(data), data)
    assert (result.metric, result.models, result.n_series, result.n_rows) == ("guarded_mase", ["good", "poor"], 6, 144)
    assert result.beats_baselines("good", min_skill=0.5)
    assert not result.beats_baselines("good", min_skill=0.95)
    assert not result.beats_baselines("poor")
    assert list(summary(result).loc[["good", "poor"], "share_won"]) == [1, 0]
    assert summary(result).loc["good", "p_value"] < 0.005
    assert "good beats the baselines" in str(result)
    assert "poor is worse than a baseline" in result._repr_html_()
    with pytest.raises(ValueError, match="'good', 'poor'"):
        result.beats_baselines("mine")
    with pytest.raises(ValueError, match="fraction"):
        result.beats_baselines("good", 5)


def test_names_stay_text_in_a_notebook():
    data = panel(length=90)
    assert "<b>" not in fb.compare(backtest(data).rename(columns={"good": "<b>"}), data)._repr_html_()


def test_one_window_on_next_to_no_history_is_inconclusive():
    data = panel(length=6)
    result = fb.compare(backtest(data, n_windows=1), data, baselines=fb.Naive())
    assert summary(result).loc["good", ["skill_lo", "skill_hi", "p_value"]].isna().all()
    assert result.verdict("good").outcome == "inconclusive"
    assert "history is too short" in str(result)


@quiet
@pytest.mark.parametrize("options", [{}, {"origin": "panel"}])
@pytest.mark.parametrize("drop", ["unique_id == 's2'", "unique_id == 's2' and y > y.median()", "index % 9 == 0"])
@pytest.mark.parametrize("absent", [True, False])
def test_rows_left_out_are_counted(options, drop, absent):
    data = panel(length=120, ragged=True, seed=3)
    mine = backtest(data, n_windows=12, **options).drop(columns="poor")
    hidden = mine.eval(drop) | (mine.index == mine.index[mine["unique_id"] == "s2"][0])
    result = fb.compare(mine[~hidden] if absent else mine.assign(good=mine["good"].mask(hidden)), data)
    assert summary(result).loc["good", "left_out"] == (hidden & mine["y"].notna()).sum()
    assert not result.beats_baselines("good")
    assert result.beats_baselines("good", allow_missing=True)


@quiet
def test_a_holdout_must_be_declared():
    data = panel(length=60, ragged=True)
    mine = backtest(data, n_windows=1)
    with pytest.raises(fb.DataError, match="holdout=True"):
        fb.compare(mine.drop(columns="cutoff"), data)
    result = fb.compare(mine.drop(columns=["cutoff", "y"]), data, holdout=True)
    pd.testing.assert_frame_equal(result.summary, fb.compare(mine, data).summary)
    partial = fb.compare(mine.drop(columns="cutoff").drop(index=[0, 5, 8, 9, 10, 11]), data, holdout=True)
    assert summary(partial).loc["good", "left_out"] == 6


def test_mostly_zero_data_is_scored_on_rmsse_against_zero():
    data = panel(length=90)
    data["y"] *= np.random.default_rng(0).random(len(data)) < 0.3
    result = fb.compare(backtest(data).rename(columns={"poor": "Naive"}), data)
    assert result.metric == "guarded_rmsse"
    assert {"Zero", "Naive", "Naive (baseline)"} <= set(summary(result).index)


def test_breakdowns():
    data = panel(length=90).assign(region=lambda each: each["unique_id"] < "s2")
    mine = backtest(data)
    mine["good"] += mine["unique_id"].map({"s1": 5.0, "s4": 50.0}).fillna(0)
    result = fb.compare(mine, data, baselines=fb.SeasonalNaive())
    both = fb.backtest(data, 4, fb.SeasonalNaive(), n_windows=6).assign(good=mine["good"], poor=mine["poor"])
    for by in ("step", "cutoff", "unique_id", "region", ["region", "step"]):
        got, expected = result.by(by), fb.evaluate(both, data, by=by, metrics="mase")
        assert list(got["model"]) == list(expected["model"])
        assert_allclose(got["score"], expected["mase"])
        assert (got.query("model == 'SeasonalNaive'")["skill"] == 0).all()
    assert list(result.losses("good")["unique_id"]) == ["s4", "s1"]


@quiet
def test_the_baselines_forecast_once_whatever_the_gaps_and_groups(monkeypatch):
    data = panel(length=90).assign(region=lambda each: each["unique_id"] < "s2")
    rows, calls, predict = backtest(data, n_windows=3).eval("champion = y + 5"), [], fb.Drift.write_points
    for i, name in enumerate(["good", "poor", "champion"]):
        rows.loc[i, name] = np.nan
    monkeypatch.setattr(fb.Drift, "write_points", lambda *given: calls.append(predict(*given)))
    result = fb.compare(rows, data, baselines=[fb.Drift(), "champion"])
    sizes = [len(result.by(by)) for by in ("step", "cutoff", "unique_id", "region", "ds", ["region", "step"])]
    assert (len(calls), sizes) == (1, [4 * groups for groups in (4, 3, 6, 2, 12, 8)])
    assert pickle.loads(pickle.dumps(result)).by("ds").equals(result.by("ds"))


@pytest.mark.parametrize("n_windows", [1, 3])
@pytest.mark.parametrize("through", [True, False])
@pytest.mark.parametrize("transform", [np.log, lambda y: (y - y.mean()) / y.std(), lambda y: 1000 * y])
def test_actuals_on_another_scale_are_refused(n_windows, through, transform):
    data = panel(length=90).eval("y = y + 100")
    rows = fb.backtest(data.assign(y=transform(data["y"])), 4, fb.Naive(alias="mine"), n_windows=n_windows)
    with pytest.raises(fb.DataError, match="same scale"):
        fb.compare(rows, data if through else data[data["ds"] <= rows["cutoff"].max()])


def test_neuralforecast_columns_and_interval_metrics():
    data = panel(length=90)
    mine = backtest(data).drop(columns="poor").rename(columns={"good": "N-median"}).set_index("unique_id")
    for level in (80, 90):
        mine[f"N-lo-{level}.0"], mine[f"N-hi-{level}.0"] = mine["N-median"] - 0.5, mine["N-median"] + 0.5
    result = fb.compare(mine, data, metric="winkler-90")
    assert (result.metric, result.models) == ("winkler-90", ["N-median"])
    assert result.beats_baselines()
    with pytest.raises(ValueError, match="'winkler-80' or 'winkler-90'"):
        fb.compare(mine, data, metric="winkler")


def quantile_backtest(data):
    """A sharp model that has two quantiles and no point forecast."""
    rows = backtest(data)
    return rows.assign(**{"m-q-20": rows["good"] - 0.3, "m-q-90": rows["good"] + 0.4}).drop(columns=["good", "poor"])


@pytest.mark.parametrize("metric", [None, "crps", "wql"])
def test_the_baselines_forecast_the_users_quantiles(metric):
    data, baselines = panel(length=90), [fb.SeasonalNaive(), fb.Drift()]
    mine = quantile_backtest(data)
    result = fb.compare(mine, data, metric=metric, baselines=baselines)
    assert result.metric == (metric or "guarded_sql")
    both = fb.backtest(data, 4, baselines, n_windows=6, quantiles=[0.2, 0.9]).join(mine.filter(like="m-q"))
    assert_allclose(result.summary["score"], fb.evaluate(both, data, metrics=result.metric)[result.metric])
    assert result.beats_baselines()
    assert set(result.by("step")["n"]) == {36}


@quiet
def test_a_row_without_one_quantile_is_left_out():
    data = panel(length=90)
    mine = quantile_backtest(data).assign(bare=1.0)
    mine.loc[:2, "m-q-90"] = np.nan
    result = fb.compare(mine, data, metric="wql")
    assert list(summary(result).loc[["m", "bare"], "left_out"]) == [3, 144]
    assert (result.n_rows, result.beats_baselines("m"), result.beats_baselines("bare")) == (141, False, False)
    assert result.beats_baselines("m", allow_missing=True)
    assert list(summary(fb.compare(mine, data)).loc[["m", "bare"], "left_out"]) == [144, 0]


def test_the_page_draws_the_quantiles_of_a_model_without_a_point(tmp_path):
    data = panel(series=1, length=90)
    mine = quantile_backtest(data)
    fb.compare(mine.assign(**{"m-q-20": 0.0}), data).to_html(tmp_path / "page.html")
    figure = (tmp_path / "page.html").read_text("utf-8").partition("<figure>")[2]
    assert figure.count('<g class="model-0">') == 2
    assert 'd=""' not in figure


@quiet
def test_perfect_forecasts_give_no_infinities():
    data = panel(length=90).assign(y=lambda each: each["ds"].dt.day_of_week * 1.0)
    mine = backtest(data, noise=0)
    result = fb.compare(mine, data, metric="mae")
    assert not np.isinf(summary(result).select_dtypes(float)).any(axis=None)
    assert [result.verdict(name).outcome for name in ("good", "poor")] == ["fail", "fail"]
    assert fb.compare(mine, data, metric="mae", baselines=fb.Naive()).beats_baselines("good", 0.95)


@quiet
@pytest.mark.parametrize(
    ("change", "options", "named"),
    [
        (lambda rows: rows, {"metric": "bias"}, "lower is not better"),
        (lambda rows: rows, {"metric": "coverage-80"}, "lower is not better"),
        (lambda rows: rows, {"metric": "calibration"}, "lower is not better"),
        (lambda rows: rows, {"metric": "crps"}, "needs quantiles"),
        (lambda rows: rows, {"metric": "winkler"}, "needs intervals"),
        (lambda rows: rows, {"metric": "r2"}, "r2"),
        (lambda rows: rows, {"baselines": []}, "baselines"),
        (lambda rows: rows.assign(unique_id=rows["unique_id"] + "x"), {}, "unique_id"),
        (lambda rows: rows.iloc[:0], {}, "no row"),
        (lambda rows: rows.assign(y=np.log(rows["y"])), {}, "same scale"),
        (lambda rows: rows.assign(y=np.nan, ds=rows["ds"] + pd.Timedelta(99, "D")), {}, "has an actual"),
        (lambda rows: rows.assign(cutoff=rows["cutoff"] - pd.Timedelta(99, "D")), {}, "No row could be scored"),
    ],
)
def test_bad_input_is_named(change, options, named):
    data = panel(length=90)
    with pytest.raises(ValueError, match=named):
        fb.compare(change(backtest(data)), data, **options)


@quiet
def test_rows_cannot_hide_behind_their_actuals_or_bounds():
    data = panel(length=90)
    mine = backtest(data).drop(columns="poor")
    hard = (mine["cutoff"] == mine["cutoff"].max()) & (mine["unique_id"] < "s2")
    training = data[data["ds"] <= mine["cutoff"].max()]
    assert summary(fb.compare(mine.assign(good=mine["good"].mask(hard)), training)).loc["good", "left_out"] == 8
    blanked = mine.assign(y=mine["y"].mask(hard), good=mine["good"].mask(hard, 1000))
    assert summary(fb.compare(blanked, data)).loc["good", "skill"] < 0
    bounded = mine.assign(**{"good-lo-80": mine["good"].mask(hard) - 1, "good-hi-80": mine["good"] + 1})
    assert summary(fb.compare(bounded, data, metric="winkler")).loc["good", "left_out"] == 8


@quiet
def test_the_verdict_says_when_rows_have_no_score():
    data = panel(length=90)
    data.loc[data["unique_id"] == "s0", "y"] = 0
    assert "120 of 144 rows" in fb.compare(backtest(data), data, metric="mape").verdict("good").text


def test_data_after_the_last_cutoff_reaches_no_baseline():
    data = panel(length=90)
    mine = backtest(data)
    future = pd.concat([data, panel(length=200, start="2024-03-31")])
    future["y"] = future["y"].where(future["ds"] <= mine["cutoff"].max(), 0)
    with pytest.warns(fb.DataWarning, match="24 actuals of 6 series"):
        pd.testing.assert_frame_equal(fb.compare(mine, future).summary, fb.compare(mine, data).summary)


@quiet
def test_young_series_and_one_odd_gap_cost_no_verdict():
    data = panel(series=10, length=200)
    young = data[(data["unique_id"] < "s04") | (data["ds"] >= "2024-06-14")]
    assert fb.compare(backtest(young, 7, n_windows=5), young).beats_baselines("good")
    cutoffs = pd.Timestamp("2024-02-01") + pd.to_timedelta([0, 2, 30, 61, 90, 122, 155], "D")
    assert fb.compare(backtest(data, 7, n_windows=None, cutoffs=cutoffs), data).beats_baselines("good")


def test_one_series_on_another_scale_is_refused_and_so_are_quantiles():
    data = panel(length=90)
    rows = backtest(data)
    with pytest.raises(fb.DataError, match="series 's4', and most rows of that series"):
        fb.compare(rows.assign(y=rows["y"].mask(rows["unique_id"] == "s4", 1000 * rows["y"])), data)
    rows = quantile_backtest(data.eval("y = 10 * y"))
    with pytest.raises(fb.DataError, match="same scale"):
        fb.compare(rows, data[data["ds"] <= rows["cutoff"].unique()[1]])


@quiet
def test_a_few_revised_series_are_refused_in_no_partition():
    dd = pytest.importorskip("dask.dataframe")
    data = panel(length=90)
    rows = backtest(data).eval("y = y * (1 + 0.05 * (unique_id == 's0'))", engine="python")
    assert fb.compare(dd.from_pandas(rows, 6), dd.from_pandas(data, 6)).n_rows == len(rows)
