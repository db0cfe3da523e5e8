import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastbase as fb
from fastbase.models import auto
from fastbase.models.batch import Batch
from fastbase.models.sampling import sample_origins
from tests.builders import frame, panel, quiet
from tests.models.twins import TWINS


def latest_stops(y, h):
    spacing = min(max(len(y) // (2 * auto.TRIALS), 1), h)
    return [stop for stop in len(y) - spacing * np.arange(1, auto.TRIALS + 1) if stop >= 2]


def sampled_stops(y, h):
    batch = Batch(y, np.array([0]), np.array([len(y)]), np.array([0, 1]), np.array([len(y)]), h)
    return sample_origins(batch, np.array([float(auto.TRIALS)]))[1]


def slow_scores(y, candidates, h, stops):
    squares, trials = np.zeros(len(candidates)), 0
    for stop in stops:
        periods = [t for t in range(stop, min(stop + h, len(y))) if not np.isnan(y[t])]
        trials += bool(periods)
        for t in periods:
            points = np.array([TWINS[type(each)](each, y[:stop], t)[0] for each in candidates])
            squares += (np.where(np.isnan(points), points[0], points) - y[t]) ** 2
    return (np.log(np.minimum(np.sqrt(squares / squares.min()), auto.WORST)) if trials else squares), trials


def test_weights_equal_a_slow_twin():
    rng, h = np.random.default_rng(0), 3
    candidates = [fb.Naive(), fb.Drift(), fb.HistoricAverage(), fb.SeasonalNaive(4), fb.LinearTrend(), fb.SES(0.4)]
    series = [20 + rng.normal(size=n).cumsum() + rng.normal(size=n) for n in (40, 25, 13, 5, 31)]
    series[0][[33, 36]] = np.nan
    got = fb.choices(pd.concat(frame(y, ids=i) for i, y in enumerate(series)), h, fb.Auto(candidates))
    for weights, y in zip(got.to_numpy()[:, 1:], series, strict=True):
        seen = [each[: len(y)] for each in series]
        scores, trials = zip(*(slow_scores(each, candidates, h, sampled_stops(each, h)) for each in seen), strict=True)
        pooled = np.average(scores, axis=0, weights=trials)
        own, count = slow_scores(y, candidates, h, latest_stops(y, h))
        trust = auto.TRUST * count / auto.TRIALS
        shrunk = trust * own + (1 - trust) * pooled
        expected = np.zeros(len(candidates))
        expected[np.argsort(shrunk)[: len(auto.SHARES)]] = auto.SHARES
        expected *= np.clip(1 - (shrunk - shrunk.min()) / auto.MARGIN, 0, 1)
        assert_allclose(weights, expected / expected.sum(), atol=1e-6)


def test_the_forecast_is_what_choices_shows():
    data = panel(length=60, ragged=True)
    weights = fb.choices(data, 5).set_index("unique_id")
    rows = fb.forecast(data, 5, [fb.Auto(), *fb.Auto(season_length=7).members]).set_index("unique_id")
    assert_allclose(weights.sum(axis=1), 1)
    assert_allclose(rows["Auto"], (rows[weights.columns] * weights.loc[rows.index]).sum(axis=1))


@quiet
@pytest.mark.parametrize("model", [fb.Auto(), fb.Auto([fb.Drift(), fb.SeasonalNaive()])], ids=repr)
def test_one_observation_is_enough(model):
    data = panel()
    data = pd.concat([data, data.head(1).assign(unique_id="one", y=7.0)])
    got = fb.forecast(data, 9, model, origin="panel").query("unique_id == 'one'")
    assert_allclose(got["Auto"], 7)


def test_intermittent_series_are_not_swayed_by_smooth_ones():
    rng = np.random.default_rng(0)
    sparse = panel(series=30, length=120).assign(y=lambda each: rng.poisson(0.3, len(each)))
    smooth = panel(series=100, length=120)
    assert_allclose(
        fb.choices(pd.concat([sparse, smooth]), 7).set_index("unique_id").loc[sparse["unique_id"].unique()],
        fb.choices(sparse, 7).iloc[:, 1:],
    )
    board = fb.leaderboard(sparse, 7, [fb.Auto(), fb.HistoricAverage(), fb.Naive()], metrics="rmsse").set_index("model")
    assert board.loc["Auto", "rmsse"] < 1.03 * board.loc["HistoricAverage", "rmsse"] < board.loc["Naive", "rmsse"]


def test_fading_demand_is_not_forecast_below_zero():
    sales = [9.0, 8, 0, 7, 6, 0, 5, 4, 0, 3, 0, 2, 0, 1, 0, 0]
    assert fb.LinearTrend().forecast(sales, 6).min() < 0
    assert fb.Auto([fb.LinearTrend()]).forecast(sales, 6).min() == 0
