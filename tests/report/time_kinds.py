"""A column of 40 times of each kind, with how its last one is written."""

import numpy as np
import pandas as pd

_DAYS = pd.date_range("2024-01-01", periods=40)

TIME_KINDS = {
    "integer": (np.arange(40) * 5, "195"),
    "huge integer": (np.arange(40) + 10**12, "1000000000039"),
    "days": (_DAYS, "2024-02-09"),
    "text": (_DAYS.strftime("%Y-%m-%d"), "2024-02-09"),
    "date objects": (_DAYS.date, "2024-02-09"),
    "monthly periods": (pd.period_range("2020-01", periods=40, freq="M"), "2023-04"),
    "daily periods": (_DAYS.to_period(), "2024-02-09"),
    "old yearly periods": (pd.period_range("1500", periods=40, freq="Y"), "1539"),
    "zoned": (pd.date_range("2024-10-26", periods=40, freq="h", tz="Europe/Berlin"), "2024-10-27 14:00"),
    "durations": (pd.timedelta_range(0, periods=40, freq="h"), "1 days 15:00:00"),
}
