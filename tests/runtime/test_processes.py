"""Importing, forking, spawning, pickling and interrupting."""

import signal

import pytest

from tests.runtime.processes import JIT, finish, run, start

LARGE = """
    fb.set_num_threads(3)
    values = np.arange(2e6).reshape(200, -1)

    def large(_=None):
        return bool((fb.rolling_mean(values, 3)[:, 2:] == values[:, 1:-1]).all())
"""


def test_import_compiles_nothing_starts_no_thread_and_loads_no_engine(tmp_path):
    script = """
        import sys, threading
        from fastbase.runtime.jit.kernels import kernels
        print(any(each._entry for each in kernels.values()), threading.active_count())
        heavy = {"dask", "llvmlite", "matplotlib", "numba", "openpyxl", "polars", "pyspark", "scipy.special"}
        print(sorted(heavy & set(sys.modules)))
    """
    assert run(script, tmp_path, NUMBA_CACHE_DIR=tmp_path / "cache") == "False 1\n[]"
    assert not (tmp_path / "cache").exists()


def test_fork_after_first_use_and_spawn(tmp_path):
    script = """
    if __name__ == "__main__":
        import multiprocessing
        assert large()
        for method in ("fork", "spawn"):
            with multiprocessing.get_context(method).Pool(1) as pool:
                print(pool.map_async(large, range(2)).get(timeout=120))
    """
    forked_with_threads = "import warnings; warnings.filterwarnings('ignore', '.*multi-threaded', DeprecationWarning)"
    assert run(f"{LARGE}    {forked_with_threads}{script}", tmp_path) == "[True, True]\n[True, True]"


def test_fork_while_another_thread_compiles(tmp_path):
    script = """
        import os, signal, threading, warnings
        from numba.core import event

        class Begun(event.Listener):
            def on_start(self, _): compiling.set()
            def on_end(self, _): pass

        warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
        compiling = threading.Event()
        event.register("numba:compile", Begun())
        threading.Thread(target=scan).start()
        assert compiling.wait(60)
        if not os.fork():
            signal.alarm(60)
            scan()
            assert fb.Naive().forecast([[1.0, 4.0]], 1) == 4
            os._exit(0)
        print(os.wait()[1])
    """
    assert run(script, tmp_path, NUMBA_CACHE_DIR=tmp_path / "cache", **JIT) == "0"


def test_fork_while_another_thread_works_out_a_cached_value(tmp_path):
    script = """
        import os, signal, threading, warnings

        class Stuck(fb.Auto):
            def __getattribute__(self, name):
                if name == "long_season" and threading.current_thread().daemon:
                    inside.set()
                    threading.Event().wait()
                return super().__getattribute__(name)

        warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
        inside, stuck = threading.Event(), Stuck()
        threading.Thread(target=lambda: stuck.members, daemon=True).start()
        assert inside.wait(60)
        if not os.fork():
            signal.alarm(10)
            os._exit(0 if fb.Auto().members else 1)
        print(os.wait()[1])
    """
    assert run(script, tmp_path) == "0"


@pytest.mark.parametrize("setting", [{}, JIT])
def test_eight_threads_make_the_first_call_at_once(tmp_path, setting):
    script = """
    from concurrent.futures import ThreadPoolExecutor
    from threading import Barrier
    barrier = Barrier(8)
    with ThreadPoolExecutor(8) as pool:
        print(list(pool.map(lambda _: large(barrier.wait()), range(8))))
    """
    assert run(LARGE + script, tmp_path, NUMBA_CACHE_DIR=tmp_path / "cache", **setting) == str([True] * 8)


def test_models_and_panels_pickle_between_processes(tmp_path):
    setup = """
        import pickle, pathlib
        import pandas as pd, polars as pl
        file = pathlib.Path("job.pickle")
        def answer(panels, models):
            print([fb.forecast(each, 2, [fb.Drift(alias="mine")]) for each in panels], models)
    """
    save = """
        days = pd.date_range("2024-01-01", periods=30, freq="B", tz="Europe/Berlin")
        data = pd.DataFrame({"unique_id": ["a", "b"] * 30, "ds": days.repeat(2), "y": np.arange(60.0)})
        kinds = [getattr(fb, name) for name in fb.__all__ if name != "Model"]
        needs = {fb.Adjusted: [fb.SES()], fb.Combine: [[fb.SES()]], fb.External: [max]}
        kinds = [kind for kind in kinds if isinstance(kind, type) and issubclass(kind, fb.Model)]
        models = [kind(*needs.get(kind, [])) for kind in kinds]
        job = [fb.Panel.from_frame(data), fb.Panel.from_frame(pl.from_pandas(data))], models
        answer(*job)
        file.write_bytes(pickle.dumps(job))
    """
    expected = run(setup + save, tmp_path)
    assert "mine" in expected
    assert run(setup + "    answer(*pickle.loads(file.read_bytes()))", tmp_path) == expected


def test_ctrl_c_stops_a_call_within_a_few_pieces_of_its_work(tmp_path):
    script = """
        import pandas as pd, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
        fb.set_num_threads(2)
        batches, once = [], threading.Lock()

        class Counted(fb.Theta):
            def write_points(self, batch, out):
                super().write_points(batch, out)
                batches.append(len(batch))
                if len(batches) >= 3 and once.acquire(blocking=False):
                    print("running", flush=True)

        # Every origin is a fit of its own, and no thread may finish even its first series.
        y = np.random.default_rng(0).normal(size=1_000_000)
        data = pd.DataFrame({"unique_id": np.arange(len(y)) // 100_000, "ds": np.arange(len(y)), "y": y})
        try:
            fb.leaderboard(data, 1, [Counted(season_length=1)], n_windows=90_000, metrics="mae")
        except KeyboardInterrupt:
            scan()
            print(threading.active_count(), sum(batches) < 45_000)
    """
    process = start(script, tmp_path)
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert finish(process) == "1 True"
