"""The command line's own errors and warnings, and the library's, spelled with options in place of arguments."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Mapping, Sequence

from ..runtime.messages import Argument, Code, Text

_NOT_OPTIONS = ("command", "data", "predictions")


class BadInput(Exception):
    """An error that is already worded for the command line."""


class InputWarning(UserWarning):
    """A warning that is already worded for the command line."""


def missing_extra(package: str) -> BadInput:
    return BadInput(f'Reading this file needs {package}. In fastbase\'s source folder, run: pip install ".[cli]"')


def options_of(args: Namespace) -> dict[str, str]:
    """The options that a command has, each under the name of the library's argument."""
    return {name: "--" + name.replace("_", "-") for name in vars(args) if name not in _NOT_OPTIONS}


def spelled(message: str, options: Mapping[str, str]) -> str:
    """A message for the command line. An ``Argument`` that is among ``options`` becomes one; prose never changes.

    Examples
    --------
    >>> advice = Text("Series 'gaps=2' has gaps. Pass ", Argument("gaps", "zero"), Code(", or call .fillna"), ".")
    >>> spelled(advice, {"gaps": "--gaps"})
    "Series 'gaps=2' has gaps. Pass --gaps zero."
    """

    def spell(part: str | Argument | Code) -> str:
        if isinstance(part, Argument) and part.name in options:
            return _as_option(part, options[part.name])
        return part.otherwise if isinstance(part, Code) else str(part)

    return "".join(map(spell, Text(message).parts)).strip()


def _as_option(argument: Argument, option: str) -> str:
    if argument == Argument("id_col", None):
        return "--no-id"
    return f"{option} {_as_typed(argument.value)}" if argument.has_value and argument.value is not True else option


def _as_typed(value: object) -> str:
    if isinstance(value, Code):
        return value.otherwise
    if isinstance(value, list | tuple):
        return " ".join(map(_as_typed, value))
    is_word = isinstance(value, str) and value and all(each.isalnum() or each in "-_" for each in value)
    return str(value) if is_word else repr(value)


def listed(items: Sequence[object], most: int = 12) -> str:
    """The first few items, quoted, and cut short where they are long."""
    texts = [text if len(text := str(item)) <= 60 else text[:57] + "..." for item in items[:most]]
    return ", ".join(map(repr, texts)) + (", ..." if len(items) > most else "")
