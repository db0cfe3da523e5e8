from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, Unpack

import pandas as pd

from ..backends import engine_of, open_panel
from ..columns.arrow import as_pandas
from ..columns.selection import repeat
from ..panel.descriptors import describing
from ..panel.frame_types import Frame
from ..panel.panel import Panel, read_panel
from ..panel.schema import Freq, ReadOptions, Schema, series_as_frame
from ..runtime.arguments import several
from ..runtime.warning import Warnings
from ..totals.cluster import on_cluster
from ..totals.request import How, Partial, Request
from ..totals.stages import in_memory
from .running import Columns


def aggregate(
    data: Frame | Panel[Frame] | pd.Series,
    *,
    to: Freq = None,
    by: Columns | Sequence[Sequence[Hashable]] | None = None,
    how: How = "sum",
    partial: Partial = "drop",
    models: Columns | None = None,
    **reading: Unpack[ReadOptions],
) -> Frame:
    """Add rows up into longer periods, over series, or both. Rows may repeat and be irregular, as invoice lines are.

    Parameters
    ----------
    data
        Rows of data or of predictions. Predictions have a ``cutoff`` or no target. Their models are added up too, per
        cutoff, and their quantiles are dropped.
    to
        A pandas offset, labelled as ``resample`` labels it; a list of the periods' first days; or a whole number for
        integer time. Without it, only rows at the same time are merged.
    by
        The columns that stay as ids: by default the ids, and ``[]`` for the grand total. A list of such lists gives
        one panel, with a column ``grouping`` and nulls in the columns that are summed over.
    how
        ``"sum"``, the ``"mean"`` of the rows, or ``"last"``: each series' latest value, summed over series.
    partial
        ``"keep"`` keeps a period that the data, or a window of predictions, covers only in part.
    models
        The columns of forecasts, as in ``evaluate``.

    Examples
    --------
    >>> import fastbase as fb
    >>> lines = pd.DataFrame({"ds": ["2025-01-01 09:30", "2025-01-01 17:05", "2025-01-02 11:00"], "y": [2, 1, 4]})
    >>> fb.aggregate(lines, to="D", by=[])
              ds    y
    0 2025-01-01  3.0
    1 2025-01-02  4.0
    """
    warnings = Warnings()
    frame: Any = data
    if isinstance(data, Panel):
        frame, reading = _as_frame(read_panel(data, reading, warnings), by)
    elif isinstance(data, pd.Series):
        frame, reading = series_as_frame(data, reading)
    schema, engine = Schema.of(reading), engine_of(frame)
    sample = as_pandas("data", frame)[0] if engine is None else engine.of(frame, schema).data_sample
    request = Request.checked(sample, schema, to, by, how, partial, models)

    def totals(frame: Any, request: Request) -> Any:
        if engine is not None:
            return on_cluster(engine.of(frame, request.schema), request, warnings)
        rows, restore = as_pandas("data", frame)
        return restore(in_memory(rows, request, warnings))

    if request.is_forecast or schema.gaps == "missing":
        result = totals(frame, request)
    elif (schema.gaps, how) == ("zero", "sum"):
        result = _every_period(
            totals(frame, request), request.ids, replace(schema, freq=schema.freq if to is None else to)
        )
    else:
        ids = list(dict.fromkeys([*request.schema.ids, *request.kept]))
        merged = totals(frame, replace(request, to=None, groupings=[ids], stacked=False, must_be_regular=True))
        ready = replace(request.schema, time_parts=(), date_format=None)
        result = totals(_every_period(merged, ids, schema), replace(request, schema=ready))
    warnings.emit()
    return result


def _as_frame(panel: Panel, by: Any) -> tuple[Any, ReadOptions]:
    """With the columns of ``by`` that describe its series."""
    schema, frame = panel.metadata.schema, panel.long()
    for name in {name for each in several(by) for name in several(each)} - set(frame.columns):
        if panel.source is not None:
            frame[name] = repeat(describing(panel.source.frame, panel.source.groups, name), panel.lengths)
    return panel.restore(frame), _options(schema.ids, replace(schema, gaps="missing"))


def _options(ids: Sequence[Hashable], schema: Any) -> ReadOptions:
    """For a frame that fastbase has made."""
    names = ReadOptions(id_col=list(ids), time_col=schema.time_col, target_col=schema.target_col)
    return ReadOptions(**names, freq=schema.freq, gaps=schema.gaps)


def _every_period(frame: Any, ids: Sequence[Hashable], schema: Schema) -> Any:
    """With zeros for absent rows or, under ``gaps="raise"``, an error."""
    with open_panel(frame, _options(ids, schema)) as backend:
        return backend.frame(lambda part, _: part.panel.long())
