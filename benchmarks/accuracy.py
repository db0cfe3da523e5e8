"""Rewrite the tables of docs/accuracy.md: ``python -m benchmarks.accuracy``."""

import warnings

import pandas as pd

import fastbase as fb

from .competitions import holdout_scores
from .pages import markdown, rewrite

GROUPS = [
    *(("M3", kind) for kind in ("yearly", "quarterly", "monthly", "other")),
    *((name, kind) for name in ("M1", "Tourism") for kind in ("yearly", "quarterly", "monthly")),
]
SINGLE_MODELS = [
    fb.HistoricAverage(), fb.Naive(), fb.SeasonalNaive(), fb.WindowAverage(), fb.WindowMedian(), fb.Drift(),
    fb.SeasonalDrift(), fb.LinearTrend(), fb.SeasonalAverage(), fb.SeasonalTrend(), fb.Naive2(), fb.SES(),
    fb.SeasonalSES(), fb.Theta(), fb.Croston(), fb.TSB(), fb.ADIDA(), fb.IMAPA(),
]  # fmt: skip


def errors() -> pd.DataFrame:
    models = [fb.Auto(), *SINGLE_MODELS]
    mase = pd.DataFrame({" ".join(each): holdout_scores(*each, models, metrics="mase")["mase"] for each in GROUPS})
    mase = mase.loc[[model.name for model in models]]
    mase.loc["**Auto / best other**"] = mase.loc["Auto"] / mase.drop("Auto").min()
    return mase.map("{:.3f}".format).rename_axis("MASE").reset_index()


def intervals() -> pd.DataFrame:
    cells: dict[str, dict[str, str]] = {}
    formulas = [fb.Naive(), fb.SeasonalNaive(), fb.Drift(), fb.WindowAverage(), fb.HistoricAverage()]
    for kind, models in (
        ("textbook", formulas),
        ("calibrated", [*formulas, fb.Naive2(), fb.SES(), fb.Theta(), fb.Auto()]),
    ):
        for each in GROUPS:
            board = holdout_scores(*each, models, level=[80, 95], intervals=kind, metrics=["coverage", "msis"])
            for model in models:
                low, high, msis = board.loc[model.name, ["coverage-80", "coverage-95", "msis-95"]]
                cell = f"{low:.1f} / {high:.1f} / {msis:.1f}" if pd.notna(msis) else "none"
                cells.setdefault(f"{model.name}, {kind}", {})[" ".join(each)] = cell
    return pd.DataFrame(cells).T.rename_axis("80% / 95% / MSIS").reset_index()


def main() -> None:
    warnings.simplefilter("ignore", fb.DataWarning)
    rewrite("docs/accuracy.md", {"errors": markdown(errors()), "intervals": markdown(intervals())})


if __name__ == "__main__":
    main()
