"""Each kernel that reads a frame, against a slow and obvious twin."""

from collections import Counter
from itertools import accumulate, groupby, pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from fastbase.frames import grouping, placement, ranking, runs
from fastbase.frames.keys import Keys
from fastbase.frames.time import differences
from fastbase.frames.time.time_types import TimeType
from fastbase.runtime import scans, threads
from fastbase.runtime.sums import offsets_of

DAY = 86_400
SECONDS = TimeType("ds", "date", np.dtype("M8[s]"), "s")


@pytest.fixture(params=range(4))
def rng(request):
    return np.random.default_rng(request.param)


def test_first_infinite(rng):
    for n in (0, 1, 7, 100):
        values = rng.choice([1e308, np.nan, np.inf, -np.inf], n, p=[0.6, 0.3, 0.05, 0.05])
        expected = next((i for i, each in enumerate(values) if abs(each) == np.inf), -1)
        assert scans.first_infinite(values) == expected


def test_observed_span(rng):
    offsets = offsets_of(rng.integers(1, 6, 100))
    values = rng.choice([1.0, np.nan], offsets[-1])
    expected = []
    for start, end in pairwise(offsets):
        seen = [row for row in range(start, end) if not np.isnan(values[row])]
        expected.append((seen[0], seen[-1] + 1) if seen else (end - 1, end - 1))
    assert list(zip(*scans.observed_span(values, offsets[:-1], offsets[1:]), strict=True)) == expected


@pytest.mark.parametrize("lag", [1, 2, 7])
def test_ranks_spread_from_the_row_one_lag_before(rng, lag):
    heads = np.flatnonzero((rng.random(200) < 0.1) | (np.arange(200) < lag))
    given = dict(zip(heads, rng.integers(0, 50, len(heads)), strict=True))
    expected = []
    for row in range(200):
        expected.append(given[row] if row in given else expected[row - lag])
    assert_array_equal(grouping._spread(np.array(list(given.values())), heads, lag, 200), expected)


def test_counting_sort(rng, monkeypatch):
    monkeypatch.setattr(threads, "PIECE", 16)
    ranks = rng.integers(0, 30, 501)
    order, offsets = grouping._counting_sort(ranks, 30)
    assert list(order) == sorted(range(501), key=ranks.__getitem__)
    assert list(offsets) == [np.count_nonzero(ranks < rank) for rank in range(31)]


def test_sorting_by_time_whether_even_crowded_or_extreme(rng):
    crowded, extreme = np.append(np.arange(300), 10**12), np.array([-(2**63) + 1, 2**63 - 1, 2**63 - 2, 0])
    parts = [np.arange(50), crowded, extreme, rng.integers(0, 99, 80), np.array([4]), 2**62 + np.arange(40)]
    ticks, offsets = np.concatenate([rng.permutation(each) for each in parts]), offsets_of(np.array([*map(len, parts)]))
    groups = grouping.Groups(Keys({}, len(parts)), offsets[:-1], offsets[1:]).by_time(ticks)
    assert list(groups.order) == [
        row for a, b in pairwise(offsets) for row in sorted(range(a, b), key=ticks.__getitem__)
    ]


def test_rows_in_order_of_date_hash_each_id_once():
    ids, ticks = pd.Series(np.tile(np.arange(100), 100)), np.repeat(np.arange(100), 100)
    lag = grouping.likely_lag([runs.comparer(ids)], ticks)
    assert (lag, list(grouping.heads_at([runs.comparer(ids)], len(ids), lag))) == (100, list(range(100)))


@pytest.mark.parametrize("pool", [np.array([5.0, np.nan, -1.0, 3.0]), np.array(["b", None, "a", "c"], dtype=object)])
def test_ranks_in_pieces(rng, monkeypatch, pool):
    monkeypatch.setattr(threads, "PIECE", 4)
    values = rng.choice(pool, 203)
    ranks, count = ranking._rank_in_pieces(values, runs.addresses(values) if pool.dtype == object else values)
    known = sorted(pool[pd.notna(pool)])
    assert (list(ranks), count) == ([known.index(each) if pd.notna(each) else -1 for each in values], 3)


