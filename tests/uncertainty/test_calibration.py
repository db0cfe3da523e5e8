import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastbase as fb
from tests.builders import frame, panel, quiet


def scale(y):
    return 0.4 * np.abs(np.diff(y)).mean() + 0.6 * np.abs(np.diff(y[-5:])).mean()


@pytest.mark.parametrize("lead", [0, 2])
def test_equals_a_slow_conformal_quantile(lead):
    rng, h = np.random.default_rng(0), 3
    series = [size * rng.normal(size=n).cumsum() for size, n in ((1, 50), (100, 64), (0.01, 30), (5, 10))]
    data = pd.concat(frame(y, ids=i) for i, y in enumerate(series))
    got = fb.backtest(data, h, fb.Naive(), n_windows=1, lead=lead, level=80, intervals="calibrated")
    histories = [y[: -h - lead] for y in series]
    for step in range(1, h + 1):
        errors = sorted(
            abs(y[t] - y[t - step - lead]) / scale(y[: t - step - lead + 1])
            for y in histories
            for t in range(2 + step + lead, len(y))
            if len(y) - 1 - t <= 0.4 * len(y)
        )
        quantile = errors[int(np.ceil((len(errors) + 1) * 0.8)) - 1]
        widths = (got["Naive-hi-80"] - got["Naive"])[step - 1 :: h]
        assert_allclose(widths, [quantile * scale(y) for y in histories], rtol=0.004)


def test_it_is_the_default_only_without_a_formula():
    data = panel(length=80)
    default, calibrated = (
        fb.forecast(data, 2, [fb.Naive(), fb.SES()], level=80, intervals=each) for each in (None, "calibrated")
    )
    assert default["SES-hi-80"].equals(calibrated["SES-hi-80"])
    assert not np.allclose(default["Naive-hi-80"], calibrated["Naive-hi-80"])


def test_too_few_errors_give_nan_and_a_warning():
    with pytest.warns(fb.DataWarning, match="too few errors"):
        got = fb.forecast(panel(series=1, length=30), 2, fb.SES(), level=[80, 95])
    assert got["SES-hi-80"].notna().all()
    assert got["SES-hi-95"].isna().all()


def test_a_short_series_borrows_from_the_panel():
    data = panel(length=80)
    data = pd.concat([data, data.tail(3).assign(unique_id="new")])
    new = fb.forecast(data, 10, fb.Auto(), level=[50, 80, 95]).query("unique_id == 'new'")
    nested = ["Auto-lo-95", "Auto-lo-80", "Auto-lo-50", "Auto", "Auto-hi-50", "Auto-hi-80", "Auto-hi-95"]
    assert (np.diff(new[nested], axis=1) > 0).all()


@quiet
@pytest.mark.parametrize("model", [fb.Naive(), fb.Auto()], ids=repr)
def test_heavy_tails_are_covered(model):
    steps = np.random.default_rng(1).standard_t(3, size=(600, 60)) * np.geomspace(0.01, 100, 600)[:, None]
    data = fb.Panel.from_wide(pd.DataFrame(steps.cumsum(axis=1).T))
    board = fb.leaderboard(data, 4, model, level=[80, 95], intervals="calibrated", metrics="coverage")
    assert board["coverage-80"].item() == pytest.approx(80, abs=2.5)
    assert board["coverage-95"].item() == pytest.approx(95, abs=1.5)


@quiet
def test_steps_count_from_the_last_observation():
    walks = np.random.default_rng(0).normal(size=(1500, 81)).cumsum(axis=1)
    history = walks[:, :-1].copy()
    history[:400, -25:] = np.nan
    got = fb.SES().forecast(history, 1, level=95)
    assert fb.metrics.coverage(walks[:400, -1], got["lo-95"][:400, 0], got["hi-95"][:400, 0]) > 90


@quiet
def test_two_equal_values_do_not_earn_bounds_of_zero_width():
    history = np.random.default_rng(0).normal(size=(50, 40))
    history[:2], history[0, :-2] = 5, np.nan
    got = fb.SES().forecast(history, 1, level=95)
    assert_allclose((got["hi-95"] - got["lo-95"])[:2, 0], [np.nan, 0])
