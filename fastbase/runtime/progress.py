"""A one-line progress display for long calls, on a terminal or in a notebook only."""

from __future__ import annotations

import sys
import time

QUIET_SECONDS = 3.0


class Progress:
    """Shows the share of ``total`` pieces done, and wipes the line on leaving its ``with`` block."""

    def __init__(self, total: int) -> None:
        self.total = total
        self.earlier = 0
        """Pieces finished before those that ``show`` counts."""
        self._due = time.monotonic() + QUIET_SECONDS
        self._width = 0

    def show(self, done: int) -> None:
        if time.monotonic() >= self._due and _watched():
            self._due = time.monotonic() + 0.25
            line = f"fastbase: {(self.earlier + done) / self.total:4.0%}"
            self._width = len(line)
            print(f"\r{line}", end="", file=sys.stderr, flush=True)

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        if self._width:
            print(f"\r{' ' * self._width}\r", end="", file=sys.stderr, flush=True)


def _watched() -> bool:
    try:
        return sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel")
    except (AttributeError, ValueError):  # A service may close the stream, or put None or a logger in its place.
        return False
