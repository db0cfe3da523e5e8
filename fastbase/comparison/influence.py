"""How much each series and each window adds to a score: what the test of significance takes its variance from.

A *cell* is one series in one window. Its *deviation* is what it adds to the overall score beyond what it would add at
its series' mean loss. So a hard series makes no window look bad, also where only some windows have it.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..engine.scoring.evaluation import Evaluation
from ..engine.scoring.table import Grouped, ScoreTable
from ..runtime.jit import Floats, Ints, Matrix
from ..runtime.sums import Sums, numbered, sums_by


@dataclass(frozen=True, kw_only=True)
class Deviations:
    """The deviations of cells, added up. They merge across chunks and partitions."""

    by_cutoff: Sums
    """By part of the metric and model. Only ``owa`` has two parts. A cutoff's keys are its window and its date."""
    weights: Sums
    """What each of those cutoffs weighs in the overall score."""
    squares: Floats
    """By model: the sum of squares over the cells."""
    products: Matrix
    """By model and baseline: the sum of products over the cells."""

    @classmethod
    def of(
        cls, cells: Grouped, evaluation: Evaluation, series_weights: Floats, references: Ints, n_baselines: int
    ) -> Deviations:
        """From all the cells of some series.

        ``references`` has a row for each of the two keys. It holds, by series, the stop at which that key is 0.
        """
        series, examples = numbered(cells.keys.series)
        n_series = len(examples)
        by_part = []
        for part in evaluation.specs[0].parts:
            losses = cells.sums.numerator[evaluation.parts.index(part)]
            sizes = cells.sums.denominator[evaluation.parts.index(part), 0]
            series_sizes = sums_by(series, n_series, sizes)
            mean_losses = sums_by(series, n_series, losses) / series_sizes
            # What one more unit of loss in a series adds to the numerator of the overall score.
            unit_weights = series_weights[cells.keys.series[examples]]
            if not evaluation.pools(part.metric):
                unit_weights = unit_weights / series_sizes
            # A square root is not a sum of parts, so its tangent stands in for it.
            slopes = unit_weights / (2 * np.sqrt(mean_losses)) if part.metric.root else unit_weights[None]
            by_part.append((losses - sizes * mean_losses[:, series]) * slopes[:, series])
            cell_weights = sizes * unit_weights[series]

        # The last part is the one that can leave rows out, so it gives the weights and the correlation.
        is_scored = cell_weights > 0
        deviations = np.nan_to_num(np.array(by_part)[..., is_scored], nan=0.0, posinf=0.0, neginf=0.0)
        keys = (cells.keys.cutoff - references[:, cells.keys.series])[:, is_scored]
        of_models = deviations[-1]
        of_baselines = of_models[: len(evaluation.names)][-n_baselines:]
        return cls(
            by_cutoff=Sums.of(keys, deviations),
            weights=Sums.of(keys, cell_weights[is_scored]),
            # Unlike a matrix product, these round alike with any number of threads.
            squares=np.einsum("mc,mc->m", of_models, of_models),
            products=np.einsum("mc,bc->mb", of_models, of_baselines),
        )

    @classmethod
    def merge(cls, parts: Sequence[Deviations]) -> Deviations:
        return cls(
            by_cutoff=Sums.merge([part.by_cutoff for part in parts]),
            weights=Sums.merge([part.weights for part in parts]),
            squares=np.sum([part.squares for part in parts], axis=0),
            products=np.sum([part.products for part in parts], axis=0),
        )

    @property
    def is_empty(self) -> bool:
        return not self.weights.keys.size


class LogRatio(NamedTuple):
    """What each series and each stretch of time adds to the log of a model's score over a baseline's."""

    by_series: Floats
    by_window: Floats
    by_date: Floats
    """The same as ``by_window``, unless the series end on different dates."""
    correlation: float
    """Over the cells, between the deviations of the two. It is near 1 if they err in the same places."""


class Influence:
    """Each model's score, taken apart by series and by window. The parts are fractions of that score."""

    def __init__(self, by_series: ScoreTable, deviations: Deviations, horizon: int) -> None:
        evaluation = by_series.evaluation
        spec = evaluation.specs[0]
        parts = [evaluation.parts.index(part) for part in spec.parts]
        numerators = by_series.sums.numerator[parts]
        denominators = by_series.sums.denominator[parts].sum(axis=2, keepdims=True)
        # Only a relative metric, such as owa, uses these. Its reference model is the last.
        reference_scores = (numerators / denominators)[:, -1].sum(axis=1)
        of_series = spec.metric.from_parts(numerators / denominators, reference_scores)
        of_cutoffs = spec.metric.from_parts(deviations.by_cutoff.values / denominators, reference_scores)
        # A perfect forecast has no shares. Dividing by infinity makes them zero.
        scores = np.where(of_series.any(axis=1), of_series.sum(axis=1), np.inf)[:, None]

        labels, dates = deviations.by_cutoff.keys
        windows = _windows(labels, horizon)
        stretches = _windows(dates, horizon)
        self._by_series = of_series / scores
        self._by_window = sums_by(windows, windows.max() + 1, of_cutoffs) / scores
        self._by_date = sums_by(stretches, stretches.max() + 1, of_cutoffs) / scores
        self._names = evaluation.names
        self._deviations = deviations
        self._totals = numerators[-1].sum(axis=1)

        shares = np.bincount(windows, deviations.weights.values / deviations.weights.values.sum())
        self.windows = float(1 / np.sum(shares**2))
        """How many windows of equal weight would tell as much (Kish's effective sample size)."""

    def log_ratio(self, model: Hashable, baseline: Hashable) -> LogRatio:
        m = self._names.index(model)
        b = self._names.index(baseline)
        squares = self._deviations.squares / self._totals**2
        # The baselines are the last of the names, and the products have columns for them alone.
        product = self._deviations.products[m, b - len(self._names)] / (self._totals[m] * self._totals[b])
        # Over the mean of the two variances, so that the difference has just 1 - correlation times their sum.
        correlation = 2 * product / (squares[m] + squares[b])
        return LogRatio(
            by_series=self._by_series[m] - self._by_series[b],
            by_window=self._by_window[m] - self._by_window[b],
            by_date=self._by_date[m] - self._by_date[b],
            correlation=float(correlation) if np.isfinite(correlation) else 0.0,
        )


def _windows(cutoffs: Ints, horizon: int) -> Ints:
    """Number the cutoffs by window, from the last. A window is a horizon long, since its forecasts share shocks."""
    # A quarter of a horizon of slack keeps calendar months apart, though some are shorter than the longest.
    horizons_back = (4 * (cutoffs.max() - cutoffs) + horizon) // (4 * horizon)
    return numbered(horizons_back)[0]
