"""Small frames and panels that many tests need."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastbase as fb

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"

quiet = pytest.mark.filterwarnings("ignore::fastbase.DataWarning")


def frame(y, ds=None, ids="a", **columns):
    """One series, on integer time from 1 unless ``ds`` is given."""
    return pd.DataFrame({"unique_id": ids, "ds": range(1, len(y) + 1) if ds is None else ds, "y": y, **columns})


def panel(series=6, length=40, freq="D", seed=0, ragged=False, gaps=0.0, start="2024-01-01"):
    """A sorted long frame of positive, seasonal, trending series. ``gaps`` is the share of rows dropped."""
    rng = np.random.default_rng(seed)
    dates = pd.date_range(start, periods=length, freq=freq)
    t = np.arange(length)
    values = rng.uniform(20, 60, (series, 1)) + 5 * np.sin(t * 2 * np.pi / 7) + rng.uniform(0, 0.2, (series, 1)) * t
    values += rng.normal(size=(series, length))
    keep = rng.random((series, length)) >= gaps
    if ragged:
        keep &= t >= rng.integers(0, length // 2, (series, 1))
        keep &= t < length - rng.integers(0, length // 4, (series, 1))
    rows, columns = np.nonzero(keep)
    ids = np.array([f"s{i:0{len(str(series))}}" for i in range(series)], dtype=object)
    return pd.DataFrame({"unique_id": ids[rows], "ds": dates[columns], "y": values[keep]})


def public_data(name, **options):
    """A public data set that is not part of the project. The test is skipped without it."""
    if not (SHARED_DATA / name).exists():
        pytest.skip(f"{name} is not in ../shared/data")
    return pd.read_csv(SHARED_DATA / name, **options)


def one_of_each():
    """Every exported model, with its defaults."""
    needs = {fb.Adjusted: [fb.SES(0.5)], fb.Combine: [[fb.SeasonalNaive(), fb.LinearTrend()]]}
    kinds = [getattr(fb.models, name) for name in fb.models.__all__ if name != "Model"]
    return [kind(*needs.get(kind, [])) for kind in kinds]


def long(values, freq="D"):
    """A frame of the observed values of a (series, time) array."""
    series, t = np.nonzero(~np.isnan(values))
    dates = pd.date_range("2015", periods=values.shape[1], freq=freq)
    return pd.DataFrame({"unique_id": series, "ds": dates[t], "y": values[series, t]})
