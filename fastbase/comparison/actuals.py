"""Actuals in the predictions that differ from the data's."""

from __future__ import annotations

import numpy as np

from ..forecasts.alignment import Aligned
from ..runtime.errors import DataError
from ..runtime.messages import Argument, Text
from ..runtime.warning import Warnings

OTHER_ACTUALS = (
    "{count} actuals of {series} differ between predictions and data. Those of predictions are scored, so the "
    "comparison is fair only if both are on the same scale."
)


def check_actuals(aligned: Aligned) -> Warnings:
    """Baselines forecast the data, so they would lose unfairly against actuals on another scale."""
    read, warnings = aligned.predictions, Warnings()
    theirs, ours, target = read.actuals, aligned.actuals, read.schema.target_col
    if theirs is None or np.array_equal(theirs, ours):
        return warnings
    known = np.isfinite(theirs) & np.isfinite(ours)
    # Loose enough for float32, and for a target that was scaled and scaled back.
    slack = 1e-2 * np.abs(ours) + (1e-3 * np.abs(ours).mean(where=known) if known.any() else 0.0)
    odd = known & (np.abs(theirs - ours) > slack)
    if odd.any():
        series, stops = (np.repeat(each, np.diff(read.offsets)) for each in (read.series, aligned.stops))
        last_stops = np.maximum(aligned.stops[aligned.offsets[1:] - 1], 0)
        trained_on = known & (stops + aligned.steps <= last_stops[series])
        if 2 * (odd & trained_on).sum() > trained_on.sum():
            so_far = np.nancumsum(ours)
            before = np.repeat(np.append(0.0, so_far)[read.offsets[:-1]], np.diff(read.offsets))
            if np.isclose(theirs, so_far - before, rtol=1e-2)[known].all():
                raise DataError(
                    f"Column {target!r} of predictions holds running totals, but baselines forecast single periods.",
                    Text(
                        "Compare a backtest made without ",
                        Argument("cumulative", True),
                        ", or rank totals with leaderboard.",
                    ),
                )
            row = int(odd.argmax())
            raise DataError(
                f"Column {target!r} is {theirs[row]:g} in predictions but {ours[row]:g} in data, at {read.place(row)}, "
                "and most rows differ so.",
                "Give both the same scale, or drop that column from predictions.",
            )
        warnings.count(OTHER_ACTUALS, np.bincount(series[odd]), read.groups.keys.labeller)
    return warnings
