"""Fast, correct forecasting baselines and error scores for panels of many series."""

from . import metrics
from .api.aggregate import aggregate
from .api.backtest import backtest
from .api.choices import choices
from .api.compare import compare
from .api.comparison import Comparison
from .api.describe import describe
from .api.evaluate import evaluate
from .api.fitted import fitted
from .api.forecast import forecast
from .api.leaderboard import leaderboard
from .api.plot import plot, plot_leaderboard, plot_ranks
from .api.rank import rank
from .api.split import split
from .api.warmup import warmup
from .models import (
    ADIDA,
    ETS,
    IMAPA,
    SES,
    TSB,
    Adjusted,
    Auto,
    Combine,
    Croston,
    Drift,
    HistoricAverage,
    Holt,
    LinearTrend,
    Model,
    Naive,
    Naive2,
    SeasonalAverage,
    SeasonalDrift,
    SeasonalNaive,
    SeasonalSES,
    SeasonalTrend,
    Theta,
    WindowAverage,
    WindowMedian,
    Zero,
)
from .models.external import External
from .models.rolling import rolling_mean
from .panel.panel import Panel
from .runtime.errors import DataError, DataWarning
from .runtime.threads import get_num_threads, set_num_threads

__version__ = "0.2.0"

__all__ = [
    "ADIDA",
    "ETS",
    "IMAPA",
    "SES",
    "TSB",
    "Adjusted",
    "Auto",
    "Combine",
    "Comparison",
    "Croston",
    "DataError",
    "DataWarning",
    "Drift",
    "External",
    "HistoricAverage",
    "Holt",
    "LinearTrend",
    "Model",
    "Naive",
    "Naive2",
    "Panel",
    "SeasonalAverage",
    "SeasonalDrift",
    "SeasonalNaive",
    "SeasonalSES",
    "SeasonalTrend",
    "Theta",
    "WindowAverage",
    "WindowMedian",
    "Zero",
    "aggregate",
    "backtest",
    "choices",
    "compare",
    "describe",
    "evaluate",
    "fitted",
    "forecast",
    "get_num_threads",
    "leaderboard",
    "metrics",
    "plot",
    "plot_leaderboard",
    "plot_ranks",
    "rank",
    "rolling_mean",
    "set_num_threads",
    "split",
    "warmup",
]
