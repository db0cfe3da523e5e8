"""What ``Holt``, ``ETS``, ``Adjusted`` and ``Combine`` promise beyond their twins."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize

import fastbase as fb
from fastbase.models.batch import Batch
from tests.builders import panel, quiet
from tests.models import ets_twin
from tests.models.twins import TWINS


def test_the_search_comes_close_to_an_optimiser():
    rng = np.random.default_rng(0)
    y = 50 + (rng.normal(0, 0.2, 120).cumsum() + rng.normal(0, 0.7, 120)).cumsum() + rng.normal(size=120)
    form = (y, ets_twin.LINEAR, np.zeros(1), False, np.ones(120))
    best = minimize(
        lambda x: ets_twin.run(*form, x[:1], x[0] * x[1], 0, 1)[0].item(), [0.5, 0.1], bounds=[(0.01, 1)] * 2
    )
    assert ets_twin.fit(*form, 1.0)[0] < 1.002 * best.fun


@pytest.mark.parametrize("m", [12, 52, 168])
@pytest.mark.parametrize("shift", [0, -100, -103], ids=["positive", "around zero", "negative"])
def test_ets_finds_a_season_of_any_length_and_sign_across_gaps(m, shift):
    rng, t = np.random.default_rng(m), np.arange(6 * m)
    truth = 100 + shift + 3 * np.sin(2 * np.pi * t / m) + t / m / 4
    history = np.where(rng.random(5 * m) < 0.03, np.nan, truth[: 5 * m] + rng.normal(0, 0.1, 5 * m))
    assert_allclose(fb.ETS(m).forecast(history, m), truth[5 * m :], atol=0.4)


@quiet
@pytest.mark.parametrize("history", [[7.0], [np.nan, 7.0, np.nan], [7.0, 7.0], [7.0] * 40])
def test_one_observation_is_enough(history):
    for model in (fb.ETS(), fb.ETS(12), fb.Holt(), fb.Holt(damped=True)):
        assert_allclose(model.forecast(history, 3), 7)


def test_a_long_replay_shares_the_fit_at_a_power_of_two():
    t, stops = np.arange(700), np.array([200, 300, 500, 690])
    y = (50 + np.random.default_rng(0).normal(size=700).cumsum()) * (1 + 0.2 * (t % 4 == 1))
    batch = Batch(y, np.array([0]), np.array([700]), np.array([0, 4]), stops, 3, replay=True)
    for got, stop, fitted in zip(fb.ETS(4).points(batch), stops, [200, 256, 256, 512], strict=True):
        twin = ets_twin.average_of_forms(y[:fitted], 4, y[fitted:stop])
        assert_allclose(got, [twin(stop + j) for j in range(3)], rtol=1e-6)


def test_a_damped_trend_levels_off():
    steps = np.diff(fb.Holt(damped=True).forecast(np.arange(30.0), 20))
    assert_allclose(steps[1:] / steps[:-1], 0.98, atol=0.005)


def test_naive2_is_the_adjusted_naive():
    rows = fb.backtest(panel(length=60), 9, [fb.Naive2(), fb.Adjusted(fb.Naive())], level=80)
    assert_array_equal(rows.filter(like="Naive2"), rows.filter(like="Adjusted"))


@quiet
def test_a_long_season_is_smoothed_as_a_short_one_is():
    data, model = panel(series=1, length=90, gaps=0.1), fb.SeasonalSES(17, 0.4, alias="m")
    y = data.set_index("ds")["y"].asfreq("D").to_numpy()
    assert_allclose(fb.fitted(data, model)["m"], [TWINS[fb.SeasonalSES](model, y[:t], t)[0] for t in range(len(y))])


@quiet
def test_a_combination_with_auto_is_the_mean_of_its_parts():
    rows = fb.backtest(panel(ragged=True), 5, [fb.Combine([fb.Auto(), fb.ETS()]), fb.Auto(), fb.ETS()])
    assert_allclose(rows["Combine"], (rows["Auto"] + rows["ETS"]) / 2)
