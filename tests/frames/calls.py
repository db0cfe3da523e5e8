"""Short ways to ask what fastbase makes of some dates."""

import numpy as np
import pandas as pd

import fastbase as fb
from tests.builders import frame


def dates(text):
    return pd.to_datetime(text.split(", " if ", " in text else None), format="ISO8601")


def series(*times):
    """Series 'a', 'b', ... on these times, each with the values 1, 2, ..."""
    parts = [frame(np.arange(1.0, len(ds) + 1), ds, "abcdefgh"[i]) for i, ds in enumerate(times)]
    return pd.concat(parts, ignore_index=True)


def naive(data, h=1, **options):
    return fb.forecast(data, h, [fb.Naive()], **options)


def future(*times, h=2, **options):
    return list(naive(series(*times), h, **options)["ds"])
