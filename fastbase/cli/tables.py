"""A file, from which columns are taken as labels, times or numbers."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from .delimited import read_csv
from .files import STANDARD, File, data_files
from .keys import read_labels, read_times, workbook_dates
from .numerals import is_text, read_numbers
from .parquet import PARQUET, ParquetTable
from .sheet import Sheet
from .terminal import BadInput
from .workbooks import read_workbook

WORKBOOKS = (".xlsx", ".xlsm")
OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")


class TextTable:
    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet

    @property
    def names(self) -> list[str]:
        return self._sheet.names

    def name_first(self, name: str) -> None:
        self._sheet = replace(self._sheet, names=[name, *self.names[1:]])

    def take_header_as_row(self, name: str) -> None:
        """For a file of one column that has no header."""
        self._sheet = self._sheet.with_header_as_row(name)

    def unnamed(self) -> list[int]:
        return self._sheet.unnamed()

    def is_numeric(self, name: str) -> bool:
        return not is_text(self._sheet.text(name), self._sheet.file.na_values)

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
        sheet = self._sheet.without_notes(times[0]) if times else self._sheet
        for names in (ids, *zip(times)):
            sheet.check_filled(*names)
        sheet.refuse_totals(ids)
        columns = {name: read_labels(sheet.text(name)) for name in [*ids, *labels]}
        for name in times:
            dates = None if sheet.separator else workbook_dates(sheet.text(name), date_format, name)
            columns[name] = (
                dates
                if dates is not None
                else read_times(sheet.text(name), date_format, lambda row: f"In {sheet.file}, {sheet.row(row)}")
            )
        values = pd.DataFrame(read_numbers(sheet, numbers, remedy).T, columns=pd.Index(numbers), copy=False)
        return pd.concat([pd.DataFrame(columns, copy=False), values], axis=1)


class TextFolder(TextTable):
    """CSV files with the same columns, one after another."""

    def __init__(self, tables: list[TextTable]) -> None:
        if odd := [each._sheet.file for each in tables if set(each.names) != set(tables[0].names)]:
            raise BadInput(f"{odd[0]} has other columns than {tables[0]._sheet.file} in the same folder.")
        super().__init__(tables[0]._sheet)
        self._tables = tables

    def name_first(self, name: str) -> None:
        super().name_first(name)
        for each in self._tables:
            each.name_first(name)

    def take_header_as_row(self, name: str) -> None:
        super().take_header_as_row(name)
        for each in self._tables:
            each.take_header_as_row(name)

    def frame(self, *args: Any, **options: Any) -> pd.DataFrame:
        return pd.concat([each.frame(*args, **options) for each in self._tables], ignore_index=True)


Table = TextTable | ParquetTable


def open_table(file: File, needed: Mapping[str, str], optional: Collection[str] = (), others: bool = True) -> Table:
    """``needed`` maps each required column to the advice to give if it is absent. ``others`` may be asked for later."""
    path, suffix = Path(file.path), Path(file.path).suffix.lower()
    if file.path != STANDARD and not path.exists():
        raise BadInput(f"There is no file {file}.")
    inside = data_files(path) if path.is_dir() else []
    if inside and all(".csv" in map(str.lower, each.suffixes) for each in inside):
        return TextFolder([_text_table(replace(file, path=str(each)), needed, optional, others) for each in inside])
    if suffix in PARQUET or (file.path != STANDARD and path.is_dir()):
        return ParquetTable(file, needed, optional)
    if suffix in OTHER_WORKBOOKS:
        raise BadInput(f"{file} is a workbook of a kind that is not read. Save it as .xlsx, or its sheet as CSV.")
    if suffix in WORKBOOKS:
        return TextTable(read_workbook(file, needed, optional))
    return _text_table(file, needed, optional, others)


def _text_table(file: File, needed: Mapping[str, str], optional: Collection[str], others: bool) -> TextTable:
    return TextTable(Sheet.of(file, read_csv(file, [*needed, *optional]), needed, optional, others))
