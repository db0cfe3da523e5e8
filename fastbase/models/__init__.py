"""The baselines: one file per family, each with its classes, formulas and kernels."""

from .adjusted import Naive2, Theta
from .auto import Auto
from .average import HistoricAverage, Zero
from .base import Model
from .intermittent import ADIDA, IMAPA, TSB, Croston
from .median import WindowMedian
from .naive import Drift, Naive, SeasonalDrift, SeasonalNaive
from .smoothing import SES, SeasonalSES
from .trend import LinearTrend, SeasonalTrend
from .window import SeasonalAverage, WindowAverage

__all__ = [
    "ADIDA",
    "IMAPA",
    "SES",
    "TSB",
    "Auto",
    "Croston",
    "Drift",
    "HistoricAverage",
    "LinearTrend",
    "Model",
    "Naive",
    "Naive2",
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
