"""Models that must not pass, and models that must."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastbase as fb
from tests.builders import long, quiet
from tests.comparison.builders import figures, foreseeing, shops, verdict

pytestmark = quiet


def test_auto_is_the_baseline_to_beat_and_the_simple_one_is_named_too():
    data = long(shops())
    found = verdict(foreseeing(data, -0.15), data)
    assert found.outcome == "fail"
    assert "higher than that of the best baseline, Auto" in found.text
    assert "lower than that of the best simple baseline, SeasonalNaive" in found.text


@pytest.mark.parametrize(("zeros", "first"), [(0.08, ["mase", "mae"]), (0.12, ["rmsse", "mase"])])
def test_one_rule_says_which_metric_leads(zeros, first):
    data = long(shops() * (np.random.default_rng(1).random((60, 150)) > zeros))
    rows = foreseeing(data, 0.2)
    assert list(fb.evaluate(rows, data).columns[1:3]) == list(fb.leaderboard(data, 7).columns[1:3]) == first
    assert fb.compare(rows, data).metric == f"guarded_{first[0]}"


def test_too_low_a_forecast_of_counts_fails_and_its_bias_is_told():
    data = long(np.random.default_rng(0).geometric(0.25, (100, 150)) - 1.0)
    rows = foreseeing(data, 0, model=fb.HistoricAverage()).eval("mine = 0.6 * mine")
    assert figures(rows, data)["pbias"] == pytest.approx(100 * (rows["mine"].sum() / rows["y"].sum() - 1))
    assert verdict(rows, data).outcome == "fail"
    assert "bias (pbias) is -" in verdict(rows, data).text


def test_each_model_is_judged_as_if_it_were_alone():
    data = long(shops())
    rows = foreseeing(data, 0.3)
    rows["mine"] += 5 * (rows["unique_id"] < 20)
    rows["partial"] = rows["mine"].mask(rows["unique_id"] < 20)
    together = fb.compare(rows, data)
    for name in ("mine", "partial"):
        alone = fb.compare(rows, data, models=name)
        assert together.verdict(name, allow_missing=True) == alone.verdict(allow_missing=True)
        for by in ("step", ["unique_id", "step"]):
            got, expected = (
                each.by(by).query("model == @name", local_dict={"name": name}) for each in (together, alone)
            )
            assert_allclose(got[["score", "skill", "n"]], expected[["score", "skill", "n"]])
    assert [together.beats_baselines(name, allow_missing=True) for name in ("mine", "partial")] == [False, True]


def test_a_model_that_errs_in_one_window_alone_passes():
    data = long(np.tile(np.arange(150) % 7 * 1.0, (3, 1)))
    rows = foreseeing(data, 1)
    rows.loc[0, "mine"] += 1
    assert figures(rows, data, baselines=fb.Naive())["skill_lo"] > 0.5


def test_ragged_ends_and_the_numbering_of_time_do_not_matter():
    y = shops(length=400)
    y[:4, 150:] = y[4:30, :100] = np.nan
    data = long(y)
    renumbered = data.assign(ds=data.groupby("unique_id").cumcount())
    options = {"baselines": [fb.SeasonalNaive(), fb.Naive()], "season_length": 7}
    dated, numbered = (
        fb.compare(foreseeing(each, 0.5, model=fb.SeasonalAverage(7)), each, **options).summary
        for each in (data, renumbered)
    )
    pd.testing.assert_frame_equal(dated, numbered)
    assert dated["skill_lo"][0] > 0.55
    assert dated["skill_hi"][2] < 0


@pytest.mark.parametrize("n_windows", [2, 6])
def test_forecasts_without_actuals_change_nothing(n_windows):
    data = long(shops())
    rows = foreseeing(data, 0.3, h=3, n_windows=n_windows)
    live = fb.forecast(data, 9, fb.Naive(alias="mine")).assign(cutoff=data["ds"].max())
    assert verdict(pd.concat([rows, live]), data) == verdict(rows, data)


@pytest.mark.parametrize("n_windows", [1, 2, 4])
@pytest.mark.parametrize(("share", "outcome"), [(0.4, "pass"), (0.0, "inconclusive"), (-0.6, "fail")])
def test_few_windows_settle_what_is_clear(n_windows, share, outcome):
    data = long(shops())
    assert verdict(foreseeing(data, share, n_windows=n_windows, model=fb.Auto()), data).outcome == outcome


@pytest.mark.parametrize(("share", "outcome"), [(0.6, "pass"), (0.05, "inconclusive"), (-0.6, "fail")])
def test_a_short_history_still_settles_what_is_clear(share, outcome):
    data = long(shops(length=28))
    rows = foreseeing(data, share, n_windows=1, model=fb.SeasonalNaive())
    assert verdict(rows, data, baselines=fb.SeasonalNaive()).outcome == outcome


@pytest.mark.parametrize("n_windows", [3, 5, 12])
def test_only_what_is_shown_to_miss_the_bar_fails(n_windows):
    data = long(shops())
    result = fb.compare(foreseeing(data, 0, n_windows=n_windows), data, baselines=fb.SeasonalNaive())
    _, skill, low, high = result.summary.iloc[0, 1:5]
    outcomes = [result.verdict(min_skill=bar).outcome for bar in (low - 1e-6, low, skill, high - 1e-6, high)]
    assert outcomes == ["pass", *3 * ["inconclusive"], "fail"]


def test_few_windows_of_quantiles():
    data = long(shops())
    rows = foreseeing(data, 0.5, n_windows=2)
    middle = rows.pop("mine")
    assert verdict(rows.assign(**{"mine-q-10": middle - 0.65, "mine-q-90": middle + 0.65}), data).outcome == "pass"


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"baselines": "champ"}, "no column 'champ'.*baselines="),
        ({"baselines": "mine"}, "no model is left"),
        ({"made_on": "day"}, "no column 'day'.*made_on="),
        ({"made_on": "late"}, "had ended before"),
    ],
)
def test_bad_arguments_are_named(options, named):
    data = long(shops(3))
    with pytest.raises(ValueError, match=named):
        fb.compare(foreseeing(data, 0.3).assign(late=data["ds"].max()), data, **options)


def test_a_users_column_called_step_is_not_overlooked():
    data = long(shops(3))
    rows = foreseeing(data, 0.3)
    rows["step"] = (rows["ds"] - rows["cutoff"]).dt.days
    assert list(fb.evaluate(rows, data, by="step")["step"]) == list(range(1, 8))
    assert fb.compare(rows, data).models == ["mine"]
    for call in (
        lambda: fb.evaluate(rows.eval("step = step - 1"), data, by="step"),
        lambda: fb.compare(rows.assign(step="packing"), data).by("step"),
        lambda: fb.leaderboard(data.assign(step="packing"), 7, by="step"),
    ):
        with pytest.raises(fb.DataError, match="your column 'step'"):
            call()


@pytest.mark.parametrize(("guess", "outcome"), [(25, "pass"), (1e9, "fail")])
def test_nonsense_on_series_without_history_fails(guess, outcome):
    y = shops()
    rows = foreseeing(long(y), 0.4)
    y[:9, :-7] = np.nan
    assert verdict(rows.assign(mine=rows["mine"].mask(rows["unique_id"] < 9, guess)), long(y)).outcome == outcome


def test_launches_make_up_for_no_loss():
    y = shops()
    rows = foreseeing(long(y), -0.3)
    y[:30, :-7] = np.nan
    assert verdict(rows, long(y)).outcome == "fail"


@pytest.mark.parametrize("n_windows", [1, 2, 3, 4])
def test_more_windows_leave_no_fewer_in_the_history(n_windows):
    data = long(shops(length=49))
    assert verdict(foreseeing(data, 0.6, n_windows=n_windows, model=fb.Auto()), data).outcome == "pass"
