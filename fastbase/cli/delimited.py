"""A CSV file as a grid of text, by DuckDB's reader."""

from __future__ import annotations

import codecs
import glob
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa

from .messages import BadInput

STANDARD = "-"
"""The name of standard input or output."""

SPARE_COLUMNS = 2
_CONFIG = {"autoinstall_known_extensions": False, "autoload_known_extensions": False, "temp_directory": ""}
# Left to itself the reader loses rows without a word: all those above an overlong one, those that start with #,
# and in strict mode those after a quote that is never closed. So it takes every line, and spare columns
# catch what an overlong row would lose.
_OPTIONS = """
    $path, header = false, comment = '', quote = '"', escape = '"',
    null_padding = true, strict_mode = false, parallel = false, hive_partitioning = false
"""
_SNIFF = f"SELECT Delimiter, len(Columns) FROM sniff_csv({_OPTIONS}, all_varchar = true, ignore_errors = true{{}})"
_READ = f"FROM read_csv({_OPTIONS}, auto_detect = false, skip = 0, delim = $separator, columns = $columns)"


@dataclass(frozen=True)
class File:
    """An input, and what the options say about it."""

    path: str
    prefix: str = "--"
    """How the names of this file's options begin, such as ``--weights-``."""
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None

    def __str__(self) -> str:
        return "Standard input" if self.path == STANDARD else repr(self.path)


def read_grid(file: File) -> tuple[pa.Table, str]:
    """Every cell of every line, titles and header included, and the separator."""
    with _on_disk(file) as path, duckdb.connect(config=_CONFIG) as connection:
        if not path.stat().st_size:
            raise BadInput(f"{file} is empty.")
        # Made absolute so that DuckDB cannot take it for a URL, and escaped so that it is not a glob pattern.
        given = {"path": glob.escape(os.path.abspath(path))}
        named = file.separator or ("\t" if file.path.lower().endswith(".tsv") else None)
        stated = {"separator": named} if named else {}
        try:
            connection.execute("SET enable_progress_bar = false")
            sniff = _SNIFF.format(", delim = $separator" if stated else "")
            [(separator, width)] = connection.execute(sniff, given | stated).fetchall()
            columns = {f"c{i}": "VARCHAR" for i in range(width + SPARE_COLUMNS)}
            rows = connection.sql(_READ, params={**given, "separator": separator, "columns": columns})
            return rows.to_arrow_table(), separator
        except (duckdb.InterruptException, RuntimeError) as error:
            # DuckDB swallows Ctrl-C, and raises one of these in its place.
            if "interrupted" in str(error).lower():
                raise KeyboardInterrupt from None
            raise
        except (duckdb.Error, UnicodeDecodeError) as error:
            raise BadInput(f"{file} {_cause(file, str(error))}") from None


@contextmanager
def _on_disk(file: File) -> Iterator[Path]:
    """The file itself, or a UTF-8 copy: of one in another encoding, or of a pipe, which can be read only once."""
    if file.path != STANDARD and file.encoding is None and Path(file.path).is_file():
        yield Path(file.path).resolve()
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "input.csv")
        with nullcontext(sys.stdin.buffer) if file.path == STANDARD else open(file.path, "rb") as source:
            try:
                "".encode(file.encoding or "utf-8")  # Unlike iterdecode, this refuses codecs such as hex and zlib.
                with copy.open("w", encoding="utf-8", newline="") as sink:
                    sink.writelines(codecs.iterdecode(source, file.encoding or "utf-8"))
            except LookupError:
                raise BadInput(f"{file.prefix}encoding {file.encoding} is not a text encoding.") from None
            except UnicodeError:
                raise BadInput(f"{file} {_undecodable(file)}") from None
        yield copy


def _undecodable(file: File) -> str:
    return f"is not {file.encoding or 'utf-8'} text. Save it in UTF-8, or pass {file.prefix}encoding, such as cp1252."


def _cause(file: File, message: str) -> str:
    """One line in place of DuckDB's message, which runs to many and names options of its own."""
    if re.search(r"Invalid unicode|not \S+ encoded|codec can't decode", message):
        return _undecodable(file)
    if "Maximum line size" in message:
        return 'has a line past the limit of 2 MB. Look for a quote (") that is not closed, or use Parquet.'
    if "sniffing" in message:
        return f'cannot be read as CSV. Look for a quote (") that is not closed, or pass {file.prefix}separator.'
    return f"cannot be read as CSV: {message.splitlines()[0].split(': ', 1)[-1]}"
