"""Error scores. These functions take arrays; ``fastbase.evaluate`` takes the same names for frames."""

from .arrays import (
    bias,
    coverage,
    mae,
    mape,
    mase,
    mse,
    msis,
    owa,
    pinball,
    rmse,
    rmsse,
    smape,
    wape,
    winkler,
)

__all__ = [
    "bias",
    "coverage",
    "mae",
    "mape",
    "mase",
    "mse",
    "msis",
    "owa",
    "pinball",
    "rmse",
    "rmsse",
    "smape",
    "wape",
    "winkler",
]
