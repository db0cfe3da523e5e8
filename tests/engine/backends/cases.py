"""Calls whose answer must not depend on the kind of frame, shared by the tests of every engine."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fastbase as fb
from tests.builders import panel

MODELS = [fb.Naive(), fb.SeasonalNaive(), fb.Drift()]
AUTO = fb.Auto(MODELS)
TWO_IDS = {"id_col": ["store", "item"]}
PARTS = {"id_col": ["province", "unique_id"], "time_col": ["date", "hour"]}


def sales(**options):
    """Ragged series with gaps and missing values, and a column that describes each."""
    data = panel(**{"series": 9, "length": 60, "ragged": True, "gaps": 0.05, **options})
    data.loc[::37, "y"] = np.nan
    return data.assign(region=np.where(data["unique_id"] < "s4", "north", "south"))


def with_text_dates():
    """Day first, which only the last date of one series gives away."""
    data = panel(length=13)
    data = data[(data["ds"].dt.day < 13) | (data["unique_id"] == "s0")]
    return data.assign(ds=data["ds"].dt.strftime("%d/%m/%Y"))


def with_text_predictions():
    data = with_text_dates()
    rows = fb.backtest(data, 2, MODELS, n_windows=1)
    rows = rows.assign(ds=rows["ds"].dt.strftime("%d/%m/%Y"))
    return rows, data.assign(ds=pd.to_datetime(data["ds"], dayfirst=True))


def with_dates():
    data = sales(freq="MS")
    return data.assign(ds=data["ds"].astype(pd.ArrowDtype(pa.date32())))


def with_zone():
    """Midnights across a change of the clocks."""
    data = sales(start="2024-02-15")
    return data.assign(ds=data["ds"].dt.tz_localize("Europe/Berlin"))


def with_two_ids():
    data = sales()
    number = data.pop("unique_id").str[1:].astype("int64")
    return data.assign(store=pd.Categorical.from_codes(number % 2, ["a", "b", "unused"]), item=number // 2)


def with_lone_rows():
    """Most series alone would suggest another step than the panel's, or none."""
    data = panel(series=8, length=20)
    day = data["ds"].dt.day
    return data[(data["unique_id"] < "s3") | ((data["unique_id"] < "s6") & (day % 7 == 1)) | (day == 1)]


def with_counts():
    data = sales()
    return data.assign(ds=2 * data["ds"].dt.day_of_year.astype("int64"))


def with_parts():
    """Day first, with opening hours, and with one part of some ids empty."""
    data = panel(series=4, length=14 * 24, freq="h")
    data = data[data["ds"].dt.hour.between(9, 12)]
    times, province = data.pop("ds").dt, data["unique_id"].where(data["unique_id"] > "s1")
    return data.assign(province=province, date=times.strftime("%d/%m/%Y"), hour=times.hour)


def with_digits():
    data = sales(freq="MS")
    return data.assign(ds=data["ds"].dt.strftime("%Y%m").astype("int64"))


def mine(data, **options):
    """A user's backtest, which lacks a few rows."""
    rows = fb.backtest(data, 3, [fb.HistoricAverage(alias="mine")], n_windows=8, **options)
    return rows.drop(index=[5, 40]).reset_index(drop=True)


def theirs(data):
    """Quantiles as several libraries name them. One model has no point forecast."""
    rows = mine(data)
    offsets = {"0.1": -4, "0.9": 4, "a_ql0.1": -6, "a-q-90": 5, "b-lo-80": -2, "b-hi-80": 3, "b-q-50": 1}
    return rows.assign(**{name: rows["mine"] + each for name, each in offsets.items()})


def archived(data):
    """Two windows stamped with their days, a second model with gaps, and a series with a tiny scale."""
    data = data.assign(y=data["y"].mask(data["unique_id"] == "s1", 50 + data["y"] / 1e6))
    rows = fb.backtest(data, 3, fb.SeasonalAverage(alias="mine"), n_windows=2, fallback=fb.Naive()).eval(
        "mine = mine + 0.5"
    )
    rows["snapshot"] = (rows.pop("cutoff") + pd.Timedelta(1, "D")).dt.strftime("%Y-%m-%d")
    return rows.assign(other=rows["mine"].mask(rows["unique_id"] == "s2")), data


def in_folds(data):
    """Overlapping windows, as skforecast numbers them."""
    rows = mine(data, step_size=2)
    return rows.assign(fold=rows.pop("cutoff").rank(method="dense").astype(int))


def compared(predictions, data, **options):
    found = fb.compare(predictions, data, baselines=MODELS, **options)
    with tempfile.TemporaryDirectory() as folder:
        found.to_html(Path(folder, "page.html"))
        page = Path(folder, "page.html").read_text("utf-8")
    losses = found.losses("mine")
    return found.summary, found.by(["region", "step"]), found.by("region"), losses, repr(found), page


