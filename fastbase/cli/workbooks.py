"""The table in an Excel workbook. Its cells become text, and are then read as those of a CSV file are."""

from __future__ import annotations

import datetime as dt
import re
import warnings
from collections.abc import Callable, Collection, Mapping
from functools import cache
from typing import Any
from zipfile import ZipFile

from .delimited import Rows
from .files import UNCOMPUTED, File
from .sheet import Sheet
from .terminal import BadInput, listed, missing_extra

_DRIFT = dt.timedelta(milliseconds=50)
"""Times that are filled down by adding fractions of a day stray from the whole minute, by less than this."""


def read_workbook(file: File, needed: Mapping[str, str], optional: Collection[str]) -> Sheet:
    """The sheet that ``file`` names, or else the only one that has the columns ``needed``."""
    found, errors = {}, []
    for name, rows in _sheets(file).items():
        try:
            found[name] = Sheet.of(file, Rows(rows), needed, optional, True)
        except BadInput as error:
            errors.append((len(rows), error))
    if len(found) > 1:
        raise BadInput(f"{file} has the sheets {listed(list(found))}. Name one with {file.prefix}sheet.")
    if not found:
        raise max(errors, key=lambda each: each[0])[1] if errors else BadInput(f"{file} has no sheet of cells.")
    return next(iter(found.values()))


def _sheets(file: File) -> dict[str, list[list[str]]]:
    try:
        import openpyxl
    except ImportError:
        raise missing_extra("openpyxl") from None

    found = {}
    with open(file.path, "rb") as stream, warnings.catch_warnings(action="ignore"):  # Of styles that it lacks.
        try:
            book = openpyxl.load_workbook(stream)
            computed = cache(lambda: openpyxl.load_workbook(stream, data_only=True))
            # Programs that cannot compute ask Excel to, and store nothing or zero.
            unknown = [None, *[0] * (b'fullCalcOnLoad="1"' in ZipFile(stream).read("xl/workbook.xml"))]
            names = [sheet.title for sheet in book.worksheets]
            for sheet in (each for each in book.worksheets if file.sheet in (None, each.title)):
                found[sheet.title] = _rows(sheet, computed, unknown)
        except MemoryError:
            raise
        except Exception as error:  # A damaged file raises whatever its zip or XML reader does.
            raise BadInput(f"{file} cannot be read as a workbook: {error}") from None
    if file.sheet is not None and not found:
        raise BadInput(f"{file} has no sheet {file.sheet!r} among {listed(names)}.")
    return found


def _rows(sheet: Any, computed: Callable[[], Any], unknown: list[int | None]) -> list[list[str]]:
    def text(cell: Any) -> str:
        if cell.data_type != "f":
            return _text(cell.value)
        result = computed()[sheet.title].cell(cell.row, cell.column)
        return UNCOMPUTED if result.data_type == "n" and result.value in unknown else _text(result.value)

    # Its own ways to list the cells make every empty one too, up to the last that has a style.
    cells = {at: text(cell) for at, cell in sheet._cells.items() if cell.value is not None}
    width = max((column for _, column in cells), default=0)
    # A label that is merged down several rows is that of each. An amount, in the last column, is not.
    for each in sheet.merged_cells.ranges:
        if each.min_col < width and (label := cells.get((each.min_row, each.min_col))):
            cells |= {(row, each.min_col): label for row in range(each.min_row, each.max_row + 1)}
    rows: dict[int, list[str]] = {}
    for (row, column), value in sorted(cells.items()):
        own = rows.setdefault(row, [])
        own += [*[""] * (column - 1 - len(own)), value]
    return list(rows.values())


def _text(cell: Any) -> str:
    if isinstance(cell, float) and re.fullmatch(r"-?\d+\.\d{3}", str(cell)):
        return f"{cell}0"  # So that its point cannot pass for a mark between thousands.
    if isinstance(cell, dt.datetime):
        minute = (cell + _DRIFT).replace(second=0, microsecond=0)
        return str(minute if cell - minute < _DRIFT else cell).removesuffix(" 00:00:00")
    return "" if cell is None else str(cell)
