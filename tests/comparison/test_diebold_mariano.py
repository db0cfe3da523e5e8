"""Seeded simulations of the test's false passes and of its power."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fastbase as fb
from benchmarks import verdicts
from fastbase.comparison.diebold_mariano import DieboldMariano, _variance_of_mean


def shocks(rng, shape, kind):
    if kind == "heavy":
        return rng.standard_t(2.5, shape)
    values = rng.normal(size=shape)
    for t in range(1, shape[-1] if kind == "persistent" else 0):
        values[..., t] += 0.6 * values[..., t - 1]
    return values


@pytest.mark.parametrize("kind", ["normal", "heavy", "persistent"])
@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize(
    ("cutoffs", "spacing", "h"), [(5, 6, 6), (5, 1, 1), (12, 4, 4), (25, 1, 6), (40, 1, 1), (60, 2, 8)]
)
def test_an_equally_good_model_passes_at_most_5_percent(cutoffs, spacing, h, power, kind):
    """The worst case: every series has the same errors, and windows that overlap share them."""
    rng, runs = np.random.default_rng(0), 1000
    periods = np.arange(cutoffs) * spacing
    losses = np.abs(shocks(rng, (runs, 2, periods[-1] + h), kind))[..., periods[:, None] + np.arange(h)] ** power
    evidence = DieboldMariano.of(periods, np.ones(cutoffs), spacing, h, cutoffs)
    assert evidence.conclusive
    assert np.mean([evidence.test(*each)[0] > 0 for each in losses.sum(axis=3)]) <= 0.05


def simulated(seed, advantage, step_size, n_windows, series=12, h=4):
    """Random walks that share most of their shocks, and a model that foresees part of the next ones.

    With no advantage, the model's errors are those of Naive on an independent copy of the panel.
    """
    rng, length = np.random.default_rng(seed), 30 + step_size * n_windows
    walks = (2 * rng.normal(size=(2, 1, length)) + rng.normal(size=(2, series, length))).cumsum(axis=2)
    keys = {"unique_id": np.repeat(np.arange(series), length), "ds": np.tile(np.arange(length), series)}
    data, copy = (pd.DataFrame({**keys, "y": each.ravel()}) for each in walks)
    rows, other = (fb.backtest(each, h, fb.Naive(), n_windows=n_windows, step_size=step_size) for each in (data, copy))
    mine = rows.drop(columns="Naive").assign(mine=rows["y"] + (1 - advantage) * (other["Naive"] - other["y"]))
    return fb.compare(mine, data, baselines=fb.Naive(), metric="rmse" if seed % 2 else "mase").beats_baselines("mine")


@pytest.mark.parametrize(("step_size", "n_windows"), [(4, 5), (4, 20), (1, 40)])
def test_false_passes_from_end_to_end(step_size, n_windows):
    assert np.mean([simulated(seed, 0, step_size, n_windows) for seed in range(150)]) <= 0.05


@pytest.mark.parametrize(("step_size", "n_windows"), [(4, 20), (1, 60)])
def test_a_clearly_better_model_passes(step_size, n_windows):
    assert np.mean([simulated(seed, 0.6, step_size, n_windows) for seed in range(40)]) >= 0.9


@pytest.mark.parametrize("windows", [1, 3, 5])
@pytest.mark.parametrize("kind", verdicts.SIMULATED.values(), ids=verdicts.SIMULATED)
def test_false_passes_on_few_windows(kind, windows):
    assert np.mean([verdicts.simulated(seed, windows, *kind)[0] for seed in range(60)]) <= 0.05


def test_without_overlap_all_waves_give_the_t_test():
    values = np.random.default_rng(0).normal(size=5)
    assert _variance_of_mean(values, 4, 1) == pytest.approx(stats.sem(values) ** 2)


def test_cutoffs_that_few_series_have_are_not_evidence():
    assert DieboldMariano.of(np.arange(8) * 3.0, np.array([1, 1, 1, 1, 1, 1, 500, 500.0]), 3, 3, 8).cutoffs == 2


def test_a_small_gain_needs_to_be_steady_or_long():
    def passes(gains):
        test = DieboldMariano.of(np.arange(len(gains)) * 1.0, np.ones(len(gains)), 1, 1, len(gains))
        return test.test(1 - np.array(gains), np.ones(len(gains))).low > 0

    spell = [0.054, 0.07, 0.022, 0.037, 0.015]  # A t test passes this.
    assert (passes(spell), passes(spell * 8), passes([0.04, 0.041, 0.039, 0.04, 0.042])) == (False, True, True)
