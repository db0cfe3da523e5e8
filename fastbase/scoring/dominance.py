"""Name the series that makes much of a scaled score for the whole panel, as one with a tiny scale does."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..metrics.base import MetricSpec
from ..panel.keys import Keys
from ..runtime.jit import Floats
from ..runtime.warning import Warnings
from .evaluation import Evaluation
from .sums import Grouped
from .table import ScoreTable

SHARE = 0.25
FAR = 5
"""A series stands out if its score is this many times the usual one, which is taken to be at least 1."""


class Largest(NamedTuple):
    """The series that adds most to one model's score."""

    spec: MetricSpec
    model: int
    part: float
    """Its score times its weight."""
    weight: float
    label: str


class Parts:
    """What each series of a partition adds to each scaled score."""

    def __init__(self, evaluation: Evaluation, keys: Keys, weights: Floats | None) -> None:
        self._keys, self._weights = keys, np.ones(len(keys)) if weights is None else weights
        self._specs = [(i, spec) for i, spec in enumerate(evaluation.parts) if spec.metric.scale_power]
        self._scores = np.zeros((len(self._specs), len(evaluation.names), len(keys)))

    def add(self, cells: Grouped) -> None:
        """From cells that are whole series."""
        for scores, (i, spec) in zip(self._scores, self._specs, strict=True):
            found = spec.metric.mean(cells.sums.numerator[i], cells.sums.denominator[i])
            scores[:, cells.keys.series] = np.fmax(found[: len(scores)], 0)

    def largest(self) -> list[Largest]:
        found = []
        for scores, (_, spec) in zip(self._scores, self._specs, strict=True):
            for model, own in enumerate(scores if len(self._keys) else ()):
                series = int((own * self._weights).argmax())
                if own[series] > FAR:
                    weight = self._weights[series]
                    found.append(Largest(spec, model, own[series] * weight, weight, self._keys.label(series)))
        return found


def warn_of_dominance(candidates: Sequence[Largest], overall: ScoreTable, warnings: Warnings) -> None:
    models: dict[tuple[str, str], list[str]] = {}
    for spec, model, part, weight, label in candidates:
        weights = overall.weights(spec)[0]
        total = overall.scores(spec)[model, 0] * weights
        if part > SHARE * total and part * (weights - weight) > FAR * weight * (total - part):
            models.setdefault((spec.label, label), []).append(str(overall.evaluation.names[model]))
    for (metric, label), names in models.items():
        cause = (
            f"{{series}} makes over a quarter of the {metric} of {{models}}. Its scale may be too small for its errors."
        )
        warnings.add(cause, 0, 1, [label], names)
