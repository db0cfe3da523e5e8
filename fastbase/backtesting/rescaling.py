"""Bring huge and tiny series to a size whose squares neither overflow nor vanish. Powers of two lose nothing."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..models import history
from ..models.batch import Batch
from ..runtime.sums import offsets_of, ranges


def rescaled(batch: Batch) -> tuple[Batch, np.ndarray | None]:
    """The batch and, if it had to change, the power of two by which each origin's forecasts must be multiplied."""
    powers = history.excess_powers(batch)
    if not powers.any():
        return batch, None
    batch = batch.apart()
    lengths = batch.ends - batch.starts
    values, offsets = (
        np.ldexp(batch.values[ranges(batch.starts, lengths)], -powers.repeat(lengths)),
        offsets_of(lengths),
    )
    return replace(batch, values=values, starts=offsets[:-1], ends=offsets[1:]), powers
