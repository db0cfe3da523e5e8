"""What the values in a column of events mean: yes, no, or the name of an event."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...runtime.caching import cached_property
from ...runtime.errors import Argument, DataError, Text
from ..columns import is_null, take
from ..grouping import Groups
from ..ranking import rank_rows

_YES = ("true", "yes")
_NO = ("false", "no", "", "none", "null", "na", "n/a", "#n/a", "nan", "-")

_ESTIMATED = " (estimated)"
"""What the ``holidays`` package adds in English to a date that depends on the moon. It outlasts a copy to a file."""


@dataclass(frozen=True)
class Reading:
    """How the values of a column are read. It takes the whole column to tell."""

    has_names: bool = False
    """Whether some value is the name of an event. Otherwise it is a flag."""
    says_no: bool = False
    """Whether it has a way to say no other than an empty cell."""
    is_complete: bool = False
    """Whether its table also says where nothing happens, rather than only listing events."""
    usual: str | None = None
    """What most rows of a complete table hold, such as "open". That is no event, and its absence is one."""


@dataclass(frozen=True)
class Labels:
    """``codes`` number the values of a column by arranged row, and ``names`` says what event each is, if any."""

    codes: np.ndarray
    names: list[str | None]
    reading: Reading = Reading()
    blanks: tuple[int, ...] = ()
    """The codes of empty cells, in a column that has another way to say no."""

    @classmethod
    def of(cls, values: pd.Series, groups: Groups, earlier: Reading) -> Labels:
        """``earlier`` is what other rows of the column have shown."""
        if values.dtype == bool:
            codes = groups.arrange(values.to_numpy().view(np.uint8))
            return cls(codes, [None, str(values.name)], replace(earlier, says_no=True))
        codes, examples = rank_rows([values], np.int32)
        distinct = take(values, examples)
        given = [None if null else each for each, null in zip(distinct, is_null(distinct), strict=True)]
        has_names = earlier.has_names or any(isinstance(each, str) and _is_name(each) for each in given)
        names = [_name_of(each, str(values.name), has_names) for each in given]
        blanks = tuple(code for code, each in enumerate(given) if each is None or not str(each).strip())
        says_no = earlier.says_no or names.count(None) > len(blanks)
        reading = replace(earlier, has_names=has_names, says_no=says_no)
        return cls(groups.arrange(codes), names, reading, blanks if says_no else ())

    @cached_property
    def has_event(self) -> np.ndarray:
        """By row."""
        is_event = np.array([name is not None for name in self.names])
        return self.codes == int(is_event.argmax()) if is_event.sum() == 1 else is_event[self.codes]

    def usual(self, stated: Collection[str]) -> str | None:
        """The ``usual`` value of a complete table, if it has one.

        A user who states the effect of "open", or that of "not open", has settled which of the two is the event.
        """
        usual = next((name for name in self.names if name and f"not {name}" in stated), None)
        if usual is None and 2 * np.count_nonzero(self.has_event) > len(self.codes):
            rows = pd.Series(np.bincount(self.codes, minlength=len(self.names)))
            rows_by_name = rows.groupby([name or "" for name in self.names]).sum()
            usual = str(rows_by_name.idxmax())
        return usual if usual and usual not in stated else None

    def without_usual(self) -> Labels:
        """Beside an explicit no, an empty cell says nothing, and so stays no event."""
        usual = self.reading.usual
        if usual is None:
            return self
        names = [None if name == usual else name or f"not {usual}" for name in self.names]
        return replace(self, names=[None if code in self.blanks else name for code, name in enumerate(names)])


def _as_number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _is_name(text: str) -> bool:
    return text.strip().lower() not in (*_YES, *_NO) and _as_number(text) is None


def _name_of(value: Any, column: str, has_names: bool) -> str | None:
    """Beside names, a number other than 0 is a code, and so a name too. In a column without any, 1 means yes."""
    text = "" if value is None else str(value).strip()
    number = _as_number(text)
    if text.lower() in _NO or number == 0:
        return None
    if text.lower() in _YES or (number == 1 and not has_names):
        return column
    if has_names:
        return text.removesuffix(_ESTIMATED)
    raise DataError(
        f"Column {column!r} is no id of the data, and its value {text} is no flag and no name.",
        Text(
            "Pass amounts, such as prices, as ",
            Argument("covariates"),
            f". If the numbers are codes, make names of them, such as 'type {text}'.",
        ),
    )
