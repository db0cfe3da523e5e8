"""Whether the actuals of the predictions are those of the data.

The baselines forecast the data, so they would lose unfairly against actuals on another scale, such as logarithms.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..frames.predictions import Aligned
from ..frames.schema import SUMMED
from ..runtime.errors import DataError
from ..runtime.warning import Warnings

OTHER_ACTUALS = (
    "{count} actuals of {series} differ between predictions and data. Those of predictions are scored, so the "
    "comparison is fair only if both are on the same scale."
)

OTHER_SCALE = 3
"""Numbers that add up to this many times as much as others are of something else."""

_LEAST_ROWS = 4
"""A series with fewer is judged as if it had this many, so that one or two revised values do not condemn it."""


class Agreement(NamedTuple):
    """Between the actuals of one partition's predictions and those of its data, on the rows that both have."""

    rows: int = 0
    differing: int = 0
    training_rows: int = 0
    """Those that lie before a later cutoff, and so are history that the baselines learn from."""
    differing_in_training: int = 0
    error: DataError | None = None
    """What to raise if most rows of the whole panel differ."""

    @classmethod
    def of(cls, aligned: Aligned, warnings: Warnings) -> Agreement:
        """Raises at once if some series is on another scale."""
        read = aligned.predictions
        stated = read.actuals
        in_data = aligned.actuals
        if stated is None:
            return cls()
        if np.array_equal(stated, in_data):
            return cls(rows=len(stated), training_rows=len(stated))

        in_both = np.isfinite(stated) & np.isfinite(in_data)
        sizes = np.diff(read.offsets)
        series = np.repeat(read.series, sizes)
        rows = np.bincount(series, in_both)
        data_totals = np.bincount(series, np.where(in_both, np.abs(in_data), 0))
        stated_totals = np.bincount(series, np.where(in_both, np.abs(stated), 0))
        # Loose enough for float32, and for a target that was scaled and scaled back.
        tolerance = 1e-2 * np.abs(in_data) + 1e-3 * (data_totals / np.maximum(rows, 1))[series]
        differs = in_both & (np.abs(stated - in_data) > tolerance)
        differing = np.bincount(series, differs)
        warnings.count(OTHER_ACTUALS, differing, read.groups.keys.labeller)

        mostly_differs = 2 * differing > np.maximum(rows, _LEAST_ROWS)
        is_far_apart = np.maximum(data_totals, stated_totals) > OTHER_SCALE * np.minimum(data_totals, stated_totals)
        has_other_scale = mostly_differs & is_far_apart
        if has_other_scale.any():
            row = int((differs & has_other_scale[series]).argmax())
            raise _error(aligned, row, "most rows of that series")

        last_stops = aligned.stops[aligned.offsets[1:] - 1]
        in_training = in_both & (np.repeat(aligned.stops, sizes) + aligned.steps <= last_stops[series])
        return cls(
            rows=int(in_both.sum()),
            differing=int(differs.sum()),
            training_rows=int(in_training.sum()),
            differing_in_training=int((differs & in_training).sum()),
            error=_error(aligned, int(differs.argmax()), "most rows") if differs.any() else None,
        )


def refuse_disagreement(parts: Sequence[Agreement]) -> None:
    """If most rows differ, or most of those in training do."""
    most_differ = 2 * sum(part.differing for part in parts) > sum(part.rows for part in parts)
    training_differs = 2 * sum(part.differing_in_training for part in parts) > sum(part.training_rows for part in parts)
    if most_differ or training_differs:
        raise next(part.error for part in parts if part.error)


def _error(aligned: Aligned, row: int, which_rows: str) -> DataError:
    read = aligned.predictions
    target = read.schema.target_col
    assert read.actuals is not None
    so_far = np.nancumsum(aligned.actuals)
    before_window = np.append(0.0, so_far)[read.offsets[:-1]]
    running_totals = so_far - np.repeat(before_window, np.diff(read.offsets))
    in_both = np.isfinite(read.actuals) & np.isfinite(aligned.actuals)
    if np.isclose(read.actuals, running_totals, rtol=1e-2)[in_both].all():
        return DataError(
            f"Column {target!r} of predictions holds running totals, but the frame does not say so.",
            f"Add a column {SUMMED!r} with the number of periods in each total: 1, 2, 3 and so on for each window.",
        )
    return DataError(
        f"Column {target!r} is {read.actuals[row]:g} in predictions but {aligned.actuals[row]:g} in data, at "
        f"{read.place(row)}, and {which_rows} differ so.",
        "Give both the same scale, or drop that column from predictions.",
    )
