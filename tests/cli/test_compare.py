from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastbase as fb
from tests.builders import frame


@pytest.fixture
def mine(sales, tmp_path):
    """A nearly perfect model and a poor one, also saved as mine.csv."""
    rows = fb.backtest(sales, 2, fb.Naive(), n_windows=15).drop(columns="Naive")
    noise = np.random.default_rng(0).normal(size=len(rows))
    rows = rows.assign(good=rows["y"] + noise / 10, poor=rows["y"] + 20 + noise)
    rows.to_csv(tmp_path / "mine.csv", index=False)
    return rows


@pytest.mark.parametrize(
    ("words", "status", "verdict"),
    [
        ("--models good", 0, "good beats the baselines"),
        ("--models good --min-skill 0.5", 0, "by more than 50%"),
        ("--models good --min-skill 0.999", 1, "good does not beat"),
        ("--models poor", 1, "poor is worse"),
        ("", 1, "good beats the baselines"),
    ],
)
def test_exit_status_is_the_verdict(cli, mine, words, status, verdict):
    run = cli(f"compare mine.csv sales.csv {words}")
    assert (run.status, run.err) == (status, "")
    assert verdict in run.out


def test_a_holdout_needs_saying_and_a_close_one_is_inconclusive(cli, mine):
    mine[mine["cutoff"] == mine["cutoff"].max()].drop(columns="cutoff").to_csv("last.csv", index=False)
    assert "pass --holdout" in cli("compare last.csv sales.csv").error()
    assert cli("compare last.csv sales.csv --holdout --models good --baselines SeasonalNaive").status == 0
    run = cli("compare last.csv sales.csv --holdout --models good --min-skill 0.85")
    assert run.status == 3
    assert "inconclusive" in run.out


def test_a_failure_outranks_an_inconclusive_test(cli, mine):
    last = mine[mine["cutoff"] == mine["cutoff"].max()]
    last.assign(poor=last["poor"].iloc[1:]).to_csv("last.csv", index=False)
    run = cli("compare last.csv sales.csv --min-skill 0.85")
    assert run.status == 1
    assert "good is inconclusive" in run.out


def test_columns_as_baselines(cli, mine):
    mine.rename(columns={"poor": "last plan"}).to_csv("mine.csv", index=False)
    run = cli("compare mine.csv sales.csv --baselines", "last plan,auto")
    assert (run.status, run.out.partition(".")[0]) == (0, "good beats last plan and the baselines")
    assert cli("compare mine.csv sales.csv --baselines", "good, WindowAverage(3)").status == 1
    mine.rename(columns={"poor": "Plan (v2, new)"}).to_csv("plans.csv", index=False)
    assert cli("compare plans.csv sales.csv --models good --baselines", "Plan (v2, new), SES(0.3)").status == 0
    assert "Did you mean Naive?" in cli("compare mine.csv sales.csv --baselines Niave").error()


def test_the_day_on_which_a_forecast_was_made(cli, mine):
    made = mine.groupby(["unique_id", "cutoff"])["ds"].transform("min")
    mine.drop(columns="cutoff").assign(snapshot=made).to_csv("archive.csv", index=False)
    assert cli("compare archive.csv sales.csv --made-on snapshot").out == cli("compare mine.csv sales.csv").out
    assert "snapshop" in cli("compare archive.csv sales.csv --made-on snapshop").error()


def test_a_column_called_step_is_not_overlooked(cli, mine):
    mine.assign(step=np.arange(len(mine)) % 2 + 1).to_csv("mine.csv", index=False)
    assert cli("compare mine.csv sales.csv --by step --models good").status == 0
    mine.assign(step="packing").to_csv("mine.csv", index=False)
    assert "your column 'step'" in cli("compare mine.csv sales.csv --by step").error()


def test_rows_left_out(cli, mine):
    mine.iloc[1:].to_csv("mine.csv", index=False)
    assert cli("compare mine.csv sales.csv --models good").status == 1
    assert cli("compare mine.csv sales.csv --models good --allow-missing").status == 0


def test_tables_are_the_librarys(cli, mine, sales):
    result = fb.compare(mine, sales, baselines=[fb.Drift()], metric="mae", weights="volume", models="poor")
    words = "compare mine.csv sales.csv --baselines Drift --metric mae --weights volume --models poor -o out.parquet"
    for extra, expected in {"": result.summary, "--by step": result.by("step"), "--losses": result.losses()}.items():
        assert cli(f"{words} {extra}").status == 1
        got = pd.read_parquet("out.parquet")
        assert list(got) == list(expected)
        np.testing.assert_allclose(got["skill"], expected["skill"])
    assert "--losses is for one model" in cli("compare mine.csv sales.csv --losses").error()


def test_csv_on_standard_output_is_only_csv(cli, mine):
    run = cli("compare mine.csv sales.csv --models good -o -")
    assert run.frame()["model"][0] == "good"
    assert "good beats" in run.err


