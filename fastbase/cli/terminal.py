"""Text for people: lines and tables, with control codes escaped so that data cannot act on the terminal."""

from __future__ import annotations

import os
import re
import sys
import unicodedata
from typing import TextIO

import numpy as np
import pandas as pd

# Control codes, line and paragraph separators, the marks that reorder text, and bytes that were not text.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def say(*lines: str, to: TextIO | None = None) -> None:
    """Print lines. What the stream's encoding lacks is shown as an escape."""
    stream = to or sys.stdout
    encoding = stream.encoding or "utf-8"
    for line in lines:
        print(printable(line).encode(encoding, "backslashreplace").decode(encoding), file=stream)


def tell(message: str) -> None:
    """A line on standard error. If that cannot be written, the exit status must still get through."""
    try:
        say(f"fastbase: {message}", to=sys.stderr)
    except OSError:
        discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """Send a broken stream to the null device, or Python's flush at exit would print an error and change the status."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def table(frame: pd.DataFrame) -> list[str]:
    """A header and a line per row, with text to the left and numbers to the right.

    Examples
    --------
    >>> say(*table(pd.DataFrame({"model": ["Naive", "Drift"], "mae": [0.51234, 12.0], "n": [6, 6]})))
    model     mae  n
    Naive   0.512  6
    Drift  12.000  6
    """
    columns = []
    for name, values in frame.items():
        cells = [printable(text) for text in [str(name), *_texts(values)]]
        widths = [_width(cell) for cell in cells]
        most, right = max(widths), values.dtype.kind in "iuf"
        pads = [" " * (most - width) for width in widths]
        columns.append([pad + cell if right else cell + pad for cell, pad in zip(cells, pads, strict=True)])
    return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]


def _texts(values: pd.Series) -> list[str]:
    if values.dtype.kind != "f":
        return values.astype(str).where(values.notna(), "").tolist()
    numbers = values.to_numpy(dtype=np.float64, na_value=np.nan)
    sizes = np.abs(numbers[np.isfinite(numbers) & (numbers != 0)])
    # One number of decimals for the column, enough for four digits of a typical value.
    decimals = max(3 - int(np.floor(np.log10(np.median(sizes.clip(max=1e15))))), 2) if len(sizes) else 2
    style = f".{decimals}f" if decimals <= 8 and sizes.max(initial=0) < 1e15 else ".3e"
    return [format(number, style) if number == number else "NaN" for number in numbers.tolist()]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(each) else 1 + (unicodedata.east_asian_width(each) in "WF") for each in text)
