"""How many threads run, and that it never shows in a result."""

import os
import threading

import pytest

import fastbase as fb
from fastbase.runtime import threads
from tests.runtime.processes import run


def test_results_are_identical_for_any_count(tmp_path):
    script = """
        import sys, threading, warnings
        import pandas as pd
        from tests.builders import panel

        warnings.simplefilter("ignore", fb.DataWarning)
        data = panel(series=4000, length=500, ragged=True, gaps=0.01).sample(frac=1, random_state=0)
        models, found = [fb.Drift(), fb.Auto([fb.Naive(), fb.HistoricAverage()])], []
        for count in (1, 2, 5):
            started = []
            threading.setprofile(lambda *_: (started.append(1), sys.setprofile(None)))
            fb.set_num_threads(count)
            read = fb.Panel.from_frame(data)
            rows = fb.backtest(read, 7, models, level=[80], intervals="calibrated")
            found.append([rows, fb.evaluate(rows, read, by="step"), fb.leaderboard(read, 7, models, weights="volume")])
            print(bool(started), all(map(pd.DataFrame.equals, found[0], found[-1])))
    """
    assert run(script, tmp_path) == "False True\nTrue True\nTrue True"


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_the_default_is_the_cpus_that_the_process_may_use(tmp_path):
    script = """
        import os
        fb.runtime.threads.CGROUP = fb.runtime.threads.CGROUP / "absent"
        cpus = os.sched_getaffinity(0)
        print(fb.get_num_threads() == len(cpus))
        os.environ["OMP_NUM_THREADS"] = "1"
        print(fb.get_num_threads())
        os.environ["OMP_NUM_THREADS"] = "64"
        os.sched_setaffinity(0, {min(cpus)})
        print(fb.get_num_threads())
        fb.set_num_threads(3)
        print(fb.get_num_threads())
        fb.set_num_threads(None)
        print(fb.get_num_threads())
    """
    assert run(script, tmp_path, OMP_NUM_THREADS=None).split() == ["True", "1", "1", "3", "1"]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "max 100000\n"}, 16),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 16),
    ],
)
def test_a_containers_quota_lowers_the_default(tmp_path, monkeypatch, files, expected):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(threads, "CGROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert fb.get_num_threads() == expected


@pytest.mark.parametrize("n", [0, -1, 1.5, "2", True])
def test_a_bad_count_is_refused(n):
    with pytest.raises((TypeError, ValueError), match=r"^n "):
        fb.set_num_threads(n)


@pytest.fixture
def two_threads(monkeypatch):
    monkeypatch.setattr(threads, "_chosen", 2)


def test_of_several_failures_the_earliest_items_is_raised(two_threads):
    second_failed = threading.Event()

    def work(item):
        if item == 0:
            assert second_failed.wait(30)
        second_failed.set()
        raise ValueError(item)

    with pytest.raises(ValueError, match="0"):
        threads.run(work, range(5))


def test_work_goes_on_where_no_thread_can_be_started(two_threads, monkeypatch):
    def refuse(self):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert threads.run(abs, range(-5, 0)) == [5, 4, 3, 2, 1]
