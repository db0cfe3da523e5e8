"""An input file, as the options describe it."""

from __future__ import annotations

from dataclasses import dataclass

STANDARD = "-"
"""The name of standard input or output."""


@dataclass(frozen=True)
class File:
    path: str
    prefix: str = "--"
    """How the names of this file's options begin, such as ``--weights-``."""
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    def __str__(self) -> str:
        return "Standard input" if self.path == STANDARD else repr(self.path)
