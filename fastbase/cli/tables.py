"""A CSV or Parquet file, from which columns are taken as labels, times or numbers."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa

from ..columns.arrow import chunked
from .delimited import STANDARD, File
from .headers import require, respelled
from .keys import read_labels, read_times, serial_dates
from .messages import BadInput
from .numerals import is_text, read_numbers
from .options import SERIAL
from .sheet import Sheet

PARQUET = (".parquet", ".pq", ".parq")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")


class TextTable:
    def __init__(self, file: File, needed: Mapping[str, str], optional: Collection[str]) -> None:
        self._sheet = Sheet.read(file, needed, optional)

    @property
    def names(self) -> list[str]:
        return self._sheet.names

    def name_first(self, name: str) -> None:
        self._sheet = replace(self._sheet, names=[name, *self.names[1:]])

    def unnamed(self) -> list[int]:
        return self._sheet.unnamed()

    def is_numeric(self, name: str) -> bool:
        return not is_text(self._sheet.text(name))

    def frame(
        self,
        ids: Sequence[str],
        times: Sequence[str],
        numbers: Sequence[str],
        labels: Sequence[str] = (),
        date_format: str | None = None,
        remedy: str = "",
    ) -> pd.DataFrame:
        """These columns. ``labels`` are like ``ids``, but may be empty. ``remedy`` is advice on a bad number."""
        sheet = self._sheet.keyed([*ids, *times])
        columns = {name: read_labels(sheet.text(name)) for name in [*ids, *labels]}
        for name in times:
            columns[name] = read_times(sheet.text(name), date_format, lambda row: f"In {sheet.file}, {sheet.row(row)}")
        values = pd.DataFrame(read_numbers(sheet, numbers, remedy).T, columns=pd.Index(numbers), copy=False)
        return pd.concat([pd.DataFrame(columns, copy=False), values], axis=1)


class ParquetTable:
    """Read by PyArrow, since DuckDB would lose the time zone, and with it where a day begins."""

    def __init__(self, file: File, needed: Mapping[str, str], optional: Collection[str]) -> None:
        try:
            # Given a name, pandas would also take URLs.
            with open(file.path, "rb") as stream:
                frame = pd.read_parquet(stream, engine="pyarrow")
        except (pa.ArrowException, ValueError, TypeError, KeyError) as error:
            # The last three come from damaged pandas metadata, or from values that Python's types cannot hold.
            reason = str(error).partition("\n")[0].split("': ")[-1]
            raise BadInput(f"{file} cannot be read as Parquet: {reason}") from None
        # pandas stores row numbers as an index too, where rows were filtered.
        numbered = frame.index.names == [None] and frame.index.dtype.kind in "iu"
        try:
            self._frame = frame.reset_index(drop=numbered or set(frame.index.names) <= set(frame.columns))
        except ValueError as error:
            raise BadInput(f"{file} uses a name twice in its index and columns ({error}). Rename one.") from None
        if self._frame.columns.empty:
            raise BadInput(f"{file} has no columns.")
        self._file = file
        self.names = respelled([str(name) for name in self._frame.columns], [*needed, *optional])
        self._frame.columns = pd.Index(self.names)
        require(file, self.names, needed)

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
        for name, values in frame.items():
            self._check_values(name, values)
        for name in times:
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


def open_table(file: File, needed: Mapping[str, str], optional: Collection[str] = ()) -> TextTable | ParquetTable:
    """Open a CSV or Parquet file. ``needed`` maps each required column to the advice to give if it is absent."""
    path = Path(file.path)
    if file.path != STANDARD:
        if not path.exists():
            raise BadInput(f"There is no file {file}.")
        if path.is_dir():
            raise BadInput(f"{file} is a folder. Name one CSV or Parquet file.")
        if path.suffix.lower() in WORKBOOKS:
            raise BadInput(f"{file} is a workbook. Save its sheet as CSV in UTF-8.")
    return (ParquetTable if path.suffix.lower() in PARQUET else TextTable)(file, needed, optional)
