"""A Parquet file, or a folder of them. Types and time zones are kept."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.dataset

from ..frames.arrow import chunked
from .files import File, require, respelled
from .keys import read_times, serial_dates
from .options import SERIAL
from .terminal import BadInput

PARQUET = (".parquet", ".pq", ".parq")


class ParquetTable:
    def __init__(self, file: File, needed: Mapping[str, str], optional: Collection[str]) -> None:
        path = Path(file.path).absolute()
        # The values in names such as store=007 stay text, as in a CSV file.
        keys = [each.name.partition("=")[0] for each in path.rglob("*=*") if each.is_dir()] if path.is_dir() else []
        self._keys = pa.schema(dict.fromkeys(keys, pa.string()))
        try:
            opened = partial(
                pa.dataset.dataset, path, format="parquet", partitioning=pa.dataset.HivePartitioning(self._keys)
            )
            files = opened()
            # Left to itself, it would read only the first file's columns, in that file's types.
            schemas = [files.schema, *(self._without_keys(each.physical_schema) for each in files.get_fragments())]
            frame = opened(schema=pa.unify_schemas(schemas, promote_options="permissive")).to_table().to_pandas()
        except (pa.ArrowException, ValueError, TypeError, KeyError) as error:
            # The last three come from damaged pandas metadata, or from values that Python's types cannot hold.
            reason, named = str(error).partition("\n")[0].split("': ")[-1], re.search(r"'(/.+?)'[.:]", str(error))
            what = f" is a folder whose file {Path(named[1]).name!r}" if named and path.is_dir() else ""
            raise BadInput(f"{file}{what} cannot be read as Parquet: {reason}") from None
        # pandas stores row numbers as an index too, where rows were filtered.
        numbered = frame.index.names == [None] and frame.index.dtype.kind in "iu"
        try:
            self._frame = frame.reset_index(drop=numbered or set(frame.index.names) <= set(frame.columns))
        except ValueError as error:
            raise BadInput(f"{file} uses a name twice in its index and columns ({error}). Rename one.") from None
        if self._frame.columns.empty:
            raise BadInput(f"{file} is a folder without Parquet files." if path.is_dir() else f"{file} has no columns.")
        self._file = file
        self.names = respelled([str(name) for name in self._frame.columns], [*needed, *optional])
        self._frame.columns = pd.Index(self.names)
        require(file, self.names, needed)

    def _without_keys(self, schema: pa.Schema) -> pa.Schema:
        return pa.schema(each for each in schema if each.name not in self._keys.names)

    def name_first(self, name: str) -> None:
        self.names[0] = name
        self._frame.columns = pd.Index(self.names)

    def unnamed(self) -> list[int]:
        return [i for i, name in enumerate(self.names) if not name]

    def is_numeric(self, name: str) -> bool:
        return pd.api.types.infer_dtype(self._frame[name]) in ("floating", "integer", "decimal", "empty")

    def frame(
        self,
        ids: Sequence[str],
        times: Sequence[str],
        numbers: Sequence[str],
        labels: Sequence[str] = (),
        date_format: str | None = None,
        remedy: str = "",
    ) -> pd.DataFrame:
        frame = self._frame[[*ids, *labels, *times, *numbers]].copy(deep=False)
        for name in frame.select_dtypes(exclude="number"):
            self._check_values(name, frame[name])
        for name in times:
            if name in self._keys.names and not frame[name].hasnans:
                frame[name] = read_times(pa.array(frame[name].to_numpy(object)), date_format, lambda _: str(self._file))
            if date_format == SERIAL and frame[name].dtype.kind in "iuf":
                frame[name] = serial_dates(frame[name].to_numpy(dtype=float, na_value=float("nan")))
        return frame

    def _check_values(self, name: str, values: pd.Series) -> None:
        """Refuse values that Parquet can store, but on which pandas would fail later."""
        if isinstance(values.dtype, pd.DatetimeTZDtype) and values.dt.tz_convert(None).max().year > 9999:
            raise BadInput(f"{self._file} has a time past the year 9999 in column {name!r}. Check the column's unit.")
        if (array := chunked(values)) is not None:
            try:
                array.validate(full=True)
            except pa.ArrowInvalid as error:
                raise BadInput(f"{self._file} is damaged in column {name!r}: {error}") from None
