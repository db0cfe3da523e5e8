"""Leading NaN has no say in the calendar."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import fastbase as fb
from tests.builders import frame


@pytest.mark.parametrize(
    ("padding", "times"),
    [
        ([1, 2, 3], [4, 6, 8]),
        (pd.to_datetime(["2024-01-07"]), pd.bdate_range("2024-01-08", periods=15)),
        (pd.to_datetime(["2023-12-17"]), pd.date_range("2024-01-01", periods=5, freq="MS")),
    ],
)
def test_padding_off_the_grid_changes_nothing(padding, times):
    data = frame(np.arange(len(times)) + 1.0, times)
    padded = pd.concat([frame([np.nan] * len(padding), padding), data])
    assert_frame_equal(fb.forecast(padded, 2, fb.Drift()), fb.forecast(data, 2, fb.Drift()))


def test_padding_gives_the_step_where_nothing_else_does():
    assert list(fb.forecast(frame([np.nan, 5], [10, 20]), 1, fb.Naive())["ds"]) == [30]
