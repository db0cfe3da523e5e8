from __future__ import annotations

from ..runtime.jit import compile_all


def warmup() -> int:
    """Compile every kernel now, or load it from the cache, and return how many there are.

    Run it when building an image, so that no job pays for compilation.
    """
    return compile_all()
