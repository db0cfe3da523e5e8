"""Spark frames, in a local session."""

import sys
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

import fastbase as fb
from tests.builders import panel, quiet
from tests.engine.backends.cases import CASES, MODELS, assert_pandas_answer, assert_same, every_case, mine, sales

pytest.importorskip("pyspark")

from pyspark.errors import PythonException
from pyspark.sql import DataFrame, SparkSession, functions
from pyspark.sql.pandas.types import from_arrow_schema

pytestmark = [quiet, pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas:FutureWarning")]


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    settings = {
        "spark.master": "local[2]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.sql.session.timeZone": "Europe/Berlin",
        "spark.sql.shuffle.partitions": "4",
        # Small batches cut series apart.
        "spark.sql.execution.arrow.maxRecordsPerBatch": "25",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("PYTHONPATH", str(Path(fb.__file__).parents[1]))
        with SparkSession.builder.config(map=settings).getOrCreate() as session:
            yield session


@pytest.fixture
def scattered(spark):
    def to(data):
        plain = data.astype(dict.fromkeys(data.select_dtypes("category"), object))
        table = pa.Table.from_pandas(plain.sample(frac=1, random_state=0), preserve_index=False)
        return spark.createDataFrame(table, from_arrow_schema(table.schema, prefer_timestamp_ntz=True))

    return to


def check(case, to):
    assert_pandas_answer(case, to, DataFrame, lambda rows: rows.toArrow().to_pandas())


@every_case
def test_every_call_gives_the_pandas_answer(scattered, case):
    check(case, scattered)


def test_spark_timestamps_go_with_naive_pandas_ones(spark, scattered):
    data, rows = sales(start="2024-02-15"), mine(sales(start="2024-02-15"))
    instants = scattered(rows).withColumns({name: functions.col(name).cast("timestamp") for name in ("ds", "cutoff")})
    assert_same(fb.evaluate(instants, data), fb.evaluate(rows, data))


@pytest.mark.parametrize(("zone", "hours"), [("GMT+8", 8), ("Z", 0), ("-08", -8), ("PST", -8)])
def test_session_zones_as_java_writes_them(spark, scattered, zone, hours):
    spark.conf.set("spark.sql.session.timeZone", zone)
    try:
        data = scattered(panel(series=1, length=5, freq="MS", start="2023-09")).withColumn(
            "ds", functions.col("ds").cast("timestamp")
        )
        found = fb.forecast(data, 1, fb.Naive()).select(functions.unix_seconds("ds")).first()[0]
    finally:
        spark.conf.set("spark.sql.session.timeZone", "Europe/Berlin")
    assert found == pd.Timestamp("2024-02-01").timestamp() - 3600 * hours


def test_float_ids_meet_integer_ones_and_an_interval_column_is_no_obstacle(scattered):
    data = panel().assign(unique_id=lambda rows: pd.factorize(rows["unique_id"])[0])
    rows, given = mine(data), scattered(data).withColumn("term", functions.expr("INTERVAL '1-2' YEAR TO MONTH"))
    assert_same(fb.evaluate(scattered(rows.astype({"unique_id": float})), given), fb.evaluate(rows, data))


def test_an_older_spark_is_named(scattered, monkeypatch):
    data = scattered(panel())
    monkeypatch.delattr(DataFrame, "toArrow")
    with pytest.raises(TypeError, match=r"need Spark 4\.0"):
        fb.forecast(data, 1)


def test_whole_series_are_not_shuffled(scattered):
    def by_series(data):
        return scattered(data).repartition(8, "unique_id").localCheckpoint()

    check(lambda to: fb.forecast(to(panel()), 2, MODELS, whole_series=True), by_series)
    assert "Exchange" not in plan(fb.describe(by_series(panel()), whole_series=True))
    assert "Exchange" in plan(fb.describe(by_series(panel())))


def plan(rows):
    return rows._jdf.queryExecution().executedPlan().toString()


def test_a_false_promise_of_whole_series_is_refused(scattered):
    with pytest.raises(fb.DataError, match="whole_series=True, but series continue in another partition"):
        fb.describe(scattered(panel()).repartition(3), whole_series=True)


def test_an_empty_frame_gives_an_empty_result(scattered):
    empty = scattered(sales()).limit(0)
    assert fb.forecast(empty, 2, MODELS).count() == 0
    assert_same(fb.leaderboard(empty, 2, MODELS), fb.leaderboard(sales()[:0], 2, MODELS))


def test_odd_names_and_nested_columns(scattered):
    names = {"id_col": "a.b", "time_col": "the `day`"}
    data = panel().rename(columns={"unique_id": "a.b", "ds": "the `day`"})
    given = scattered(data).withColumn("tags", functions.array(functions.struct(functions.current_timestamp(), "y")))
    models = [fb.Naive(alias="v1.0")]
    found = fb.forecast(given, 1, models, level=[99.5], **names).toArrow().to_pandas()
    assert_same(found.sort_values("a.b"), fb.forecast(data, 1, models, level=[99.5], **names))
    test = fb.split(given, 2, **names)[1]
    assert (test.dtypes, test.count()) == (given.dtypes, 12)


def test_rows_are_lazy_after_one_pass(spark, scattered):
    read = spark.sparkContext.accumulator(0)

    def counted(batches):
        for batch in batches:
            read.add(len(batch))
            yield batch

    data = scattered(panel())
    found = fb.forecast(data.mapInArrow(counted, data.schema), 2, MODELS)
    assert read.value == 240
    assert (len(found.collect()), read.value) == (12, 480)


def test_a_data_error_on_a_worker_reaches_the_user(scattered):
    data = panel()
    with pytest.raises(fb.DataError, match="2024-01-06 is repeated in column 'ds' in series 's1'"):
        fb.leaderboard(scattered(pd.concat([data, data[45:46]])), 2, MODELS)
    with pytest.raises(PythonException, match=r"DataError: .*series 's1'"):
        fb.describe(scattered(data.drop(index=45)), gaps="raise").collect()


def test_scores_warn_once(scattered):
    with pytest.warns(fb.DataWarning, match="2 series") as caught:
        fb.leaderboard(scattered(panel().drop(index=[5, 45])), 2, MODELS)
    assert [each.category for each in caught].count(fb.DataWarning) == 1


@pytest.mark.parametrize("name", ["forecast", "evaluate", "last values"])
def test_large_text_and_binary_types(spark, scattered, name):
    spark.conf.set("spark.sql.execution.arrow.useLargeVarTypes", "true")
    try:
        check(CASES[name], scattered)
    finally:
        spark.conf.unset("spark.sql.execution.arrow.useLargeVarTypes")


@pytest.mark.parametrize("whole_series", [False, True])
def test_a_frame_that_was_read_filtered_joined_and_grouped(spark, scattered, tmp_path, whole_series):
    data = sales().dropna()
    twice = pd.concat([data.assign(kind="sale", price=1.0), data.assign(kind="return", price=2.0)])
    scattered(twice.drop(columns="region")).repartition(5).write.parquet(str(tmp_path / "lines"))
    regions = scattered(data[["unique_id", "region"]].drop_duplicates())
    rows = spark.read.parquet(str(tmp_path / "lines")).filter("kind = 'sale'").join(regions, "unique_id")
    rows = rows.groupBy("unique_id", "ds", "region").agg(functions.sum("y").alias("y"))
    rows = rows.repartition("unique_id") if whole_series else rows
    check(lambda to: fb.forecast(to(data), 2, MODELS, whole_series=whole_series), lambda _: rows)
    check(lambda to: fb.leaderboard(to(data), 2, MODELS, by="region", whole_series=whole_series), lambda _: rows)


def test_rows_that_change_between_passes_are_refused(spark, scattered, tmp_path):
    data, flag = panel(), tmp_path / "changed"
    changing = functions.udf(lambda y: y if y > 40 or not flag.exists() else None, "double").asNondeterministic()
    lazy = fb.forecast(scattered(data).filter(changing("y").isNotNull()), 2, MODELS)
    flag.touch()
    with pytest.raises(PythonException, match="which none had in an earlier pass"):
        lazy.collect()
