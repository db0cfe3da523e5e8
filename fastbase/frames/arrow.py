"""Polars and PyArrow frames, seen as pandas frames over the same memory, and results turned back."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..jit import Ints

Restore = Callable[[pd.DataFrame], Any]


def library(data: object) -> str:
    """The package that defines an object's class, found without importing any."""
    return type(data).__module__.partition(".")[0]


def unchanged(result: pd.DataFrame) -> pd.DataFrame:
    return result


def as_pandas(name: str, data: Any) -> tuple[pd.DataFrame, Restore]:
    """The frame, and a function that turns a result into the same kind of frame."""
    if isinstance(data, pd.DataFrame):
        return data, unchanged
    kind = (library(data), type(data).__name__)
    if kind == ("polars", "DataFrame"):
        import polars as pl

        dtypes = {name: dtype for name, dtype in data.schema.items() if dtype in (pl.Categorical, pl.Enum)}
        table = data.select(pl.exclude(pl.Object)).to_arrow(compat_level=pl.CompatLevel.newest())
        return wrap(table), partial(_to_polars, dtypes=dtypes)
    if kind in (("pyarrow", "Table"), ("pyarrow", "RecordBatch")):
        return wrap(data), partial(_to_arrow, schema=data.schema, batch=kind[1] == "RecordBatch")
    hint = " Call .collect() on it first." if kind[1] == "LazyFrame" else ""
    hint = " Arrays go to a model's own forecast method." if isinstance(data, np.ndarray | list) else hint
    raise TypeError(f"{name} must be a pandas, Polars, PyArrow, Dask or Spark frame, not {kind[1]}.{hint}")


def wrap(table: Any) -> pd.DataFrame:
    frame = pd.DataFrame(dict(enumerate(map(pd.arrays.ArrowExtensionArray, table.columns))), copy=False)
    frame.columns = table.schema.names
    return frame


def unwrap(frame: pd.DataFrame, schema: Any = None) -> Any:
    """A PyArrow table, in which NaN is null and text columns have the type that they have in ``schema``."""
    import pyarrow as pa

    columns = {}
    for name, values in frame.items():
        array = chunked(values)
        array = pa.array(values, from_pandas=True) if array is None else array
        if schema is not None and name in schema.names and _is_text(array.type):
            array = _as_text_type(array, schema.field(name).type)
        columns[str(name)] = array
    return pa.table(columns)


def _as_text_type(array: Any, wanted: Any) -> Any:
    import pyarrow as pa

    if pa.types.is_dictionary(wanted) and _is_text(wanted.value_type):
        return array.cast(wanted.value_type).dictionary_encode().cast(wanted)
    return array.cast(wanted) if _is_text(wanted) else array


def _to_arrow(result: pd.DataFrame, schema: Any, batch: bool) -> Any:
    import pyarrow as pa

    table = unwrap(result, schema)
    if batch:
        return pa.record_batch([each.combine_chunks() for each in table.columns], schema=table.schema)
    return table


def _to_polars(result: pd.DataFrame, dtypes: dict[str, Any]) -> Any:
    import polars as pl

    frame = pl.DataFrame(pl.from_arrow(unwrap(result), rechunk=False))
    labels = (pl.String, pl.Categorical, pl.Enum)
    return frame.cast({name: dtype for name, dtype in dtypes.items() if frame.schema.get(name) in labels})


def _is_text(kind: Any) -> bool:
    return str(kind) in ("string", "large_string", "string_view")


def chunked(values: pd.Series) -> Any:
    """The Arrow data behind a column, or None if it is not backed by Arrow."""
    array = values.array
    return array.__arrow_array__() if isinstance(array, pd.arrays.ArrowExtensionArray) else None


def contiguous(array: Any, begin: int, end: int) -> Any:
    """Rows of a chunked array as one array: a view, unless they straddle chunks."""
    part = array.slice(begin, end - begin)
    pieces = [chunk for chunk in part.chunks if len(chunk)]
    return pieces[0] if len(pieces) == 1 else part.combine_chunks()


def buffer(array: Any, dtype: Any, extra: int = 0, width: int = 1) -> np.ndarray:
    """An array's fixed-width buffer, with ``width`` items per row and ``extra`` after the last."""
    items = np.frombuffer(array.buffers()[1], dtype, (array.offset + len(array)) * width + extra)
    return items[array.offset * width :]


def take(array: Any, rows: Ints) -> Any:
    """Rows of a chunked array. String views, which Arrow and pandas barely support, become plain strings."""
    import pyarrow as pa

    if pa.types.is_dictionary(array.type) and str(array.type.value_type) == "string_view":
        plain = pa.dictionary(array.type.index_type, pa.large_string(), array.type.ordered)
        array = pa.chunked_array([_with_plain_dictionary(chunk) for chunk in array.chunks], plain)
    is_view = str(array.type) == "string_view"
    if array.num_chunks == 1:
        return _take_views(array.chunk(0), rows) if is_view else array.take(rows)
    if not len(rows):
        return pa.array([], pa.large_string() if is_view else array.type)
    # Arrow would first copy all the chunks into one.
    order = np.argsort(rows, kind="stable")
    bounds = np.cumsum([0, *map(len, array.chunks)])
    groups = np.split(rows[order], np.searchsorted(rows[order], bounds[1:-1]))
    taken = [
        _take_views(chunk, group - begin) if is_view else chunk.take(group - begin)
        for chunk, begin, group in zip(array.chunks, bounds, groups, strict=False)
        if len(group)
    ]
    return pa.chunked_array(taken).combine_chunks().take(np.argsort(order, kind="stable"))


def _with_plain_dictionary(chunk: Any) -> Any:
    import pyarrow as pa

    words = chunk.dictionary.cast(pa.large_string())
    return pa.DictionaryArray.from_arrays(chunk.indices, words, ordered=chunk.type.ordered, safe=False)


def _take_views(array: Any, rows: Ints) -> Any:
    import pyarrow as pa

    if not len(rows):
        return pa.array([], pa.large_string())
    valid = array.is_valid().take(rows).buffers()[1] if array.null_count else None
    views = pa.py_buffer(buffer(array, np.int64, width=2).reshape(-1, 2).take(rows, axis=0))
    return pa.Array.from_buffers(array.type, len(rows), [valid, views, *array.buffers()[2:]]).cast(pa.large_string())
