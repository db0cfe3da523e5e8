"""The ``by`` argument, checked."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ..backends.base import Backend, Partition
from ..calendars.base import Calendar
from ..panel.schema import CUTOFF, STEP, column, has_column, no_such_column
from ..runtime.arguments import several
from ..runtime.errors import DataError
from ..runtime.messages import Argument, Text

_MEANINGS = {STEP: "the periods after the cutoff", CUTOFF: "the last period of training"}


def by_columns(backend: Backend, by: Any, calendar: Calendar | None = None) -> list[Hashable]:
    """``calendar`` is that of the predictions, if the call has those."""
    names, sample = list(dict.fromkeys(several(by))), backend.predictions_sample
    known = [*backend.schema.ids, backend.schema.time_col, CUTOFF, STEP, *backend.data_columns]
    known += [] if sample is None else [*sample.columns, *filter(None, sample.index.names)]
    for name in names:
        if name not in known:
            raise no_such_column(name, "by", list(dict.fromkeys(known)))
        if name in _MEANINGS and _means_something_else(backend, name, calendar):
            raise DataError(
                Text(
                    Argument("by", name), f" groups by {_MEANINGS[name]}, but your column {name!r} holds other values."
                ),
                "Rename that column, and then group by either.",
            )
    return names


def _means_something_else(backend: Backend, name: str, calendar: Calendar | None) -> bool:
    """Whether the user has a column of this name that grouping by it would overlook."""
    sample = backend.predictions_sample
    if sample is None or not has_column(sample, name):
        return name in backend.data_columns and name != backend.schema.time_col

    def differs(partition: Partition) -> bool:
        aligned = partition.aligned(calendar)
        theirs = pd.to_numeric(column(aligned.predictions.frame, STEP, "by"), errors="coerce")
        return not np.array_equal(theirs.to_numpy(float, na_value=np.nan)[aligned.predictions.rows], aligned.steps)

    return name == STEP and name != backend.schema.time_col and any(backend.map(differs))
