"""Each command gives what the library's call gives."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastbase as fb
from tests.builders import frame, panel, quiet


def assert_same(got, expected):
    def plain(table):
        return table.astype({name: str for name in table if table[name].dtype.kind not in "iufb"})

    pd.testing.assert_frame_equal(plain(got), plain(expected), check_dtype=False, check_column_type=False)


@quiet
@pytest.mark.parametrize(
    ("command", "words", "options"),
    [
        ("forecast", "", {}),
        ("forecast", "--models Drift SeasonalNaive(5)", {"models": [fb.Drift(), fb.SeasonalNaive(5)]}),
        ("forecast", "--level 80,90 --level 95% --lower 40", {"level": [80, 90, 95], "lower": 40}),
        ("forecast", "--level 80 --intervals calibrated", {"level": 80, "intervals": "calibrated"}),
        (
            "forecast",
            "--models SeasonalNaive(99) --fallback Naive",
            {"models": fb.SeasonalNaive(99), "fallback": fb.Naive()},
        ),
        ("forecast", "--origin panel --season-length 3", {"origin": "panel", "season_length": 3}),
        ("forecast", "--gaps zero --freq D", {"gaps": "zero", "freq": "D"}),
        ("backtest", "--n-windows 2 --step-size 5 --lead 1", {"n_windows": 2, "step_size": 5, "lead": 1}),
        ("forecast", "--quantiles 0.1,0.5 97.5%", {"quantiles": [0.1, 0.5, 0.975]}),
        ("backtest", "--cumulative", {"cumulative": True}),
        ("leaderboard", "--quantiles 0.9 --metrics wql", {"quantiles": 0.9, "metrics": "wql"}),
        ("backtest", "--input-size 9", {"input_size": 9}),
        ("backtest", "--cutoffs 2024-02-01 2024-02-05", {"cutoffs": ["2024-02-01", "2024-02-05"]}),
        ("leaderboard", "", {}),
        ("leaderboard", "--metrics wape bias --by step", {"metrics": ["wape", "bias"], "by": "step"}),
        ("leaderboard", "--by region cutoff --origin panel", {"by": ["region", "cutoff"], "origin": "panel"}),
        ("leaderboard", "--weights volume", {"weights": "volume"}),
        ("leaderboard", "--level 95 --metrics coverage", {"level": 95, "metrics": "coverage"}),
    ],
)
def test_options_reach_the_library(cli, command, words, options):
    data = panel(series=4, length=60, ragged=True, gaps=0.05)
    data["region"] = np.where(data["unique_id"] < "s2", "north", "south")
    data.to_csv("data.csv", index=False)
    assert_same(cli(f"{command} data.csv --h 3 {words}").frame(), getattr(fb, command)(data, 3, **options))


def test_horizon_has_two_names(cli, sales):
    assert len(cli("forecast sales.csv --horizon 4").frame()) == len(cli("forecast sales.csv --h 4").frame()) == 12


@pytest.mark.parametrize("ids", ["store sku", "store,sku", "store --id-col sku"])
def test_several_id_columns(cli, ids):
    Path("a.csv").write_text("store,sku,day,units\nx,01,1,5\nx,01,2,6\nx,1,1,7\nx,1,2,8\n")
    run = cli(f"forecast a.csv --h 1 --models Naive --time-col day --target-col units --id-col {ids}")
    assert run.out == '"store","sku","day","Naive"\n"x","01",3,6\n"x","1",3,8\n'


def test_one_series_on_integer_time_with_cutoffs(cli):
    Path("a.csv").write_text("ds,y\n10,1\n20,2\n30,4\n40,8\n")
    run = cli("backtest a.csv --h 1 --no-id --models Naive --cutoffs 20 30 --freq 10")
    assert run.out == '"ds","cutoff","y","Naive"\n30,20,4,2\n40,30,8,4\n'


@pytest.mark.parametrize("time_header", ["ds", "Day", ""])
def test_a_column_per_series(cli, sales, time_header):
    sales.pivot(index="ds", columns="unique_id", values="y").to_csv("wide.csv", index_label=time_header)
    got = cli("forecast wide.csv --h 2 --wide").frame()
    assert_same(got, fb.forecast(sales, 2).rename(columns={"ds": time_header or "ds"}))


def test_a_wide_file_without_a_header_is_refused(cli):
    Path("a.csv").write_text("2024-01-01,1,2\n2024-01-02,3,4\n2024-01-03,5,6\n")
    assert "Add a header" in cli("forecast a.csv --h 1 --wide").error()


@pytest.mark.parametrize(
    ("text", "shape"),
    [("ds,,b\n1,1,2\n2,3,4\n", "--wide"), ("unique_id,,2\na,1,2\nb,3,4\n", "--time-across")],
)
def test_values_under_no_name_are_refused(cli, text, shape):
    Path("a.csv").write_text(text)
    assert "Column 2 of 'a.csv' has no name" in cli(f"forecast a.csv --h 1 {shape}").error()


def test_a_row_per_series(cli, sales):
    sales["kind"] = sales["unique_id"].map({"s0": "x", "s1": "x", "s2": "z"})
    across = sales.astype({"ds": str}).pivot(index=["unique_id", "kind"], columns="ds", values="y")
    across.to_csv("across.csv")
    assert_same(cli("forecast across.csv --h 2 --time-across").frame(), fb.forecast(sales, 2))
    by_kind = cli("leaderboard across.csv --h 2 --time-across --by kind").frame()
    assert_same(by_kind, fb.leaderboard(sales, 2, by="kind"))
    across.assign(**{"2024-03-01": "soon"}).to_csv("across.csv")
    assert "'soon'" in cli("forecast across.csv --h 2 --time-across").error()
    across.assign(Total=1, Lat=1.5).reset_index().assign(Admin2="x").to_csv("across.csv", index=False)
    assert_same(cli("forecast across.csv --h 2 --time-across").frame(), fb.forecast(sales, 2))
    across.assign(**{"Total 2024": 1}).to_csv("across.csv")
    assert "'Total 2024' of 'across.csv' are passed over" in cli("forecast across.csv --h 2 --time-across").err
    across.rename(columns={"2024-01-05": "5 Jnu 2024"}).to_csv("across.csv")
    assert "'5 Jnu 2024'" in cli("forecast across.csv --h 2 --time-across").error()


@pytest.mark.parametrize("name", ["data.csv", "data.parquet"])
def test_weights_from_a_file(cli, name):
    data = pd.concat([frame([1.0, 2, 4], ids=7), frame([1.0, 2, 12], ids=8)])
    data.to_csv("data.csv", index=False)
    data.to_parquet("data.parquet")
    Path("w.csv").write_text("unique_id,weight\n8,1\n7,3\nother,5\n")
    board = cli(f"leaderboard {name} --h 1 --n-windows 1 --models Naive --metrics mae --weights w.csv").frame()
    assert board["mae"].tolist() == [(3 * 2 + 10) / 4]
    Path("w.csv").write_text("unique_id,weight\n8,1\n")
    assert "--weights has nothing for series" in cli(f"leaderboard {name} --h 1 --weights w.csv").error()


def test_parquet_keeps_types_and_time_zone(cli):
    days = pd.date_range("2024-03-20", periods=10, tz="Europe/Berlin")
    data = frame(np.arange(10.0), days, ids=7)
    data.set_index("ds").to_parquet("in.parquet")
    assert cli("forecast in.parquet --h 4 -o out.parquet").status == 0
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), fb.forecast(data, 4), check_column_type=False)


def test_standard_input(cli, sales, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(Path("sales.csv").read_bytes())))
    assert_same(cli("forecast - --h 2").frame(), fb.forecast(sales, 2))
    assert "Only one file" in cli("compare - -").error()


def test_threads(cli, sales, monkeypatch):
    counts = []
    monkeypatch.setattr(fb, "set_num_threads", counts.append)
    assert cli("forecast sales.csv --h 1 --threads 3").status == 0
    assert counts == [3]
    assert "--threads must be at least 1" in cli("forecast sales.csv --h 1 --threads 0").error()


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_folder_of_nightly_orders(cli, sales, kind):
    Path("nights").mkdir()
    nights = pd.date_range("2024-02-15", periods=4)
    for night in nights:
        sales[sales["ds"] <= night].to_csv("known.csv", index=False)
        cli(f"forecast known.csv --h 3 --models Drift --cumulative --keep-cutoff -o nights/{night.day}.{kind}")
    expected = fb.leaderboard(sales, 3, fb.Drift(), cutoffs=nights, cumulative=True)
    assert_same(cli("evaluate nights sales.csv").frame(), expected)
    scores = cli("compare nights sales.csv --baselines Naive -o -")
    assert pd.read_csv(io.StringIO(scores.out)).set_index("model")["score"]["Drift"] == pytest.approx(
        expected["mase"].item()
    )


def test_explain_writes_what_the_call_returns(cli, sales):
    found = cli("explain sales.csv --h 3 --model ETS --upper 45").frame()
    expected = fb.explain(sales, 3, fb.ETS(), upper=45)
    pd.testing.assert_frame_equal(found.drop(columns=["unique_id", "ds"]), expected.drop(columns=["unique_id", "ds"]))
