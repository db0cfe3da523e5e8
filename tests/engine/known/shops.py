"""Made-up shops with promotions and closures."""

import numpy as np
import pandas as pd

import fastbase as fb

DAYS = pd.date_range("2022-01-03", periods=400)
PAST, H = 386, 14
TABLE = pd.DataFrame({"ds": DAYS, "promo": np.arange(400) // 3 % 4 == 1, "closed": np.arange(400) % 23 == 22})
FACTORS = np.where(TABLE["promo"], 1.5, 1) * ~TABLE["closed"].to_numpy()


def sales(series=20, level=100.0, counts=False, factors=FACTORS, seed=0):
    rng, means = np.random.default_rng(seed), level * factors * (1 + 0.2 * (DAYS.day_of_week == 5))
    y = rng.poisson(means, (series, 400)) if counts else means * rng.lognormal(0, 0.05, (series, 400))
    return pd.DataFrame({"unique_id": np.repeat(range(series), 400), "ds": np.tile(DAYS, series), "y": y.ravel()})


def past(data):
    return data[data["ds"] < DAYS[PAST]]


def ahead(data, events, h=H, model=None, **options):
    return fb.forecast(data, h, model or fb.HistoricAverage(alias="m"), events=events, **options)["m"].to_numpy()


def forecast_of(truth, h, noise=0.01, model=None, **options):
    """The last ``h`` periods of a Series, as forecast from a noisy copy of the others."""
    history = truth.iloc[:-h] * np.random.default_rng(1).lognormal(0, noise, len(truth) - h)
    rows = fb.forecast(history, h, model or fb.Auto(), **options)
    return pd.Series(rows.iloc[:, 1].to_numpy(), truth.index[-h:])
