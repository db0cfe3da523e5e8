import pandas as pd
import pytest
from numpy import nan
from pandas.testing import assert_frame_equal

import fastbase as fb
from tests.builders import frame, panel, quiet


@quiet
def test_it_agrees_with_pandas():
    data = panel(ragged=True, gaps=0.2)
    data["y"] = data["y"].mask(data.index % 3 == 0, 0)
    rows = data.groupby("unique_id")
    expected = rows["ds"].agg(start="min", end="max")
    expected["periods"] = (expected["end"] - expected["start"]).dt.days + 1
    expected["missing"] = expected["periods"] - rows.size()
    expected["zero_share"] = rows["y"].agg(lambda y: (y == 0).mean())
    assert_frame_equal(fb.describe(data.sample(frac=1, random_state=0)), expected.reset_index())


def test_leading_nan_is_padding_and_trailing_nan_is_missing():
    assert fb.describe(frame([nan, 0, 4, nan]), id_col=None).to_numpy().tolist() == [[2, 4, 3, 1, 0.5]]


def test_a_series_without_values_has_no_share_of_zeros():
    assert list(fb.describe(pd.concat([frame([0, 0]), frame([nan, nan], ids="b")]))["zero_share"].isna()) == [
        False,
        True,
    ]


def test_zero_gaps_count_as_zeros():
    got = fb.describe(frame([1, 2, 3], [1, 2, 4]), gaps="zero")
    assert (got["missing"].item(), got["zero_share"].item()) == (0, 0.25)


def test_an_id_named_like_a_result_column_is_refused():
    with pytest.raises(ValueError, match="'start'"):
        fb.describe(frame([1, 2], start="x"), id_col="start")
