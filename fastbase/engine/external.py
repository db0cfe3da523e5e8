"""Any function of a frame as a model. It is called once per window, and what it returns is checked and kept."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..frames.arrow import as_pandas
from ..frames.model_columns import ModelColumns
from ..frames.panel import Panel, own_rows, sub_panel
from ..frames.predictions import align, read_predictions
from ..frames.schema import CUTOFF, STEP, SUMMED, as_series, column, has_column, series_as_frame
from ..models.base import Model
from ..models.batch import Batch
from ..models.forecast import Forecast, QuantileName, Quantiles, tails
from ..runtime.errors import Argument, ArgumentError, ArgumentTypeError, DataError, InputError, Text
from ..runtime.jit import Ints, OutMatrix
from ..runtime.threads import Progress
from .backends.base import LocalBackend
from .learning import Past
from .model_set import ModelSet, predictor_of
from .predictor import Predictor
from .results import check_size
from .schedule import Chunk


@dataclass(frozen=True, init=False)
class External(Model):
    """Run any model through the windows of ``forecast``, ``backtest`` or ``leaderboard``.

    ``function(train, h)`` is called once per window. ``train`` has the rows of every series up to its cutoff, with your
    columns and in your kind of frame. It returns the id, the time and one model's forecasts, with any bounds or
    quantiles, for the ``h`` periods after each series' last row. The column is named after the function.

    ``local=True`` states that it forecasts each series from that series' rows alone. Only then may the series of
    a window have different cutoffs, since one series' later rows would tell of another's future.

    Examples
    --------
    >>> import fastbase as fb, pandas as pd
    >>> def doubled(train, h):
    ...     return fb.forecast(train, h, fb.Naive()).eval("Naive = 2 * Naive")
    >>> sales = pd.DataFrame({"unique_id": "a", "ds": [1, 2, 3], "y": [3, 4, 6]})
    >>> fb.backtest(sales, 1, External(doubled), n_windows=2)
      unique_id  ds  cutoff    y  doubled
    0         a   2       1  4.0      6.0
    1         a   3       2  6.0      8.0
    """

    function: Callable[[Any, int], Any]
    local: bool

    has_own_quantiles = True

    def __init__(self, function: Callable[[Any, int], Any], alias: str | None = None, *, local: bool = False) -> None:
        if not callable(function):
            raise ArgumentTypeError(f"External takes a function of (train, h), not {function!r}.")
        object.__setattr__(self, "function", function)
        object.__setattr__(self, "local", local)
        super().__init__(alias=alias)

    @property
    def name(self) -> str:
        function = getattr(self.function, "func", self.function)  # Of a functools.partial.
        name = getattr(function, "__name__", type(function).__name__)
        return self.alias or (name if name.isidentifier() else "External")

    def write_points(self, batch: Batch, out: OutMatrix) -> None:
        raise self.misplaced()

    def misplaced(self) -> ArgumentError:
        return ArgumentError(
            f"{self.name} is an External, which runs only as one of the models of forecast, backtest or leaderboard.",
            "To compare with it, backtest it and name its column in baselines. To fit it, use its own library.",
        )


@dataclass(frozen=True, eq=False)
class _Recorded(Predictor):
    """What an ``External`` returned, by origin and step."""

    forecast: Forecast
    given: Quantiles

    @property
    def quantiles(self) -> Quantiles:
        return self.given

    def predict(self, chunk: Chunk, out: Forecast) -> None:
        made = self.forecast[chunk.origins]
        out.point[:] = made.point
        for p in out.probabilities:
            out.quantile(p)[:] = made.quantile(p) if p in self.given.probabilities else np.nan


@predictor_of.register
def _called_for_each_window(model: External, models: ModelSet, past: Past) -> Predictor:
    if past.windows is None:
        raise model.misplaced()
    backend, plan, data = past.windows
    if not isinstance(backend, LocalBackend):
        raise ArgumentTypeError(
            "An External runs on one machine, not on Dask or Spark.",
            "Collect the data, or backtest the model there yourself and pass its rows to evaluate or compare.",
        )
    panel, input_size = backend.partition.panel, models.input_size
    if panel.check_finite is not None:
        panel.check_finite()
    schedule = check_size(plan(backend.partition), models)
    if not model.local and _is_staggered(panel, schedule.last_origins()):
        raise DataError(
            f"Series end at different times, so {model.name} would see rows of some from after the cutoffs of others.",
            Text(
                "Pass ", Argument("origin", "panel"), " to cut all at the same dates. If it forecasts each series from "
                "that series' rows alone, use fb.External(function, local=True).",
            ),
        )  # fmt: skip

    def as_given(rows: pd.DataFrame) -> Any:
        return as_series(rows, data, backend.schema) if isinstance(data, pd.Series) else panel.restore(rows)

    origins, windows = schedule.all_origins(), int(schedule.counts.max(initial=0))
    made, quantiles = None, Quantiles()
    with Progress(windows) as progress:
        for window in range(windows):
            # A short series lacks the first windows.
            series = np.flatnonzero(schedule.counts >= windows - window)
            at, stops = schedule.offsets[series + 1] - windows + window, np.zeros_like(schedule.counts)
            stops[series] = origins.stops[at]
            one = _Window(model, panel, stops, schedule.lead, schedule.h, f"window {window + 1} of {windows}")
            own, forecast = one.run(np.maximum(stops - (input_size or stops), 0), as_given)
            if made is None:
                made, quantiles = Forecast.empty((schedule.size, schedule.h), own.probabilities), own
            elif own != quantiles:
                raise DataError(f"{model.name} returned other quantiles in {one.label} than before.")
            made[at] = forecast[series]
            progress.show(window + 1)
    # Quantiles of single periods say nothing of their total.
    return _Recorded(made or Forecast.empty((0, schedule.h)), Quantiles() if models.cumulative else quantiles)


def _is_staggered(panel: Panel, last: Batch) -> bool:
    """Whether these origins are a backtest's, and lie in different periods."""
    step = panel.timeline.calendar.step
    periods = panel.timeline.positions[last.series] + last.stops * step
    return bool((last.stops < panel.lengths[last.series]).any() and np.ptp(periods) >= step)