def with_own_functions(data):
    """They cannot be imported on a worker, as those of a script cannot."""

    @fb.model
    def cycle(y, h, m):
        return np.full(h, np.nanmedian(y[-m:]))

    @fb.metric
    def cost(actual, forecast):
        return max(3 * (actual - forecast), forecast - actual)

    return fb.forecast(data, 2, cycle, level=80), fb.leaderboard(data, 2, [cycle, fb.Naive()], metrics=cost)


def promotions():
    """Of some series, with a flag and a label."""
    rows = sales()[["unique_id", "ds"]].query("unique_id < 's7'")
    day = rows["ds"].dt.day
    return rows.assign(promo=day % 9 < 2, fair=day.map({5: "small", 20: "large"}))[(day % 9 < 2) | (day % 15 == 5)]


def priced():
    rows = sales()
    price = np.random.default_rng(0).uniform(1, 2, len(rows))
    return rows.assign(y=rows["y"] / price, price=price)


def promoted():
    data = sales().merge(promotions(), how="left").drop(columns="fair")
    return data.assign(y=data["y"] * (1 + data["promo"].eq(True)), promo=data["promo"].eq(True))


def _cases():
    """Each case takes ``to``, which turns a pandas frame into the kind under test."""
    weights = {f"s{i}": i for i in range(9)}
    return {
        "forecast": lambda to: fb.forecast(to(sales()), 3, MODELS, level=[80], fallback=fb.Naive(alias="spare")),
        "backtest": lambda to: fb.backtest(to(sales()), 3, MODELS, origin="panel", lead=1),
        "fitted": lambda to: fb.fitted(to(sales()), MODELS),
        "split": lambda to: fb.split(to(sales()), 4),
        "split with zeros": lambda to: fb.split(to(sales().assign(size=3)), 4, gaps="zero"),
        "describe": lambda to: fb.describe(to(sales()), gaps="zero"),
        "choices": lambda to: fb.choices(to(sales()), 3, AUTO),
        "pooled": lambda to: fb.forecast(to(sales()), 3, [AUTO], level=[80], intervals="calibrated", origin="panel"),
        "combined": lambda to: fb.backtest(to(sales()), 3, fb.Adjusted(fb.Combine([AUTO, fb.ETS()])), level=80),
        "linear": lambda to: fb.backtest(to(sales()), 3, [fb.PooledLinear(), fb.ARIMA()], level=80),
        "own functions": lambda to: with_own_functions(to(sales())),
        "lead time": lambda to: fb.backtest(to(sales().round({"y": -1})), 3, MODELS, quantiles=[0.9], cumulative=True),
        "leaderboard": lambda to: fb.leaderboard(to(sales()), 3, MODELS, by=["region", "cutoff"], weights="volume"),
        "leaderboard by id": lambda to: fb.leaderboard(to(with_two_ids()), 3, MODELS, by="store", **TWO_IDS),
        "evaluate": lambda to: fb.evaluate(to(mine(sales())), to(sales()), by="region", weights=weights),
        "medians by date": lambda to: fb.leaderboard(to(sales()), 3, MODELS, by="ds", average="median"),
        "pooled by row": lambda to: fb.evaluate(to(mine(sales()).eval("high = y > 40")), by="high", average="pooled"),
        "evaluate alone": lambda to: fb.evaluate(to(mine(sales())), by="step"),
        "evaluate pandas rows": lambda to: fb.evaluate(mine(sales()).drop(columns="y"), to(sales()), by="step"),
        "evaluate on pandas data": lambda to: fb.evaluate(to(mine(sales())), sales(), by="unique_id"),
        "evaluate a backtest": lambda to: fb.evaluate(
            fb.backtest(to(with_two_ids()), 3, MODELS, **TWO_IDS), to(with_two_ids()), by="item", **TWO_IDS
        ),
        "compare": lambda to: compared(to(mine(priced())), to(priced())),
        "baselines beside folds": lambda to: fb.compare(
            to(in_folds(priced())), to(priced()), baselines=MODELS
        ).predictions(),
        "compare by replay": lambda to: compared(*map(to, archived(sales())), made_on="snapshot"),
        "sparse leaderboard": lambda to: fb.leaderboard(to(sales().eval("y = y * (y > y.median())")), 3),
        "quantile scores": lambda to: fb.leaderboard(
            to(sales()), 3, MODELS, metrics=["wql", "guarded_sql", "calibration"], intervals="textbook", by="region"
        ),
        "evaluate quantiles": lambda to: fb.evaluate(
            to(theirs(sales())), to(sales()), metrics=["crps", "wql", "mae", "coverage"]
        ),
        "compare quantiles": lambda to: compared(to(theirs(sales())), to(sales()), metric="sql"),
        "events": lambda to: fb.backtest(to(promoted()), 3, AUTO, level=80, upper=90, events=to(promotions())),
        "a fit for a new id": lambda to: fb.fit(
            to(promoted().query("ds < '2024-02-05'")), 2, AUTO, level=80, events=to(promotions())
        ).forecast(to(promoted().query("ds < '2024-02-07'").replace({"s0": "new"})), events=to(promotions())),
        "an explanation": lambda to: fb.explain(to(promoted().query("ds < '2024-02-05'")), 3, events=to(promotions())),
        "prices by name": lambda to: fb.backtest(to(priced()), 3, AUTO, covariates="price", calendar=True),
        "stated effects": lambda to: fb.leaderboard(to(promoted()), 3, MODELS, events="promo", effects={"promo": 0.2}),
        "effects": lambda to: fb.effects(to(promoted()), [promotions(), {pd.Timestamp("2024-01-30"): "holiday"}]),
        "by event": lambda to: fb.leaderboard(to(sales()), 3, MODELS, by="promo", events=promotions()),
        "by a column in time": lambda to: fb.evaluate(to(mine(sales())), to(promoted()), by="promo"),
        "compare running totals": lambda to: compared(to(mine(sales(), cumulative=True)), to(sales())),
        "text dates": lambda to: fb.forecast(to(with_text_dates()), 2, MODELS),
        "text predictions": lambda to: fb.evaluate(*map(to, with_text_predictions()), by="step"),
        "dates": lambda to: fb.backtest(to(with_dates()), 2, MODELS),
        "zoned": lambda to: fb.backtest(to(with_zone()), 3, MODELS, cutoffs=["2024-03-29"]),
        "two ids": lambda to: fb.forecast(to(with_two_ids()), 2, MODELS, **TWO_IDS),
        "no id": lambda to: fb.forecast(to(panel(series=1)), 2, MODELS, id_col=None),
        "one calendar": lambda to: fb.forecast(to(with_lone_rows()), 2, MODELS, gaps="missing"),
        "totals": lambda to: fb.aggregate(to(with_two_ids()), to="W", by=[[], ["item"], TWO_IDS["id_col"]], **TWO_IDS),
        "last values": lambda to: fb.aggregate(to(sales()), to="W", by="region", how="last"),
        "totals of windows": lambda to: fb.aggregate(to(mine(sales(), origin="panel")), to="2D", by=[]),
        "opening hours in parts": lambda to: fb.backtest(to(with_parts()), 2, MODELS, **PARTS),
        "digits": lambda to: fb.forecast(to(with_digits()), 2, MODELS, gaps="zero", origin="panel"),
        "integer time": lambda to: fb.forecast(to(with_counts()), 2, MODELS, season_length=7),
    }


