from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastbase as fb
from fastbase.models import auto, scores
from fastbase.models.batch import Batch
from fastbase.models.closures import closed_positions
from fastbase.models.trials import TRIALS, Trials, sample_origins
from tests.builders import frame, long, panel, quiet
from tests.models.robust_twins import is_closed
from tests.models.twins import TWINS, smooth


def latest_stops(y, h):
    spacing = min(max(len(y) // (2 * TRIALS), 1), h)
    earlier = {*spacing * np.arange(1, TRIALS + 1), min(max(h // 4, 1), spacing)}
    return sorted(len(y) - each for each in earlier if len(y) - each >= 2)


def sampled_stops(y, h):
    batch = replace(Batch.of_rows(y[None]), h=h)
    return sample_origins(batch, np.array([float(TRIALS)]))[1]


def noise_share(y):
    return min(min(np.nanmean((y[lag:] - y[:-lag]) ** 2) for lag in (1, 4) if lag < len(y)) / 2 / np.nanmean(y**2), 1)


def trial_errors(y, candidates, h, stop):
    """By period and candidate."""
    periods = [t for t in range(stop, min(stop + h, len(y))) if not np.isnan(y[t])]
    points = np.array([[TWINS[type(each)](each, y[:stop], t)[0] for each in candidates] for t in periods])
    return y[periods, None] - np.where(np.isnan(points), points[:, :1], points) if periods else np.empty((0, 0))


def slow_scores(y, candidates, h, stops):
    """The scores, the best error, and the numbers of trials and of their periods."""
    trials = [errors for stop in stops if len(errors := trial_errors(y, candidates, h, stop))]
    if not trials:
        return np.zeros(len(candidates)), 0, 0, 0
    periods = sum(map(len, trials))
    losses = sum((each**2).sum(axis=0) + 10 * noise_share(y) * len(each) * each.mean(axis=0) ** 2 for each in trials)
    errors = np.sqrt(losses / periods)
    return np.log(np.minimum(errors / errors.min(), scores.WORST)), errors.min(), len(trials), periods


def test_weights_equal_a_slow_twin():
    rng, h = np.random.default_rng(0), 5
    candidates = [fb.Naive(), fb.Drift(), fb.HistoricAverage(), fb.SeasonalNaive(4), fb.LinearTrend(), fb.SES(0.4)]
    series = [20 + rng.normal(size=n).cumsum() + rng.normal(size=n) for n in (40, 25, 13, 5, 31)]
    series[0][[33, 36]] = np.nan
    got = fb.choices(pd.concat(frame(y, ids=i) for i, y in enumerate(series)), h, fb.Auto(candidates))
    for weights, y in zip(got.to_numpy()[:, 1:], series, strict=True):
        seen = [each[: len(y)] for each in series]
        panel_scores = [slow_scores(each, candidates, h, sampled_stops(each, h)) for each in seen]
        votes = [trials * sales / (sales + 4) for _, _, trials, sales in panel_scores]
        pooled = np.average([each[0] for each in panel_scores], axis=0, weights=votes)
        own, best, _, periods = slow_scores(y, candidates, h, latest_stops(y, h))
        trust = scores.MOST_TRUST * periods / (periods + 4 + 80 * noise_share(y))
        fresh = np.sqrt((trial_errors(y, candidates, h, latest_stops(y, h)[-1]) ** 2).mean(axis=0))
        bar = scores.TOLERATED * (fresh.min() + noise_share(y) * best + fresh.max() / 1000)
        shrunk = trust * own + (1 - trust) * pooled + scores.PENALTY / 3 * np.maximum(np.log(fresh / bar), 0)
        expected = np.zeros(len(candidates))
        expected[np.argsort(shrunk)[: len(auto.SHARES)]] = auto.SHARES
        expected *= np.clip(1 - (shrunk - shrunk.min()) / auto.MARGIN, 0, 1)
        assert_allclose(weights, expected / expected.sum(), atol=1e-6)


@pytest.mark.parametrize(("m", "long_season", "n"), [(1, None, 50), (12, None, 8), (7, 364, 2500), (24, 168, 900)])
def test_the_default_candidates_do_the_same_when_passed_under_other_names(m, long_season, n):
    rng = np.random.default_rng(0)
    values = rng.poisson(np.geomspace(0.2, 200, 12)[:, None] * (1 + np.arange(n) % m) / m, (12, n))
    default = fb.Auto(season_length=m, long_season=long_season)
    renamed = [replace(each, alias=f"candidate {i}") for i, each in enumerate(default.members)]
    expected = default.forecast(values, 9, level=80)
    for name, got in replace(default, candidates=renamed).forecast(values, 9, level=80).items():
        assert_array_equal(got, expected[name])


@quiet
def test_the_forecast_is_what_choices_shows():
    data = panel(length=60, ragged=True)
    weights = fb.choices(data, 5).set_index("unique_id")
    rows = fb.forecast(data, 5, [fb.Auto(), *fb.Auto(season_length=7, long_season=364).members]).set_index("unique_id")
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
    model = fb.Auto([fb.Naive(), fb.SES(), fb.HistoricAverage(), fb.SeasonalNaive()])
    assert_allclose(
        fb.choices(pd.concat([sparse, smooth]), 7, model).set_index("unique_id").loc[sparse["unique_id"].unique()],
        fb.choices(sparse, 7, model).iloc[:, 1:],
    )
    board = fb.leaderboard(sparse, 7, [fb.Auto(), fb.HistoricAverage(), fb.Naive()], metrics="rmsse").set_index("model")
    assert board.loc["Auto", "rmsse"] < 1.03 * board.loc["HistoricAverage", "rmsse"] < board.loc["Naive", "rmsse"]


@pytest.mark.parametrize("h", [1, 3])
def test_a_short_horizon_does_not_take_slow_movers_for_zero(h):
    got = fb.Auto(season_length=7).forecast(np.random.default_rng(0).poisson(0.1, (300, 400)), h)
    assert np.sqrt(np.mean((got - 0.1) ** 2)) < 0.1


@pytest.mark.parametrize("model", [fb.Auto(season_length=7), fb.ETS(7), fb.ARIMA(7), fb.PooledLinear(7)], ids=repr)
def test_a_gross_error_some_weeks_back_is_left_out(model):
    values = 100 + 20 * np.sin(np.arange(400) * 2 * np.pi / 7) + np.random.default_rng(0).normal(0, 5, (100, 400))
    values[np.arange(100), -3 - np.arange(100)] = 9999
    assert abs(model.forecast(values, 14) - 100).max() < 35


def test_fading_demand_is_not_forecast_below_zero():
    sales = [9.0, 8, 0, 7, 6, 0, 5, 4, 0, 3, 0, 2, 0, 1, 0, 0]
    assert fb.LinearTrend().forecast(sales, 6).min() < 0
    assert fb.Auto([fb.LinearTrend()]).forecast(sales, 6).min() == 0


def test_a_falling_series_that_never_was_negative_is_not_forecast_to_be():
    falling = np.linspace(100, 3, 40)
    assert fb.Auto().forecast(falling, 12).min() == 0
    assert fb.Auto().forecast(falling - 5, 12).min() < -20


def test_a_long_history_shares_one_fit_between_its_trials():
    y, h = 50 + np.random.default_rng(0).normal(size=200).cumsum(), 3
    batch = replace(Batch.of_rows(y[None]), h=h)
    trials = Trials.latest(batch, 1)
    assert (list(trials.batch.stops), len(trials.batch.starts)) == ([188, 191, 194, 197, 199, 200], 1)
    assert len(Trials.latest(batch, 52).batch.starts) == 6
    alphas = np.linspace(0.01, 0.99, 9801)
    alpha = alphas[smooth(y, alphas)[1].argmin()]
    assert_allclose(
        fb.SES().points(trials.batch)[:, 0], [smooth(y[:stop], alpha)[0] for stop in trials.batch.stops], rtol=1e-5
    )
    assert_allclose(fb.Theta(4).points(trials.batch)[-1], fb.Theta(4).forecast(y, h))


@pytest.mark.parametrize("h", [1, 3, 16])
@pytest.mark.parametrize("lead", [0, 2])
def test_nothing_is_sold_on_a_closed_day_and_no_less_on_the_others(h, lead):
    t = np.arange(280)
    demand = np.random.default_rng(0).negative_binomial(0.6, 0.2, (150, 280)) * 1.0
    rows, always = (
        fb.backtest(long(each), h, fb.Auto(), n_windows=7, step_size=1, lead=lead)
        for each in (demand * (t % 7 != 5), demand)
    )
    closed = (rows["ds"] - pd.Timestamp("2015")).dt.days % 7 == 5
    assert (rows["Auto"][closed] == 0).all()
    assert rows["Auto"][~closed].mean() == pytest.approx(always["Auto"].mean(), rel=0.06)


def test_an_hourly_shop_is_closed_at_night_and_on_sundays():
    hours = pd.date_range("2024-01-01", periods=24 * 7 * 10, freq="h")
    is_open = (hours.hour >= 8) & (hours.hour < 20) & (hours.day_of_week < 6)
    sales = np.random.default_rng(0).poisson(6, len(hours)) * is_open
    got = fb.forecast(frame(sales, hours), 168, fb.Auto())["Auto"]
    assert list(got > 0) == list(is_open[:168])


def test_closed_positions_equal_a_twin():
    rng, m, lead = np.random.default_rng(0), 5, 2
    y = rng.poisson(3, 120) * ((np.arange(120) % m != 1) | (np.arange(120) < 30)) * (np.arange(120) % m != 3) * 1.0
    y[rng.random(120) < 0.1] = np.nan
    stops = np.arange(1, 125)
    got = closed_positions(Batch(y, np.array([0]), np.array([120]), np.array([0, 124]), stops, 1, lead), m)
    expected = [[is_closed(y[:stop], m, stop + lead + j) for j in range(m)] for stop in stops]
    assert_array_equal(got, expected)
    assert got[-1].sum() == 2


def test_sparse_sales_are_not_taken_for_closed_days():
    sales = np.random.default_rng(0).poisson(np.geomspace(0.05, 2, 400)[:, None], (400, 140)) * 1.0
    assert closed_positions(Batch.of_rows(sales), 7).any(axis=1).mean() <= 0.01


@pytest.mark.parametrize(("freq", "long_season", "h"), [("D", 364, 28), ("B", 260, 20), ("h", 168, 48)])
def test_the_calendar_gives_a_second_season(freq, long_season, h):
    rng, t = np.random.default_rng(0), np.arange(4 * long_season)
    data = long(100 + 0.02 * t + 20 * rng.random(long_season)[t % long_season] + rng.normal(size=(20, len(t))), freq)
    assert fb.leaderboard(data, h, fb.Auto(), metrics="mae")["mae"].item() < 1.3
    assert fb.choices(data, h).filter(regex=f"{long_season}|Pooled").sum(axis=1).min() > 0.99
    assert not any(str(long_season) in name for name in fb.choices(data, h, season_length=3))


def test_the_default_candidates_forget_the_far_past():
    y = 50 + np.random.default_rng(0).normal(size=6000)
    far = np.where(np.arange(6000) < 6000 - 2048, y + 1000, y)
    assert_allclose(fb.Auto().forecast(far, 3), fb.Auto().forecast(y, 3), atol=0.5)
    assert_allclose(fb.Auto([fb.HistoricAverage()]).forecast(far, 1), far.mean())
    data = long(np.array([y, far]))
    rows = fb.backtest(data, 2, fb.Auto(season_length=1), n_windows=2, step_size=4500)
    for cutoff, window in rows.groupby("cutoff"):
        assert_allclose(window["Auto"], fb.forecast(data[data["ds"] <= cutoff], 2, fb.Auto(season_length=1))["Auto"])
