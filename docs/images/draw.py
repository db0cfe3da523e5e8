"""Draw the pictures of the README and the manual: ``python docs/images/draw.py``. One needs ``../shared/data``."""

import doctest
from pathlib import Path

import numpy as np
import pandas as pd

import fastbase as fb

IMAGES = Path(__file__).resolve().parent
DATA = IMAGES.parents[2] / "shared" / "data"


def monthly_sales() -> pd.DataFrame:
    """Four made-up series, each with its own level, trend and season."""
    months = pd.date_range("2021-01-01", periods=60, freq="MS")
    level, growth, swing, peak = np.array(
        [[420, 2.5, 70, 11], [180, 1.2, 95, 6], [260, -1.1, 35, 3], [90, 1.4, 30, 0]]
    ).T[:, :, None]
    t = np.arange(len(months))
    season = swing * np.exp(1.5 * (np.cos((t - peak) * np.pi / 6) - 1)) * 2
    noise = np.random.default_rng(7).normal(scale=0.24 * swing, size=season.shape)
    values = level + growth * t + season + noise
    products = ["Coffee", "Ice cream", "Juice", "Soup"]
    return pd.DataFrame({"unique_id": np.repeat(products, len(t)), "ds": np.tile(months, 4), "y": values.ravel()})


def draw_example(page: str, picture: str) -> None:
    """Run a page's examples, and save the ``figure`` that they make."""
    names = {"public_data": lambda name, **options: pd.read_csv(DATA / name, **options)}
    for example in doctest.DocTestParser().get_examples((IMAGES.parent / page).read_text(encoding="utf-8")):
        exec(example.source, names)
    names["figure"].savefig(IMAGES / picture, dpi=100)


def main() -> None:
    sales = monthly_sales()
    train, _ = fb.split(sales, h=12)
    forecasts = fb.forecast(train, h=12, models=[fb.SeasonalDrift()], level=[80, 95])
    fb.plot(sales, forecasts).savefig(IMAGES / "forecast.png", dpi=120)
    draw_example("events.md", "prices.png")


if __name__ == "__main__":
    main()
