"""Rein in the series that would decide a scaled score for the whole panel, because its scale is too small."""

from __future__ import annotations

import numpy as np

from ..metrics.base import MetricSpec
from ..metrics.point import MAE, WAPE
from ..runtime.jit import Floats
from ..scoring.dominance import FAR
from ..scoring.table import ScoreTable

USUAL, MEDIANS = 0.9, 3
"""Scores are usual up to this quantile of the series', or this many medians if that is less, and always up to 1."""
SWAY = 0.02
"""An outlier is reined in if it adds more than this share to the panel's score."""
TINY = {WAPE: 0.05, MAE: 0.001}
"""A scale is tiny under this share of the median series': relative to the series' size, or as it is."""


def weight_factors(by_series: ScoreTable, spec: MetricSpec, own: int, windows: int) -> Floats:
    """By series: what its weight is to be multiplied by. The baselines come after the user's ``own`` models.

    An outlier of the best baseline is cut to a usual score, even were it all in one of the ``windows``. One of a user's
    model is excused only as far as the scale is tiny, so that nonsense on an ordinary series counts in full.
    """
    factors = np.ones(len(by_series))
    if not spec.metric.scale_power:
        return factors
    scores, weights = by_series.scores(spec.parts[-1]), by_series.weights(spec)
    scored = np.flatnonzero(np.isfinite(scores).any(axis=1))
    if not len(baselines := scored[scored >= own]) or not weights.any():
        return factors
    with np.errstate(all="ignore"):
        usual = np.ones((len(scores), 1))
        median, high = np.nanquantile(scores[scored], [0.5, USUAL], axis=1, method="lower", keepdims=True)
        usual[scored] = np.maximum(np.minimum(high, MEDIANS * median), 1)
        plain, capped = (np.nansum(weights * each, axis=1) for each in (scores, np.minimum(scores, usual)))
        outliers = (scores > FAR * usual) & (weights * (scores - usual) > SWAY * capped[:, None])
        needed = np.where(outliers, usual / scores / windows, 1.0)
        for totals in (plain, capped):
            factors = np.minimum(factors, needed[baselines[totals[baselines].argmin()]])
        for metric, tiny in TINY.items():
            scales = np.fmax.reduce(by_series.scores(MetricSpec(metric)) / scores, axis=0)
            if np.isfinite(scales).any():
                relative = scales / np.median(scales[np.isfinite(scales)])
                excused = np.maximum(needed[:own].min(axis=0), relative)
                factors = np.minimum(factors, np.where(relative < tiny, excused, 1.0))
    return factors
