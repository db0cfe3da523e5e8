"""Write measured tables into the pages that hold them."""

import re
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / ".benchmarks"


def markdown(table: pd.DataFrame) -> str:
    rows = [list(table.columns), ["---"] * table.shape[1], *table.to_numpy().tolist()]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)


def rewrite(page: str, sections: dict[str, str]) -> None:
    """Replace what stands between ``<!-- name -->`` and ``<!-- /name -->``."""
    path = ROOT / page
    text = path.read_text(encoding="utf-8")
    for name, content in sections.items():
        found = re.search(f"(?s)<!-- {name} -->(.*)<!-- /{name} -->", text)
        if found is None:
            raise ValueError(f"{page} has no section {name!r}.")
        text = f"{text[: found.start(1)]}\n{content}\n{text[found.end(1) :]}"
    path.write_text(text, encoding="utf-8")
