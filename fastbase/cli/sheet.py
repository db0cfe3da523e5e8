"""The table in a CSV file, without the titles and empty rows around it. No row with anything in it is lost."""

from __future__ import annotations

import re
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from .delimited import SPARE_COLUMNS, File, read_grid
from .formulas import unguarded
from .headers import header_row, require, respelled, tidy
from .messages import BadInput, InputWarning, listed

TITLE_ROWS = 50
"""How far down the header may be."""


@dataclass(frozen=True)
class Sheet:
    file: File
    separator: str
    names: list[str]
    """The header. A column without a name has an empty one."""
    cells: pa.Table

    @classmethod
    def read(cls, file: File, needed: Mapping[str, str], optional: Collection[str] = ()) -> Sheet:
        grid, separator = read_grid(file)
        top = _rows(grid.slice(0, TITLE_ROWS))
        if not any(map(any, top)):
            raise BadInput(f"{file} has no header in its first {TITLE_ROWS} rows.")
        at = header_row(top, [*needed, *optional])
        names = respelled([unguarded(name) for name in top[at]], [*needed, *optional])
        also = f"If cells are not separated by {separator!r}, pass {file.prefix}separator."
        require(file, [name for name in names if name], needed, also)
        width = max(i for i, name in enumerate(names) if name) + 1
        sheet = cls(file, separator, names[:width], grid.slice(at + 1))
        sheet._check_shape(min(width, len(names) - SPARE_COLUMNS))
        # A title leaves cells empty, or has no figures in it.
        places = [names.index(name) for name in needed] if len(needed) > 1 else [0, 1]
        skipped = [row for row in top[:at] if all(row[i] for i in places) and re.search(r"\d", "".join(row))]
        if skipped:
            message = f"{file} has {len(skipped)} row(s) above its header, which are skipped: {_shown(skipped[0])}."
            warnings.warn(message, InputWarning, stacklevel=1)
        return sheet

    def _check_shape(self, width: int) -> None:
        for cells in self.cells.columns[:width]:
            broken = cells.filter(pc.or_(pc.match_substring(cells, "\n"), pc.match_substring(cells, "\r")))
            # A line break alone may be meant, but not one with whole rows on both sides of it.
            swallowed = broken.filter(pc.greater_equal(pc.count_substring(broken, self.separator), 2 * width - 2))
            if width > 1 and len(swallowed):
                raise BadInput(
                    f'{self.file} has a quote (") that is not closed, so that several rows read as one cell: '
                    f"{listed([swallowed[0].as_py()])}."
                )
        for cells in self.cells.columns[width:]:
            if (row := pc.index(pc.is_valid(_trimmed(cells)), True).as_py()) >= 0:
                raise BadInput(
                    f"{self.file} has more cells than column names in {self.row(row)}. "
                    f"Name the column, or put quotes around a value that holds {self.separator!r}."
                )

    def text(self, name: str) -> pa.ChunkedArray:
        """A column's cells without the spaces around them. An empty one is null."""
        if self.names.count(name) > 1:
            raise BadInput(f"{self.file} has several columns called {name!r}. Rename or drop all but one.")
        return _trimmed(self.cells.column(self.names.index(name)))

    def row(self, index: int) -> str:
        """Name a row in a message by its cells, since the reader keeps no line numbers."""
        return f"the row {_shown(_rows(self.cells.slice(index, 1))[0])}"

    def keyed(self, keys: Collection[str]) -> Sheet:
        """The sheet without its empty rows. Every other row must have all the columns ``keys`` filled."""
        lacking = pc.is_null(self.text(next(iter(keys))))
        for name in list(keys)[1:]:
            lacking = pc.or_(lacking, pc.is_null(self.text(name)))
        if not pc.any(lacking).as_py():
            return self
        rest = replace(self, cells=self.cells.filter(lacking))
        for cells in rest.cells.columns:
            if (row := pc.index(pc.is_valid(_trimmed(cells)), True).as_py()) >= 0:
                name = next(name for name in keys if not rest.text(name)[row].is_valid)
                raise BadInput(
                    f"{self.file} has no {name!r} in {rest.row(row)}. Fill it in or, if that is a total or a note, "
                    "delete the row."
                )
        return replace(self, cells=self.cells.filter(pc.invert(lacking)))

    def unnamed(self) -> list[int]:
        """The indices of columns that have values but no name."""
        blank = [i for i, name in enumerate(self.names) if not name]
        return [i for i in blank if _trimmed(self.cells.column(i)).null_count < len(self.cells)]


def _trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    trimmed = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.equal(trimmed, ""), None, trimmed)


def _rows(cells: pa.Table) -> list[list[str]]:
    columns = [column.to_pylist() for column in cells.columns]
    return [[tidy(cell or "") for cell in row] for row in zip(*columns, strict=True)]


def _shown(row: list[str]) -> str:
    last = max((i for i, cell in enumerate(row) if cell), default=0)
    return f"[{listed(row[: last + 1], 8)}]"
