"""Rank models over many tasks, such as data sets or series, with the definitions of fev (Shchur et al., 2025)."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...frames.columns import NotNumeric, as_floats, take
from ...frames.keys import Keys
from ...frames.ranking import rank_rows
from ...frames.schema import column
from ...metrics.base import MetricSpec
from ...runtime import threads
from ...runtime.errors import Argument, DataError, Text
from ...runtime.jit import Matrix
from ...runtime.warning import Warnings

CONFIDENCE, RESAMPLES, MOST_RATIO = 0.95, 1000, 100
BASELINES = ("SeasonalNaive", "Naive")
HIGHER_IS_BETTER = ("skill", "skill_lo", "skill_hi", "share_won", "win_rate")
UNSCORED = "No model has a score on {count} tasks, which are left out, first {models}."


@dataclass(frozen=True)
class Losses:
    """A score for every task and model, lower being better."""

    models: pd.Series
    values: Matrix

    @classmethod
    def read(cls, frame: pd.DataFrame, metric: Hashable, over: list[Hashable], warnings: Warnings) -> Losses:
        if metric in HIGHER_IS_BETTER:
            raise DataError(
                Text(Argument("metric", metric), " is no error, since higher is better."), "Rank the scores."
            )
        names, columns = column(frame, "model", "scores"), [column(frame, name, "over") for name in over]
        try:
            scores = as_floats(column(frame, metric, "metric"))
        except NotNumeric as odd:
            raise DataError(f"Column {metric!r} must be numeric, but holds {odd.value!r} in row {odd.row}.") from None
        (model, firsts), (task, examples) = rank_rows([names]), rank_rows(columns)
        models, tasks = take(names, firsts), Keys({each.name: take(each, examples) for each in columns}, len(examples))
        if len(models) < 2:
            raise DataError("scores must have at least two models to rank.")

        def result(at: int) -> str:
            return f"{metric} for {models.iloc[at % len(models)]!r} on {tasks.label(at // len(models))}"

        places = task * len(models) + model
        if (counts := np.bincount(places)).max() > 1:
            remedy = Text("Name every column that tells them apart in ", Argument("over", ...), ".")
            raise DataError(f"scores has more than one {result(int(counts.argmax()))}.", remedy)
        values = np.full((len(tasks), len(models)), np.nan)
        values.flat[places] = spec.badness(scores) if (spec := MetricSpec.parse(str(metric))) else scores
        unscored = np.isnan(values).all(axis=1) & ~np.isnan(values).all()
        if len(missing := np.flatnonzero(np.isnan(values) & ~unscored[:, None])):
            raise DataError(
                f"scores has no {result(int(missing[0]))} ({len(missing):,} missing in all).",
                "Leaving out a hard task would flatter a model. Fill it in, or drop that model or that task.",
            )
        if (values < 0).any():
            raise DataError(f"scores has a negative {result(int((values < 0).argmax()))}.", "It must be an error.")
        if unscored.any():
            warnings.add(UNSCORED, int(unscored.sum()), 0, [], [tasks.label(int(unscored.argmax()))])
        return cls(models, values[~unscored])

    def place_of(self, baseline: Hashable | None) -> int:
        names = self.models.tolist()
        if known := [name for name in (BASELINES if baseline is None else [baseline]) if name in names]:
            return names.index(known[0])
        wanted = BASELINES if baseline is None else [baseline]
        raise DataError(
            f"scores has no model {' or '.join(map(repr, wanted))} among {names}.",
            Text("Name the one to measure skill against with ", Argument("baseline", ...), "."),
        )

    def ranked(self, baseline: int) -> pd.DataFrame:
        from scipy.stats import rankdata, studentized_range

        (tasks, models), theirs = self.values.shape, self.values[:, [baseline]]
        ranks = rankdata(self.values, axis=1).mean(axis=0)
        # Half of Nemenyi's critical difference, so that two models differ if their intervals do not overlap.
        half = studentized_range.ppf(CONFIDENCE, models, np.inf) * np.sqrt(models * (models + 1) / (12 * tasks)) / 2
        with np.errstate(all="ignore"):
            logs = np.log(np.where(self.values == theirs, 1, np.clip(self.values / theirs, 1 / MOST_RATIO, MOST_RATIO)))
        low, high = np.quantile(_skill(_resampled_means(logs)), [0.5 - CONFIDENCE / 2, 0.5 + CONFIDENCE / 2], axis=0)
        table = pd.DataFrame({
            "model": self.models, "mean_rank": ranks, "rank_lo": ranks - half, "rank_hi": ranks + half,
            "win_rate": (models - ranks) / (models - 1), "skill": _skill(logs.mean(axis=0)), "skill_lo": low,
            "skill_hi": high,
        })  # fmt: skip
        return table.iloc[np.lexsort((-table["skill"], ranks))].reset_index(drop=True)


def _skill(log_ratios: np.ndarray) -> np.ndarray:
    return 1 - np.exp(log_ratios)


def _resampled_means(values: Matrix) -> Matrix:
    """The mean of each column in each bootstrap sample of the rows."""
    n = len(values)

    def some(samples: slice) -> Matrix:
        size = samples.stop - samples.start
        drawn = np.random.default_rng(samples.start).integers(0, n, (size, n)) + n * np.arange(size)[:, None]
        return np.bincount(drawn.ravel(), minlength=size * n).reshape(size, n).astype(np.float64) @ values / n

    return np.concatenate([some(each) for each in threads.slices(RESAMPLES, max(threads.PIECE // n, 1))])
