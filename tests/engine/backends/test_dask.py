"""Dask frames, on a cluster of two worker processes."""

import gc
import os
import sys
import threading
import time
import warnings
from contextlib import suppress
from decimal import Decimal
from functools import partial

import cloudpickle
import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_worker

import fastbase as fb
from fastbase.engine.backends import dask_shuffle
from fastbase.engine.backends.dask import DaskFrames
from fastbase.frames.schema import Schema
from tests.builders import frame, panel, quiet
from tests.engine.backends.cases import CASES, MODELS, assert_pandas_answer, assert_same, every_case, mine, sales

pytestmark = [quiet, pytest.mark.slow]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def _no_task_holds_the_frames(monkeypatch):
    def refuse(self):
        raise AssertionError("A task would carry the whole frame to every worker.")

    monkeypatch.setattr(DaskFrames, "__reduce__", refuse)


@pytest.fixture
def in_process():
    with dask.config.set({"scheduler": "synchronous", "dataframe.shuffle.method": "tasks"}):
        warnings.filterwarnings("ignore", "Running on a single-machine scheduler")
        yield


def of_parts(parts):
    return dd.from_map(lambda i: parts[i], range(len(parts)), meta=parts[0][:0])


def scattered(data):
    """Every series is spread over three partitions, between which lies an empty one."""
    rows = data.sample(frac=1, random_state=0)
    return of_parts([rows[::3], rows[:0], rows[1::3], rows[2::3]])


def by_series(data):
    return of_parts([data[:0], *(rows for _, rows in data.groupby("unique_id"))])


def computed(lazy):
    """Dask goes by the declared dtypes, as when it writes Parquet."""
    rows = lazy.compute()
    assert rows.dtypes.astype(str).to_dict() == lazy.dtypes.astype(str).to_dict()
    return rows


def check(case, to):
    assert_pandas_answer(case, to, dd.DataFrame, computed)


@every_case
def test_every_call_gives_the_pandas_answer(client, case):
    check(case, scattered)


@every_case
def test_one_partition_needs_no_cluster(in_process, case):
    check(case, lambda data: dd.from_pandas(data, npartitions=1))


@pytest.mark.parametrize("name", ["forecast", "leaderboard", "evaluate", "two ids"])
def test_parquet_with_more_partitions_than_series(in_process, tmp_path, name):
    def stored(data):
        folder = tmp_path / str(len(data))
        dd.from_pandas(data, npartitions=12).to_parquet(folder, write_index=False)
        return dd.read_parquet(folder)

    check(CASES[name], stored)


def read(data, folder, key="unique_id"):
    """Dask fuses files when only some of their columns are read."""
    folder.mkdir()
    for i, (_, rows) in enumerate(data.assign(**dict.fromkeys("abcdefgh", 1.0)).groupby(key)):
        rows.to_parquet(folder / f"{i}.parquet", index=False)
    return dd.read_parquet(folder)


def keys_of(data):
    return [name for name in data if name in ("unique_id", "ds", "cutoff", "region")]