def test_report_is_written_whatever_the_verdict(cli, mine):
    assert cli("compare mine.csv sales.csv --min-skill 0.25 --report out.html").status == 1
    assert "by more than 25%" in Path("out.html").read_text(encoding="utf-8")


def test_a_failed_write_leaves_neither_file(cli, mine, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("pyarrow.csv.write_csv", full)
    assert "No space left" in cli("compare mine.csv sales.csv --report out.html -o out.csv").error()
    assert sorted(each.name for each in Path().iterdir()) == ["mine.csv", "sales.csv"]


def test_only_forecasts_count_as_models(cli, mine, sales):
    sales.assign(price=2.5).to_csv("sales.csv", index=False)
    mine.drop(columns="poor").assign(price=2.5, note="fine").to_csv("mine.csv")
    summary = cli("compare mine.csv sales.csv -o -").frame()
    assert summary.loc[~summary["baseline"], "model"].tolist() == ["good"]


@pytest.mark.parametrize("rows", [[5], slice(None)])
def test_a_spoilt_model_column_is_not_overlooked(cli, mine, rows):
    spoilt = mine.astype({"poor": object})
    spoilt.loc[rows, "poor"] = "#REF!"
    spoilt.to_csv("mine.csv", index=False)
    assert "'#REF!' in column 'poor'" in cli("compare mine.csv sales.csv").error()
    assert cli("compare mine.csv sales.csv --models good").status == 0


def test_bounds_come_with_a_named_model(cli, sales):
    cli("backtest sales.csv --h 2 --models Drift(alias=m) Naive --level 80 -o mine.csv")
    run = cli("compare mine.csv sales.csv --models m --metric winkler-80")
    assert "Its winkler-80 is" in run.out


@pytest.mark.parametrize(
    ("names", "model"),
    [
        (["m-q-10", "m-q-90"], "m"),
        (["m_ql0.1", "m-ql0.9", "m"], "m"),
        (["m-lo-80", "m-hi-80", "m-median"], "m-median"),
        (["0.1", "0.9", "mean"], "mean"),
        (["0.1", "0.9"], "predictions"),
        (["yhat_lower", "yhat_upper", "yhat", "trend", "trend_lower", "price", "price_lower"], "yhat"),
    ],
)
@pytest.mark.parametrize("name", ["theirs.csv", "theirs.parquet"])
def test_other_libraries_quantiles(cli, mine, sales, names, model, name):
    sales.assign(price=2.5).to_csv("sales.csv", index=False)
    rows = mine.drop(columns=["good", "poor"]).assign(target_name="y")
    rows = rows.assign(**{each: rows["y"] + (-1 if each == names[0] else 2) for each in names})
    rows.to_csv(name, index=False) if name.endswith("csv") else rows.to_parquet(name)
    for words in ("", f"--models {model}"):
        summary = cli(f"compare {name} sales.csv --metric crps --baselines Naive -o - {words}").frame()
        assert list(summary["model"]) == [model, "Naive"]
        assert summary["score"][0] == pytest.approx((0.2 + 0.4 + 2) / 3 if "median" in model else (0.2 + 0.4) / 2)


def test_bare_quantiles_beside_several_models(cli, mine):
    mine.assign(**{"0.9": mine["y"] + 1}).to_csv("mine.csv", index=False)
    assert "as in --models good," in cli("compare mine.csv sales.csv --metric wql").error()
    assert cli("compare mine.csv sales.csv --metric wql --models good").status == 0
    assert "no column 'other'" in cli("compare mine.csv sales.csv --models other").error()


def assert_round_trip(cli, data, words="", rows=None):
    """Our own backtest, fed back, is the baseline itself on every row."""
    assert cli(f"backtest {data} --h 2 --models Naive(alias='=m') -o own.csv {words}").status == 0
    run = cli(f"compare own.csv {data} --baselines Naive --metric mae --by step -o out.parquet {words}")
    assert (run.status, run.err) == (3, "")
    scores = pd.read_parquet("out.parquet")
    assert set(scores["model"]) == {"=m", "Naive"}
    assert scores["skill"].tolist() == [0] * 4
    assert scores["n"].tolist() == [rows] * 4


@pytest.mark.parametrize(
    ("ids", "name"),
    [
        (["=a", "'=a", "''=a", "+1", "-5", "@x", "007", "NA", 'a,"b"', "x\ny"], "data.csv"),
        (["=a", "'=a", " padded ", " =b", "\tc", "cafe\u0301"], "data.parquet"),
        ([1, 2, -3], "data.parquet"),
    ],
)
def test_our_csv_matches_its_datas_ids(cli, ids, name):
    data = pd.concat([frame(np.arange(12.0) ** 2 * (i + 1), ids=each) for i, each in enumerate(ids)])
    data = data.rename(columns={"unique_id": "@id"})
    data.to_csv(name, index=False) if name.endswith("csv") else data.to_parquet(name)
    assert_round_trip(cli, name, "--id-col @id", rows=3 * len(ids))


@pytest.mark.parametrize(
    ("times", "words"),
    [
        (pd.date_range("2024-01-01", periods=12).strftime("%d/%m/%Y"), "--date-format %d/%m/%Y"),
        (pd.date_range("2024-01-25", periods=12).strftime("%Y%m%d"), "--date-format %Y%m%d"),
        (range(45_292, 45_304), "--date-format serial"),
        (range(2010, 2022), ""),
        (pd.date_range("2024-03-24", periods=12, tz="Europe/Berlin"), ""),
        (pd.date_range("2024-03-30 20:00", periods=12, freq="h", tz="Europe/Berlin"), ""),
        (pd.date_range("2024-01-01", periods=12, freq="12h"), ""),
        (pd.period_range("2020Q1", periods=12, freq="Q"), ""),
        (pd.period_range("2020-01", periods=12, freq="M"), ""),
        (pd.date_range("2024-01-01", periods=12).date, ""),
    ],
)
@pytest.mark.parametrize("name", ["data.csv", "data.parquet"])
def test_our_csv_matches_its_datas_times(cli, times, words, name):
    data = frame(np.arange(12.0) ** 2, times)
    data.to_csv(name, index=False) if name.endswith("csv") else data.to_parquet(name)
    assert_round_trip(cli, name, words, rows=3)


def test_our_csv_matches_a_wide_file(cli):
    pd.DataFrame({"day": range(12), "=a": np.arange(12) ** 2, "007": np.arange(12) ** 3}).to_csv("w.csv", index=False)
    assert_round_trip(cli, "w.csv", "--wide", rows=6)


def test_an_unknown_id_does_not_spoil_the_numeric_ones(cli):
    frame(np.arange(12.0) ** 2, ids=7).to_parquet("data.parquet")
    Path("mine.csv").write_text("unique_id,ds,cutoff,m\n7,12,11,120\nother,12,11,1\n")
    assert cli("compare mine.csv data.parquet --metric mae --baselines Drift -o out.csv").status == 3
    assert pd.read_csv("out.csv").set_index("model")["score"]["m"] == 1


def test_each_file_has_its_own_decimal_mark(cli):
    Path("data.csv").write_text("unique_id;ds;y\na;1;1,100\na;2;1,200\na;3;1,500\n")
    Path("mine.csv").write_text("unique_id;ds;cutoff;m\na;3;2;1.250\n")
    assert "--predictions-decimal . to read 1.25" in cli("compare mine.csv data.csv --decimal ,").error()
    cli("compare mine.csv data.csv --decimal , --predictions-decimal . --metric mae -o out.csv")
    assert pd.read_csv("out.csv").set_index("model")["score"]["m"] == 0.25


@pytest.mark.parametrize(
    ("time", "cutoff", "date_format"), [("03/01/2024", "02/01/2024", "%d/%m/%Y"), (45294, 45293, "serial")]
)
def test_predictions_have_their_own_date_format(cli, time, cutoff, date_format):
    Path("data.csv").write_text("unique_id,ds,y\na,2024-01-01,1\na,2024-01-02,2\na,2024-01-03,5\n")
    Path("mine.csv").write_text(f"unique_id,ds,cutoff,m\na,{time},{cutoff},4.5\n")
    assert f"--predictions-date-format {date_format}" in cli("compare mine.csv data.csv").error().replace("'", "")
    assert "does not fit" in cli("compare mine.csv data.csv --predictions-date-format %Y-%b").error()
    cli(f"compare mine.csv data.csv --predictions-date-format {date_format} --metric mae -o out.csv")
    assert pd.read_csv("out.csv").set_index("model")["score"]["m"] == 0.5


@pytest.mark.parametrize("name", ["more.csv", "more.parquet"])
def test_the_verdict_names_unseen_columns_as_options_that_work(cli, mine, sales, name):
    day = sales["ds"].dt.day
    more = sales.assign(**{"on offer": day % 5 // 4, "open": day % 9 > 0, "price": 2 + day / 8, "region": "north"})
    more.to_csv(name, index=False) if name.endswith("csv") else more.to_parquet(name)
    command = f"compare mine.csv {name} --models good"
    advice = cli(command).out.partition("\n")[0].partition(" pass ")[2]
    assert advice == "--events 'on offer,open' and --covariates price."
    followed = cli(command, "--events", "on offer,open", "--covariates", "price").out.partition("\n")[0]
    assert followed.endswith("and the numbers in price.")


def test_a_column_that_cannot_be_read_stops_no_verdict(cli, mine, sales):
    sales.assign(a=1, b=2).rename(columns={"b": "a"}).to_csv("twice.csv", index=False)
    assert cli("compare mine.csv twice.csv --models good").status == 0


def test_folds_are_windows(cli, mine):
    mine.assign(fold=mine["cutoff"].rank(method="dense")).drop(columns="cutoff").to_csv("folds.csv", index=False)
    assert cli("compare folds.csv sales.csv") == cli("compare mine.csv sales.csv")
