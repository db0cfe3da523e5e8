"""What an editor sees of the public calls. mypy checks the program below, and nothing runs it."""

import subprocess
import sys
from pathlib import Path

import pytest

import fastbase as fb

pytestmark = pytest.mark.slow

PROGRAM = """
from typing import assert_type

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl

import fastbase as fb

def calls(pandas: pd.DataFrame, polars: pl.DataFrame, dask: dd.DataFrame, series: "pd.Series[float]") -> None:
    assert_type(fb.forecast(pandas, 1), pd.DataFrame)
    assert_type(fb.backtest(polars, 1, cutoffs=["2024-01"]), pl.DataFrame)
    assert_type(fb.fitted(dask), dd.DataFrame)
    assert_type(fb.describe(series), pd.DataFrame)
    assert_type(fb.choices(fb.Panel.from_frame(polars), 1), pl.DataFrame)
    assert_type(fb.Panel.from_frame(series).to_frame(), pd.DataFrame)
    assert_type(fb.split(polars, 1), tuple[pl.DataFrame, pl.DataFrame])
    assert_type(fb.leaderboard(polars, 1, by=["step"], weights={"a": 1}, metrics=["mae"]), pl.DataFrame)
    assert_type(fb.leaderboard(dask, 1), pd.DataFrame)
    assert_type(fb.leaderboard(series, 1), pd.DataFrame)
    assert_type(fb.evaluate(pandas, polars, weights="volume"), pd.DataFrame)
    assert_type(fb.compare(polars, pandas).summary, pl.DataFrame)
    assert_type(fb.Naive().forecast([1], 2), np.ndarray)
    assert_type(fb.Naive().forecast([1], 2, level=80), dict[str, np.ndarray])

    # An ignore that is not needed is an error, so each of these must be one.
    fb.forecast(pandas, 1, origin="start")  # type: ignore[arg-type]
    fb.forecast(pandas, 1, intervals="wide")  # type: ignore[arg-type]
    fb.forecast(pandas, 1, gaps="skip")  # type: ignore[arg-type]
    fb.evaluate(pandas, metrics="r2")  # type: ignore[arg-type]
    fb.evaluate(pandas, weights=3)  # type: ignore[arg-type]
"""


def test_a_result_has_the_type_of_its_frame(tmp_path):
    for name in ("mypy", "pandas-stubs", "polars", "dask"):
        pytest.importorskip(name)
    (tmp_path / "program.py").write_text(PROGRAM)
    options = ["--config-file=", "--follow-imports=silent", "--warn-unused-ignores", f"--cache-dir={tmp_path}"]
    command = [sys.executable, "-m", "mypy", *options, tmp_path / "program.py"]
    done = subprocess.run(command, cwd=Path(fb.__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