@dataclass(frozen=True)
class _Window:
    model: External
    panel: Panel
    stops: Ints
    """By series of the panel. It is 0 for one that is not in this window."""
    lead: int
    h: int
    label: str

    def run(self, begins: Ints, as_given: Callable[[pd.DataFrame], Any]) -> tuple[Quantiles, Forecast]:
        """The forecasts by series and step, from the periods ``begins:stops``."""
        panel, ends = self.panel, np.minimum(self.stops, self.panel.lengths)
        begins = np.minimum(begins, ends)
        if panel.source is None:
            train, seen = sub_panel(panel, begins, ends).long(), np.where(ends > begins, ends, 0)
        else:
            train, seen = own_rows(panel, begins, ends, padding=False)
        # The function counts from each series' last row, which may lie before its cutoff.
        h = self.lead + self.h + int((self.stops - seen).max(initial=0, where=seen > 0))
        try:
            returned = self.model.function(as_given(train), h)
        except Exception as error:
            cutoff = panel.timeline.ticks(np.arange(len(panel)), self.stops - 1)[self.stops > 0].max()
            raise DataError(
                f"{self.model.name} raised {type(error).__name__} in {self.label}, with data up to "
                f"{panel.metadata.time_type.show(cutoff)}: {error}"
            ) from error
        try:
            if isinstance(returned, pd.Series):
                schema = panel.metadata.schema
                returned = series_as_frame(returned, {"time_col": schema.time_col, "target_col": schema.target_col})[0]
            return self._read(as_pandas("what it returns", returned)[0], seen, h)
        except InputError as error:
            raise DataError(Text(f"In {self.label} of {self.model.name}: ", error.cause), error.remedy) from None

    def _columns(self, frame: pd.DataFrame) -> ModelColumns:
        schema, source = self.panel.metadata.schema, self.panel.source
        given = [*schema.own_columns, *([] if source is None else source.frame.columns)]
        # The function cannot know the actuals, so a target that is filled in holds its forecasts.
        is_filled = (
            has_column(frame, schema.target_col) and column(frame, schema.target_col, "target_col").notna().any()
        )
        others = [name for name in (*given, STEP) if not (is_filled and name == schema.target_col)]
        try:
            columns = ModelColumns.of(frame, None, others)
        except DataError as error:
            raise DataError(error.cause, "Return one column of forecasts, named as no covariate is.") from None
        if len(columns.names) > 1 or not columns.points:
            raise DataError(
                f"it must return one model's forecasts, with a point or a median, but returned {columns.columns}."
            )
        return columns

    def _read(self, frame: pd.DataFrame, seen: Ints, h: int) -> tuple[Quantiles, Forecast]:
        panel, metadata = self.panel, self.panel.metadata
        frame = frame.drop(columns=CUTOFF, errors="ignore")
        if SUMMED in frame.columns:
            raise DataError("it returned running totals.", "Return single periods, which the call itself adds up.")
        try:
            read = read_predictions(frame, metadata.schema, metadata.time_type)
        except DataError as error:
            remedy = "Return one row for each series and time, with train's names for the id and the time."
            raise DataError(error.cause.replace(f", but no {CUTOFF!r} column", ""), remedy) from None
        columns, aligned = self._columns(read.frame), align(read, panel, metadata.calendar)
        series, stops = (np.repeat(each, np.diff(read.offsets)) for each in (aligned.in_data, aligned.stops))
        periods = stops + aligned.steps - 1
        if (unknown := (series < 0) | (seen[series] == 0)).any():
            raise DataError(
                f"it returned a row for {read.place(int(unknown.argmax()))}, but train has no such series.",
                "Return the ids as they came, in type too.",
            )
        odd = (periods < seen[series]) | (periods >= self.stops[series] + h)
        if odd.any():
            raise DataError(
                f"it returned a row for {read.place(int(odd.argmax()))}, which is not among the {h} periods after "
                "that series' last row of train."
            )
        steps = periods - self.stops[series] - self.lead
        wanted = np.flatnonzero((steps >= 0) & (steps < self.h))
        places, lacking = (series[wanted], steps[wanted]), np.repeat(seen[:, None] > 0, self.h, axis=1)
        lacking[places] = False
        if lacking.any():
            first, step = np.unravel_index(lacking.argmax(), lacking.shape)
            tick = panel.timeline.ticks(np.array([first]), self.stops[[first]] + self.lead + step)[0]
            raise DataError(
                f"{np.count_nonzero(lacking):,} row(s) are missing, first that for {metadata.time_type.show(tick)} in "
                f"series {panel.keys.label(int(first))}.",
                "Return every series and period, with NaN where there is no forecast.",
            )
        [name] = columns.names
        forecast = Forecast.empty(lacking.shape, columns.probabilities)
        forecast.point[:] = forecast.quantiles[:] = np.nan
        layers = [columns.points[name], *(columns.quantiles[name, p] for p in columns.probabilities)]
        for out, layer in zip([forecast.point, *forecast.quantiles], layers, strict=True):
            out[places] = read.numbers(layer)[read.rows][wanted]
        # They are named as fastbase names them, but bounds stay bounds.
        levels = tuple(each for each in columns.by_model[name].levels if set(tails(each)) <= set(columns.probabilities))
        parsed = filter(None, map(QuantileName.parse, frame.columns))
        named = {each.probability for each in parsed if each.level is None}
        bounds = Quantiles(levels).probabilities
        return Quantiles(levels, tuple(p for p in columns.probabilities if p in named or p not in bounds)), forecast
