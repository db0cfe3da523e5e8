"""Input on which pandas, Arrow or a codec would raise must still be reported as bad input, not as a crash."""

import pandas as pd
import pytest

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

DAYS = pd.date_range("2024-01-01", periods=4)
BYTES = pa.array([b"\xff"] * 4)


def table(**columns):
    return pa.table({"unique_id": ["a"] * 4, "ds": DAYS, "y": [1.0, 2.0, 4.0, 3.0], **columns})


@pytest.mark.parametrize(
    ("data", "words", "cause"),
    [
        (table().replace_schema_metadata({"pandas": "{"}), "", "cannot be read as Parquet"),
        (table(ds=pa.array([3_000_000] * 4, pa.date32())), "", "cannot be read as Parquet"),
        (table(ds=pa.array([10**15] * 4, pa.timestamp("ms", "Europe/Berlin"))), "", "past the year 9999"),
        (table(unique_id=BYTES.view(pa.string())), "", "'odd.parquet'"),
        (table(unique_id=BYTES), "", "which is not UTF-8 text"),
        (table(unique_id=BYTES), "--format table", "which is not UTF-8 text"),
        (table(y=BYTES), "", "must be numeric"),
        (table(ds=BYTES).drop_columns("unique_id"), "--wide", "must hold dates"),
        (pa.table({}), "--wide", "has no columns"),
    ],
)
def test_odd_parquet(cli, data, words, cause):
    pq.write_table(data, "odd.parquet")
    assert cause in cli(f"forecast odd.parquet --h 1 {words}").error()


def test_binary_ids_go_to_parquet(cli):
    pq.write_table(table(unique_id=BYTES), "odd.parquet")
    assert cli("forecast odd.parquet --h 1 --models Naive -o out.parquet").status == 0
    assert pd.read_parquet("out.parquet")["unique_id"].tolist() == [b"\xff"]


def test_lists_as_another_files_ids(cli, sales):
    pq.write_table(pa.table({"unique_id": [[1]], "weight": [1]}), "weights.parquet")
    assert "cannot serve as an id" in cli("leaderboard sales.csv --h 1 --weights weights.parquet").error()


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--freq=999999999999h", "--freq 999999999999h is past the limit"),
        ("--freq=9999999999999999999D", "is not a pandas offset"),
        ("--encoding=hex", "is not a text encoding"),
        ("--encoding=rot13", "is not a text encoding"),
        ("--target-col=", "has no column ''"),
        ("--cutoffs=\udcff", "--cutoffs has"),
        (r"--models=Naive(alias='\udcff')", "--models has"),
    ],
)
def test_odd_options(cli, sales, option, cause):
    assert cause in cli("backtest sales.csv --h 1", option).error()
