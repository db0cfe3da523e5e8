"""The command line's own findings, and the library's messages reworded to name options."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence


class BadInput(Exception):
    """An error that is already worded for the command line."""


class InputWarning(UserWarning):
    """A warning that is already worded for the command line."""


_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_PHRASES = {
    "id_col=None": "--no-id",
    "Panel.from_wide": "--wide",
    "Convert it, as with pd.to_numeric, or": "Convert it, or",
    "Convert it with pd.to_datetime(..., utc=True)": "Convert it to UTC",
    "use a coarser unit, as in .dt.as_unit('s')": "store the times in a coarser unit",
    "Use evaluate to see it": "The leaderboard command shows it for the baselines",
    "Give one an alias=": "Give one an alias, as in \"Naive(alias='last')\"",
    " or make it the index": "",
    "'cutoffs' holds": "--cutoffs holds",
}
_PARTS = re.compile(
    "|".join(
        [
            *map(re.escape, _PHRASES),
            _QUOTED,
            r"\b[A-Z]\w+\(\w+=\w+\)",  # A model with a parameter is written the same way here.
            r"\bfb\.(?P<model>\w+)\(\)",
            rf"(?<![\w-])(?P<keyword>[a-z_]+)=(?P<value>{_QUOTED}|fb\.\w+\(\)|[\w-]+(?:[.,]\d+)*)?",
            # Without an underscore, a name is an ordinary word unless the sentence is about it.
            r"(?<![\w-])(?P<bare>[a-z]+(?:_[a-z]+)+|h|freq"
            r"|^[a-z]+(?= (?:must|is|holds|has|names) )|(?<=[Ll]eave )[a-z]+(?= out))(?![\w-])",
        ]
    )
)


def option(name: str) -> str:
    return "--" + name.replace("_", "-")


def in_option_terms(message: object, names: Collection[str]) -> str:
    """A message with the library's arguments, of those in ``names``, as options. Quoted data stays as it is.

    Examples
    --------
    >>> in_option_terms("Series 'freq=2' has gaps. Pass gaps='zero' or freq=.", ["gaps", "freq"])
    "Series 'freq=2' has gaps. Pass --gaps zero or --freq."
    """
    if isinstance(message, BadInput | InputWarning):
        return str(message)
    known = set(names) - {"data", "predictions"}

    def reworded(found: re.Match[str]) -> str:
        name = found["keyword"] or found["bare"]
        if name not in known:
            return found["model"] or _PHRASES.get(found[0], found[0])
        value = re.sub(r"^'([\w-]+)'$|^fb\.(\w+)\(\)$", r"\1\2", found["value"] or "")
        return option(name) if value in ("", "True") else f"{option(name)} {value}"

    return _PARTS.sub(reworded, str(message))


def listed(items: Sequence[object], most: int = 12) -> str:
    """The first few items, quoted, and cut short where they are long."""
    texts = [text if len(text := str(item)) <= 60 else text[:57] + "..." for item in items[:most]]
    return ", ".join(map(repr, texts)) + (", ..." if len(items) > most else "")
