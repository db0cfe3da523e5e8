"""Workbooks, folders, calendars and totals on the command line."""

import datetime as dt
from pathlib import Path

import duckdb
import openpyxl
import pandas as pd
import pytest

import fastbase as fb
from tests.builders import frame

HEADER = ["unique_id", "ds", "y"]
ROWS = [["007", dt.datetime(2024, 1, 13), 1.25], ["007", dt.datetime(2024, 1, 14), 2.125]]


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("a.xlsx")


def last_values(cli, words):
    return cli(f"forecast {words} --h 1 --models Naive").frame().to_numpy().tolist()


def test_the_sheet_that_has_the_columns_is_read(cli):
    workbook(Notes=[["About this file"]], Sales=[["Sales in 2024"], [], HEADER, *ROWS, [None] * 3])
    assert last_values(cli, "a.xlsx") == [["007", "2024-01-15", 2.125]]


def test_of_two_such_sheets_one_must_be_named(cli):
    workbook(Old=[HEADER, *ROWS], New=[HEADER, *ROWS, ["007", "2024-01-15", 9]])
    assert "'Old', 'New'. Name one with --sheet" in cli("forecast a.xlsx --h 1").error()
    assert last_values(cli, "a.xlsx --sheet New") == [["007", "2024-01-16", 9]]
    assert "no sheet 'Newer'" in cli("forecast a.xlsx --h 1 --sheet Newer").error()


def test_a_workbook_with_dates_across_or_an_error_in_it(cli):
    workbook(Sales=[["unique_id", *(row[1] for row in ROWS)], ["a", 1, 2]])
    assert last_values(cli, "a.xlsx --time-across") == [["a", "2024-01-15", 2]]
    workbook(Sales=[HEADER, *ROWS, ["007", dt.datetime(2024, 1, 15), "#DIV/0!"]])
    assert "#DIV/0!" in cli("forecast a.xlsx --h 1").error()


@pytest.mark.parametrize("keys", ["unique_id", "ds", "unique_id, ds"])
def test_a_folder_keeps_the_ids_in_its_names(cli, keys):
    duckdb.from_df(pd.concat([frame([1, 2], ids="007"), frame([3, 4], ids="7")])).create_view("sales", replace=True)
    duckdb.sql(f"COPY sales TO 'sales' (FORMAT parquet, PARTITION_BY ({keys}))")
    Path("sales/_SUCCESS").touch()
    assert last_values(cli, "sales") == [["007", 3, 2], ["7", 3, 4]]
    assert "inside an input folder" in cli("forecast sales --h 1 -o sales/out.parquet").error()
    Path("sales/notes.txt").write_text("Not Parquet at all")
    assert "notes.txt" in cli("forecast sales --h 1").error()


@pytest.mark.parametrize("header", ["row,date,a", "a,Date,b", ",when,a"])
def test_the_advice_for_a_wide_file_whose_times_are_not_first(cli, header):
    Path("a.csv").write_text(f"{header}\n1,2024-01-01,5\n2,2024-01-02,6\n")
    name = header.split(",")[1]
    assert f"pass --time-col '{name}'" in cli("forecast a.csv --h 1 --wide").error()
    if header[0] != ",":
        assert last_values(cli, f"a.csv --wide --time-col {name}")[0][1] == "2024-01-03"


@pytest.mark.parametrize("header", ["start\n", ""])
def test_a_calendar_from_a_file(cli, header):
    periods = pd.Timestamp("2024-01-01") + pd.to_timedelta(pd.Series([0] + [28, 28, 35] * 3).cumsum(), "D")
    frame(range(9), periods[:9]).to_csv("a.csv", index=False)
    assert "pass --freq a file with a list" in cli("forecast a.csv --h 1").error()
    Path("periods.csv").write_text(header + periods.to_csv(index=False, header=False))
    assert last_values(cli, "a.csv --freq periods.csv") == [["a", "2024-09-30", 8]]


def test_months_on_another_day_have_a_freq(cli):
    frame([1, 2, 3], ["2024-01-10", "2024-02-10", "2024-03-10"]).to_csv("a.csv", index=False)
    assert "--freq 1mo" in cli("forecast a.csv --h 1 --freq MS").error()
    assert last_values(cli, "a.csv --freq 1mo") == [["a", "2024-04-10", 3]]


@pytest.mark.parametrize("names", ["Year Month", "Year,Month"])
def test_time_in_two_columns_from_data_to_scores(cli, names):
    Path("a.csv").write_text("Year,Month,y\n2024,Nov,1\n2024,Dec,2\n2025,Jan,4\n")
    options = f"--no-id --time-col {names}"
    assert cli(f"backtest a.csv --h 1 --n-windows 1 --models Naive {options} -o b.csv").status == 0
    assert cli(f"evaluate b.csv a.csv --metrics mae {options}").frame()["mae"].item() == 2


