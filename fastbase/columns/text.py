"""Any column as text."""

from __future__ import annotations

from typing import Any

import pandas as pd


def as_text(values: pd.Series) -> pd.Series:
    """``values.astype(str)``, except that bytes which are not UTF-8 are shown as Python writes them."""
    kind: Any = getattr(values.dtype, "pyarrow_dtype", None)
    if hasattr(kind, "index_type"):
        values = values.astype(pd.ArrowDtype(kind.value_type))  # pandas 2 cannot convert every Arrow dictionary.
    try:
        return values.astype(str)
    except (UnicodeDecodeError, NotImplementedError):
        return pd.Series([*map(str, values)], values.index, name=values.name)
