import io

import numpy as np
import pandas as pd
import pytest

import fastbase as fb
from tests.builders import panel

pytest.importorskip("matplotlib")

BOARD = pd.DataFrame(
    {"model": ["a", "b", "c"], "mae": [2, np.nan, 1], "bias": [-3, 2, -1], "coverage-80": [99, 79, 70], "n": 9}
)


def bars(axes):
    """From the top down: name, length and label."""
    assert axes.yaxis_inverted()
    names, labels = ([text.get_text() for text in texts] for texts in (axes.get_yticklabels(), axes.texts))
    return list(zip(names, [bar.get_width() for bar in axes.patches], labels, strict=True))


@pytest.mark.parametrize(
    ("metric", "heading", "expected"),
    [
        (None, "mae (lower is better)", [("c", 1, "1.000"), ("a", 2, "2.000"), ("b", 0, "no score")]),
        ("bias", "bias (closer to 0 is better)", [("c", -1, "-1.000"), ("b", 2, "2.000"), ("a", -3, "-3.000")]),
        (
            "coverage-80",
            "coverage-80 (closer to 80 is better)",
            [("b", 79, "79.00"), ("c", 70, "70.00"), ("a", 99, "99.00")],
        ),
    ],
)
def test_bars_run_from_best_to_worst(metric, heading, expected):
    figure = fb.plot_leaderboard(BOARD, metric)
    assert (figure.get_suptitle(), bars(figure.axes[0])) == (heading, expected)
    best, second, third = (bar.get_facecolor() for bar in figure.axes[0].patches)
    assert best != second == third


def test_each_group_gets_a_panel():
    board = fb.leaderboard(panel(series=3), 2, by="unique_id")
    figure = fb.plot_leaderboard(board)
    for axes, (name, rows) in zip(figure.axes, board.groupby("unique_id"), strict=True):
        assert axes.get_title("left") == f"unique_id: {name}"
        assert [bar[:2] for bar in bars(axes)] == list(zip(rows["model"], rows["mase"], strict=True))


def test_a_comparison_is_drawn_by_skill():
    data = panel(series=2)
    result = fb.compare(fb.backtest(data, 2, [fb.SeasonalTrend()]), data)
    figure = fb.plot_leaderboard(result)
    assert figure.get_suptitle() == "skill (higher is better)"
    assert [bar[:2] for bar in bars(figure.axes[0])] == list(
        zip(result.summary["model"], result.summary["skill"], strict=True)
    )
    assert (result.best_baseline, 0, "0.0%") in bars(figure.axes[0])


def test_a_comparison_has_its_intervals_and_marks_the_users_model():
    data = panel(series=2, length=90)
    result = fb.compare(fb.backtest(data, 2, [fb.Naive(alias="mine")], n_windows=8), data)
    [axes] = fb.plot_leaderboard(result).axes
    whiskers = [segment[:, 0] for segment in axes.collections[0].get_segments()]
    np.testing.assert_allclose(whiskers, result.summary[["skill_lo", "skill_hi"]])
    assert [each.get_text() for each in axes.get_yticklabels() if each.get_fontweight() == "bold"] == ["mine"]
    colours = pd.Series([bar.get_facecolor() for bar in axes.patches])
    assert list(result.summary["model"][~colours.duplicated(keep=False)]) == ["mine"]


def test_other_forms_of_a_board():
    polars, pyarrow = pytest.importorskip("polars"), pytest.importorskip("pyarrow")
    grouped = BOARD.assign(shop="a", note="text")[["shop", "model", "note", "mae"]]
    for board in (grouped.set_index(["shop", "model"]), polars.from_pandas(grouped), pyarrow.table(grouped)):
        assert bars(fb.plot_leaderboard(board).axes[0]) == bars(fb.plot_leaderboard(BOARD).axes[0])


def test_names_stay_text():
    odd = r"_$\oops$"
    figure = fb.plot_leaderboard(pd.DataFrame({"by": [odd], "model": odd, odd: np.nan}))
    figure.savefig(io.BytesIO(), format="raw", dpi=20)
    assert bars(figure.axes[0]) == [(odd, 0, "no score")]


@pytest.mark.parametrize(
    ("board", "metric", "error", "message"),
    [
        (BOARD, "rmse", ValueError, r"one of the board's columns \['mae', 'bias'"),
        (BOARD[:0], None, fb.DataError, "no scores"),
        (BOARD[["model"]], None, fb.DataError, "no scores"),
        (pd.concat([BOARD, BOARD]), None, fb.DataError, "several rows for one model"),
        (panel(), None, fb.DataError, "no column 'model'"),
        (pd.DataFrame({"step": range(25), "model": "a", "mae": 1}), None, ValueError, "25 groups"),
        (pd.DataFrame({"model": range(61), "mae": 1}), None, ValueError, "61 models"),
        ([1, 2], None, TypeError, "board must be"),
    ],
)
def test_bad_input(board, metric, error, message):
    with pytest.raises(error, match=message):
        fb.plot_leaderboard(board, metric)


def test_calibration_ranks_by_distance_from_its_probability():
    board = pd.DataFrame({"model": ["low", "near"], "calibration-97.5": [90.0, 99.0], "crps": [1.0, 2.0]})
    figure = fb.plot_leaderboard(board)
    assert figure.get_suptitle() == "calibration-97.5 (closer to 97.5 is better)"
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == ["near", "low"]
    assert fb.plot_leaderboard(board, "crps").get_suptitle() == "crps (lower is better)"
