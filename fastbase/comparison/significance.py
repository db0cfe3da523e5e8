"""How sure a difference in score is: the test of Diebold and Mariano (1995), on the log of the ratio of two scores.

Each window is one observation, since series share their shocks and so are not independent evidence. The squared
standard error of the log ratio is the sum of:

1. a *transient* part: the variance between windows, over their number. It is raised for autocorrelation. With under
   five windows it is pooled with a prior variance from the history, as in the moderated t test of Smyth (2004).
2. a *persistent* part: the variance between series, and a little drift. These stand for good or bad runs that outlast
   the whole backtest, and so do not show between its windows.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..runtime.jit import Floats
from .influence import LogRatio

CONFIDENCE = 0.95

LEAST_WINDOWS = 5
"""With fewer, an equal model has more than a 5% chance of winning every one. The history then makes up the rest."""

_MOST_AUTOCORRELATION = 0.8
"""The factor that it leads to has no limit as it nears 1, and few windows can give any estimate."""
_DRIFT = 0.02
"""How far the skill on a whole real panel moves from one run of windows to the next, however many its series."""
_MOST_PERSISTENT = 8
"""Some series steadily suit a model. So with enough windows, the persistent part at most triples the error."""
_MOST_SHARED = 0.5
"""Two models may err alike in most cells, and yet differ in the one shock that decides a window. Believing a higher
correlation than this doubled the false passes on a panel of promoted goods."""
_UNCORRELATED_CELLS = 8
"""A correlation from few cells is often high by chance. It is shrunk as if this many more had shown none."""


class Interval(NamedTuple):
    """Of skill, with a two-sided p-value for equal accuracy. NaN is unknown."""

    low: float = math.nan
    high: float = math.nan
    p_value: float = math.nan


class Prior(NamedTuple):
    """What the history says of the variance of a log ratio between windows, and for how many windows that counts."""

    variance: float = 0.0
    windows: int = 0


def windows_lacking(windows: float) -> int:
    return max(round(LEAST_WINDOWS - windows), 0)


def prior_of(earlier_scores: Floats, log_ratio: LogRatio, windows: float, bias: float) -> Prior:
    """From the scores of a naive forecast in successive earlier windows.

    ``bias`` is for a champion, whose ways the history does not show: the sum of its errors over that of their sizes.
    """
    if len(earlier_scores) < 2 or not earlier_scores.any():
        return Prior()
    # Models share slow changes in how hard a panel is, so the variance is measured from each window to the next.
    of_one_score = float(np.mean(np.diff(earlier_scores / earlier_scores.mean()) ** 2) / 2)

    # The difference of two log scores has 2 (1 - correlation) times the variance of one.
    cells = max(windows - 1, 0) * len(log_ratio.by_series)
    correlation = max(log_ratio.correlation, 0) * cells / (cells + _UNCORRELATED_CELLS)
    # Where one score varies little, many errors have averaged out, and any two models share about half of what is
    # left. So the factor's limit starts at 1. It reaches 2 at a variance of 1/4, where a few shocks make the score.
    factor = min(2 * (1 - min(correlation, _MOST_SHARED)), 1 + 4 * of_one_score)

    # A bias may be one bad guess for all series, so the part of the score that it makes is two standard errors.
    # Squared error is squared bias plus variance, so without the bias the error would be √(1 - bias²) of what it is.
    due_to_bias = 1 - math.sqrt(max(1 - bias**2, 0))
    variance = factor * of_one_score + (due_to_bias / 2) ** 2
    return Prior(variance, windows=min(windows_lacking(windows), len(earlier_scores) - 1))


def skill_interval(ratio: float, log_ratio: LogRatio, windows: float, prior: Prior, rows: int) -> Interval:
    """Given the ``ratio`` of a model's score to the baseline's, and the number of rows that were scored."""
    from scipy.special import stdtr, stdtrit

    degrees_of_freedom = windows - 1 + prior.windows
    if degrees_of_freedom < 0.5 or not ratio < math.inf:
        return Interval()

    # A window adds 1/n of its own log ratio, so n² times the squares of those additions are the windows' own squares.
    # Series with ragged ends may share their shocks by window or by date, so the larger sum counts.
    squares = windows**2 * max(_long_run_squares(each, windows) for each in (log_ratio.by_window, log_ratio.by_date))
    between_windows = (squares + prior.windows * prior.variance) / degrees_of_freedom
    transient = between_windows / windows

    persistent = float(np.sum(log_ratio.by_series**2)) + _DRIFT**2
    if not windows_lacking(windows):
        persistent = min(persistent, _MOST_PERSISTENT * transient)
    standard_error = max(math.sqrt(transient + persistent), 1e-12)

    # A few rows can be hit exactly by chance, and the log of a ratio near zero would pass for overwhelming evidence.
    cautious_ratio = max(ratio, 1 / rows)
    margin = stdtrit(degrees_of_freedom, 0.5 + CONFIDENCE / 2) * standard_error
    factor = math.exp(min(margin, 100))
    t = _rounded(math.log(cautious_ratio)) / standard_error
    return Interval(
        low=_rounded(1 - cautious_ratio * factor),
        high=_rounded(1 - ratio / factor),
        p_value=2 * float(stdtr(degrees_of_freedom, -abs(t))),
    )


def _long_run_squares(by_window: Floats, windows: float) -> float:
    """Their sum of squares, raised as for an AR(1) process if good and bad runs outlast a window."""
    squares = float(np.sum(by_window**2))
    if not squares:
        return 0.0
    # Taking out the mean lowers a sample's autocorrelation by about 1/n.
    autocorrelation = float(np.sum(by_window[1:] * by_window[:-1])) / squares + 1 / windows
    autocorrelation = min(max(autocorrelation, 0), _MOST_AUTOCORRELATION)
    return squares * (1 + autocorrelation) / (1 - autocorrelation)


def _rounded(value: float) -> float:
    """So that rounding error alone never makes two equal models differ. Adding zero takes the sign off -0.0."""
    return round(value, 10) + 0.0
