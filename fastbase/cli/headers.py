"""Which row of a file is its header, and which of its names are the columns asked for."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence

from .formulas import unguarded
from .messages import BadInput, listed

TITLE_ROWS = 50
"""How far down the header may be."""
_NAMED_COLUMNS = 500
"""How many columns are searched to tell the header from other rows."""


def tidy(text: str) -> str:
    """Remove invisible differences: trim spaces, make no-break spaces plain, and compose accents (NFC)."""
    return unicodedata.normalize("NFC", text.strip().replace("\N{NO-BREAK SPACE}", " "))


def _loose(name: str) -> str:
    return re.sub(r"[\s_]+", " ", unguarded(tidy(name))).casefold()


def respelled(names: Sequence[str], wanted: Collection[str]) -> list[str]:
    """Respell a name as one of ``wanted`` that is absent, if it alone matches that but for case and spacing.

    Examples
    --------
    >>> respelled(["Unique ID", "Y", "y"], ["unique_id", "y"])
    ['unique_id', 'Y', 'y']
    """
    result, keys = list(names), [_loose(name) for name in names]
    for name in wanted:
        key = _loose(name)
        if name not in result and keys.count(key) == 1 and result[keys.index(key)] not in wanted:
            result[keys.index(key)] = name
    return result


def count_wanted(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> list[int]:
    """How many of the wanted names each row has."""
    keys = set(map(_loose, wanted))
    return [len(keys & set(map(_loose, row[:_NAMED_COLUMNS]))) for row in rows]


def header_row(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> int:
    """The index of the first row with the most wanted names or, if none has any, the first too full to be a title."""
    counts, filled = count_wanted(rows, wanted), [sum(map(bool, row)) for row in rows]
    most = max(filled)
    return max(range(len(rows)), key=lambda i: (counts[i], 2 * filled[i] > most))


def require(file: object, names: Sequence[str], needed: Mapping[str, str], also: str = "") -> None:
    """Raise if a column is absent. ``needed`` maps each column to the advice to give in that case."""
    if absent := [name for name in needed if name not in names]:
        raise BadInput(
            f"{file} has no column {' or '.join(map(repr, absent))} among {listed([name for name in names if name])}. "
            + " ".join([*dict.fromkeys(needed[name] for name in absent), also]).strip()
        )
