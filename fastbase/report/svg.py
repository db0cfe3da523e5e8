"""Small charts as inline SVG.

Positions are percentages of the chart, so that it stretches to any width while text and lines keep their size.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from ..runtime.jit import Floats
from .style import isolated


def round_step(least: float) -> float:
    """The smallest of 1, 2, 5, 10, 20 and so on, or of their tenths, that is at least this."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(each * power for each in (1, 2, 5, 10) if each * power >= least * (1 - 1e-9))


@dataclass(frozen=True)
class Scale:
    low: float
    high: float

    @classmethod
    def around(cls, values: Any, margin: float = 0.06) -> Scale:
        """With room on both sides, even where the values are all alike or all NaN."""
        known = np.asarray(values, dtype=np.float64)
        known = known[np.isfinite(known)]
        low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
        size = max(abs(low), abs(high))
        room = margin * (high - low) if high - low > 1e-12 * size + 1e-200 else max(size / 10, 0.1)
        return cls(low - room, high + room)

    def __call__(self, values: Any) -> Any:
        return (values - self.low) / (self.high - self.low) * 100

    def ticks(self, most: int = 5, least_step: float = 0.0) -> list[float]:
        step = max(round_step((self.high - self.low) / most), least_step)
        return [each * step for each in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]


def tick_labels(ticks: Sequence[float]) -> list[str]:
    """Short, yet with the digits that tell the ticks apart.

    >>> tick_labels([0, 2e6, 4e6]), tick_labels([1000.1, 1000.2])
    (['0', '2M', '4M'], ['1,000.1', '1,000.2'])
    """
    size = max(map(abs, ticks))
    unit, suffix = next(
        (each for each in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if max(each[0], 1e4) <= size < 1e13), (1, "")
    )
    digits = 4 if size >= 1e13 and len({f"{each:.4g}" for each in ticks}) == len(ticks) else 14
    return [f"{each / unit:,.{digits}g}{suffix}".replace("-", "−") if each else "0" for each in ticks]


class Chart:
    """Marks are drawn in the order in which they are added. ``kind`` is a class of the page's style sheet."""

    def __init__(self, x: Scale, y: Scale) -> None:
        self.x, self._y = x, y
        self._marks: list[str] = []
        self._margin = 0

    def y(self, values: Any) -> Any:
        return 100 - self._y(values)

    def segment(self, x: Sequence[float], y: Sequence[float], kind: str) -> None:
        self._marks.append(
            f'<line class="{kind}" x1="{self.x(x[0]):.2f}%" x2="{self.x(x[1]):.2f}%" '
            f'y1="{self.y(y[0]):.2f}%" y2="{self.y(y[1]):.2f}%"/>'
        )

    def across(self, y: float, kind: str) -> None:
        self.segment((self.x.low, self.x.high), (y, y), kind)

    def upright(self, x: float, kind: str) -> None:
        self.segment((x, x), (self._y.low, self._y.high), kind)

    def y_axis(self, ticks: Sequence[float], labels: Sequence[str]) -> None:
        self._margin = max(map(len, labels)) + 2
        for tick, label in zip(ticks, labels, strict=True):
            self.across(tick, "rule")
            self._marks.append(f'<text x="-6" y="{self.y(tick):.2f}%" dy="4" text-anchor="end">{escape(label)}</text>')

    def x_label(self, x: float, label: str, anchor: str = "middle") -> None:
        self._marks.append(f'<text x="{self.x(x):.2f}%" y="100%" dy="17" text-anchor="{anchor}">{escape(label)}</text>')

    def box(self, x: Sequence[float], y: Sequence[float] | None, kind: str, hint: str = "") -> None:
        """``y=None`` is the whole height. ``hint`` shows under the pointer."""
        left, right = sorted(map(self.x, x))
        top, bottom = (0, 100) if y is None else sorted(map(self.y, y))
        self._marks.append(
            f'<rect class="{kind}" x="{left:.2f}%" width="{right - left:.2f}%" y="{top:.2f}%" '
            f'height="{bottom - top:.2f}%">{hint and f"<title>{escape(hint)}</title>"}</rect>'
        )

    def line(self, x: Floats, y: Floats, kind: str, dotted: bool = False) -> None:
        """NaN in ``y`` breaks the line. Points that stand alone get a dot, and with ``dotted`` all do."""
        known, left, top = ~np.isnan(y), self.x(x), self.y(y)
        verbs = np.where(np.append(False, known[:-1]), "L", "M")[: len(y)]
        path = "".join(map("{}{:.2f} {:.1f}".format, verbs[known], left[known], top[known]))
        dots = known if dotted else isolated(y)
        circles = "".join(map('<circle cx="{:.2f}%" cy="{:.1f}%" r="2.5"/>'.format, left[dots], top[dots]))
        # A path takes no percentages, so it gets a stretched frame of its own.
        self._marks.append(
            f'<g class="{kind}"><svg viewBox="0 0 100 100" preserveAspectRatio="none"><path d="{path}"/></svg>'
            f"{circles}</g>"
        )

    def ring(self, x: float, y: float, kind: str, hint: str) -> None:
        self._marks.append(
            f'<circle class="ring {kind}" cx="{self.x(x):.2f}%" cy="{self.y(y):.1f}%" r="4.5">'
            f"<title>{escape(hint)}</title></circle>"
        )

    def markup(self, kind: str, description: str) -> str:
        return (
            f'<div class="chart {kind}" style="padding-left:{self._margin}ch"><svg width="100%" height="100%" '
            f'role="img" aria-label="{escape(description)}">{"".join(self._marks)}</svg></div>'
        )
