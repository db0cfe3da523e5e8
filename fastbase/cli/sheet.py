"""The table in rows of text, without the titles and empty rows around it. No row with anything in it is lost."""

from __future__ import annotations

import re
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..frames.arrow import buffer
from ..frames.totals.request import GROUPING
from ..runtime.caching import cached_property
from ..runtime.jit import Ints
from ..runtime.sums import offsets_of, ranges
from .files import TITLE_ROWS, UNCOMPUTED, File, header_row, require, respelled, tidy, unguarded
from .terminal import BadInput, InputWarning, listed


@dataclass(frozen=True)
class Sheet:
    """Row ``i`` is ``cells[starts[i]:starts[i] + widths[i]]``."""

    file: File
    separator: str | None
    """None for a workbook."""
    names: list[str]
    """The header. A column without a name has an empty one."""
    cells: pa.Array
    """Without the spaces around them."""
    starts: Ints
    widths: Ints

    @classmethod
    def of(
        cls,
        file: File,
        rows: pa.ChunkedArray,
        separator: str | None,
        needed: Mapping[str, str],
        optional: Collection[str],
    ) -> Sheet:
        top = [[cell.strip() for cell in row] for row in rows[:TITLE_ROWS].to_pylist()]
        if not any(map(any, top)):
            raise BadInput(f"{file} has no header in its first {TITLE_ROWS} rows.")
        at = header_row(top, [*needed, *optional])
        names = respelled([unguarded(tidy(name)) for name in top[at]], [*needed, *optional])
        # R's write.table numbers the rows, and leaves that column out of the header.
        body = [row for row in top[at + 1 :] if row]
        if body and all(len(row) == len(names) + 1 and row[0] == str(i) and row[-1] for i, row in enumerate(body, 1)):
            names = ["", *names]
        also = f"If cells are not separated by {separator!r}, pass {file.prefix}separator." if separator else ""
        require(file, [name for name in names if name], needed, also)
        names = names[: max(i for i, name in enumerate(names) if name) + 1]

        cells = pc.utf8_trim_whitespace(pc.list_flatten(rows[at + 1 :]).combine_chunks())
        widths = pc.list_value_length(rows[at + 1 :]).to_numpy().astype(np.int64)
        offsets = offsets_of(widths)
        filled = np.diff(_bytes_before(cells)[offsets]) > 0
        sheet = cls(file, separator, names, cells, offsets[:-1][filled], widths[filled])
        sheet._check_shape()
        # A title leaves cells empty, or has no figures in it.
        places = [names.index(name) for name in needed] if len(needed) > 1 else [0, 1]
        skipped = [
            row for row in top[:at] if all(any(row[i : i + 1]) for i in places) and re.search(r"\d", "".join(row))
        ]
        if skipped:
            message = f"{file} has {len(skipped)} row(s) above its header, which are skipped: {_shown(skipped[0])}."
            warnings.warn(message, InputWarning, stacklevel=1)
        return sheet

    def __len__(self) -> int:
        return len(self.starts)

    def _check_shape(self) -> None:
        width = len(self.names)
        text = np.frombuffer(self.cells.buffers()[2] or b"", np.uint8)
        if self.separator and width > 1 and text.min(initial=ord(" ")) <= ord("\r"):
            broken = self.cells.filter(pc.match_substring_regex(self.cells, "[\r\n]"))
            # A line break alone may be meant, but not one with whole rows on both sides of it.
            swallowed = broken.filter(pc.greater_equal(pc.count_substring(broken, self.separator), 2 * width - 2))
            if len(swallowed):
                raise BadInput(
                    f'{self.file} has a quote (") that is not closed, so that several rows read as one cell: '
                    f"{listed([swallowed[0].as_py()])}."
                )
        beyond = ranges(self.starts + width, np.maximum(self.widths - width, 0))
        if len(filled := beyond[self._has_text(beyond)]):
            quotes = f", or put quotes around a value that holds {self.separator!r}" if self.separator else ""
            raise BadInput(
                f"{self.file} has more cells than column names in "
                f"{self.row(int(np.searchsorted(self.starts, filled[0])) - 1)}. Name the column{quotes}."
            )

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for i, name in enumerate(self.names):
            places.setdefault(name, []).append(i)
        return places

    def text(self, *names: str) -> pa.Array:
        """The cells of these columns, one column after another. An empty one is null."""
        if repeated := [name for name in names if len(self._places[name]) > 1]:
            raise BadInput(f"{self.file} has several columns called {repeated[0]!r}. Rename or drop all but one.")
        cells = self._columns([self._places[name][0] for name in names])
        if self.separator is None and (at := pc.index(cells, UNCOMPUTED).as_py()) >= 0:
            raise BadInput(
                f"{self.file} has a formula that was never computed, in column {names[at // len(self)]!r} of "
                f"{self.row(at % len(self))}. Open the workbook in a spreadsheet and save it."
            )
        return cells

    def without_notes(self, time: str) -> Sheet:
        """Without the rows of units, codes and sources that statistics offices put under the header."""
        top = replace(self, starts=self.starts[:TITLE_ROWS], widths=self.widths[:TITLE_ROWS])
        texts, notes = top.text(time).to_pylist(), 0
        while notes < len(texts) and not re.search(r"\d", texts[notes] or "".join(top._cells(notes))):
            notes += 1
        if notes in (0, len(texts)):
            return self
        message = f"{self.file} has {notes} row(s) without a time under its header, which are skipped: {self.row(0)}."
        warnings.warn(message, InputWarning, stacklevel=1)
        return replace(self, starts=self.starts[notes:], widths=self.widths[notes:])

    def _columns(self, places: Sequence[int]) -> pa.Array:
        at = np.array(places, dtype=np.int64)[:, None]
        cells = np.minimum(self.starts + at, len(self.cells) - 1).ravel()
        return self.cells.take(pa.array(cells, mask=(self.widths <= at).ravel() | ~self._has_text(cells)))

    def _has_text(self, cells: Ints) -> np.ndarray:
        before = _bytes_before(self.cells)
        return before[1:][cells] > before[cells]

    def row(self, index: int) -> str:
        """Name a row in a message by its cells."""
        return f"the row {_shown(self._cells(index))}"

    def _cells(self, row: int) -> list[str]:
        return list(self.cells.slice(self.starts[row], self.widths[row]).to_pylist())

    def check_filled(self, *names: str) -> None:
        """Every row must have at least one of these columns filled."""
        lacking = np.asarray(self.text(*names).is_null()).reshape(len(names), len(self)).all(axis=0)
        if names and lacking.any():
            raise BadInput(
                f"{self.file} has no {' or '.join(map(repr, names))} in {self.row(int(lacking.argmax()))}. Fill it in "
                "or, if that is a total or a note, delete the row."
            )

    def refuse_totals(self, ids: Sequence[str]) -> None:
        """An id may have empty parts, but not beside the word Total, unless ``aggregate`` wrote that."""
        named = [name for name in ids if name != GROUPING]
        if len(named) > 1 and (texts := self.text(*named)).null_count:
            says_total = pc.match_substring_regex(texts, r"(?i)^(grand |sub-?)?totals?:?$| total$").fill_null(False)
            total, empty = (
                np.asarray(each).reshape(len(named), -1).any(axis=0) for each in (says_total, texts.is_null())
            )
            if (total & empty).any():
                raise BadInput(f"{self.file} has a total in {self.row(int((total & empty).argmax()))}. Delete the row.")

    def unnamed(self) -> list[int]:
        """The indices of columns that have values but no name."""
        return [i for i in self._places.get("", []) if self._columns([i]).null_count < len(self)]


def _bytes_before(cells: pa.Array) -> Ints:
    return buffer(cells, np.int64, extra=1) if len(cells) else np.zeros(1, dtype=np.int64)


def _shown(row: list[str]) -> str:
    last = max((i for i, cell in enumerate(row) if cell), default=0)
    return f"[{listed(row[: last + 1], 8)}]"
