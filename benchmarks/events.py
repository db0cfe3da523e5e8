"""What events gain on real panels, and what meaningless ones cost."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.tseries.holiday import USFederalHolidayCalendar

import fastbase as fb

from .panels import DATA, RealPanel, load

TUNING = {
    "Hourly load": "h", "M4 hourly": "h", "Favorita daily": "D", "Ausgrid weekly": "W-MON",
    "Tourism monthly": "MS", "M3 monthly": "MS", "Car parts": "MS",
}  # fmt: skip
HELD_OUT = {"Wikipedia daily": "D", "M4 weekly": "W-MON", "Hospital": "MS", "Australian retail": "MS"}
LONGEST = 2000


def dated(name: str, freq: str) -> tuple[RealPanel, pd.DataFrame]:
    """A panel on made-up dates, all of whose series end together."""
    real = load(name)
    rows = real.panel.to_frame().dropna().set_axis(["unique_id", "ds", "y"], axis=1)
    back = rows.groupby("unique_id").cumcount(ascending=False)
    rows = rows[kept := back < LONGEST * (12 if freq == "h" else 1)]
    rows = rows.assign(ds=pd.date_range(end="2024-01-01", periods=back.max() + 1, freq=freq)[-1 - back[kept]])
    return replace(real, n_windows=max(real.n_windows, 2)), rows


def error(real: RealPanel, rows: pd.DataFrame, events: object = None) -> float:
    options = {"n_windows": real.n_windows, "step_size": max(real.h, 24 * 5 * (real.h == 24 and real.n_windows > 9))}
    return fb.leaderboard(rows, real.h, fb.Auto(), metrics="rmsse", events=events, **options)["rmsse"].item()


def _times(rows: pd.DataFrame, freq: str) -> pd.DatetimeIndex:
    return pd.date_range(rows["ds"].min().normalize(), rows["ds"].max(), freq="D" if freq == "h" else freq)


def meaningless(rows: pd.DataFrame, freq: str, seed: int) -> list[object]:
    """Ten flags on 2% of the dates each, and ten holidays on the same days of every year."""
    rng, times = np.random.default_rng(seed), _times(rows, freq)
    flags = pd.DataFrame(rng.random((len(times), 10)) < 0.02).add_prefix("flag").assign(ds=times)
    days = pd.date_range(times[0], times[-1])
    chosen = days[days.day_of_year.isin(rng.choice(365, 10, replace=False) + 1)]
    return [flags, {day: f"day {day.day_of_year}" for day in chosen}]


def planted(rows: pd.DataFrame, freq: str, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Promotions in a fifth of each series' periods, with a lift of its own around 40%, and 2% of closed ones."""
    rng, times, ids = np.random.default_rng(seed), _times(rows, freq), rows["unique_id"].unique()
    length = 5 if freq in ("h", "D") else 1
    promo = (rng.random((len(ids), len(times) // length + 1)) < 0.2).repeat(length, axis=1)[:, : len(times)]
    closed = np.broadcast_to(rng.random(len(times)) < 0.02, promo.shape)
    factors = np.where(promo, rng.lognormal(0.33, 0.15, (len(ids), 1)), 1) * ~closed
    at = pd.Index(ids).get_indexer(rows["unique_id"]), times.get_indexer(rows["ds"].dt.normalize())
    y = rows["y"] * factors[at]
    y = np.floor(y + rng.random(len(y))) if (rows["y"] % 1 == 0).all() else y
    index = pd.MultiIndex.from_product([ids, times], names=["unique_id", "ds"])
    return rows.assign(y=y), pd.DataFrame({"promo": promo.ravel(), "closed": closed.ravel()}, index).reset_index()


def made_up(panels: dict[str, str], note: str = "", seeds: int = 4) -> pd.DataFrame:
    table = []
    for name, freq in panels.items():
        real, rows = dated(name, freq)
        costs = [error(real, rows, meaningless(rows, freq, seed)) / error(real, rows) for seed in range(seeds)]
        changed, events = planted(rows, freq, 0)
        table.append([name + note, error(real, changed, events) / error(real, changed), np.mean(costs), max(costs)])
    return pd.DataFrame(table, columns=["Panel", "Planted", "Meaningless", "The same, worst draw"])


def _real() -> Iterator[tuple[str, pd.DataFrame, object, int, int]]:
    stores = pd.read_csv(DATA / "rossmann.csv.gz", parse_dates=["date"])
    stores = stores.rename(columns={"store": "unique_id", "date": "ds", "sales": "y"})
    rides = load("Chicago rides").panel.to_frame()
    holidays = USFederalHolidayCalendar().holidays("2010", "2018", return_name=True)
    for name, rows, events in (
        ("Rossmann", stores[["unique_id", "ds", "y"]], stores.drop(columns="y")),
        ("Chicago rides", rides, holidays),
    ):
        yield f"{name}, daily", rows, events, 14, 26 if name == "Rossmann" else 52
        yield f"{name}, weekly", fb.aggregate(rows, to="W"), events, 4, 13
        yield f"{name}, monthly", fb.aggregate(rows, to="MS"), events, 3, 4


def real_events() -> pd.DataFrame:
    table = []
    for name, rows, events, h, n_windows in _real():
        without, both = (
            fb.backtest(rows, h, fb.Auto(), n_windows=n_windows, level=80, events=each) for each in (None, events)
        )
        both = both.assign(without=without["Auto"])
        scores = fb.evaluate(both, metrics=["wape", "coverage"]).set_index("model")
        by_series = fb.evaluate(both, metrics="wape", by="unique_id").pivot(index="unique_id", columns="model")["wape"]
        worst = (by_series["Auto"] / by_series["without"]).max()
        table.append([name, *scores.loc[["without", "Auto"], "wape"], worst, scores.loc["Auto", "coverage-80"]])
    return pd.DataFrame(table, columns=["Panel", "WAPE without", "With", "Worst series, ratio", "80% coverage"])
