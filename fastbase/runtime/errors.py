"""What fastbase raises and warns, and the wording of that.

The arguments that a message names are kept apart from its prose, since the command line spells one as an option
(``--gaps zero``) where Python spells it ``gaps='zero'``.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

SHOWN = 3
"""How many ids or dates a message lists."""

_NAME_ONLY = "name only"


@dataclass(frozen=True)
class Argument:
    """An argument of the call that a message names, with or without a value.

    Examples
    --------
    >>> print(Argument("h"), Argument("gaps", "zero"), Argument("freq", ...))
    h gaps='zero' freq=
    """

    name: str
    value: object = _NAME_ONLY

    @property
    def has_value(self) -> bool:
        return self.value is not ... and not (isinstance(self.value, str) and self.value == _NAME_ONLY)

    def __str__(self) -> str:
        return f"{self.name}={self.value!r}" if self.has_value else self.name + "=" * (self.value is ...)


@dataclass(frozen=True)
class Code:
    """Words that only a Python programmer can act on, and what to say to anyone else in their place."""

    python: str
    otherwise: str = ""

    def __str__(self) -> str:
        return self.python

    __repr__ = __str__


class Text(str):
    """A string that remembers which of its ``parts`` are an ``Argument`` or ``Code``.

    Examples
    --------
    >>> Text("Pass ", Argument("gaps", "zero"), ".")
    "Pass gaps='zero'."
    """

    parts: tuple[str | Argument | Code, ...]

    def __new__(cls, *parts: str | Argument | Code) -> Self:
        text = super().__new__(cls, "".join(map(str, parts)))
        text.parts = tuple(each for part in parts for each in (part.parts if isinstance(part, Text) else [part]))
        return text

    def filled(self, **values: str) -> Text:
        """As ``str.format``, on the prose alone."""
        return Text(*(part.format(**values) if isinstance(part, str) else part for part in self.parts))


def aggregate_call(**options: str) -> Code:
    """Advice to aggregate, as a call and as a command.

    Examples
    --------
    >>> aggregate_call(to="h"), aggregate_call(to="h").otherwise
    (fb.aggregate(data, to='h'), "'fastbase aggregate --to h'")
    """
    arguments = "".join(f", {name}={value!r}" for name, value in options.items())
    flags = "".join(f" --{name} {value}" for name, value in options.items())
    return Code(f"fb.aggregate(data{arguments})", f"'fastbase aggregate{flags}'")


def listing(items: Sequence[object], total: int | None = None) -> str:
    """The first few items, and how many more there are."""
    total = len(items) if total is None else total
    shown = ", ".join(str(item) for item in items[:SHOWN])
    return shown if total <= SHOWN else f"{shown} and {total - SHOWN:,} more"


def in_words(items: Sequence[object]) -> str:
    """All of one or more items, as in a sentence.

    Examples
    --------
    >>> in_words(["open", "promo", "price"])
    'open, promo and price'
    """
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last


def counted(count: int, noun: str) -> str:
    """A number with its noun.

    Examples
    --------
    >>> counted(1, "row"), counted(1200, "row"), counted(2, "series")
    ('1 row', '1,200 rows', '2 series')
    """
    return f"{count:,} {noun}{'' if count == 1 or noun.endswith('s') else 's'}"


class InputError(Exception):
    """Something that the caller can put right. Any other exception is a fault in fastbase.

    The message is the ``cause``, and then the ``remedy`` if there is one.

    Examples
    --------
    >>> error = DataError("Two months have no row.", Text("Pass ", Argument("gaps", "zero"), "."))
    >>> print(error)
    Two months have no row. Pass gaps='zero'.
    >>> error.argument
    'gaps'
    """

    def __init__(self, cause: str, remedy: str = "") -> None:
        self.cause, self.remedy = Text(cause), Text(remedy)
        super().__init__(str(self.message))

    @property
    def message(self) -> Text:
        return Text(self.cause, " " if self.remedy else "", self.remedy)

    @property
    def argument(self) -> str | None:
        """The argument that is at fault or, failing that, the first that the remedy names."""
        return next((part.name for part in self.message.parts if isinstance(part, Argument)), None)


class DataError(InputError, ValueError):
    """The data cannot be used as given. ``cause``, ``remedy`` and ``argument`` say why, and what to change."""

    __module__ = "fastbase"


class ArgumentError(InputError, ValueError):
    """An argument has a value that the call cannot take."""


class ArgumentTypeError(InputError, TypeError):
    """An argument has the wrong type."""


class DataWarning(UserWarning):
    """Something was skipped or left empty."""

    __module__ = "fastbase"
