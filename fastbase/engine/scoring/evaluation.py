"""What a call scores: which models, on which metrics, with which weights."""

from __future__ import annotations

import inspect
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from ...frames.descriptors import checked_weights
from ...metrics.base import METRICS, Metric, MetricSpec
from ...metrics.scales import UsualScale
from ...metrics.terms import Takes
from ...models.base import Model
from ...models.forecast import Quantiles, paired_levels, tails
from ...runtime.arguments import choice, several
from ...runtime.caching import cached_property
from ...runtime.errors import Argument, ArgumentError, DataError, Text
from ...runtime.warning import Warnings
from ..backends.base import Backend

Weights = pd.Series | Mapping[Any, float] | Literal["volume"] | None
Average = Literal["mean", "median", "pooled"]

_LACKS = {
    Takes.POINT: "{models} has neither a point forecast nor a median, and so scores NaN on point metrics.",
    Takes.INTERVAL: "{models} has bounds for under half of the rows, and so scores NaN on interval metrics.",
    Takes.QUANTILE: "{models} lacks a quantile on most or all rows, and so scores NaN on the metrics that take it.",
}


@dataclass(frozen=True)
class Evaluation:
    names: list[Hashable]
    """Of the models. A reference model, if a metric needs one, is scored after them."""
    specs: list[MetricSpec]
    weights: pd.Series | str | None
    season_length: int
    excluded: frozenset[tuple[tuple[float, ...], int]] = frozenset()
    """Pairs of a required forecast and a model that has it on under half of the rows, and so takes no part."""
    without_point: frozenset[int] = frozenset()
    """Models that have quantiles alone. They still take part in the metrics of those."""
    average: Average = "mean"
    usual_scale: UsualScale | None = None
    """What guarded metrics fall back on, once the panel has been measured."""

    @classmethod
    def checked(
        cls, backend: Backend, quantiles: Mapping[Hashable, Quantiles], metrics: Any, weights: Any,
        models: Sequence[Model] = (), without_point: Collection[Hashable] = (),
    ) -> Evaluation:  # fmt: skip
        """From a user's arguments, and the quantiles of each model. ``models`` are those that fastbase runs itself."""
        specs = [spec for metric in checked_metrics(metrics) for spec in specs_of(metric, quantiles, backend.warnings)]
        weights = checked_weights(weights)
        scaled = [spec.metric.name for spec in specs if spec.metric.scale_power]
        if backend.metadata is None and (scaled or isinstance(weights, str)):
            what = f"The metric {scaled[0]!r}" if scaled else Argument("weights", weights)
            raise ArgumentError(Text(what, " needs each series' history."), "So pass data as well.")
        seasonal = [model for model in models if (model.stated_season or 1) > 1]
        if scaled and seasonal and backend.season_length is None and not backend.is_empty:
            own, none = Argument("season_length", seasonal[0].stated_season), Argument("season_length", 1)
            raise ArgumentError(
                f"{scaled[0]} is scaled by changes over one season, which integer time does not imply.",
                Text("Give the call ", own, f", as {seasonal[0].name} has, or ", none, "."),
            )
        evaluation = cls.of(quantiles, specs, without_point)
        evaluation.warn_of_excluded(backend.warnings, np.ones(len(quantiles), dtype=bool))
        return replace(evaluation, weights=weights, season_length=backend.season_length or 1)

    @classmethod
    def of(
        cls, quantiles: Mapping[Hashable, Quantiles], specs: list[MetricSpec], without_point: Collection[Hashable]
    ) -> Evaluation:
        """Without weights or a season. A model takes no part in a metric for which it has no columns."""
        pointless = frozenset(i for i, name in enumerate(quantiles) if name in without_point)
        excluded = {
            (spec.probabilities, i)
            for spec in specs
            for i, own in enumerate(quantiles.values())
            if not set(spec.probabilities) <= set(own.probabilities)
        }
        return cls(list(quantiles), specs, None, 1, frozenset({*excluded, *(((), i) for i in pointless)}), pointless)

    def pools(self, metric: Metric) -> bool:
        """Whether a metric is taken over all the rows of a group, rather than for each series first."""
        return self.average == "pooled" or (self.average == "mean" and metric.denominator is not None)

    @cached_property
    def parts(self) -> list[MetricSpec]:
        """What is added up over rows, once each, to get the scores."""
        return list(dict.fromkeys(part for spec in self.specs for part in spec.parts))

    @cached_property
    def required(self) -> list[tuple[float, ...]]:
        """The forecasts that the metrics need, each as the probabilities of its quantiles. ``()`` is the point."""
        return list(dict.fromkeys([(), *(spec.probabilities for spec in self.specs)]))

    @cached_property
    def probabilities(self) -> tuple[float, ...]:
        return tuple(sorted({p for each in self.required for p in each}))

    @property
    def quantiles(self) -> Quantiles:
        """What to ask of the models that fastbase runs: all that the metrics take, and no more."""
        pairs = [spec.probabilities for spec in self.specs if spec.metric.takes is Takes.INTERVAL]
        return Quantiles(tuple(sorted({level for each in pairs for level in paired_levels(each)})), self.probabilities)

    @cached_property
    def reference(self) -> Model | None:
        return next(filter(None, (spec.metric.reference(self.season_length) for spec in self.specs)), None)

    @property
    def n_models(self) -> int:
        return len(self.names) + (self.reference is not None)

    def included(self, probabilities: tuple[float, ...] = ()) -> np.ndarray:
        """By model: whether it takes part in the metrics that need these quantiles, or the point."""
        return np.array([(probabilities, model) not in self.excluded for model in range(self.n_models)])

    def among(self, names: list[Hashable]) -> Evaluation:
        """The same for some of the models, which all have every forecast that is required."""
        return replace(self, names=names, excluded=frozenset(), without_point=frozenset())

    def warn_of_excluded(self, warnings: Warnings, among: np.ndarray) -> None:
        """Say which of some models score NaN on which kind of metric."""
        for spec in self.specs:
            lacking = among & ~self.included(spec.probabilities)[: len(self.names)]
            warnings.about(_LACKS[spec.metric.takes], list(map(str, self.names)), lacking)


