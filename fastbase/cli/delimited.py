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
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from .files import STANDARD, TITLE_ROWS, File, count_wanted
from .terminal import BadInput, listed

_SEPARATORS = ";\t|,"
"""Of those that fit alike, the first wins, since a comma may be a decimal mark."""
_HEAD = 100
_LONGEST_CELL = 2_000_000
_ROWS_AT_ONCE = 500


def read_csv(file: File, wanted: Collection[str]) -> tuple[pa.ChunkedArray, str]:
    """Every row as a list of cells, titles and header included, and the separator. ``wanted`` are column names."""
    csv.field_size_limit(_LONGEST_CELL)
    try:
        with _opened(file) as lines:
            head = list(islice(lines, _HEAD))
            if not head:
                raise BadInput(f"{file} is empty.")
            if "\0" in head[0] and head[0].count("\0") >= len(head[0]) / 4:
                order = "" if head[0][:2] in ("ÿþ", "þÿ") else "-be" if head[0][0] == "\0" else "-le"
                raise BadInput(f"{file} looks like UTF-16 text. Pass {file.prefix}encoding utf-16{order}.")
            head[0] = head[0].removeprefix("\ufeff")
            separator = file.separator or max(_SEPARATORS, key=lambda each: _fit(head, each, wanted))
            # A blank line is added, which only an open quote would swallow.
            rows = as_lists(_split(chain(head, lines, ["\n"]), separator))
    except LookupError:
        raise BadInput(f"{file.prefix}encoding {file.encoding} is not a text encoding.") from None
    except UnicodeError as error:
        marked = getattr(error, "object", b"")[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        remedy = "utf-16" if marked else "with its name, such as cp1252"
        raise BadInput(f"{file} is not {file.encoding or 'utf-8'} text. Pass {file.prefix}encoding {remedy}.") from None
    except (EOFError, RuntimeError, gzip.BadGzipFile, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
        raise BadInput(f"{file} cannot be unpacked: {error}") from None
    except csv.Error:
        raise BadInput(f'{file} has a cell past the limit of 2 MB. Look for a quote (") that is not closed.') from None
    if last := rows[-1].as_py():
        raise BadInput(f'{file} has a quote (") that is not closed, before {listed(last[-1:])}.')
    return rows, separator


def as_lists(rows: Iterator[list[str]]) -> pa.ChunkedArray:
    kind = pa.large_list(pa.large_string())
    return pa.chunked_array(
        [pa.array(some, kind) for some in iter(lambda: list(islice(rows, _ROWS_AT_ONCE)), [])], kind
    )


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")


def _fit(head: list[str], separator: str, wanted: Collection[str]) -> tuple[int, int, bool]:
    """How many wanted names one row has, how many rows have the same number of cells, and else a comma."""
    with suppress(csv.Error):
        if rows := [row for row in _split(head, separator) if len(row) > 1]:
            return max(count_wanted(rows[:TITLE_ROWS], wanted)), max(Counter(map(len, rows)).values()), False
    return 0, 0, separator == ","


@contextmanager
def _opened(file: File) -> Iterator[io.TextIOWrapper]:
    unpacked = _UNPACKERS.get(Path(file.path).suffix.lower(), open)
    with nullcontext(sys.stdin.buffer) if file.path == STANDARD else unpacked(file.path, "rb") as stream:
        text = io.TextIOWrapper(stream, file.encoding or "utf-8", newline="")
        try:
            yield text
        finally:
            text.detach()


def _only_member(path: str, _: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
        if len(names) != 1 or not names[0].lower().endswith((".csv", ".tsv", ".txt", ".dat")):
            raise BadInput(f"{path!r} must hold one CSV file, but holds {listed(names) or 'nothing'}. Unpack it first.")
        return archive.open(names[0])


_UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _only_member}
