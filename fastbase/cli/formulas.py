"""Keep text from running as a formula when a spreadsheet opens our CSV."""

from __future__ import annotations

import re

# Apostrophes before the sign count too, so that no two texts are ever written alike.
_FORMULA = re.compile(r"'*(\s*[=+\-@＝＋－＠]|[\t\r\n])")
_NEGATIVE = re.compile(r"-[0-9]+(\.[0-9]+)?")


def guarded(text: str) -> str:
    """The text, after an apostrophe if it could be taken for a formula.

    Examples
    --------
    >>> [guarded(text) for text in ["=1+1", "-5", "a=b"]]
    ["'=1+1", '-5', 'a=b']
    """
    return "'" + text if _FORMULA.match(text) and not _NEGATIVE.fullmatch(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and guarded(text[1:]) == text else text
