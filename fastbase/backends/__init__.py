"""Where the data is: in this process, or in the partitions of a Dask or Spark frame."""

from __future__ import annotations

from typing import Any

from ..columns.arrow import library
from ..panel.schema import Layout, ReadOptions
from .base import Part, Source
from .local import Local
from .partitioned import Partitioned

__all__ = ["Part", "Source", "open_panel", "open_predictions"]


def open_panel(data: Any, options: ReadOptions, screen: bool = True) -> Source:
    """Without ``screen``, the caller must see to ``Panel.screen``."""
    if data is None:
        raise TypeError("data must be a frame, a Series or a Panel, not None.")
    return _open(data, None, options, screen)


def open_predictions(predictions: Any, data: Any, options: ReadOptions) -> Source:
    if predictions is None:
        raise TypeError("predictions must be a frame, not None.")
    return _open(data, predictions, options)


def _open(data: Any, predictions: Any, options: ReadOptions, screen: bool = True) -> Source:
    libraries = {library(data), library(predictions)}
    if "pyspark" in libraries:
        from .spark import SparkFrames

        return Partitioned(SparkFrames(data, predictions, Layout.of(options)))
    if libraries & {"dask", "dask_expr"}:
        from .dask import DaskFrames

        return Partitioned(DaskFrames(data, predictions, Layout.of(options)))
    return Local(data, predictions, options, screen)
