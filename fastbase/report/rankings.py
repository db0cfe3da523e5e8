"""A leaderboard as the bars to draw: which column, in which groups, in which order."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..engine.scoring.ranks import HIGHER_IS_BETTER
from ..frames.arrow import as_pandas
from ..frames.columns import as_floats, is_numeric, take
from ..frames.ranking import rank_rows
from ..frames.schema import column, has_column
from ..metrics.base import MetricSpec
from ..runtime.errors import ArgumentError, DataError
from ..runtime.jit import Floats

MOST_GROUPS = 24
MOST_MODELS = 60

_SKILLS = ("skill", "skill_lo", "skill_hi")


@dataclass(frozen=True)
class Ranking:
    """The models of one group, best first and those without a score last."""

    group: dict[Hashable, Any]
    models: list[Hashable]
    scores: Floats
    best: np.ndarray
    """Whether each is the best, or tied with it."""
    yours: np.ndarray | None
    """In a comparison: whether each is a user's model."""
    interval: tuple[Floats, Floats] | None
    """The low and the high ends, for a skill that has them."""


@dataclass(frozen=True)
class Measure:
    """A column of a leaderboard or of a comparison's summary, and which way it ranks."""

    name: Hashable

    @property
    def spec(self) -> MetricSpec | None:
        return MetricSpec.parse(str(self.name))

    @property
    def target(self) -> float | None:
        return self.spec.target if self.spec else None

    @property
    def direction(self) -> str:
        if self.target is not None:
            return f"closer to {self.target:g} is better"
        return "higher is better" if self.name in HIGHER_IS_BETTER else "lower is better"

    @property
    def is_skill(self) -> bool:
        return self.name in _SKILLS

    def badness(self, scores: Floats) -> Floats:
        if self.spec:
            return self.spec.badness(scores)
        return -scores if self.name in HIGHER_IS_BETTER else scores


def rankings(board: Any, metric: Hashable | None) -> tuple[Measure, list[Ranking]]:
    """The columns before ``model`` make the groups, and those after it are scores."""
    frame = as_pandas("board", board)[0]
    if not has_column(frame, "model"):
        raise DataError(
            "board has no column 'model'.",
            "Pass what leaderboard or evaluate returns; series and forecasts go to plot.",
        )
    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(levels)
    models, names = column(frame, "model", "board"), list(frame.columns)
    by, after = names[: names.index("model")], names[names.index("model") + 1 :]
    offered = [name for name in after if is_numeric(column(frame, name, "metric"))]
    if frame.empty or not offered:
        raise DataError("board has no scores to draw: it needs a row, and a numeric column after 'model'.")
    if metric is not None and metric not in offered:
        raise ArgumentError(f"metric must be one of the board's columns {offered}, not {metric!r}.")
    measure = Measure(offered[0] if metric is None else metric)
    scores = as_floats(frame[measure.name])
    scores = np.where(np.isfinite(scores), scores, np.nan)

    groups = rank_rows([frame[name] for name in by])[0] if by else np.zeros(len(frame), np.int64)
    count = int(groups.max(initial=0)) + 1
    if count > MOST_GROUPS:
        raise ArgumentError(
            f"board has {count:,} groups of {by}, past the limit of {MOST_GROUPS}.", "Select some rows."
        )
    if (most := np.bincount(groups).max()) > MOST_MODELS:
        raise ArgumentError(
            f"board has {most:,} models in one group, past the limit of {MOST_MODELS}.", "Select some rows."
        )

    def ranking(rows: np.ndarray) -> Ranking:
        rows = rows[np.argsort(measure.badness(scores[rows]), kind="stable")]
        ranked, badness = take(models, rows).tolist(), measure.badness(scores[rows])
        if len(set(ranked)) < len(ranked):
            raise DataError(
                "board has several rows for one model.", "Put the columns that tell them apart before 'model'."
            )
        group: dict[Hashable, Any] = {name: take(frame[name], rows[:1]).tolist()[0] for name in by}
        yours = interval = None
        if "baseline" in after and frame["baseline"].dtype.kind == "b":
            yours = ~frame["baseline"].to_numpy(dtype=bool, na_value=True)[rows]
        if measure.name == "skill" and set(_SKILLS) <= set(offered):
            interval = as_floats(frame["skill_lo"])[rows], as_floats(frame["skill_hi"])[rows]
        best = np.isclose(badness, badness[0], rtol=1e-9, atol=0)
        return Ranking(group, ranked, scores[rows], best, yours, interval)

    return measure, [ranking(np.flatnonzero(groups == each)) for each in range(count)]
