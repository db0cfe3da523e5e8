"""Columns as baselines."""

import numpy as np
import pytest

import fastbase as fb
from tests.builders import long, quiet
from tests.comparison.builders import figures, foreseeing, shops, verdict

pytestmark = quiet


def test_a_champions_one_bad_window_passes_no_challenger():
    data = long(shops(20))
    rows = foreseeing(data, -0.5).assign(champion=foreseeing(data, 0)["mine"])
    rows.loc[:6, "champion"] += 300
    assert verdict(rows, data, baselines="champion").outcome == "inconclusive"


@pytest.mark.parametrize("n_windows", [2, 6])
def test_a_challenger_against_a_champion(n_windows, tmp_path):
    data = long(shops())
    rows = foreseeing(data, 0.6, n_windows=n_windows)
    rows["<champion>"] = foreseeing(data, 0.2, n_windows=n_windows)["mine"]
    result = fb.compare(rows, data, baselines="<champion>")
    assert (result.models, result.summary["skill"][0]) == (["mine"], pytest.approx(0.5))
    assert result.verdict().text.startswith("mine beats <champion>. Its guarded_mase is 50.0% lower than that of <ch")
    assert "baselines" not in result.verdict().text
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


@pytest.mark.parametrize("n_windows", [3, 6])
@pytest.mark.parametrize(("share", "outcome"), [(-0.1, "fail"), (0.5, "pass")])
def test_a_champions_gaps_pass_no_challenger(n_windows, share, outcome):
    data = long(shops() + 20 * (np.arange(150) % 7 == 2))
    rows = foreseeing(data, share, n_windows=n_windows)
    rows["champion"] = foreseeing(data, 0, n_windows=n_windows)["mine"].mask(rows["unique_id"] % 5 < 3)
    assert figures(rows, data, baselines="champion")["skill_lo"] > 0.3
    found = verdict(rows, data, baselines="champion")
    assert (found.outcome, "rows that champion has" in found.text) == (outcome, outcome == "fail")


def test_a_champions_one_bad_guess_passes_no_challenger():
    data = long(shops())
    rows = foreseeing(data, 0, n_windows=1)
    assert verdict(rows.eval("champion = mine + 1.5"), data, baselines="champion").outcome == "inconclusive"
    assert verdict(rows.eval("champion = 2 * mine - y"), data, baselines="champion").outcome == "pass"


@pytest.mark.parametrize("n_windows", [1, 2, 3])
def test_an_equal_challenger_seldom_passes_though_each_shares_one_miss_a_window(n_windows):
    data = long(shops(20, 60))
    rows = fb.backtest(data, 4, fb.Zero(), n_windows=n_windows).drop(columns="Zero")
    windows, rng, passes = rows["cutoff"].factorize()[0], np.random.default_rng(0), 0
    for _ in range(60):
        for name in ("mine", "champion"):
            middle = rows["y"] + rng.normal(0, 2, n_windows)[windows] + rng.normal(size=len(rows))
            rows[f"{name}-lo-80"], rows[f"{name}-hi-80"] = middle - 1.3, middle + 1.3
        passes += verdict(rows, data, baselines="champion").outcome == "pass"
    assert passes <= 6