def test_lines_to_totals(cli):
    rows = ["e,a,2024-01-01 09:00,1", "e,a,2024-01-01 09:00,2", "w,a,2024-01-07 10:30,4", "w,,2024-01-08 12:10,8"]
    Path("a.csv").write_text("\n".join(["store,item,ds,y", *rows]))
    run = cli("aggregate a.csv --to W --by")
    assert run.frame().to_numpy().tolist() == [["2024-01-07", 7]]
    assert "2024-01-14. --partial keep" in run.err
    stacked = cli("aggregate a.csv --to W --partial keep --by --by store").frame()
    assert stacked[["grouping", "y"]].to_numpy().tolist() == [
        ["total", 7],
        ["total", 8],
        ["store", 3],
        ["store", 4],
        ["store", 8],
    ]
    assert list(cli("aggregate a.csv --id-col store item --how mean").frame()["y"]) == [1.5, 4, 8]


def test_totals_of_a_backtest_can_be_scored(cli, sales):
    rows = fb.backtest(sales, 14, fb.Naive(), level=80)
    rows.to_csv("rows.csv", index=False)
    assert cli("aggregate rows.csv --to W --by -o weeks.csv").status == 0
    with pytest.warns(fb.DataWarning, match="only part"):
        expected = fb.evaluate(fb.aggregate(rows, to="W", by=[]), id_col=None)
    pd.testing.assert_frame_equal(cli("evaluate weeks.csv --no-id").frame(), expected, check_dtype=False)
    got = cli("evaluate rows.csv sales.csv --by step --weights volume").frame()
    pd.testing.assert_frame_equal(got, fb.evaluate(rows, sales, by="step", weights="volume"), check_dtype=False)


def test_a_number_in_a_workbook_keeps_its_decimals(cli):
    workbook(Sales=[HEADER, ["a", 1, "12,5"], ["a", 2, 9.125]])
    assert "decimal mark" in cli("forecast a.xlsx --h 1").error()


def test_the_files_of_a_folder_may_differ(cli):
    Path("parts").mkdir()
    pd.DataFrame({"ds": [1, 2], "a": [1, 2]}).to_parquet("parts/1.parquet")
    pd.DataFrame({"ds": [3], "a": [0.5], "new": [7]}).to_parquet("parts/2.parquet")
    assert last_values(cli, "parts --wide") == [["a", 4, 0.5], ["new", 4, 7]]


def test_a_total_is_no_series_with_an_empty_part(cli):
    Path("a.csv").write_text("store,sku,ds,y\na,1,1,1\na,1,2,1\nTotal,,2,2\n")
    assert "has a total in the row ['Total'" in cli("forecast a.csv --h 1 --id-col store sku").error()


def test_a_wide_file_with_repeats_and_spaces_between_cells(cli):
    Path("a.csv").write_text("ds a b\n1 1 2\n1  4\n")
    assert list(cli("aggregate a.csv --wide --how mean --separator", " ").frame()["y"]) == [1, 3]


def test_a_wide_file_whose_time_is_in_numbers_or_in_parts(cli):
    Path("a.csv").write_text("north,year,south\n5,2010,7\n6,2011,8\n")
    assert "pass --time-col 'year'" in cli("forecast a.csv --h 1 --wide").error()
    Path("a.csv").write_text("year,month,north\n2023,11,2\n2023,12,3\n2024,1,4\n")
    assert "Pass --time-col 'year' 'month'" in cli("forecast a.csv --h 1 --wide").error()
    assert last_values(cli, "a.csv --wide --time-col year month") == [["north", "2024-02-01", 4]]
    Path("a.csv").write_text("date,hr\n2024-01-01,2\n2024-01-02,3\n")
    assert last_values(cli, "a.csv --wide") == [["hr", "2024-01-03", 3]]


def test_hours_that_a_workbook_has_added_up_stay_on_the_hour(cli):
    times = [dt.datetime(2024, 1, 1, hour) + dt.timedelta(milliseconds=ms) for hour, ms in enumerate([0, -2, 2, -9])]
    workbook(Sales=[HEADER, *(["a", each, 1] for each in times)])
    assert last_values(cli, "a.xlsx") == [["a", "2024-01-01 04:00:00", 1]]


def test_days_match_whether_or_not_their_file_spans_a_change_of_the_clocks(cli):
    data = frame(range(30), pd.date_range("2024-03-01", periods=30, tz="America/New_York"))
    data.to_csv("data.csv", index=False)
    fb.backtest(data, 2, fb.Naive()).to_csv("rows.csv", index=False)
    assert cli("evaluate rows.csv data.csv --metrics mase --season-length 1").frame()["mase"].item() == 1.5
