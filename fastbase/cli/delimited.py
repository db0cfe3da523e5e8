"""The rows of a CSV file."""

from __future__ import annotations

import bz2
import codecs
import csv
import gzip
import io
import lzma
import sys
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import pyarrow as pa
import pyarrow.csv

from .files import STANDARD, TITLE_ROWS, File, count_wanted
from .terminal import BadInput, listed

_SEPARATORS = ";\t|,"
"""Of those that fit alike, the first wins, since a comma may be a decimal mark."""
_HEAD = 100
_LONGEST_CELL = 2_000_000


class Rows(NamedTuple):
    """The cells of a file, titles and header included."""

    head: list[list[str]]
    body: Callable[[Collection[int]], tuple[dict[int, pa.ChunkedArray], list[list[str]]]] = lambda _: ({}, [])
    """Reads the later rows: these columns at least, or else all, and then the rows that have another width."""
    separator: str | None = None
    """None for a workbook."""


def read_csv(file: File, wanted: Collection[str]) -> Rows:
    """``wanted`` are column names."""
    csv.field_size_limit(_LONGEST_CELL)
    with _reading(file):
        unpacked = _UNPACKERS.get(Path(file.path).suffix.lower(), open)
        with nullcontext(sys.stdin.buffer) if file.path == STANDARD else unpacked(file.path, "rb") as stream:
            data = stream.read()
        if file.encoding or not data.isascii():
            data = data.decode(file.encoding or "utf-8").removeprefix("\ufeff").encode()
        lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
        if not (first := list(islice(lines, _HEAD))):
            raise BadInput(f"{file} is empty.")
        if "\0" in first[0] and first[0].count("\0") >= len(first[0]) / 4:
            order = "" if first[0][:2] in ("ÿþ", "þÿ") else "-be" if first[0][0] == "\0" else "-le"
            raise BadInput(f"{file} looks like UTF-16 text. Pass {file.prefix}encoding utf-16{order}.")
        separator = file.separator or max(_SEPARATORS, key=lambda each: _fit(first, each, wanted))
        # A blank line is added, which only an open quote would swallow.
        reader = _split(chain(first, lines, ["\n"]), separator)
        head = list(islice(reader, _HEAD if separator.isascii() else None))  # Arrow takes no other.
        lines.seek(0)
        lengths = [len(line.encode()) for line in islice(lines, reader.line_num)]
    if reader.line_num > len(lengths):
        _check_closed(file, head[-1])
    [(width, _)] = Counter(len(row) for row in head[TITLE_ROWS:] or head).most_common(1)
    return Rows(head, partial(_body, file, data, sum(lengths), separator, max(width, 1), max(lengths)), separator)


def _body(
    file: File, data: bytes, start: int, separator: str, width: int, longest: int, wanted: Collection[int]
) -> tuple[dict[int, pa.ChunkedArray], list[list[str]]]:
    if start == len(data):
        return {}, []
    # A stray quote in any column can swallow rows, so then all are read, and an empty row is added for it to swallow.
    quoted, names, odd = data.find(b'"', start) >= 0, [*map(str, range(width))], list[str]()
    text = memoryview(data + f"\n{separator * (width - 1) or chr(32)}\n".encode() if quoted else data)[start:]
    kept = [name for i, name in enumerate(names) if quoted or i in wanted]

    def set_aside(row: Any) -> str:
        odd.append(row.text)
        return "skip"

    with _reading(file):
        table = pa.csv.read_csv(
            pa.py_buffer(text),
            pa.csv.ReadOptions(column_names=names, block_size=_LONGEST_CELL + 8 * longest),
            pa.csv.ParseOptions(delimiter=separator, newlines_in_values=quoted, invalid_row_handler=set_aside),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(kept, pa.large_string()), include_columns=kept),
        )
        rows = [next(_split([each], separator)) for each in sorted(odd)]
    if quoted:
        last = [column[-1].as_py().strip() for column in table.columns] if len(table) else ["a row"]
        _check_closed(file, max(rows, key=lambda row: "\n" in row[-1], default=last) if any(last) else [])
    return dict(zip(map(int, kept), table.columns, strict=True)), rows


def _check_closed(file: File, last: list[str]) -> None:
    if last:
        raise BadInput(f'{file} has a quote (") that is not closed, before {listed(last[-1:])}.')


@contextmanager
def _reading(file: File) -> Iterator[None]:
    try:
        yield
    except LookupError:
        raise BadInput(f"{file.prefix}encoding {file.encoding} is not a text encoding.") from None
    except (EOFError, RuntimeError, gzip.BadGzipFile, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
        raise BadInput(f"{file} cannot be unpacked: {error}") from None
    except (csv.Error, pa.ArrowInvalid):
        raise BadInput(f'{file} has a cell past the limit of 2 MB. Look for a quote (") that is not closed.') from None
    except UnicodeError as error:
        marked = getattr(error, "object", b"")[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        remedy = "utf-16" if marked else "with its name, such as cp1252"
        raise BadInput(f"{file} is not {file.encoding or 'utf-8'} text. Pass {file.prefix}encoding {remedy}.") from None


def _split(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")


def _fit(head: list[str], separator: str, wanted: Collection[str]) -> tuple[int, int, bool]:
    """How many wanted names one row has, how many rows have the same number of cells, and else a comma."""
    with suppress(csv.Error):
        if rows := [row for row in _split(head, separator) if len(row) > 1]:
            return max(count_wanted(rows[:TITLE_ROWS], wanted)), max(Counter(map(len, rows)).values()), False
    return 0, 0, separator == ","


def _only_member(path: str, _: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
        if len(names) != 1 or not names[0].lower().endswith((".csv", ".tsv", ".txt", ".dat")):
            raise BadInput(f"{path!r} must hold one CSV file, but holds {listed(names) or 'nothing'}. Unpack it first.")
        return archive.open(names[0])


_UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _only_member}