AS_USERS_MAKE_THEM = {
    "read": lambda data, folder: read(data, folder).drop(columns=[*"abcdefgh"] if "mine" in data else []),
    "projected": lambda data, folder: read(data, folder, data["ds"].dt.day // 6)[list(data)],
    "filtered": lambda data, folder: read(pd.concat([data.assign(i=0), data.assign(i=1)]), folder).query("i > 0")[
        list(data)
    ],
    "merged": lambda data, folder: read(data, folder)[list(data)].merge(
        dd.from_pandas(data[["ds"]].drop_duplicates(), 2), on="ds", broadcast=False
    ),
    "grouped": lambda data, _: dd.from_pandas(data, 24).groupby(keys_of(data)).mean().reset_index(),
}


@pytest.mark.parametrize("made", AS_USERS_MAKE_THEM.values(), ids=AS_USERS_MAKE_THEM)
@pytest.mark.parametrize("name", ["forecast", "leaderboard", "evaluate", "last values", "by region"])
def test_no_row_is_lost_when_the_optimiser_runs_other_partitions(in_process, tmp_path, made, name):
    def by_region(to):
        return fb.compare(to(mine(sales())), to(sales()), baselines=MODELS).by("region")

    folders = (tmp_path / str(i) for i in range(2))
    check(CASES.get(name, by_region), lambda data: made(data, next(folders)))


@pytest.mark.parametrize("name", ["merged", "grouped"])
def test_a_frame_that_dask_shuffles_itself_is_read_on_a_cluster(client, tmp_path, name):
    check(CASES["pooled"], lambda data: AS_USERS_MAKE_THEM[name](data, tmp_path / "data"))


def test_rows_that_change_between_passes_are_refused(in_process, tmp_path):
    data, reads = panel(), []

    def shrinking(i):
        reads.append(i)
        return data[40 * i : 40 * i + 41 - reads.count(i)]

    with pytest.raises(fb.DataError, match=r"data had 238 rows in one pass, and 232 in another.*Persist it"):
        fb.leaderboard(dd.from_map(shrinking, range(6), meta=data[:0]), 2, MODELS)
    lazy = fb.forecast(read(data, tmp_path / "data"), 2, MODELS)
    data[1:40].assign(**dict.fromkeys("abcdefgh", 1.0)).to_parquet(tmp_path / "data" / "0.parquet", index=False)
    with pytest.raises(fb.DataError, match="which none had in an earlier pass"):
        lazy.compute()


@pytest.mark.parametrize(
    "ids",
    [
        np.array([1, 2, 3, 4, 5, 2**63 + 1], dtype=np.uint64),
        np.array([1.25, 1.5, 2, 3, 4, 1e30]),
        pd.to_datetime([0, 1, 2, 3, 4, 5.5], unit="D"),
    ],
    ids=["uint64", "float", "datetime"],
)
def test_an_id_goes_to_one_place_whatever_its_neighbours(in_process, ids):
    data = panel().assign(unique_id=np.repeat(ids, 40))
    early = (data["ds"] < "2024-01-20") & (data.index < 200)
    check(lambda to: fb.describe(to(data)), lambda _: of_parts([data[early], data[:0], data[~early]]))
    check(lambda to: fb.describe(to(data), whole_series=True), by_series)


def test_categories_may_differ_between_partitions(client):
    def to(data):
        return dd.from_pandas(data, npartitions=4).astype({"unique_id": "category", "region": "category"})

    check(lambda to: fb.leaderboard(to(sales()), 2, MODELS, by=["region", "unique_id"]), to)
    check(CASES["forecast"], to)


@pytest.mark.parametrize("index", ["unique_id", "ds", None])
def test_a_key_may_be_the_index(in_process, index):
    data = sales().set_index(index or "ds").rename_axis(index)
    check(lambda to: fb.forecast(to(data), 2, MODELS), lambda rows: dd.from_pandas(rows, npartitions=3))
    assert_same(fb.evaluate(scattered(mine(sales())), data), fb.evaluate(mine(sales()), data))


def test_the_result_of_a_groupby_is_read_from_its_index(in_process):
    check(lambda to: fb.describe(to(panel()).groupby(["unique_id", "ds"]).sum()), scattered)


def test_an_empty_frame_gives_an_empty_result(in_process):
    check(lambda to: fb.forecast(to(sales()[:0]), 2, MODELS), scattered)
    check(lambda to: fb.leaderboard(to(sales()[:0]), 2, MODELS), scattered)


def test_whole_series_are_not_shuffled(client):
    data = panel()
    found = fb.forecast(by_series(data), 2, MODELS, whole_series=True)
    for i in (1, 6):
        assert set(found.partitions[i].compute()["unique_id"]) == {f"s{i - 1}"}
    check(lambda to: fb.forecast(to(data), 2, MODELS, whole_series=True), by_series)
    check(lambda to: fb.evaluate(to(mine(data)), to(data), whole_series=True), by_series)


@pytest.mark.parametrize("call", [fb.describe, lambda rows, **options: fb.evaluate(rows, **options)])
def test_a_false_promise_of_whole_series_is_refused(client, call):
    with pytest.raises(fb.DataError, match="whole_series=True, but series continue in another partition"):
        call(scattered(panel().assign(mine=1.0)), whole_series=True)


def rows_packed(monkeypatch):
    packed, pack = [], dask_shuffle._pack

    def counting(rows, *arguments):
        packed.append(len(rows))
        return pack(rows, *arguments)

    monkeypatch.setattr(dask_shuffle, "_pack", counting)
    return packed


@pytest.mark.filterwarnings("ignore:predictions has")
@pytest.mark.parametrize("call", [partial(fb.evaluate, by="unique_id"), lambda *frames: fb.compare(*frames).summary])
def test_a_pandas_frame_is_cut_to_match_whole_series(in_process, monkeypatch, call):
    packed, data = rows_packed(monkeypatch), panel(series=7).query("unique_id != 's2'")
    rows = mine(panel(series=7).query("unique_id != 's6'")).sample(frac=1, random_state=0)
    assert_same(call(rows, by_series(data)), call(rows, data))
    assert_same(call(by_series(rows), data), call(rows, data))
    assert not packed


def test_a_shuffle_keeps_each_series_in_order(client):
    data = panel()
    by_date = dd.from_pandas(data.sort_values("ds", ignore_index=True), 5)
    moved = pd.concat(dask.compute(*dask_shuffle.shuffled(by_date.to_delayed(), by_date._meta, Schema(), 5)))
    assert len(moved) == len(data)
    assert (moved["unique_id"] != moved["unique_id"].shift()).fillna(True).sum() == 6
    assert moved.groupby("unique_id")["ds"].is_monotonic_increasing.all()


@pytest.mark.parametrize("call", [fb.forecast, fb.backtest, lambda data, h, models: fb.fitted(data, models)])
def test_rows_are_lazy_and_shuffled_once_at_most(in_process, monkeypatch, call):
    packed = rows_packed(monkeypatch)
    for to, shuffled_rows in ((by_series, 0), (scattered, 240)):
        found = call(to(panel()), 2, MODELS)
        assert found.dtypes.equals(found.compute().dtypes)
        assert sum(packed) == shuffled_rows
    fb.leaderboard(scattered(panel().assign(kind="a")), 2, fb.Auto(), by="kind")
    fb.compare(scattered(mine(panel())), scattered(panel()))
    assert sum(packed) == 3 * 240 + len(mine(panel()))


def test_a_shuffle_leaves_no_files_behind(in_process, tmp_path):
    with dask.config.set({"temporary-directory": str(tmp_path)}):
        found = fb.forecast(scattered(panel()), 2, MODELS)
        gc.collect()
        assert len(found.compute()) == 12
    del found
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_warnings_need_no_distributed(in_process, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.warns(fb.DataWarning, match="no row"):
        fb.describe(by_series(panel().drop(index=5))).compute()


def test_a_data_error_on_a_worker_reaches_the_user(client):
    data = panel()
    with pytest.raises(fb.DataError, match="2024-01-06 is repeated in column 'ds' in series 's1'"):
        fb.leaderboard(of_parts([data, data[45:46]]), 2, MODELS)
    with pytest.raises(fb.DataError, match="Column 'unique_id' is empty in 1 row"):
        fb.describe(scattered(data.assign(unique_id=data["unique_id"].where(data.index != 45))))
    with pytest.raises(fb.DataError, match="series 's1'"):
        fb.describe(scattered(data.drop(index=45)), gaps="raise").compute()
    data.loc[45, "ds"] += pd.Timedelta(hours=1)
    with pytest.raises(fb.DataError, match="2024-01-06 01:00:00 in series 's1'"):
        fb.describe(scattered(data))


def warned(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", fb.DataWarning)
        call()
    return sorted(str(each.message) for each in caught)


def test_rows_warn_by_partition_and_scores_once(client):
    data = panel(series=2).drop(index=[5, 45])
    alone = [warned(lambda rows=rows: fb.describe(rows))[0] for _, rows in data.groupby("unique_id")]
    assert warned(lambda: fb.describe(by_series(data), whole_series=True)) == []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", fb.DataWarning)
        fb.describe(by_series(data), whole_series=True).compute()
        wait_until(lambda: len(caught) == 2)
    assert sorted(str(each.message) for each in caught) == alone
    once = warned(lambda: fb.leaderboard(by_series(data), 2, MODELS, whole_series=True))
    assert once == warned(lambda: fb.leaderboard(data, 2, MODELS)) != []


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)


def test_a_task_starts_no_threads(client):
    class ThreadCount(fb.Naive):
        def write_points(self, batch, out):
            out[:] = fb.get_num_threads()

    client.run(fb.set_num_threads, 4)
    found = fb.forecast(scattered(panel()), 1, [ThreadCount()]).compute()
    client.run(fb.set_num_threads, None)
    assert set(found["ThreadCount"]) == {1}


def test_a_worker_can_hand_on_a_task_that_it_is_running(client):
    class Caching(fb.Naive):
        def write_points(self, batch, out):
            if len(batch):
                vars(self)["cache"] = threading.Lock()
                worker = get_worker()
                for held in worker.state.tasks[worker.get_current_task()].dependencies:
                    cloudpickle.dumps(worker.data[held.key])
            super().write_points(batch, out)

    found = fb.leaderboard(scattered(sales()), 3, [Caching(alias="Naive")])
    assert_same(found, fb.leaderboard(sales(), 3, [fb.Naive()]))


def test_a_worker_killed_in_mid_job_changes_nothing(client, tmp_path):
    class Fatal(fb.Drift):
        def write_points(self, batch, out):
            with suppress(FileNotFoundError):  # Only one of the workers can rename it.
                if len(batch) and (tmp_path / "armed").rename(tmp_path / "fired"):
                    os.kill(os.getpid(), 9)
            super().write_points(batch, out)

    (tmp_path / "armed").touch()
    found = fb.leaderboard(scattered(sales()), 3, [Fatal(alias="Drift")])
    assert (tmp_path / "fired").exists()
    assert_same(found, fb.leaderboard(sales(), 3, [fb.Drift()]))
    client.wait_for_workers(2)


def test_other_kinds_of_frame_cannot_be_mixed_in(in_process):
    with pytest.raises(TypeError, match=r"data must be a Dask or pandas DataFrame here, not fastbase\.Panel"):
        fb.evaluate(scattered(mine(panel())), fb.Panel.from_frame(frame([1, 2])))
    with pytest.raises(TypeError, match=r"data must be in memory here, not a dask\.DataFrame"):
        fb.Panel.from_frame(scattered(panel()))


@pytest.mark.parametrize(("ours", "theirs"), [("int64", object), ("M8[s]", "M8[us]")])
def test_equal_ids_meet_whatever_their_dtypes(client, ours, theirs):
    data = panel(series=8)
    data["unique_id"] = pd.factorize(data["unique_id"])[0].astype(ours)
    rows = fb.backtest(data, 2, fb.Naive()).astype({"unique_id": theirs})
    pd.testing.assert_frame_equal(fb.evaluate(rows, dd.from_pandas(data, 3)), fb.evaluate(rows, data))


def test_decimals_meet_the_integers_that_they_equal(in_process):
    data = panel(series=8)
    data["unique_id"] = pd.factorize(data["unique_id"])[0]
    rows = fb.backtest(data, 2, fb.Naive())
    rows["unique_id"] = rows["unique_id"].map(Decimal)
    pd.testing.assert_frame_equal(fb.evaluate(rows, scattered(data)), fb.evaluate(rows, data))


def test_a_refusal_to_aggregate_names_the_gaps_that_were_asked_for(in_process):
    data = panel()
    data["ds"] += pd.to_timedelta(np.random.default_rng(0).integers(0, 86_400, len(data)), "s")
    with pytest.raises(fb.DataError, match="gaps='zero' cannot tell"):
        fb.aggregate(by_series(data), to="W", how="mean", gaps="zero")
