"""Averages over series, groups that vary by row, and ranks over tasks. pandas is the slow twin."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import fastbase as fb
from fastbase.runtime.sums import merged
from tests.builders import panel, quiet

DATA = panel(series=8, ragged=True)
ROWS = fb.backtest(DATA, 4, fb.Drift(alias="m"), n_windows=3, step_size=2)
ROWS["promo"] = np.random.default_rng(0).choice(np.array(["on", None]), len(ROWS))
WEIGHTS = pd.Series([1, 2, 0, 3, 1, 1, 4, 2], DATA["unique_id"].unique())


def twin(rows, average, weights):
    rows = rows.assign(e=(rows["m"] - rows["y"]).abs(), n=1).eval("e2 = e * e")
    sums = rows.groupby("unique_id")[["e", "e2", "y", "n"]].sum()
    sums = sums.loc[sums.index.repeat(1 if weights is None else weights[sums.index])]
    each, whole = (
        [part["e"] / part["n"], np.sqrt(part["e2"] / part["n"]), 100 * part["e"] / part["y"]]
        for part in (sums, sums.sum())
    )
    return {"pooled": whole, "median": [x.median() for x in each], "mean": [each[0].mean(), each[1].mean(), whole[2]]}[
        average
    ]


@quiet
@pytest.mark.parametrize("by", [[], ["ds"], ["promo"], ["promo", "cutoff", "ds"]])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("average", ["mean", "median", "pooled"])
def test_each_average_in_each_group(average, weights, by):
    rows = ROWS[ROWS["unique_id"] != "s2"] if by else ROWS
    options = {"metrics": ["mae", "rmse", "wape"], "by": by, "weights": weights, "average": average}
    got = fb.evaluate(rows.sample(frac=1, random_state=0), **options)
    groups = [each for _, each in rows.groupby(by, dropna=False)] if by else [rows]
    assert_allclose(got[options["metrics"]], [twin(each, average, weights) for each in groups])
    assert list(got["n"]) == list(map(len, groups))


@quiet
@pytest.mark.parametrize("average", ["mean", "median", "pooled"])
def test_a_leaderboard_by_date_equals_evaluate(average):
    options = {"metrics": ["rmsse", "owa", "wql"], "by": "ds", "average": average}
    rows = fb.backtest(DATA, 3, lead=1, level=80)
    assert_frame_equal(fb.leaderboard(DATA, 3, lead=1, level=80, **options), fb.evaluate(rows, DATA, **options))


def test_a_comparison_by_a_column_of_the_rows():
    result = fb.compare(ROWS, DATA, baselines=fb.Naive(), metric="mae")
    for by in ("promo", "ds"):
        got = result.by(by).query("model == 'm'")
        assert_allclose(got["score"], fb.evaluate(ROWS, metrics="mae", by=by)["mae"])


def test_an_unknown_average():
    with pytest.raises(ValueError, match="average must be one of"):
        fb.evaluate(ROWS, average="mode")


@pytest.mark.parametrize("count", [1, 32, 1100])
def test_parts_merge_in_order(count):
    assert merged(([i] for i in range(count)), lambda parts: [i for part in parts for i in part]) == list(range(count))


def scores(tasks=40):
    values = np.random.default_rng(0).integers(0, 6, (tasks, 4)) * [1.0, 2, 3, 400]
    return pd.DataFrame(values, columns=pd.Index(["a", "Naive", "b", "c"], name="model")).rename_axis("task")


def stacked(wide):
    return wide.stack().rename("mae").reset_index()


def test_ranks_equal_their_definitions():
    wide = scores()
    got = fb.rank(stacked(wide), "mae", over="task").set_index("model")
    assert got["mean_rank"].is_monotonic_increasing
    for name, own in wide.items():
        others = wide.drop(columns=name)
        ratios = (own / wide["Naive"]).clip(0.01, 100).mask(own == wide["Naive"], 1)
        wins = (others.gt(own, axis=0) + others.eq(own, axis=0) / 2).to_numpy().mean()
        expected = [wide.rank(axis=1)[name].mean(), wins, 1 - np.exp(np.log(ratios).mean())]
        assert_allclose(got.loc[name, ["mean_rank", "win_rate", "skill"]], expected, atol=1e-12)
        normal = 1 - np.exp(np.log(ratios).mean() + np.array([1.96, -1.96]) * np.log(ratios).sem())
        assert_allclose(1 - got.loc[name, ["skill_lo", "skill_hi"]], 1 - normal, rtol=0.15)
    # Demšar (2006), table 5: the critical value for four models is 2.569.
    assert_allclose(got["rank_hi"] - got["rank_lo"], 2.569 * np.sqrt(4 * 5 / (6 * 40)), rtol=1e-3)


def test_ranks_do_not_depend_on_the_order_or_the_kind_of_frame():
    table = stacked(scores())
    shuffled = pl.from_pandas(table.sample(frac=1, random_state=0))
    assert_frame_equal(fb.rank(shuffled, "mae", over="task").to_pandas(), fb.rank(table, "mae", over=["task"]))


def test_bias_ranks_by_size_and_a_task_without_any_score_is_left_out():
    table = pd.DataFrame({"task": [1, 1, 2, 2], "model": ["Naive", "m"] * 2, "bias": [-4, 1, np.nan, np.nan]})
    with pytest.warns(fb.DataWarning, match="1 tasks.*first 2"):
        assert fb.rank(table, "bias", over="task").loc[0, ["model", "skill"]].tolist() == ["m", 0.75]


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda table: table.drop(index=6), {}, "no mae for 'b' on 1 "),
        (lambda table: table.assign(mae=table["mae"].mask(table.index == 6)), {}, "no mae for 'b' on 1 "),
        (lambda table: pd.concat([table, table[6:7]]), {}, "more than one mae for 'b' on 1"),
        (lambda table: table.assign(mae=-1), {}, "negative"),
        (lambda table: table[table["model"] != "Naive"], {}, "baseline="),
        (lambda table: table[table["model"] == "Naive"], {}, "two models"),
        (lambda table: table, {"baseline": "z"}, "no model 'z'"),
        (lambda table: table, {"over": "dataset"}, "no column 'dataset'"),
    ],
)
def test_what_cannot_be_ranked_is_named(change, options, words):
    with pytest.raises(fb.DataError, match=words):
        fb.rank(change(stacked(scores())), "mae", **{"over": "task", **options})


def test_the_plot_shows_each_interval():
    table = fb.rank(stacked(scores()), "mae", over="task")
    [axes] = fb.plot_ranks(table[::-1]).axes
    assert [label.get_text() for label in axes.get_yticklabels()] == list(table["model"])
    assert_allclose(np.array(axes.collections[0].get_segments())[:, :, 0], table[["rank_lo", "rank_hi"]])
    with pytest.raises(fb.DataError, match="what rank returns"):
        fb.plot_ranks(stacked(scores()))
