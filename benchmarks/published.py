"""Our strongest baselines beside the best foundation model of each task of fev and GIFT-Eval."""

import numpy as np
import pandas as pd

import fastbase as fb

from .competitions import ragged_panel
from .panels import DATA, load

NAMES = {"hospital": "Hospital", "carparts": "Car parts"}
DECILES = np.arange(1, 10) / 10


def _scores(name: str, task: pd.Series) -> np.ndarray:
    """The MASE of the median, and the WQL, of each model."""
    m, long, rows = task["season"], task["long_season"] or None, load(name).panel.to_frame().dropna()
    rows = rows.set_axis(["unique_id", "ds", "y"], axis=1)
    if name == "Car parts":  # The task leaves out those that stop early.
        rows = rows[rows.groupby("unique_id")["ds"].transform("max") == rows["ds"].max()]
    panel = ragged_panel(
        [each.to_numpy() for _, each in rows.groupby("unique_id")["y"]], task["scale_lag"], end_together=True
    )
    three = [fb.Auto(season_length=m, long_season=long), fb.PooledLinear(m, long_season=long), fb.ARIMA(m)]
    models = [*three, fb.Combine(three, how="median")]
    made = fb.backtest(panel, task["h"], models, n_windows=1, quantiles=DECILES)
    made = made.assign(**{each.name: made[f"{each.name}-q-50"] for each in models})
    scores = fb.evaluate(made, panel, metrics=["mase", "wql"]).set_index("model")
    return scores.loc[[each.name for each in models], ["mase", "wql"]].to_numpy()


def over_the_best() -> pd.DataFrame:
    tasks, found, rest = pd.read_csv(DATA / "foundation_models.csv", index_col="task"), {}, []
    for key, task in tasks.iterrows():
        name = NAMES.get(key, key.replace("_", " ").capitalize())
        scores = _scores(name, task)
        found[name] = [*(scores / [task["best_mase"], task["best_wql"]]).ravel(), scores[2, 0] / task["autoarima_mase"]]
        rest.append(f"{task['best_mase']:.3f} ({task['best_mase_by']}); {task['best_wql']:.3f} ({task['best_wql_by']})")
    ratios = pd.DataFrame(found).T
    ratios.loc["**Geometric mean**"] = np.exp(np.log(ratios).mean())
    text, models = ratios.map("{:.3f}".format), ["`Auto`", "`PooledLinear`", "`ARIMA`", "Their median"]
    table = pd.DataFrame({name: text[2 * i] + "; " + text[2 * i + 1] for i, name in enumerate(models)})
    table = table.assign(**{"The best published": [*rest, ""], "`ARIMA` / `AutoARIMA`": text[8]})
    return table.rename_axis("Task").reset_index()
