"""The colours of every picture, how names and numbers are written on them, and where their lines break."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..runtime.jit import Floats
from ..runtime.sums import run_starts

INK, MUTED, RULE, SHADE, NEUTRAL = "#1f2933", "#5f6b7a", "#dfe3e8", "#eef1f5", "#9aa5b1"

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#8c6d31")
"""For models. The first six are Okabe and Ito's, which stay apart under colour blindness."""

_DASHES = ("-", "--", ":", "-.")


WORST_SHOWN = -1.0
"""Skill has no lower limit. Charts stop at twice the baseline's error, or one disaster would flatten the rest."""


def model_style(model: int) -> dict[str, Any]:
    turn, colour = divmod(model, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": _DASHES[turn % len(_DASHES)], "linewidth": 1.5}


def shortened(name: object, most: int) -> str:
    """One line of at most ``most`` characters. The middle goes, since ids tend to differ at their ends."""
    text = " ".join(str(name).split())
    if len(text) > most:
        text = f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"
    return "".join(each if each.isprintable() else "\ufffd" for each in text)


def series_title(ids: Iterable[object], most: int) -> str:
    return shortened(" / ".join(str(each).removesuffix(" 00:00:00") for each in ids), most)


def score_text(score: float) -> str:
    """About four digits, without an exponent at everyday sizes.

    >>> [score_text(each) for each in (0.5, 12.3456, 123456.7, 1e20, float("nan"))]
    ['0.500', '12.35', '123,457', '1e+20', 'no score']
    """
    if not math.isfinite(score):
        return "no score"
    if not 0.01 <= abs(score) < 1e12:
        return f"{score:z.3g}"
    return f"{score:,.{min(max(3 - math.floor(math.log10(abs(score))), 0), 3)}f}"


def skill_text(skill: float) -> str:
    """A signed percentage.

    >>> [skill_text(each) for each in (0.123, 0.0, -25.0, -1e9)]
    ['+12.3%', '0.0%', '−2,500%', '−1e+11%']
    """
    if math.isnan(skill):
        return "n/a"
    size = 100 * abs(skill)
    digits = f"{size:.1f}" if size < 1e3 else f"{size:,.0f}" if size < 1e6 else f"{size:.2g}"
    return f"{'' if digits == '0.0' else '+' if skill > 0 else '−'}{digits}%"


LARGEST = 1e300
"""A diverging forecast is drawn no further out, so that the span of an axis is still a finite number."""


def with_gaps(values: np.ndarray, runs: np.ndarray | None = None) -> Floats:
    """The values, with NaN in place of an infinite one and between one run of equal labels and the next.

    >>> with_gaps(np.array([1.0, 2.0, 3.0]), np.array([0, 0, 1]))
    array([ 1.,  2., nan,  3.])
    """
    finite = np.where(np.isfinite(values), np.clip(values.astype(np.float64), -LARGEST, LARGEST), np.nan)
    return finite if runs is None else np.insert(finite, run_starts(runs)[1:], np.nan)


def isolated(values: Floats) -> np.ndarray:
    """Which values have no neighbour to be joined to, so that only a dot can show them."""
    known = np.pad(~np.isnan(values), 1)
    return known[1:-1] & ~known[:-2] & ~known[2:]
