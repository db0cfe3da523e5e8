"""What fastbase raises and warns."""

from __future__ import annotations

from .messages import Argument, Text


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
