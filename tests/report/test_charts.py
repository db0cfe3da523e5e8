import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fastbase.report.charts import MOST_BINS, skill_bins
from fastbase.report.svg import Scale, tick_labels


@given(st.lists(st.floats(-1e300, 1e300), min_size=1, max_size=4), st.floats(0, 1e-6))
def test_any_axis_has_a_few_distinct_ticks(values, wobble):
    for each in (values, [values[0], values[0] * (1 + wobble)]):
        scale = Scale.around(each)
        labels = tick_labels(scale.ticks())
        assert scale.low < min(each) <= max(each) < scale.high
        assert 2 <= len(labels) == len(set(labels)) <= 6


@given(st.lists(st.floats(-1e300, 1).filter(lambda skill: abs(skill) > 1e-12), min_size=1))
def test_bins_hold_every_series_on_its_own_side_of_zero(skills):
    edges, counts = skill_bins(np.array(skills))
    assert len(counts) <= MOST_BINS + 2
    assert counts.sum() == len(skills)
    assert counts[edges[:-1] >= 0].sum() == sum(skill > 0 for skill in skills)
