import io
from dataclasses import dataclass

import pandas as pd
import pytest

from fastbase.cli import main
from tests.builders import panel


@dataclass
class Run:
    status: int
    out: str
    err: str

    def frame(self):
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out), dtype={"unique_id": object}, keep_default_na=False, na_values=[""])

    def error(self):
        """The one line that bad input gets."""
        assert (self.status, self.out) == (2, ""), self.err
        [line] = self.err.splitlines()
        assert line.startswith("fastbase: error: ")
        return line


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in a scratch folder. The first argument is split at spaces; the others go as they are."""
    pytest.importorskip("pyarrow")
    monkeypatch.chdir(tmp_path)

    def run(words, *more):
        return Run(main([*words.split(), *map(str, more)]), *capsys.readouterr())

    return run


@pytest.fixture
def sales(tmp_path):
    """Three daily series, also saved as sales.csv."""
    data = panel(series=3, length=60).round({"y": 2})
    data.to_csv(tmp_path / "sales.csv", index=False)
    return data
