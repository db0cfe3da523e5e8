"""The baselines: one file per family, each with its classes, formulas and kernels."""

from .adjusted import Adjusted, Naive2, Theta
from .arima import ARIMA
from .auto import Auto
from .average import HistoricAverage, Zero
from .base import Model
from .composite import Combine
from .ets import ETS, Holt
from .intermittent import ADIDA, IMAPA, TSB, Croston
from .naive import Drift, Naive, SeasonalDrift, SeasonalNaive
from .pooled import PooledLinear
from .smoothing import SES, SeasonalSES
from .trend import LinearTrend, SeasonalTrend
from .window import SeasonalAverage, WindowAverage, WindowMedian

__all__ = [
    "ADIDA",
    "ARIMA",
    "ETS",
    "IMAPA",
    "SES",
    "TSB",
    "Adjusted",
    "Auto",
    "Combine",
    "Croston",
    "Drift",
    "HistoricAverage",
    "Holt",
    "LinearTrend",
    "Model",
    "Naive",
    "Naive2",
    "PooledLinear",
    "SeasonalAverage",
    "SeasonalDrift",
    "SeasonalNaive",
    "SeasonalSES",
    "SeasonalTrend",
    "Theta",
    "WindowAverage",
    "WindowMedian",
    "Zero",
]


def default_models(season_length: int | None) -> list[Model]:
    """The five standard baselines, or the three without a season where there is none."""
    if (season_length or 1) == 1:
        return [HistoricAverage(), Naive(), Drift()]
    return [HistoricAverage(), Naive(), SeasonalNaive(), WindowAverage(), Drift()]
