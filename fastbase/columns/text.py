"""Any column as text."""

from __future__ import annotations

import pandas as pd


def as_text(values: pd.Series) -> pd.Series:
    """``values.astype(str)``, except that bytes which are not UTF-8 are shown as Python writes them."""
    try:
        return values.astype(str)
    except UnicodeDecodeError:
        return values.map(str)