CASES = _cases()
every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def results(case, to=lambda frame: frame):
    found = case(to)
    return found if isinstance(found, tuple) else (found,)


def plain(frame):
    """A pandas frame, with one dtype for each kind of value."""
    columns = {}
    for name, values in frame.items():
        if pd.api.types.infer_dtype(values.astype(object)) in ("date", "datetime"):
            times = pd.to_datetime(values.astype(object))
            columns[name] = (times if times.dt.tz is None else times.dt.tz_convert("UTC")).dt.as_unit("us").array
        elif values.dtype.kind in "iuf":
            columns[name] = values.to_numpy(np.float64, na_value=np.nan)
        else:
            columns[name] = values.astype(object).where(values.notna(), None).to_numpy()
    return pd.DataFrame(columns)


def assert_same(found, expected, ordered=True):
    if isinstance(expected, str):
        assert found == expected
    else:
        found, expected = plain(found), plain(expected)
        if not ordered:
            keys = [
                name
                for name in ("grouping", "unique_id", "region", "store", "item", "cutoff", "ds", "event", "offset")
                if name in expected
            ]
            found, expected = (each.sort_values(keys, ignore_index=True) for each in (found, expected))
        pd.testing.assert_frame_equal(found, expected, rtol=1e-10)


def assert_pandas_answer(case, to, lazy_type, collect):
    """Rows must come as a lazy frame, in any order, and scores as a pandas frame in the same order."""
    for found, expected in zip(results(case, to), results(case), strict=True):
        if isinstance(expected, pd.DataFrame) and not {"model", "skill"} & set(expected):
            assert isinstance(found, lazy_type)
            assert_same(collect(found), expected, ordered=False)
        else:
            assert type(found) is type(expected)
            assert_same(found, expected)
