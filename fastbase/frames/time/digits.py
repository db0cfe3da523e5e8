"""Whole numbers that spell dates, such as 202412. Counted on as numbers, they would lead to 202413."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from ...runtime.errors import Argument, DataError, Text
from ...runtime.jit import Ints
from . import text_dates

_YEAR, _MONTH, _DAY = (4, 1900, 2100), (2, 1, 12), (2, 1, 31)
_HOUR, _MINUTE = (2, 0, 23), (2, 0, 59)
_SHORT_YEARS = "%y%m%d"
_READINGS = {
    text_dates.QUARTER_DIGITS: ("quarters", 91.3, [_YEAR, (1, 1, 4)]),
    "%Y%m": ("months", 30.44, [_YEAR, _MONTH]),
    "%G%V": ("ISO weeks", 7.0, [_YEAR, (2, 1, 53)]),
    _SHORT_YEARS: ("days", 1.0, [(2, 10, 99), _MONTH, _DAY]),
    "%Y%m%d": ("days", 1.0, [_YEAR, _MONTH, _DAY]),
    "%Y%m%d%H": ("hours", 1.0, [_YEAR, _MONTH, _DAY, _HOUR]),
    "%Y%m%d%H%M": ("minutes", 1.0, [_YEAR, _MONTH, _DAY, _HOUR, _MINUTE]),
    "%Y%m%d%H%M%S": ("seconds", 1.0, [_YEAR, _MONTH, _DAY, _HOUR, _MINUTE, _MINUTE]),
}
"""By format: what it counts, the days in one of those, and the digits and the range of each field."""

_PLAIN = Text("If they are plain numbers, pass their step, as in ", Argument("freq", 1), ".")


def formats_spelled(numbers: Ints) -> list[str]:
    """The formats in whose ranges all these numbers lie."""
    if not len(numbers) or numbers.min() < 10_000:
        return []
    return [name for name, (_, _, fields) in _READINGS.items() if _in_ranges(numbers, fields)]


def _in_ranges(numbers: Ints, fields: list[tuple[int, int, int]]) -> bool:
    for width, low, high in reversed(fields):
        numbers, field = np.divmod(numbers, 10**width)
        if field.min() < low or field.max() > high:
            return False
    return not numbers.any()


def detect(numbers: Ints, name: Hashable) -> str | None:
    """The format that these distinct numbers spell, if any. It is an error if two fit about as well.

    A reading that leaves far more periods absent does not fit: 202412 and 202501 are months, not weeks 12 and 1.
    """
    formats = formats_spelled(numbers)
    if formats == [_SHORT_YEARS] and numbers.min() // 100 == numbers.max() // 100:
        return None  # Without a century or the turn of a month, too many plain numbers look like this.
    texts, spans = numbers.astype(str).tolist(), {}
    for each in formats:
        if not (dates := text_dates.read(texts, each)).hasnans:
            spans[each] = (dates.max() - dates.min()).days / _READINGS[each][1] + 1
    if formats and not spans:
        odd = texts[int(text_dates.read(texts, formats[0]).isna().argmax())]
        cause = f" holds numbers that look like {_READINGS[formats[0]][0]}, but {odd} is none."
        raise DataError(Text(text_dates.subject(name), cause), Text("Correct it. ", _PLAIN))
    fitting = [each for each, span in spans.items() if span < 1.5 * min(spans.values())]
    if len(fitting) > 1:
        kinds = " or ".join(_READINGS[each][0] for each in fitting)
        options = [part for each in fitting for part in (" or ", Argument("date_format", each))][1:]
        raise DataError(
            Text(text_dates.subject(name), f" holds numbers such as {texts[0]}, which may be {kinds}."),
            Text("Pass ", *options, ". ", _PLAIN),
        )
    if fitting and len(fields := _READINGS[fitting[0]][2]) == 2:
        years, parts = np.divmod(numbers, 10 ** fields[1][0])
        if np.ptp(years) and parts.min() == 1 < parts.max() <= fields[1][2] / 2:
            raise DataError(
                Text(text_dates.subject(name), f" holds numbers that look like years of {parts.max()} periods."),
                Text(
                    "Number the periods 1, 2, 3 and so on, and pass ", Argument("season_length", int(parts.max())),
                    f". If they are {_READINGS[fitting[0]][0]}, pass ", Argument("date_format", fitting[0]), ".",
                ),
            )  # fmt: skip
    return fitting[0] if fitting else None
