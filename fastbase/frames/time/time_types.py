"""Convert a time column to *ticks*, and ticks back to a column of the same type.

A tick is a time as a 64-bit integer in the column's own unit: microseconds since 1970, a Period's ordinal, or the
number itself for integer time.
"""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...runtime import threads
from ...runtime.errors import Argument, Code, DataError, Text, listing
from ...runtime.jit import Ints
from .. import arrow
from ..columns import distinct_numbers, gathered, take
from ..ranking import factorized
from . import digits, text_dates
from .text_dates import subject

NULL = np.iinfo(np.int64).min
"""The tick of a null time, as in NumPy's NaT."""

LARGEST = np.iinfo(np.int64).max

_GLANCE = 64
_DAYS_TO_YEAR_1678 = -106_650
_DAYS_TO_YEAR_10000 = 2_932_897
_PER_DAY = {
    "D": 1,
    "h": 24,
    "m": 1440,
    "s": 86_400,
    "ms": 86_400 * 10**3,
    "us": 86_400 * 10**6,
    "ns": 86_400 * 10**9,
}
_PERIOD_UNITS = {"D": "D", "h": "h", "min": "m", "s": "s", "ms": "ms", "us": "us", "ns": "ns"}


def by_table(function: Callable[[Ints], np.ndarray], numbers: Ints) -> np.ndarray:
    """``function(numbers)``, worked out once per value where they span a short range."""
    if numbers.size < 4096:
        return function(numbers)
    low, high = int(numbers.min()), int(numbers.max())
    return function(np.arange(low, high + 1))[numbers - low] if high - low < numbers.size else function(numbers)


