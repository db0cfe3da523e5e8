"""Models that must not pass, and models that must."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastbase as fb
from fastbase.comparison.season import LONGEST, variogram
from tests.builders import long, quiet

pytestmark = quiet


def shops(series=60, length=150, seed=0):
    return 30 + 6 * (np.arange(length) % 7 == 5) + np.random.default_rng(seed).normal(size=(series, length))


def foreseeing(data, share, h=7, n_windows=6, model=None):
    """A backtest whose model knows this share of another's errors."""
    rows = fb.backtest(data, h, model or fb.SeasonalAverage(), n_windows=n_windows)
    plain = rows.pop(rows.columns[-1])
    return rows.assign(mine=plain + share * (rows["y"] - plain))


def verdict(rows, data, **options):
    return fb.compare(rows, data, **options).verdict("mine")


def figures(rows, data, **options):
    return fb.compare(rows, data, **options).summary.set_index("model").loc["mine"]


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
    assert fb.compare(rows, data).metric == first[0]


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


@pytest.mark.parametrize("history", [0.0, 4.0, np.nan])
@pytest.mark.parametrize("metric", ["mase", "rmsse"])
def test_a_series_without_a_scale_is_scored(history, metric):
    y = shops()
    y[0, : 105 if np.isnan(history) else None] = history
    data = long(y)
    rows = foreseeing(data, 0.4, model=fb.Auto())
    result = fb.compare(rows, data, metric=metric)
    assert (result.n_rows, result.beats_baselines()) == (len(rows), True)
    rows.loc[:6, "mine"] = 1e9
    assert verdict(rows, data, metric=metric).outcome == "fail"


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_rounding_noise_is_no_scale(dtype):
    units = np.arange(1, 60, dtype=dtype)
    price = np.array(1.99, dtype) * units / units
    assert len(set(price)) > 1
    assert np.isnan([fb.metrics.mase([2.5], [2.0], price), fb.metrics.rmsse([2.5], [2.0], price)]).all()
    assert fb.metrics.mase([3.0], [1.0], 1e14 + np.arange(9)) == 2


def test_a_scale_is_not_taken_from_the_next_series():
    units = np.arange(1.0, 60)
    data = pd.DataFrame(
        {"unique_id": np.repeat([0, 1], 59), "ds": [*range(59)] * 2, "y": [*1.99 * units / units, *units]}
    )
    late = pd.DataFrame({"unique_id": [0, 1], "ds": 70, "cutoff": 69, "y": 3.0, "mine": 2.0})
    assert_allclose(fb.evaluate(late, data, metrics="mase", by="unique_id")["mase"], [np.nan, 1])


@pytest.mark.parametrize("culprit", ["the series", "the model"])
def test_a_tiny_scale_decides_nothing_and_is_named(culprit):
    y = shops()
    y[3] = 50 + 1e-5 * y[3] + 9 * (np.arange(150) > 145) * (culprit == "the series")
    data = long(y)
    for share, outcome in ((0.3, "pass"), (-0.5, "fail")):
        rows = foreseeing(data, share)
        rows["mine"] = rows["mine"].mask(rows["unique_id"] == 3, rows["y"] + (0.5 if culprit == "the model" else 2e-5))
        found = verdict(rows, data)
        assert (found.outcome, "Less weight went to series 3," in found.text) == (outcome, True)
    with pytest.warns(fb.DataWarning, match=r"1 series \(3\) makes over a quarter of the mase of "):
        board = fb.evaluate(rows, data) if culprit == "the model" else fb.leaderboard(data, 7)
    assert board["mase"].min() > 100


@pytest.mark.parametrize(("lag", "words"), [(0, "copy the actuals"), (1, "previous period's"), (7, "7 periods before")])
@pytest.mark.parametrize("counts", [False, True])
def test_copied_actuals_fail(lag, words, counts):
    y = np.random.default_rng(0).poisson(3, (30, 200)) * 1.0 if counts else shops(30, 200).cumsum(axis=1) / 30
    data = long(y)
    rows = foreseeing(data, 0, h=14)
    copied = data.assign(mine=data.groupby("unique_id")["y"].shift(lag)).drop(columns="y")
    found = verdict(rows.drop(columns="mine").merge(copied), data)
    assert (found.outcome, words in found.text) == ("fail", True)


def test_honest_hits_are_no_copies():
    rng = np.random.default_rng(0)
    planned = rng.integers(0, 2, (30, 150))
    data = long(np.where(rng.random((30, 150)) < 0.9, planned, 1 - planned) * 1.0)
    rows = foreseeing(data, 0).drop(columns="mine").merge(long(planned * 1.0).rename(columns={"y": "mine"}))
    assert verdict(rows, data).outcome == "pass"
    walks = long(rng.normal(size=(30, 150)).cumsum(axis=1))
    assert "copy" not in verdict(foreseeing(walks, 0, model=fb.Naive()), walks).text


