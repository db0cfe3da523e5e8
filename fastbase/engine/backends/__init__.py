"""Where the data is: in this process, or in the partitions of a Dask or Spark frame."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from dataclasses import replace
from typing import Any

from ...frames.arrow import library
from ...frames.metadata import Metadata
from ...frames.panel import read_later_rows, read_panel
from ...frames.schema import ReadOptions, Schema, column
from ...runtime.errors import Argument, ArgumentTypeError, Text
from ...runtime.warning import Warnings
from .base import Backend, LocalBackend, Partition
from .partitioned import ClusterBackend, Frames

__all__ = ["Backend", "Partition", "engine_of", "open_later_rows", "open_panel", "open_predictions"]

Columns = Collection[Hashable] | None
"""None is all."""


def open_panel(data: Any, options: ReadOptions, check_finite: bool = True, columns: Columns = ()) -> Backend:
    """With ``check_finite=False``, the caller takes on calling ``Panel.check_finite``.

    ``columns`` are those that it will read besides the keys and the target, so that one shuffle moves them too.
    """
    if data is None:
        raise ArgumentTypeError("data must be a frame, a Series or a Panel, not None.")
    return _open(data, None, options, check_finite, columns=columns)


def open_predictions(
    predictions: Any, data: Any, options: ReadOptions, made_on: Hashable | None = None, columns: Columns = ()
) -> Backend:
    if predictions is None:
        raise ArgumentTypeError("predictions must be a frame, not None.")
    if not isinstance(made_on, Hashable):
        raise ArgumentTypeError(Text(Argument("made_on"), f" takes the name of one column, not {made_on!r}."))
    backend = _open(data, predictions, options, made_on=made_on, columns=columns)
    if made_on is not None:
        column(backend.predictions_sample, made_on, "made_on")
    return backend


def open_later_rows(rows: Any, fitted: Metadata, columns: Columns) -> Backend:
    """Rows for a fitted forecaster, given the metadata of the panel that it was fitted on."""
    if (engine := engine_of(rows)) is not None:
        return ClusterBackend(engine(rows, None, replace(fitted.schema, whole_series=False)), columns, fitted)
    warnings = Warnings()
    return LocalBackend(read_later_rows(rows, fitted, warnings), None, fitted.schema, warnings)


def _open(
    data: Any,
    predictions: Any,
    options: ReadOptions,
    check_finite: bool = True,
    made_on: Hashable | None = None,
    columns: Columns = (),
) -> Backend:
    if (engine := engine_of(data, predictions)) is not None:
        return ClusterBackend(engine(data, predictions, replace(Schema.of(options), made_on=made_on)), columns)
    warnings = Warnings()
    panel = None if data is None else read_panel(data, options, warnings, check_finite)
    schema = Schema.of(options) if panel is None else panel.metadata.schema
    return LocalBackend(panel, predictions, replace(schema, made_on=made_on), warnings)


def engine_of(*frames: Any) -> type[Frames] | None:
    """None if all are in memory."""
    libraries = set(map(library, frames))
    if "pyspark" in libraries:
        from .spark import SparkFrames

        return SparkFrames
    if libraries & {"dask", "dask_expr"}:
        from .dask import DaskFrames

        return DaskFrames
    return None