@dataclass(frozen=True)
class TimeType:
    """The type of a time column, and what its ticks mean.

    ``kind`` is "integer", "date", "period" or "duration". The ticks of zoned dates are in UTC.
    """

    name: Hashable
    kind: str
    dtype: Any
    """The dtype of time columns in results."""
    unit: str | None = None
    """NumPy's name for one tick, if that is a fixed length of time."""
    tz: Any = None
    date_format: str | None = None
    """How the column was written, if it was text."""

    @property
    def per_day(self) -> int:
        """Ticks in a day, or 0 if ticks are not calendar time."""
        return _PER_DAY[self.unit] if self.unit and self.kind != "duration" else 0

    def ticks_in(self, length: pd.Timedelta) -> float:
        """How many ticks make this length of time. Any fraction of a tick is given as a half."""
        whole, rest = divmod(int(length.value) * _PER_DAY[self.unit or "ns"], _PER_DAY["ns"])
        return whole + 0.5 if rest else whole

    def in_dtype_of(self, values: pd.Series) -> TimeType:
        """With the dtype of another column for its results, if that has the same ticks, as an Arrow one may."""
        if values.dtype == self.dtype or values.dtype.kind not in "Mmi":
            return self
        other = read(values.iloc[:0])[0]
        has_same_ticks = (other.kind, other.unit, str(other.tz)) == (self.kind, self.unit, str(self.tz))
        return replace(self, dtype=other.dtype) if has_same_ticks else self

    def wall(self, ticks: Ints) -> Ints:
        """The local wall-clock time of each tick, as ticks without a time zone."""
        return ticks if self.tz is None else self._index(ticks).tz_localize(None).asi8.reshape(ticks.shape)

    def from_wall(self, wall: Ints) -> Ints:
        """The reverse of ``wall``. A repeated time is its first occurrence; a skipped one is when the clocks jump."""
        if self.tz is None:
            return wall
        naive = pd.DatetimeIndex(wall.ravel().view(f"M8[{self.unit}]"))
        local = naive.tz_localize(self.tz, ambiguous=np.ones(len(naive), bool), nonexistent="shift_forward")
        return local.asi8.reshape(wall.shape)

    def _index(self, ticks: Ints) -> pd.DatetimeIndex:
        index = pd.DatetimeIndex(ticks.ravel().view(f"M8[{self.unit}]"), copy=False)
        return index if self.tz is None else index.tz_localize("UTC").tz_convert(self.tz)

    def check_range(self, low: float, high: float) -> None:
        """Raise if this column cannot hold ticks from ``low`` to ``high``, which may be approximate."""
        limit = float(LARGEST) - 2048 - (self.per_day if self.tz else 0)
        if self.dtype == object or self.tz is not None:  # Python's dates and time zones end with the year 9999.
            limit = min(limit, float(_DAYS_TO_YEAR_10000) * self.per_day - 1)
        if high > limit or low < -float(LARGEST):
            coarser = Code("use a coarser unit, as in .dt.as_unit('s')", "store the times in a coarser unit")
            raise DataError(
                f"The forecast would run past the last time that column {self.name!r} can hold.",
                Text("Lower ", Argument("h"), ", or ", coarser if self.unit == "ns" else "check the last dates", "."),
            )

    def column(self, ticks: Ints) -> pd.Series:
        values = self.array(ticks)
        return pd.Series(values, dtype=values.dtype, name=self.name, copy=False)

    def array(self, ticks: Ints) -> Any:
        values: Any
        if self.kind == "period":
            values = pd.arrays.PeriodArray(ticks, dtype=self.dtype)
        elif self.kind == "integer":
            values = self._integers(ticks)
        elif isinstance(self.dtype, pd.ArrowDtype):
            import pyarrow as pa

            kind = self.dtype.pyarrow_dtype
            array = pa.array(ticks.astype(np.int32)) if self.unit == "D" else pa.array(ticks)
            values = pd.arrays.ArrowExtensionArray(
                array.view(pa.date32()).cast(kind) if self.unit == "D" else array.view(kind)
            )
        elif self.dtype == object:
            values = by_table(lambda days: days.view("M8[D]").astype(object), ticks)
        else:
            values = ticks.view(self.dtype) if self.tz is None else self._index(ticks).array
        return values

    def _integers(self, ticks: Ints) -> Any:
        plain = np.dtype(getattr(self.dtype, "numpy_dtype", self.dtype))
        narrow = ticks.astype(plain, copy=False)
        if narrow is not ticks and (narrow != ticks).any():  # The future has outgrown the user's dtype.
            return ticks
        return narrow if isinstance(self.dtype, np.dtype) else pd.array(narrow, dtype=self.dtype)

    def show(self, tick: int) -> str:
        # pandas cannot print a zoned time after the year 9999, and pandas 2 crashes on one before 1678.
        if self.tz is not None and not _DAYS_TO_YEAR_1678 < int(tick) // self.per_day < _DAYS_TO_YEAR_10000 - 1:
            return f"{np.array(tick).view(f'M8[{self.unit}]')}Z"
        text = str(self.column(np.array([tick], dtype=np.int64)).iloc[0])
        return text.removesuffix(" 00:00:00")

    def ticks(self, values: pd.Series, date_format: str | None = None, floor: bool = False) -> np.ndarray:
        """Another column's times, as ticks of this type. With ``floor``, finer ones are rounded down."""
        if floor and isinstance(values.dtype, pd.PeriodDtype):
            values = values.dt.start_time
        other, ticks = read(values, self.date_format or date_format, hint=True, spelled=self.kind == "date")
        if (other.kind, other.unit, other.tz is None) == (self.kind, self.unit, self.tz is None) and (
            self.kind != "period" or other.dtype == self.dtype
        ):
            return ticks
        ticks = ticks.astype(np.int64)
        known = ticks != NULL
        if known.any():
            ticks[known] = self._convert(other, ticks[known], floor)
        return ticks

    def _convert(self, other: TimeType, ticks: Ints, floor: bool) -> Ints:
        if (self.kind, other.kind) == ("period", "date"):
            # A fiscal quarter has the same number as the calendar quarter that is written like it.
            labels = other.date_format == text_dates.QUARTERS and self.dtype.freq.rule_code[0] == "Q"
            dates = replace(other, tz=None)._index(other.wall(ticks))
            return dates.to_period("Q" if labels else self.dtype.freq).asi8
        if (self.kind, other.kind) == ("date", "period"):
            return self.ticks(other.column(ticks).dt.start_time.rename(other.name))
        source, column = subject(other.name), f"the data's column {self.name!r}"
        if self.kind != other.kind or self.kind == "period":
            example = f"{other.show(ticks[0])} ({other.dtype})"
            raise DataError(
                Text(source, f" holds times such as {example}, but {column} is {self.dtype}."),
                "Give both the same type.",
            )
        both_zoned = self.tz is not None and other.tz is not None
        if other.tz is not None and not both_zoned:
            # Days written with varying UTC offsets lose their zone, and those with one offset must still match them.
            ticks = other.wall(ticks)
            if None in (self.date_format, other.date_format) or (ticks % other.per_day).any():
                raise DataError(Text(source, f" has a time zone, but {column} has none."), "Give both the same.")
        times = ticks.view(f"M8[{other.unit}]")
        mine, theirs = _PER_DAY[str(self.unit)], _PER_DAY[str(other.unit)]
        odd = ticks % (theirs // mine) != 0 if theirs > mine else np.abs(ticks) > LARGEST // (mine // theirs)
        if odd.any() and not (floor and theirs > mine):
            raise DataError(
                Text(source, f" holds {other.show(ticks[odd][0])}, which {column} ({self.dtype}) cannot hold."),
                "Give both the same type.",
            )
        converted = times.astype(f"M8[{self.unit}]").view(np.int64)
        return converted if both_zoned else self.from_wall(converted)


def read(
    values: pd.Series, date_format: str | None = None, hint: bool = False, spelled: bool = False
) -> tuple[TimeType, np.ndarray]:
    """A column's time type and its ticks, which are int64, or int32 if so stored. Nulls are ``NULL``.

    With ``hint``, ``date_format`` is only a first guess, and the format is detected if it does not fit. With
    ``spelled``, whole numbers that all spell dates are read as those.
    """
    time_type, ticks = _read(values, date_format, hint)
    if not spelled or time_type.kind != "integer" or not digits.formats_spelled(_known(ticks[:_GLANCE])):
        return time_type, ticks
    found = digits.detect(_known(distinct_numbers(ticks)), values.name)
    return (time_type, ticks) if found is None else _read(values, found, False)


def _known(ticks: np.ndarray) -> Ints:
    return ticks[ticks != np.int64(NULL)].astype(np.int64)


def _read(values: pd.Series, date_format: str | None, hint: bool) -> tuple[TimeType, np.ndarray]:
    values = (
        pd.Series(np.asarray(values), values.index, name=values.name)
        if isinstance(values.dtype, pd.SparseDtype)
        else values
    )
    name, dtype = values.name, values.dtype
    array = arrow.chunked(values)
    if array is not None and dtype.kind in "Mm":
        return _read_arrow(name, dtype, array)
    if isinstance(dtype, pd.PeriodDtype):
        return TimeType(name, "period", dtype, _PERIOD_UNITS.get(dtype.freq.rule_code)), _plain(values.array.asi8)
    if dtype.kind in "Mm" and not isinstance(dtype, pd.CategoricalDtype):
        kind = "date" if dtype.kind == "M" else "duration"
        return TimeType(name, kind, dtype, values.array.unit, getattr(dtype, "tz", None)), _plain(values.array.asi8)
    if dtype.kind in "iuf" and (date_format is None or (hint and not _digit_format(date_format))):
        return TimeType(name, "integer", dtype), _whole_numbers(values)
    if array is not None and (found := _read_iso(name, array, date_format, hint)):
        return found
    if array is not None and str(array.type).startswith(("string_view", "dictionary")):
        values = take(values, np.arange(len(values)))
    try:
        codes, distinct = factorized(values)
    except TypeError:
        raise _not_time(values) from None
    time_type, ticks = _read_distinct(pd.Series(distinct.tolist(), dtype=object, name=name), date_format, hint)
    return time_type, gathered(np.append(ticks.astype(np.int64), NULL), codes)


def _read_iso(name: Hashable, array: Any, date_format: str | None, hint: bool) -> tuple[TimeType, np.ndarray] | None:
    """Text that is all plain ISO 8601, which Arrow parses many times faster than pandas. None for any other."""
    import pyarrow as pa

    first = array[0].as_py() if len(array) > _GLANCE and "string" in str(array.type) else None
    if not (isinstance(first, str) and re.fullmatch(r"\d{4}-\d\d-\d\d([ T][\d:.]+)?", first)):
        return None
    try:
        time_type = _read_text([first], name, date_format, hint)[0]
        kind, pieces = pa.timestamp(time_type.unit), threads.slices(len(array), threads.PIECE // 4)
        parts = threads.run(lambda rows: array[rows].cast(kind).chunks, pieces)
    except (pa.ArrowException, DataError):
        return None
    ticks = _read_arrow(name, np.dtype("M8"), pa.chunked_array([chunk for part in parts for chunk in part]))[1]
    return (time_type, ticks) if time_type.date_format == text_dates.ISO else None


def _digit_format(date_format: str) -> bool:
    return date_format not in (text_dates.QUARTERS, text_dates.WEEKS) and date_format.replace("%", "").isalpha()


def _plain(ticks: np.ndarray) -> np.ndarray:
    return np.require(ticks, requirements=["C", "A"])


def _not_time(values: pd.Series) -> DataError:
    examples = {type(each): repr(each) for each in values.dropna().iloc[::-1]}
    found = f"but holds values such as {listing(list(examples.values()))}"
    return DataError(
        Text(subject(values.name), f" must hold dates, Periods or whole numbers, all of one kind, {found}."),
        Text("Convert it, or name another with ", Argument("time_col", ...), "."),
    )


def _read_arrow(name: Hashable, dtype: Any, array: Any) -> tuple[TimeType, np.ndarray]:
    import pyarrow as pa

    if pa.types.is_date(array.type):
        time_type, array, stored = TimeType(name, "date", dtype, "D"), array.cast(pa.date32()), pa.int32()
    else:
        kind = "date" if dtype.kind == "M" else "duration"
        time_type, stored = TimeType(name, kind, dtype, array.type.unit, getattr(array.type, "tz", None)), pa.int64()
    numbers = array.cast(stored)
    return time_type, _plain((numbers.cast(pa.int64()).fill_null(NULL) if numbers.null_count else numbers).to_numpy())


def _whole_numbers(values: pd.Series) -> np.ndarray:
    if values.dtype.kind == "i" and not values.hasnans:
        numbers = values.to_numpy()
        return _plain(numbers if numbers.dtype == np.int32 else numbers.astype(np.int64, copy=False))
    null = values.isna().to_numpy()
    dtype: Any = values.dtype
    numbers = values.to_numpy(dtype=getattr(dtype, "numpy_dtype", dtype), na_value=0)
    null = null | (numbers != numbers)
    numbers = np.where(null, 0, numbers)
    odd = ~(np.abs(numbers.astype(np.float64)) < 2.0**63) | (
        numbers != np.floor(numbers) if numbers.dtype.kind == "f" else False
    )
    if odd.any():
        rule = "numeric time must be whole numbers that fit 64 bits"
        raise DataError(
            Text(subject(values.name), f" holds {numbers[odd][0]}, but {rule}."),
            "Convert it to dates or to a count of periods.",
        )
    return np.where(null, NULL, numbers.astype(np.int64))


def _read_distinct(values: pd.Series, date_format: str | None, hint: bool) -> tuple[TimeType, np.ndarray]:
    """As ``read``, for the distinct values of a column of Python objects, categories or text."""
    name = values.name
    kind = pd.api.types.infer_dtype(values)
    if kind == "empty":
        return TimeType(name, "date", np.dtype("M8[us]"), "us"), np.empty(0, dtype=np.int64)
    if kind in ("integer", "floating", "mixed-integer-float"):
        numbers = pd.to_numeric(values)
        if date_format is None or (hint and not _digit_format(date_format)):
            return read(numbers)
        kind, values = "string", pd.Series(_whole_numbers(numbers).astype(str), dtype=object, name=name)
    if kind == "string":
        return _read_text(values.str.strip().tolist(), name, date_format, hint)
    types = set(map(type, values))
    if types == {dt.date}:
        return TimeType(name, "date", np.dtype(object), "D"), np.array(values.tolist(), "M8[D]").view(np.int64)
    if kind in ("date", "datetime", "datetime64", "period", "timedelta"):
        typed = pd.Series([pd.Timestamp(each) if kind.startswith("date") else each for each in values], name=name)
        if typed.dtype != object:
            return read(typed)
        if kind.startswith("date") and all(each.tzinfo is None for each in typed):
            return read(pd.Series(np.array(values.tolist(), dtype="M8[us]"), name=name))
        if kind.startswith("date"):
            how = Code("with pd.to_datetime(..., utc=True)", "to UTC")
            raise DataError(Text(subject(name), " mixes time zones."), Text("Convert it ", how, "."))
    raise _not_time(values)


def _read_text(texts: list[str], name: Hashable, date_format: str | None, hint: bool) -> tuple[TimeType, np.ndarray]:
    filled = [text for text in texts if text]
    ticks = np.full(len(texts), NULL)
    if not filled:
        return TimeType(name, "date", np.dtype("M8[us]"), "us"), ticks
    if hint and date_format is not None and not text_dates.fits(filled, date_format):
        date_format = None
    if date_format is None and all(text.isascii() and text.isdecimal() and len(text) < 19 for text in filled):
        date_format = digits.detect(np.array(filled, dtype=np.int64), name)
    date_format = date_format or text_dates.detect(filled, name)
    time_type, ticks[[bool(text) for text in texts]] = read(
        pd.Series(text_dates.parse(filled, date_format, name), name=name)
    )
    return replace(time_type, date_format=date_format), ticks
