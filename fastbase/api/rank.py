from __future__ import annotations

from collections.abc import Hashable

from ..columns.arrow import as_pandas
from ..panel.frame_types import Table
from ..runtime.arguments import several
from ..runtime.errors import ArgumentError, ArgumentTypeError
from ..runtime.messages import Argument, Text
from ..runtime.warning import Warnings
from ..scoring.ranks import Losses
from .running import Columns


def rank(scores: Table, metric: Hashable, *, over: Columns, baseline: Hashable | None = None) -> Table:
    """Rank models over many data sets or series, best first.

    Parameters
    ----------
    scores
        A row for each ``model`` and task, such as stacked leaderboards, or one made with ``by="unique_id"``.
    metric
        The column of errors. ``bias`` and the like count by their distance from the best value.
    over
        The columns that name a task.
    baseline
        The model that skill is measured against. Default: ``SeasonalNaive``, or else ``Naive``.

    Returns
    -------
    ``mean_rank``, with ``rank_lo`` and ``rank_hi``: models whose intervals do not overlap differ by Nemenyi's test at
    5%. ``win_rate`` against the other models, a tie counting half. ``skill``: 1 minus the geometric mean of the ratios
    to the baseline's score, each clipped to 0.01 to 100, with its 95% bootstrap interval.

    Examples
    --------
    >>> import fastbase as fb, pandas as pd
    >>> scores = pd.DataFrame({"data": list("aabb"), "model": ["Naive", "mine"] * 2, "mase": [2, 1, 8, 1]})
    >>> fb.rank(scores, "mase", over="data")[["model", "mean_rank", "win_rate", "skill"]]
       model  mean_rank  win_rate  skill
    0   mine        1.0       1.0   0.75
    1  Naive        2.0       0.0   0.00
    """
    if not isinstance(metric, Hashable):
        raise ArgumentTypeError(Text(Argument("metric"), f" must be the name of one column, not {metric!r}."))
    if not (tasks := several(over)):
        raise ArgumentError(Text(Argument("over"), " is empty."), "Name the columns that tell the tasks apart.")
    (frame, restore), warnings = as_pandas("scores", scores), Warnings()
    losses = Losses.read(frame, metric, tasks, warnings)
    table = losses.ranked(losses.place_of(getattr(baseline, "name", baseline)))
    warnings.emit()
    return restore(table)