def checked_metrics(given: Any) -> list[Metric]:
    if any(map(inspect.isfunction, given := several(given))):
        raise ArgumentError(
            Text(Argument("metrics"), " takes names such as 'mae', not functions."),
            "Wrap a loss of (actual, forecast) in fb.metric.",
        )
    metrics = [each if isinstance(each, Metric) else METRICS[choice("metrics", each, METRICS)] for each in given]
    if not metrics:
        raise ArgumentError(Text(Argument("metrics"), " is empty."), "Leave it out for the default set.")
    return list(dict.fromkeys(metrics))


def interval_levels(quantiles: Mapping[Hashable, Quantiles]) -> list[float]:
    """Those that the models name or, where one names none, that its symmetric pairs of quantiles make."""
    return sorted({level for own in quantiles.values() for level in own.levels or paired_levels(own.probabilities)})


def specs_of(metric: Metric, quantiles: Mapping[Hashable, Quantiles], warnings: Warnings) -> list[MetricSpec]:
    """A metric's columns, given the quantiles of each model."""
    if metric.takes is Takes.POINT:
        return [MetricSpec(metric)]
    if metric.takes is Takes.INTERVAL:
        if not (levels := interval_levels(quantiles)):
            raise ArgumentError(
                f"The metric {metric.name!r} needs intervals.",
                Text("Pass ", Argument("level", ...), ", or columns such as 'model-lo-95'."),
            )
        return [MetricSpec(metric, tails(level)) for level in levels]
    offered = {name: set(own.probabilities) for name, own in quantiles.items() if own.probabilities}
    if not offered:
        raise DataError(
            f"The metric {metric.name!r} needs quantiles, and no model has any.",
            "Give predictions columns such as 'model-q-10' or 'model-lo-80'.",
        )
    every = set.union(*offered.values())
    if metric.per_quantile:
        return [MetricSpec(metric, (p,)) for p in sorted(every)]
    # The loss is smaller in the tails, so means over different quantiles cannot be compared.
    common = set.intersection(*offered.values())
    if not common:
        sharing = max(([name for name in offered if p in offered[name]] for p in sorted(every)), key=len)
        raise DataError(
            f"The metric {metric.name!r} compares models on the same quantiles, but they have none in common: "
            + "; ".join(f"{name} has {_listed(own)}" for name, own in offered.items())
            + ".",
            Text("Score those that share some, as with ", Argument("models", sharing), "."),
        )
    if common != every:
        cause = f"Quantile losses use only the quantiles that the models share ({_listed(common)})"
        warnings.add(f"{cause}, and leave out {_listed(every - common)}.", 0, 0, [])
    return [MetricSpec(metric, tuple(sorted(common)))]


def _listed(probabilities: set[float]) -> str:
    return ", ".join(f"{p:g}" for p in sorted(probabilities))