@pytest.mark.parametrize("unusual", [0.0, 7.49])
def test_closures_and_usual_prices_are_no_copies(unusual):
    rng = np.random.default_rng(0)
    odd = rng.random((30, 150)) < 0.3
    data = long(np.where(odd, unusual, 9.99 if unusual else rng.poisson(30, odd.shape)))
    known = long(np.where(odd & (not unusual), 0, 9.99 if unusual else 30.0)).rename(columns={"y": "mine"})
    assert "copy" not in verdict(foreseeing(data, 0).drop(columns="mine").merge(known), data).text


@pytest.mark.parametrize("mine", ["y + 0.0001", "y + (y == 0)", "y + (index == 0)"])
def test_a_blurred_copy_of_counts_fails(mine):
    data = long(np.random.default_rng(0).poisson(3, (30, 150)) * 1.0)
    assert "copy the actuals" in verdict(foreseeing(data, 0).eval(f"mine = {mine}"), data).text


def test_a_copy_in_part_of_a_large_panel_fails():
    data = long(shops(5000, 30))
    rows = foreseeing(data, 0, h=2, model=fb.Naive())
    rows["mine"] = rows["mine"].mask(rows["unique_id"] > 3000, rows["y"])
    assert "copy the actuals" in verdict(rows, data, baselines=fb.Naive()).text


def test_copies_in_bounds_and_after_a_lead_fail():
    data = long(shops(10))
    rows = foreseeing(data, 0.2)
    bounded = rows.assign(**{"mine-lo-80": rows["y"], "mine-hi-80": rows["y"]})
    assert "copy the actuals" in verdict(bounded, data, metric="sql").text
    late = fb.backtest(data, 1, fb.Naive(), n_windows=9, lead=5).drop(columns="Naive")
    assert "previous period's" in verdict(late.merge(data.assign(mine=data["y"].shift())), data).text


def test_a_champions_one_bad_series_passes_no_challenger():
    data = long(shops(20))
    rows = foreseeing(data, -0.5).assign(champion=foreseeing(data, 0)["mine"])
    rows.loc[rows["unique_id"] == 2, "champion"] += 300
    found = verdict(rows, data, baselines="champion")
    assert (found.outcome, "series 2," in found.text) == ("fail", True)


@pytest.mark.parametrize("level", [0, 100])
def test_several_tiny_scales_fail_no_good_model(level):
    y = shops(10)
    y[:2] = level + 1e-5 * y[:2]
    data = long(y)
    assert verdict(foreseeing(data, 0.5).eval("mine = mine + 0.05"), data).outcome == "pass"


def test_a_model_that_errs_in_one_window_alone_passes():
    data = long(np.tile(np.arange(150) % 7 * 1.0, (3, 1)))
    rows = foreseeing(data, 1)
    rows.loc[0, "mine"] += 1
    assert figures(rows, data, baselines=fb.Naive())["skill_lo"] > 0.5


@pytest.mark.parametrize("season", [None, 2, 7, 12, 24])
@pytest.mark.parametrize("series", [1, 20])
def test_a_season_on_integer_time_is_used(season, series):
    t, noise = np.arange(400), np.random.default_rng(0).normal(size=(series, 400))
    data = long(0.3 * noise.cumsum(axis=1) + noise + 0.1 * t + 4 * np.cos(2 * np.pi * t / (season or 1)))
    data["ds"] = np.tile(t, series)
    result = fb.compare(foreseeing(data, 0.2, model=fb.Naive()), data)
    assert ("SeasonalNaive" in set(result.summary["model"])) == bool(season)
    assert (f"season_length={season}," in result.verdict().text) == bool(season)


def test_two_cycles_show_a_season():
    data = long(np.sin(np.arange(36) * np.pi / 6) + np.random.default_rng(0).normal(0, 0.3, (20, 36)))
    data["ds"] = np.tile(range(36), 20)
    assert "season_length=12," in verdict(foreseeing(data, 0, 3, 5, fb.Naive()), data).text


