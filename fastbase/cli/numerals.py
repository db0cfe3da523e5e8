"""Numbers as spreadsheets write them. One decimal mark holds for a whole file, and is never guessed."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..runtime import threads
from .sheet import Sheet, blanked
from .terminal import BadInput, listed

POINT, COMMA = ".", ","
_THOUSANDS = {POINT: "[, '’]", COMMA: "[. '’]"}
_MISSING = ["NA", "N/A", "#N/A", "<NA>", "NaN", "NULL", "None", "."]
_SAMPLE = 10_000
_CURRENCY = r"[$€£¥₹]"
_RESPELLINGS = {
    rf"^([-+(]?) *{_CURRENCY} *": r"\1",
    rf" *{_CURRENCY}(\)?)$": r"\1",
    "−": "-",
    r"^\((.+)\)$": r"-\1",
    r"^(.+)-$": r"-\1",
}


def _pattern(mark: str) -> str:
    # Groups of two digits before the last three are Indian usage.
    grouped = rf"[1-9]\d{{0,2}}({_THOUSANDS[mark]}\d{{3}})+" + (r"|[1-9]\d?(,\d\d)+,\d{3}" if mark == POINT else "")
    return rf"(?i)^[-+]?(((\d+|{grouped})([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?|inf|infinity)$"


def _present(texts: pa.Array, marks: Sequence[str]) -> pa.Array:
    missing = pa.array([*_MISSING, *map(str.lower, _MISSING), *map(str.upper, _MISSING), *marks], texts.type)
    return blanked(texts, pc.is_in(texts, missing))


def _respelled(texts: pa.Array) -> pa.Array:
    """With plain digits and spaces, no currency, and the minus sign in front."""
    texts = pc.utf8_normalize(texts, "NFKC")
    for pattern, replacement in _RESPELLINGS.items():
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def _fits(texts: pa.Array, mark: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(texts, _pattern(mark)))


def _values(texts: pa.Array, mark: str) -> np.ndarray:
    bare = pc.replace_substring_regex(texts, _THOUSANDS[mark], "")
    return np.asarray(pc.replace_substring(bare, mark, POINT).cast(pa.float64()))


def is_text(texts: pa.Array, marks: Sequence[str]) -> bool:
    """Whether a column holds only words. One with a number or a spreadsheet's error in it must be all numbers."""
    sample = _respelled(_present(texts, marks).drop_null().slice(0, _SAMPLE))
    errors = np.asarray(pc.match_substring_regex(sample, r"^#[A-Z/0]+[!?]$"))
    return len(sample) > 0 and not (_fits(sample, POINT) | _fits(sample, COMMA) | errors).any()


def read_numbers(sheet: Sheet, names: Sequence[str], remedy: str = "") -> np.ndarray:
    """These columns, as the rows of one array. Missing values are NaN."""
    texts = sheet.text(*names)
    # A program that writes decimal commas separates its cells with something else.
    points_are_decimal = sheet.file.decimal == POINT or (
        sheet.file.decimal is None and sheet.separator in (COMMA, None)
    )
    for marked in (False, True):
        texts = _present(texts, sheet.file.na_values) if marked else texts
        with suppress(pa.ArrowInvalid):
            plain = threads.run(lambda each: each.cast(pa.float64()).to_numpy(zero_copy_only=False), texts.chunks)
            sample = _present(texts[:_SAMPLE], sheet.file.na_values).drop_null()
            if points_are_decimal or (sheet.file.decimal is None and not _fits(sample, COMMA).all()):
                return np.concatenate([np.empty(0), *plain]).reshape(len(names), len(sheet))

    distinct = pc.unique(texts).drop_null()
    spelled = _respelled(distinct)

    def place(which: np.ndarray) -> str:
        text = distinct[int(which.argmax())]
        column, row = divmod(pc.index(texts, text).as_py(), len(sheet))
        return f"{sheet.file} has {listed([text.as_py()])} in column {names[column]!r} of {sheet.row(row)}"

    option = f"{sheet.file.prefix}decimal"
    fits = {mark: _fits(spelled, mark) for mark in (POINT, COMMA)}
    if (neither := ~(fits[POINT] | fits[COMMA])).any():
        advice = "Correct it or, if it marks a missing value, pass it to --na-values."
        raise BadInput(f"{place(neither)}, which is not a number. {advice}{remedy}")
    mark = sheet.file.decimal or max(fits, key=lambda each: fits[each].sum())
    if not fits[mark].all():
        source = f"{option} says" if sheet.file.decimal else "other numbers have"
        raise BadInput(f"{place(~fits[mark])}, which does not fit the decimal mark {mark!r} that {source}.")
    values = _values(spelled, mark)
    if sheet.file.decimal is None and fits[POINT].all() and fits[COMMA].all():
        other = _values(spelled, COMMA)
        differs = values != other
        if points_are_decimal:
            differs &= np.asarray(pc.match_substring(spelled, COMMA))
        if differs.any():
            raise BadInput(
                f"{place(differs)}, which is ambiguous. Pass {option} . to read {values[differs][0]:g}, "
                f"or {option} , to read {other[differs][0]:g}."
            )
    codes = pc.index_in(texts, distinct).fill_null(-1).to_numpy()
    return np.append(values, np.nan)[codes].reshape(len(names), len(sheet))