def test_flag_strings(rng):
    # "ab", "c" and "a", "bc" are the same bytes in a different split.
    now = list(rng.choice([b"", b"a", b"ab", b"c", b"bc"], 150))
    before = [rng.choice([b"", b"a", b"b", b"bc"]) if rng.random() < 0.02 else each for each in now]
    now[40:42], before[40:42] = [b"ab", b"c"], [b"a", b"bc"]

    def buffers(words, skip):
        return np.array([*accumulate(map(len, words), initial=skip)]), np.frombuffer(
            b"?" * skip + b"".join(words), "u1"
        )

    differs = np.zeros(150, dtype=bool)
    runs._flag_strings(*buffers(now, 3), *buffers(before, 0), differs)
    assert list(differs) == [a != b for a, b in zip(now, before, strict=True)]


def tally(rows):
    counts = Counter()
    for earlier, later, count in rows:
        counts[later - earlier if later - earlier < differences.short_step(SECONDS) else (earlier, later)] += count
    return counts


@pytest.mark.parametrize("steps", [[DAY], [DAY] * 9 + [3 * DAY], [60] * 9 + [7, 2 * DAY], range(1, 3 * DAY)])
@pytest.mark.parametrize(("piece", "length"), [(5, 20), (1 << 19, 20), (1 << 19, 1500)])
def test_links(rng, monkeypatch, steps, piece, length):
    """The longest series have more distinct pairs than one table holds."""
    monkeypatch.setattr(threads, "PIECE", piece)
    steps = np.array(steps)
    parts = [DAY * rng.integers(-3, 3) + rng.choice(steps, rng.integers(1, length)).cumsum() for _ in range(30)]
    starts = rng.permutation(offsets_of(np.array([*map(len, parts)]))[:-1])
    found = differences.count_differences(np.concatenate(parts), starts, SECONDS)
    expected = tally((a, b, 1) for part in parts for a, b in pairwise(part))
    assert tally(zip(found.earlier, found.later, found.count, strict=True)) == expected


@pytest.mark.parametrize("step", [1, DAY])
def test_disorder_is_found_in_every_row_and_across_pieces(monkeypatch, step):
    monkeypatch.setattr(threads, "PIECE", 4)
    for row in range(1, 40):
        ticks = np.tile(np.arange(20), 2) * step
        ticks[row] = ticks[row - 1]
        if row != 20:
            assert differences.count_differences(ticks, np.array([0, 20]), SECONDS) is None


def test_flag_pairs(rng):
    now, before = rng.integers(0, 2, (2, 300, 2))
    differs = np.empty(300, dtype=bool)
    runs._flag_pairs(now.ravel(), before.ravel(), differs)
    assert list(differs) == [list(a) != list(b) for a, b in zip(now, before, strict=True)]


def test_repeat_strings(rng, monkeypatch):
    pa = pytest.importorskip("pyarrow")
    monkeypatch.setattr(threads, "PIECE", 16)
    texts = ["".join(rng.choice(list("abé"), size)) for size in rng.integers(0, 20, 60)]
    counts = rng.integers(0, 5, 58)
    array = pa.chunked_array([texts[:30], texts[30:]], pa.large_string())[2:]
    expected = [text for text, count in zip(texts[2:], counts, strict=True) for _ in range(count)]
    assert runs.repeat_strings(array, counts).to_pylist() == expected


def test_count_copies(rng):
    series = [[[1, 2, 3], [1, 2, 4], [1, 2], [5]][i] for i in rng.choice(4, 80, p=[0.7, 0.1, 0.1, 0.1])]
    copies = np.empty(80, dtype=np.int64)
    differences._count_copies(np.concatenate(series), np.cumsum([len(each) for each in series]), copies)
    sizes = [len(list(run)) for _, run in groupby(series)]
    assert list(copies) == [count for size in sizes for count in [size] + [0] * (size - 1)]


@pytest.mark.parametrize("step", [1, 3])
def test_scatter_periods(rng, step):
    periods = [np.union1d([0], rng.integers(0, 9, 4)) for _ in range(5)]
    offsets, out = np.cumsum([0, *map(len, periods)]), np.empty(50, dtype=np.int64)
    positions = np.concatenate([step * each - 7 * s for s, each in enumerate(periods)])
    target = np.arange(0, 50, 10)
    placement._scatter_periods(
        np.arange(offsets[-1]), offsets[:-1], offsets[1:], positions, step, target, target + 10, -1, out
    )
    expected = np.full(50, -1)
    expected[np.concatenate([10 * s + each for s, each in enumerate(periods)])] = np.arange(offsets[-1])
    assert list(out) == list(expected)
