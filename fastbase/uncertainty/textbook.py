"""Intervals from a model's standard errors."""

from __future__ import annotations

from statistics import NormalDist

import numpy as np

from ..models.walks import Forecasts
from ..runtime.jit import Matrix


def half_widths(forecasts: Forecasts, level: float) -> Matrix:
    """By origin and step: Student's t where the degrees of freedom are finite, else the normal quantile."""
    p = 0.5 + level / 200
    if np.isinf(forecasts.df).all():
        return forecasts.se * NormalDist().inv_cdf(p)
    from scipy.special import stdtrit

    distinct, which = np.unique(forecasts.df, return_inverse=True)
    # With no freedom the standard error is NaN already.
    return forecasts.se * stdtrit(np.maximum(distinct, 1), p)[which, None]
