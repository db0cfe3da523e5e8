"""What a call scores: which models, on which metrics, with which weights."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..backends.base import Backend
from ..metrics.base import METRICS, Metric, MetricSpec
from ..metrics.terms import Takes
from ..models.base import Model
from ..panel.descriptors import checked_weights
from ..panel.schema import CUTOFF, STEP, no_such_column
from ..runtime.arguments import choice, several
from ..runtime.errors import ArgumentError
from ..runtime.messages import Argument, Text

Weights = pd.Series | Mapping[Any, float] | Literal["volume"] | None


@dataclass(frozen=True)
class Evaluation:
    names: list[Hashable]
    """Of the models. A reference model, if a metric needs one, is scored after them."""
    specs: list[MetricSpec]
    weights: pd.Series | str | None
    season_length: int
    excluded: frozenset[tuple[tuple[float, ...], int]] = frozenset()
    """Pairs of a required forecast and a model that has it on under half of the rows, and so takes no part."""

    @classmethod
    def checked(
        cls, backend: Backend, names: Sequence[Hashable], metrics: Any, levels: tuple[float, ...], weights: Any,
        models: Sequence[Model] = (),
    ) -> Evaluation:  # fmt: skip
        """From a user's arguments. ``models`` are those among ``names`` that fastbase runs itself."""
        specs = [spec for metric in _metrics(metrics) for spec in _specs(metric, levels)]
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
        return cls(list(names), specs, weights, backend.season_length or 1)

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

    @cached_property
    def reference(self) -> Model | None:
        return next(filter(None, (spec.metric.reference(self.season_length) for spec in self.specs)), None)

    @property
    def n_models(self) -> int:
        return len(self.names) + (self.reference is not None)

    def included(self, probabilities: tuple[float, ...] = ()) -> np.ndarray:
        """By model: whether it takes part in the metrics that need these quantiles, or the point."""
        return np.array([(probabilities, model) not in self.excluded for model in range(self.n_models)])


def _metrics(given: Any) -> list[Metric]:
    names = [choice("metrics", name, METRICS) for name in several(given)]
    if not names:
        raise ArgumentError(Text(Argument("metrics"), " is empty."), "Leave it out for the default set.")
    return [METRICS[name] for name in dict.fromkeys(names)]


def _specs(metric: Metric, levels: tuple[float, ...]) -> list[MetricSpec]:
    if metric.takes is Takes.POINT:
        return [MetricSpec(metric)]
    if not levels:
        raise ArgumentError(
            f"The metric {metric.name!r} needs intervals.",
            Text("Pass ", Argument("level", ...), ", or columns such as 'model-lo-95'."),
        )
    return [MetricSpec(metric, level) for level in levels]


def by_columns(backend: Backend, by: Any) -> list[Hashable]:
    """A ``by`` argument, checked."""
    names, sample = list(dict.fromkeys(several(by))), backend.predictions_sample
    known = [*backend.schema.ids, CUTOFF, STEP, *backend.data_columns]
    known += [] if sample is None else [*sample.columns, *filter(None, sample.index.names)]
    for name in names:
        if name not in known:
            raise no_such_column(name, "by", list(dict.fromkeys(known)))
    return names
