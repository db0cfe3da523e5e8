from benchmarks.regression import slower


def test_a_slowdown_is_told_from_a_lucky_run():
    old = {"real": [10] * 9, "lucky": [7] + [10] * 8, "same": [10] * 9, "gone": [1] * 9}
    new = {"real": [13] * 9, "lucky": [10] * 9, "same": [11] * 9, "added": [99] * 9}
    assert slower(old, new) == ["real"]
