"""Our strongest baselines beside the published scores of foundation models, on tasks of fev and GIFT-Eval."""

from functools import cache

import numpy as np
import pandas as pd

import fastbase as fb

from .competitions import ragged_panel
from .panels import DATA, load

NAMES = {"hospital": "Hospital", "carparts": "Car parts"}
DECILES = np.arange(1, 10) / 10
METRICS = ["mase", "wql"]


def _tasks() -> pd.DataFrame:
    return pd.read_csv(DATA / "foundation_models.csv", index_col="task")


def _name(task: str) -> str:
    return NAMES.get(task, task.replace("_", " ").capitalize())


def _geometric_mean(ratios: pd.DataFrame) -> pd.Series:
    return np.exp(np.log(ratios).mean())


@cache
def _our_scores(task: str) -> pd.DataFrame:
    """By model: the MASE of its median, and its WQL."""
    settings = _tasks().loc[task]
    rows = load(_name(task)).panel.to_frame().dropna().set_axis(["unique_id", "ds", "y"], axis=1)
    if task == "carparts":  # The task leaves out those that stop early.
        rows = rows[rows.groupby("unique_id")["ds"].transform("max") == rows["ds"].max()]
    series = [each.to_numpy() for _, each in rows.groupby("unique_id")["y"]]
    panel = ragged_panel(series, settings["scale_lag"], end_together=True)

    m = settings["season"]
    long = settings["long_season"] or None
    three = [fb.Auto(season_length=m, long_season=long), fb.PooledLinear(m, long_season=long), fb.ARIMA(m)]
    models = [*three, fb.Combine(three, how="median")]
    made = fb.backtest(panel, settings["h"], models, n_windows=1, quantiles=DECILES)
    made = made.assign(**{each.name: made[f"{each.name}-q-50"] for each in models})
    return fb.evaluate(made, panel, metrics=METRICS).set_index("model")[METRICS]


def standing_of_auto(metric: str) -> pd.DataFrame:
    """By task: ``Auto``'s rank among the published entries, and its score over the best and the median of theirs."""
    published = pd.read_csv(DATA / "published_scores.csv")
    rows = {}
    for task in _tasks().index:
        entries = published[published["task"] == task].set_index("model")[metric]
        ours = _our_scores(task).loc["Auto", metric]
        rows[_name(task)] = {
            "`Auto`": ours,
            "Rank": f"{1 + (entries < ours).sum()} of {len(entries) + 1}",
            "Best entry": entries.idxmin(),
            "Over the best": ours / entries.min(),
            "Over the median": ours / entries.median(),
        }
    table = pd.DataFrame.from_dict(rows, orient="index")
    table.loc["**Geometric mean**"] = _geometric_mean(table[["Over the best", "Over the median"]])
    return table.astype(object).fillna("").rename_axis("Task").reset_index()


def other_models() -> pd.DataFrame:
    """By task: the MASE of our other strong baselines over the best entry's, and ``ARIMA``'s over ``AutoARIMA``'s."""
    rows = {}
    for task, settings in _tasks().iterrows():
        mase = _our_scores(task)["mase"]
        rows[_name(task)] = {
            "`PooledLinear`": mase["PooledLinear"] / settings["best_mase"],
            "`ARIMA`": mase["ARIMA"] / settings["best_mase"],
            "The median of these and `Auto`": mase["Combine"] / settings["best_mase"],
            "`ARIMA` over `AutoARIMA`": mase["ARIMA"] / settings["autoarima_mase"],
        }
    table = pd.DataFrame.from_dict(rows, orient="index")
    table.loc["**Geometric mean**"] = _geometric_mean(table)
    return table.rename_axis("Task").reset_index()
