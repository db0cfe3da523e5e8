"""The guarded metrics, against their definition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastbase as fb
from tests.builders import long, quiet
from tests.metrics.twins import scale

H, SEASON = 4, 7


def mixed(seed):
    """Ordinary series of many sizes, and then a constant, an almost constant, a young and an empty one."""
    rng = np.random.default_rng(seed)
    y = rng.gamma(9, size=(9, 40)) * rng.uniform(1, 100, (9, 1))
    y[5, :-H] = 30
    y[6, :-H] = 50 + 1e-4 * rng.normal(size=40 - H)
    y[7, : -H - 3] = np.nan
    y[8] = 0
    return y


def twin_scales(history, actual, power):
    sizes = np.array([np.abs(own[np.abs(own) > 0]).mean() if np.nansum(own) else 0 for own in history])
    changes = np.array([scale(own, SEASON, 1) for own in history])
    has_scale = changes > 0
    usual_ratio = np.median(changes[has_scale] / sizes[has_scale])
    found = []
    for own, size, later in zip(history, sizes, actual, strict=True):
        usual = usual_ratio * (max(size, np.abs(later).mean()) or np.median(sizes[has_scale]))
        published = scale(own, SEASON, power) ** (1 / power)
        found.append(published if published >= usual / 100 else usual)
    return np.array(found)


@quiet
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("name", "power"), [("guarded_mase", 1), ("guarded_rmsse", 2), ("guarded_sql", 1)])
def test_arrays_and_frames_equal_the_definition(name, power, seed):
    y = mixed(seed)
    history, actual = y[:, :-H], y[:, -H:]
    errors = np.random.default_rng(seed).normal(size=actual.shape)
    expected = (np.abs(errors) ** power).mean(axis=1) ** (1 / power) / twin_scales(history, actual, power)

    median = [0.5] if name == "guarded_sql" else []
    assert_allclose(getattr(fb.metrics, name)(actual, actual + errors, *median, history, SEASON), expected)
    rows = fb.backtest(long(y), H, fb.Zero(), n_windows=1).drop(columns="Zero")
    rows["m-q-50"] = rows["y"] + errors.ravel()
    assert_allclose(fb.evaluate(rows, long(y), metrics=name, by="unique_id")[name], expected)


def test_a_leaderboard_equals_an_evaluated_backtest_and_both_name_the_tiny_scale():
    data = long(mixed(0))
    with pytest.warns(fb.DataWarning, match=r"scale of 1 series \(6\) is tiny"):
        board = fb.leaderboard(data, 1, fb.Naive(), n_windows=H, metrics="guarded_mase")
    with pytest.warns(fb.DataWarning, match=r"scale of 1 series \(6\) is tiny"):
        scores = fb.evaluate(fb.backtest(data, 1, fb.Naive(), n_windows=H), data, metrics="guarded_mase")
    assert list(board.columns) == ["model", "guarded_mase", "n"]
    assert_allclose(board["guarded_mase"], scores["guarded_mase"])


def test_without_any_scale_errors_are_relative_to_size_in_any_unit():
    for unit in (1, 1e-6):
        scores = fb.metrics.guarded_mase(unit * np.array([[10], [0]]), unit * np.array([[11], [2]]), [[10 * unit], [0]])
        assert_allclose(scores, [0.1, 0.2])
