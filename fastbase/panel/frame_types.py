"""Types that tell an editor which kind of frame a call returns. No frame library but pandas need be installed."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import pandas as pd


class InMemoryFrame(Protocol):
    """A pandas, Polars or PyArrow frame."""

    @property
    def shape(self) -> tuple[int, int]: ...


class DaskFrame(Protocol):
    def __dask_graph__(self) -> Any: ...


class SparkFrame(Protocol):
    def printSchema(self) -> None: ...


LazyFrame = DaskFrame | SparkFrame

if TYPE_CHECKING:
    import typing_extensions

    # Where the argument is none of these, as a Series is not, the result is a pandas frame.
    Frame = typing_extensions.TypeVar("Frame", bound=InMemoryFrame | LazyFrame, default=pd.DataFrame)
    Table = typing_extensions.TypeVar("Table", bound=InMemoryFrame, default=pd.DataFrame)
else:
    Frame, Table = TypeVar("Frame"), TypeVar("Table")
