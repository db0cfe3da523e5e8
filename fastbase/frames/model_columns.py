"""Which columns of a user's frame hold which model's forecasts, as fastbase and other libraries name them."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from ..models.forecast import MEDIAN, QuantileName, Quantiles, tails
from ..runtime.arguments import several
from ..runtime.errors import Argument, DataError, Text, listing
from .columns import is_numeric
from .schema import FOLD, column, no_such_column

_UNNAMED = "predictions"
"""The model of columns such as ``0.1``, where there is no point column to name it."""

_PROPHET_COLUMNS = "trend", "additive_terms", "multiplicative_terms", "yearly", "weekly", "daily", "cap", "floor"
_SKFORECAST_BOUNDS = "lower_bound", "upper_bound"
"""They do not say their level."""
_PARAMETER = re.compile(
    r"(?P<model>.+?)-(loc|scale|df|logits|total_count|log_mu|beta_[lr]"
    r"|(mu|std|lambda|weight|probs|total_count)-\d+|(spline_knot|spline_height|quantile_knot)_\d+)"
)
"""How neuralforecast names the parameters of a model's distribution."""


@dataclass(frozen=True)
class ModelColumns:
    names: list[Hashable]
    points: dict[Hashable, Hashable]
    """Columns by model. One without a point column has its median here, if it has that."""
    quantiles: dict[tuple[Hashable, float], Hashable]
    """Columns by model and probability."""
    bounds: frozenset[tuple[Hashable, float, float]] = frozenset()
    """The model, level and probability of each column that is named as a bound."""

    @classmethod
    def of(cls, frame: pd.DataFrame, models: Any, others: Collection[Hashable], option: str = "models") -> ModelColumns:
        """``others`` are columns that hold no forecasts, unless ``models``, from the argument ``option``, says so."""
        return cls.among(
            list(frame.columns), lambda name: is_numeric(column(frame, name, option)), models, others, option
        )

    @classmethod
    def among(
        cls,
        columns: Sequence[Hashable],
        numeric: Callable[[Any], bool],
        models: Any,
        others: Collection[Hashable],
        option: str = "models",
    ) -> ModelColumns:
        """The same from a header, and a test of whether a column holds numbers."""
        header = _Header(columns, numeric, others)
        names = header.models() if models is None else [getattr(each, "name", each) for each in several(models)]
        for name in names:
            if name not in columns and not header.quantiles_of(name, names):
                raise no_such_column(name, option, list(columns))
        if not names or len(set(names)) < len(names):
            raise DataError(
                "predictions must have one or more distinct model columns: numeric ones that data does not have "
                f"too. Its columns are {list(columns)}.",
                Text("Name the models with ", Argument("models", ...), "."),
            )
        found = [(model, *each) for model in names for each in header.quantiles_of(model, names).items()]
        # Reversed, so that of two columns for one quantile the first counts.
        quantiles = {(model, each.probability): name for model, name, each in reversed(found)}
        points = {model: name for (model, p), name in quantiles.items() if p == 0.5}
        points |= {name: name for name in names if name in columns and (models is not None or name not in others)}
        bounds = frozenset((model, each.level, each.probability) for model, _, each in found if each.level)
        return cls(names, points, quantiles, bounds)

    @property
    def columns(self) -> list[Hashable]:
        return list(dict.fromkeys([*self.points.values(), *self.quantiles.values()]))

    @property
    def probabilities(self) -> tuple[float, ...]:
        """Those at which some model has a quantile."""
        return tuple(sorted({p for _, p in self.quantiles}))

    @property
    def without_point(self) -> list[Hashable]:
        return [name for name in self.names if name not in self.points]

    @property
    def by_model(self) -> dict[Hashable, Quantiles]:
        """The quantiles that each model has, and the levels at which it names both bounds."""

        def of_model(name: Hashable) -> Quantiles:
            levels = {level for _, level, _ in self.bounds if {(name, level, p) for p in tails(level)} <= self.bounds}
            return Quantiles(tuple(sorted(levels)), tuple(sorted(p for model, p in self.quantiles if model == name)))

        return {name: of_model(name) for name in self.names}

    def only(self, probabilities: Collection[float]) -> ModelColumns:
        """Without the other quantiles."""
        quantiles = {key: name for key, name in self.quantiles.items() if key[1] in probabilities}
        bounds = frozenset(each for each in self.bounds if each[2] in probabilities)
        return replace(self, quantiles=quantiles, bounds=bounds)


