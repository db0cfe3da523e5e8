"""Draw the pictures of the README and the manual: ``python docs/images/draw.py``.

Some need ``../shared/data``, and that of the report needs Chromium.
"""

import contextlib
import doctest
import subprocess
import tempfile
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


def run_examples(page: str) -> dict[str, object]:
    """Run a page's examples, and return the names that they define."""
    names: dict[str, object] = {"public_data": lambda name, **options: pd.read_csv(DATA / name, **options)}
    for example in doctest.DocTestParser().get_examples((IMAGES.parent / page).read_text(encoding="utf-8")):
        exec(example.source, names)
    return names


def photograph(page: Path, picture: str) -> None:
    """Save the top of a page of ours as a browser shows it. Chromium's sandbox does not start in a container."""
    options = ["--headless", "--no-sandbox", "--hide-scrollbars", "--window-size=1000,1280"]
    subprocess.run(["chromium", *options, f"--screenshot={IMAGES / picture}", page.as_uri()], check=True)


def main() -> None:
    sales = monthly_sales()
    train, _ = fb.split(sales, h=12)
    forecasts = fb.forecast(train, h=12, models=[fb.SeasonalDrift()], level=[80, 95])
    fb.plot(sales, forecasts).savefig(IMAGES / "forecast.png", dpi=120)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        run_examples("events.md")["figure"].savefig(IMAGES / "prices.png", dpi=100)
        run_examples("nightly.md")["figure"].savefig(IMAGES / "explained.png", dpi=100)
        run_examples("compare.md")
        photograph(Path(folder, "report.html"), "report.png")


if __name__ == "__main__":
    main()
