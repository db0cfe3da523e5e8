"""Agreement with statsforecast, where it is installed."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastbase as fb
from benchmarks.peers import shared_models
from tests.builders import panel, public_data

pytestmark = pytest.mark.filterwarnings("ignore")
with warnings.catch_warnings(action="ignore"):
    statsforecast = pytest.importorskip("statsforecast")


@pytest.mark.parametrize("name", shared_models(12))
def test_car_parts(name):
    ours, theirs, fitted = shared_models(12)[name]
    parts = public_data("carparts.csv", index_col=0).dropna(axis=1).to_numpy(dtype=float).T
    parts, future = parts[:, :48], parts[:, 48:]
    got = ours.forecast(parts, 13)
    expected = np.array([theirs.forecast(y, 13)["mean"] for y in parts])
    if name == "Theta":
        # The same method in another form, with another start and another test for a season.
        errors = [fb.metrics.rmse(future, each[:, :3]).mean() for each in (got, expected)]
        assert errors[0] == pytest.approx(errors[1], rel=0.05)
    elif fitted:
        # Where the error has several minima, its golden-section search may stop elsewhere.
        assert np.isclose(got, expected, rtol=1e-3, atol=1e-3).mean() > 0.95
    else:
        assert_allclose(got, expected, atol=1e-9)


def test_cross_validation_as_it_comes():
    data = panel(length=90, ragged=True)
    theirs = statsforecast.StatsForecast([shared_models(7)[name][1] for name in ("Naive", "SeasonalNaive")], "D")
    rows = theirs.cross_validation(4, data, n_windows=5, step_size=4, level=[80])
    ours = fb.backtest(data, 4, [fb.Naive(), fb.SeasonalNaive()], n_windows=5, level=80, intervals="textbook")
    assert set(ours.columns) == set(rows.columns)
    assert ours[["unique_id", "ds", "cutoff"]].equals(rows[["unique_id", "ds", "cutoff"]])
    assert_allclose(ours[rows.columns[3:]], rows.iloc[:, 3:], rtol=1e-6)
    summary = fb.compare(rows, data).summary.set_index("model")
    assert summary.loc["Naive", "score"] == pytest.approx(summary.loc["Naive (baseline)", "score"])
    assert not summary["left_out"].any()