class _Header:
    """A frame's columns, sorted into quantiles and what may be point forecasts."""

    def __init__(
        self, columns: Sequence[Hashable], numeric: Callable[[Any], bool], others: Collection[Hashable]
    ) -> None:
        self._columns, self._numeric, self._others = list(columns), numeric, others
        known = {*columns, *others}
        parsed = {name: found for name in columns if (found := QuantileName.parse(name, known))}
        owners = {each.model for each in parsed.values()}
        # A column that has quantiles of its own is a point forecast, even if it is called "rolling-median".
        self._quantile_like = {name: each for name, each in parsed.items() if name not in owners}
        self._quantiles = {name: each for name, each in self._quantile_like.items() if 0 < each.probability < 1}

    def _may_be_forecast(self, name: Hashable) -> bool:
        if name in self._others or name == FOLD:
            return False
        parameter = _PARAMETER.fullmatch(str(name))
        if parameter and {parameter["model"], parameter["model"] + MEDIAN} & set(self._columns):
            return False
        return self._numeric(name)

    def _points(self) -> list[Hashable]:
        """Point columns. neuralforecast's ``NHITS-median`` is one, unless there is a ``NHITS`` too."""
        names = [
            name
            for name in self._columns
            if name not in self._quantile_like
            or (str(name).endswith(MEDIAN) and self._quantile_like[name].model not in self._columns)
        ]
        if {"yhat", "trend"} <= set(self._columns) and {"trend_lower", "additive_terms"} & set(self._columns):
            # Its components may have any name, but Prophet gives them bounds, or puts them before yhat.
            between = self._columns[self._columns.index("trend") : self._columns.index("yhat")]
            others = {*between, *_PROPHET_COLUMNS, *(name for name in names if f"{name}_lower" in self._quantiles)}
            names = [name for name in names if name == "yhat" or name not in others]
        if "pred" in self._columns:
            names = [name for name in names if name not in _SKFORECAST_BOUNDS]
        return list(filter(self._may_be_forecast, names))

    def _named(self, model: Hashable) -> dict[Hashable, QuantileName]:
        """The quantiles that bear a model's name. Those that the data has too count only if it has the model's."""
        owner = str(model).removesuffix(MEDIAN) if model in self._quantiles else str(model)
        return {
            name: each
            for name, each in self._quantiles.items()
            if each.model == owner and (name not in self._others or model in self._others)
        }

    def _bare(self) -> dict[Hashable, QuantileName]:
        return {name: each for name, each in self._quantiles.items() if not each.model and name not in self._others}

    def models(self) -> list[Hashable]:
        """All the models, in the order of their columns."""
        points, bare = self._points(), list(filter(self._numeric, self._bare()))
        if bare and len(points) > 1:
            raise DataError(
                f"predictions has columns named like quantiles ({listing(bare)}), but several models that they may "
                f"belong to ({listing(points)}).",
                Text(
                    "Name theirs, as in ",
                    Argument("models", [points[0]]),
                    ", or list them there if they are models. To score several models' quantiles, call the columns "
                    f"'{points[0]}-q-10' and so on.",
                ),
            )
        taken = {name for model in points for name in self.quantiles_of(model, points)}
        loose = {
            name: each.model or _UNNAMED
            for name, each in self._quantiles.items()
            if name not in taken and not str(name).endswith(("_lower", "_upper")) and self._may_be_forecast(name)
        }
        owners = loose | {name: name for name in points}
        names = list(dict.fromkeys(owners[name] for name in self._columns if name in owners))
        # The bounds of a column that is no model are no model either, unless they are all there is, as "y-q-10" may be.
        return [name for name in names if name in points or name not in self._columns] or [
            name for name in names if name in self._others
        ]

    def quantiles_of(self, model: Hashable, models: Sequence[Hashable]) -> dict[Hashable, QuantileName]:
        """The quantile columns of one of the models that are read."""
        bare = {name: each for name, each in self._bare().items() if name not in models}
        return self._named(model) | (bare if bare and self._owners_of_bare(models) == [model] else {})

    def _owners_of_bare(self, models: Sequence[Hashable]) -> list[Hashable]:
        points = self._points()
        if len(points) == 1 and points[0] in models:
            return points
        if not points and _UNNAMED in models:
            return [_UNNAMED]
        return [name for name in models if name in self._columns and name not in self._bare() and not self._named(name)]
