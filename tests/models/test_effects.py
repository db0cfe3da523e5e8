"""The kernel of event effects, against a slow and obvious twin."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastbase.models import effects
from fastbase.models.batch import Batch

LAG, REACH, H = 7, 7, 10


def references(y, clean):
    """By period: the reference, and whether it knows the season. Then the noise."""
    n, doubt = len(y), 4 * np.nansum(y**2) / np.nansum(y)
    mean = (y[clean].sum() + doubt) / (clean.sum() + doubt / np.nanmean(y))

    def usual(t):
        seasons = [(u, 1 / abs(k)) for k in range(-4, 5) if k and 0 <= (u := t + k * LAG) < n and clean[u]]
        return np.average(y[[u for u, _ in seasons]], weights=[w for _, w in seasons]) if seasons else np.nan

    seasonal, found = np.array([usual(t) for t in range(n)]), np.full(n, np.nan)
    for t in np.flatnonzero(~np.isnan(y)):
        near = [u for u in range(max(t - REACH, 0), min(t + REACH + 1, n)) if u != t and clean[u]]
        known = [u for u in near if not np.isnan(seasonal[u])]
        level = (y[known].sum() + mean) / (seasonal[known].sum() + mean)
        found[t] = seasonal[t] * level if not np.isnan(seasonal[t]) else y[near].mean() if near else np.nan
    counted, zeros = clean & ~np.isnan(seasonal), np.mean(y[clean] == 0)
    noise = (((y - found)[counted] ** 2).sum() + zeros * np.nansum(y**2)) / (
        found[counted].sum() + zeros * np.nansum(y)
    )
    return found + (mean - found) * noise / (noise + mean), ~np.isnan(seasonal), noise


def twin(y, events, prior):
    """``events`` holds each one's periods. Returns the adjusted history, and the factors ahead."""
    n = len(y)
    bases, seasonal, noise = references(y, ~np.isnan(y) & ~np.isin(range(n), np.concatenate(events)))
    factors = np.ones((len(events), n + H))
    for e in [*range(len(events))] * 2:
        others = np.delete(factors, e, axis=0).prod(axis=0)
        usable = [t for t in events[e] if t < n and others[t] >= 0.1 and not np.isnan(bases[t])]
        rows = [t for t in usable if seasonal[t]] or usable
        effect = 1 + prior[0, e]
        if rows:
            expected = bases[rows] * others[rows]
            ratio = y[rows].sum() / expected.sum()
            scatter = ((y[rows] - ratio * expected) ** 2).sum() * len(rows) / max(len(rows) - 1, 1)
            variance = max(noise * expected.sum(), scatter) / expected.sum() ** 2
            own = max(prior[1, e] / (prior[1, e] + variance), 1 - 12 * variance / (ratio - effect) ** 2)
            effect += own * (ratio - effect)
        closed = effect < 0.1 and not y[rows].any()
        factors[e, events[e]] = 0 if closed else 1 if rows and not seasonal[rows].any() else effect
    product = factors.prod(axis=0)
    adjusted = np.where(product[:n] < 0.1 * max(product[:n].mean(), 1), bases, y / np.maximum(product[:n], 0.1))
    return adjusted, product[n:]


@pytest.mark.parametrize("seed", range(12))
def test_it_equals_its_twin(seed):
    rng, n = np.random.default_rng(seed), 120
    days = np.arange(n + H)
    promo, closed = days[days // 5 % 3 == 0], np.union1d(days[days % 7 == 6] if seed % 2 else [], [17, 58, 123])
    label, closed = np.array([30, 90, 125]), closed.astype(int)
    y = rng.poisson(rng.choice([2, 200]) * (1 + days % 7 / 5) * np.where(np.isin(days, promo), 1.5, 1)).astype(float)
    y[closed], y[label], y[rng.choice(n, 4)] = 0, 3 * y[label], np.nan
    listed = [promo, closed, label]
    layout = effects.Layout(
        np.cumsum([0, *map(len, listed)]), np.arange(3), np.concatenate(listed), days + 1000, days + 1001, 1,
        np.ones(3, np.int64), np.array([0, 0, 1]),
    )  # fmt: skip
    prior = np.array([[0.3, -0.95, 0.5, 0.1, 0.0], [0.01, 0.0, 0.2, 0.01, 0.0]])
    batch = replace(Batch.of_rows(y[None, :n]), h=H, pools=np.zeros(1, np.int64), cutoffs=np.array([n - 1]))
    placed = np.array([[1000, 0, 1, 1, 2, 2, 3]])
    got = effects.without_events(batch, placed, layout, np.tile(prior, (2, 1)), LAG, REACH, False)
    adjusted, factors = twin(y[:n], [*listed, label + 1, label - 1], prior)
    assert_allclose(got.batch.values, adjusted, rtol=1e-6, atol=1e-6)
    assert_allclose(got.factors[0], factors, rtol=1e-6, atol=1e-9)


def priors(changes, weight, events=0, shocks=(1.0, 1.0), families=(0, 1)):
    records = np.zeros((len(changes), len(effects.FIELDS)))
    records[:, effects.RAW], records[:, effects.EVENT] = changes, events
    records[:, effects.NOISE] = records[:, effects.VARIANCE] = 1 / np.asarray(weight)
    return effects.panel_priors(records, np.array(shocks), np.array(families))[:2]


def test_the_panel_finds_the_mean_and_the_variance_between_series():
    rng = np.random.default_rng(0)
    assert_allclose(priors(rng.normal(0.4, 0.1, 5000) + rng.normal(0, 0.2, 5000), 25)[:, 0], [0.4, 0.01], rtol=0.15)


def test_noise_that_all_series_share_is_no_effect():
    assert priors([0.1] * 100, 100)[0, 0] > 0.09
    assert priors([0.1] * 100, 100, shocks=(10.0, 1.0))[0, 0] == 0


def test_one_exact_series_does_not_decide_for_the_panel():
    assert priors([50.0] + [0.0] * 99, [1e9] + [100] * 99)[0, 0] < 0.1


def test_a_new_label_gets_what_the_others_share_and_a_new_flag_nothing():
    found = priors([-0.5, -0.6, -0.4], 1e4, [0, 1, 2], families=(0, 0, 0, 0, 1))[0]
    assert_allclose(found[3:], [-0.5, 0], atol=0.03)
