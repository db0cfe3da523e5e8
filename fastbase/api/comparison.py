"""What ``compare`` returns."""

from __future__ import annotations

import os
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from html import escape
from typing import Generic

import pandas as pd

from ..backends.base import Backend, Partition
from ..columns.selection import take
from ..comparison.contest import Contest
from ..comparison.result import ComparisonResult
from ..comparison.source import WithBaselines
from ..comparison.verdict import PASS, Verdict
from ..panel.frame_types import Table
from ..panel.keys import Keys
from ..panel.schema import CUTOFF, STEP
from ..report.page import write_page
from ..report.traces import fetch
from ..runtime.errors import DataError
from ..scoring.by import by_columns
from ..scoring.groups import GroupBy
from ..scoring.scorer import score
from ..scoring.table import ScoreTable, joined
from .running import Columns


class Comparison(Generic[Table]):
    """Each of your models against the baselines, on its own rows. Print it for the verdict.

    *Skill* is ``1 - score / best baseline's score``: 0.1 is 10% less error. ``to_html``, and ``by`` with a column
    that describes series, read the frames again, so leave their values as they are until then.
    """

    def __init__(self, result: ComparisonResult, backend: Backend, make_source: WithBaselines) -> None:
        self._result, self._backend, self._open_source = result, backend, make_source

    @property
    def metric(self) -> str:
        return self._result.spec.label

    @property
    def best_baseline(self) -> str:
        return str(self._result.main.evidence.best)

    @property
    def models(self) -> list[Hashable]:
        """Your models, best first."""
        return self._result.models

    @property
    def n_series(self) -> int:
        """How many series were scored."""
        return self._result.main.evidence.n_series

    @property
    def n_rows(self) -> int:
        """How many rows were scored."""
        return self._result.main.evidence.scored

    @property
    def summary(self) -> Table:
        """A row per model and baseline, best first.

        ``skill_lo`` and ``skill_hi`` are the 95% interval of ``skill``. ``p_value`` is two-sided, for equal
        accuracy with the best baseline. ``share_won`` and ``share_tied`` are of series, ``pbias`` is in percent, and
        ``left_out`` counts rows.
        """
        return self._backend.table(self._summary())

    def verdict(self, model: Hashable | None = None, min_skill: float = 0.0, allow_missing: bool = False) -> Verdict:
        """The ``outcome`` (``"pass"``, ``"fail"`` or ``"inconclusive"``), and its ``text`` in plain words."""
        return self._result.verdict(model, min_skill, allow_missing)

    def beats_baselines(
        self, model: Hashable | None = None, min_skill: float = 0.0, allow_missing: bool = False
    ) -> bool:
        """Whether the whole interval of skill lies above ``min_skill``, and the model left out no rows."""
        return self.verdict(model, min_skill, allow_missing).outcome == PASS

    def by(self, by: Columns) -> Table:
        """Score and skill by ``"step"``, ``"cutoff"``, ids, or any other columns, as in ``evaluate``."""
        names = by_columns(self._backend, by, self._open_source.calendar)
        return self._backend.table(self._result.breakdown(partial(self._table, names)))

    def losses(self, model: Hashable | None = None) -> Table:
        """The series on which the best baseline beats the model, worst skill first."""
        return self._backend.table(self._result.losses(model))

    def to_html(self, path: str | os.PathLike[str], *, min_skill: float = 0.0, allow_missing: bool = False) -> None:
        """Write one self-contained page: verdict, leaderboard, skill by step and by series, worst series."""
        write_page(self._result, partial(fetch, self._backend, self._open_source), path, min_skill, allow_missing)

    def _table(self, names: list[Hashable], contest: Contest) -> ScoreTable:
        by_series = contest.by_series
        if names in ([CUTOFF], [STEP]):
            return contest.by_cutoff if names == [CUTOFF] else contest.by_step
        if not {CUTOFF, STEP, self._backend.schema.time_col} & set(names):
            with suppress(DataError):  # Some column varies by row.
                known = by_series.labels | self._describing([name for name in names if name not in by_series.labels])
                return by_series.grouped({name: known[name] for name in names})
        # Sums for every series at every cutoff and step would take as much memory as the rows do.
        return score(self._backend, by_series.evaluation, self._open_source, [GroupBy(tuple(names))], warn=False)[0]

    def _describing(self, names: list[Hashable]) -> dict[Hashable, pd.Series]:
        """The value of these columns for each series that was scored."""
        if not names:
            return {}
        make_source, ids = self._open_source, self._result.main.by_series.labels

        def look_up(partition: Partition) -> dict[Hashable, pd.Series]:
            source = make_source(partition)
            return source.keys.columns | {name: source.describing(name) for name in names}

        found = [each for each in self._backend.map(look_up, names) if len(each[names[0]])]
        columns = {name: joined([each[name] for each in found]) for name in found[0]}
        keys = Keys({name: columns[name] for name in ids}, len(columns[names[0]]))
        rows = keys.find(Keys(ids, len(self._result.main.by_series)))
        return {name: take(columns[name], rows) for name in names}

    def _summary(self) -> pd.DataFrame:
        return pd.DataFrame([asdict(row) for row in self._result.summary])

    def __repr__(self) -> str:
        verdicts = "\n".join(self.verdict(model).text for model in self.models)
        return f"{verdicts}\n\n{self._summary().to_string(index=False, float_format='{:.4g}'.format)}"

    def _repr_html_(self) -> str:
        verdicts = "".join(f"<p>{escape(self.verdict(model).text)}</p>" for model in self.models)
        return verdicts + str(self._summary().to_html(index=False, float_format="{:.4g}".format))
