"""Quantiles from a model's own standard errors, which assume that the model is true."""

from __future__ import annotations

from statistics import NormalDist

import numpy as np

from ..models.forecast import Forecast
from ..models.walks import Spread


def fill_quantiles(forecast: Forecast, spread: Spread) -> None:
    """Point + standard error × the quantile of Student's t, or of the normal distribution."""
    normal = np.isinf(spread.df).all()
    if not normal:
        from scipy.special import stdtrit

        distinct, which = np.unique(spread.df, return_inverse=True)
    for p, out in zip(forecast.probabilities, forecast.quantiles, strict=True):
        # With no degrees of freedom the standard error is NaN already.
        factor = NormalDist().inv_cdf(p) if normal else stdtrit(np.maximum(distinct, 1), p)[which, None]
        np.multiply(spread.se, factor, out=out)
        out += forecast.point