def test_the_variogram_equals_its_slow_twin():
    y = shops(1, 90)
    y[0, ::11] = np.nan
    t = np.flatnonzero(np.isfinite(y[0]))
    rest = y[0] - np.polyval(np.polyfit(t, y[0, t], 1), np.arange(90))
    changes = [(rest[lag:] - rest[: 90 - lag]) / np.nanstd(rest) for lag in range(len(t) // 2 + 2)]
    expected = np.zeros((2, LONGEST + 1))
    expected[:, : len(changes)] = np.transpose([(np.nansum(each**2), np.isfinite(each).sum()) for each in changes])
    assert_allclose(variogram(y), expected, atol=1e-9)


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
    baselines = fb.SeasonalNaive()
    assert verdict(pd.concat([rows, live]), data, baselines=baselines) == verdict(rows, data, baselines=baselines)


@pytest.mark.parametrize("n_windows", [1, 2, 4])
@pytest.mark.parametrize(("share", "outcome"), [(0.4, "pass"), (0.0, "inconclusive"), (-0.6, "fail")])
def test_few_windows_settle_what_is_clear(n_windows, share, outcome):
    data = long(shops())
    assert verdict(foreseeing(data, share, n_windows=n_windows, model=fb.Auto()), data).outcome == outcome


@pytest.mark.parametrize(("share", "outcome"), [(0.6, "inconclusive"), (-0.3, "fail"), (-5, "fail")])
def test_a_short_history_passes_nothing_but_still_fails_the_bad(share, outcome):
    data = long(shops(length=28))
    found = verdict(foreseeing(data, share, n_windows=1, model=fb.SeasonalNaive()), data, baselines=fb.SeasonalNaive())
    assert (found.outcome, "history is too short" in found.text) == (outcome, outcome == "inconclusive")


def test_few_windows_of_quantiles():
    data = long(shops())
    rows = foreseeing(data, 0.5, n_windows=2)
    middle = rows.pop("mine")
    assert verdict(rows.assign(**{"mine-q-10": middle - 0.65, "mine-q-90": middle + 0.65}), data).outcome == "pass"


@pytest.mark.parametrize("n_windows", [2, 6])
def test_a_challenger_against_a_champion(n_windows, tmp_path):
    data = long(shops())
    rows = foreseeing(data, 0.6, n_windows=n_windows)
    rows["<champion>"] = foreseeing(data, 0.2, n_windows=n_windows)["mine"]
    result = fb.compare(rows, data, baselines="<champion>")
    assert (result.models, result.summary["skill"][0]) == (["mine"], pytest.approx(0.5))
    assert result.verdict().text.startswith("mine beats <champion>. Its mase is 50.0% lower than that of <champion> (")
    result.to_html(tmp_path / "page.html")
    assert "<champion>" not in (tmp_path / "page.html").read_text("utf-8")
    assert "beats <champion> and the baselines" in verdict(rows, data, baselines=["<champion>", fb.Auto()]).text
    assert "is worse than mine" in fb.compare(rows, data, baselines="mine").verdict().text


def test_naive_fills_a_columns_gaps_and_ties_are_told():
    data = long(shops())
    rows = foreseeing(data, 0, model=fb.Naive())
    rows["champion"] = (rows["y"] + 0.1).mask(rows["unique_id"] < 15)
    with pytest.warns(fb.DataWarning, match="630 rows of 15 series .* baseline champion, so Naive"):
        found = figures(rows, data, baselines="champion")
    assert (found["share_won"], found["share_tied"]) == (0, 0.25)
    assert "Naive stands in for champion on the 630 rows" in verdict(rows, data, baselines="champion").text
    with pytest.raises(fb.DataError, match="'champion' has no forecast"):
        fb.compare(rows.assign(champion=np.nan), data, baselines="champion")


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


@pytest.mark.parametrize(
    ("freq", "first", "last"),
    [("MS", 31, 55), ("ME", 1, 28), ("QS", 92, 170), ("W-MON", 7, 13), ("W-SUN", 1, 7), ("D", 1, 1), ("B", 1, 1)],
)
def test_baselines_see_the_periods_that_had_ended_when_a_forecast_was_made(freq, first, last):
    data = long(np.random.default_rng(0).normal(size=(5, 60)).cumsum(axis=1), freq)
    rows = fb.backtest(data, 2, fb.Naive(alias="mine"), n_windows=8)
    stamped = [rows.assign(day=rows["cutoff"] + pd.Timedelta(days, "D")) for days in {first, last}]
    archive = pd.concat(stamped).drop(columns="cutoff")
    found = figures(archive, data, baselines=fb.Naive(), made_on="day")
    assert (found["skill"], found["left_out"], found["share_tied"]) == (0, 0, 1)
    got, expected = fb.evaluate(archive, data, made_on="day", by="cutoff"), fb.evaluate(rows, data, by="cutoff")
    pd.testing.assert_frame_equal(got[["cutoff", "mase", "mae"]], expected[["cutoff", "mase", "mae"]])


@pytest.mark.parametrize("times", [lambda ds: ds.dt.date, lambda ds: ds.dt.to_period("M")])
def test_a_stamp_may_be_finer_than_the_times(times):
    data = long(shops(3, 60), "MS")
    rows = fb.backtest(data, 2, fb.Naive())
    archive = rows.assign(ds=times(rows["ds"]), cutoff=rows["cutoff"] + pd.Timedelta("35 days 09:36:00"))
    got = fb.evaluate(archive, data.assign(ds=times(data["ds"])), made_on="cutoff")
    pd.testing.assert_frame_equal(got, fb.evaluate(rows, data))


def test_cutoffs_inside_periods_point_to_made_on(recwarn):
    data = long(shops(3, 60), "MS")
    rows = fb.backtest(data, 2, fb.Naive())
    fb.evaluate(rows.assign(cutoff=rows["cutoff"] + pd.offsets.MonthEnd()), data)
    assert not recwarn
    with pytest.warns(fb.DataWarning, match="9 cutoffs of 3 series .* made_on='cutoff'"):
        fb.compare(rows.assign(cutoff=rows["cutoff"] + pd.Timedelta(4, "D")), data)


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
