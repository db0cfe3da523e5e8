"""A comparison's outcome for one model, and that outcome in plain words."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal

Outcome = Literal["pass", "fail", "inconclusive"]
PASS: Outcome = "pass"
FAIL: Outcome = "fail"
INCONCLUSIVE: Outcome = "inconclusive"


@dataclass(frozen=True)
class SummaryRow:
    """A row of the summary."""

    model: Hashable
    score: float
    skill: float
    skill_lo: float
    skill_hi: float
    share_won: float
    share_tied: float
    pbias: float
    p_value: float
    left_out: int
    baseline: bool


@dataclass(frozen=True)
class Evidence:
    """What a model was compared with, and on how much."""

    metric: str
    best: Hashable
    columns: list[Hashable]
    """The baselines that are columns of the predictions."""
    filled: int
    """The rows on which ``Naive`` stands in for the best baseline, if that is one of them."""
    any_run: bool
    """Whether there are baselines besides the columns."""
    simple: tuple[Hashable, float] | None
    """If ``Auto`` is the best: the best other baseline that was run, and its score."""
    found_season: int | None
    n_series: int
    scored: int
    expected: int
    """These two count rows."""
    windows: int
    """How many of equal weight and without overlap would tell as much."""

    @property
    def rivals(self) -> str:
        *others, last = [*map(str, self.columns), *["the baselines"] * self.any_run]
        return f"{', '.join(others)} and {last}" if others else last


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    """``"pass"``, ``"fail"`` if it is shown to miss the bar or to be incomplete, or else ``"inconclusive"``."""
    text: str

    def __str__(self) -> str:
        return self.text


def judge(row: SummaryRow, evidence: Evidence, copied: int | None, min_skill: float, allow_missing: bool) -> Verdict:
    """``copied`` is the lag at which the model copies the actuals, if it does."""
    name, missing = row.model, f"It left out {row.left_out:,} row{'s' * (row.left_out != 1)}"
    if math.isnan(row.score):
        why = (
            f"it answered under half of its rows. {missing}"
            if row.left_out
            else "its errors are too large for a number"
        )
        return Verdict(FAIL, f"{name} cannot be scored: {why}.")
    facts, rivals = _facts(row, evidence), evidence.rivals
    if row.left_out and not allow_missing:
        why = f"{missing}, which may be the hard ones. If it was not meant to forecast them, allow missing rows."
        return Verdict(FAIL, f"{name} does not pass. {why} {facts}")
    facts += f" {missing}." if row.left_out else ""
    if copied is not None:
        which = {0: "the actuals", 1: "the previous period's actual"}.get(
            copied, f"the actual of {copied} periods before"
        )
        facts = f"Its forecasts copy {which}. That is a leak, unless those are known in advance. {facts}"
    by = f" by more than {100 * min_skill:g}%" if min_skill else ""
    if math.isnan(row.skill) or row.skill_hi < min(min_skill, 0):
        rival = evidence.best if evidence.best in evidence.columns else "a baseline"
        return Verdict(FAIL, f"{name} is worse than {rival}. {facts}")
    if row.skill_hi <= min_skill:
        return Verdict(FAIL, f"{name} does not beat {rivals}{by}. {facts}")
    if row.skill_lo > min_skill and copied is None:
        claim = f"is within {-100 * min_skill:g}% of {rivals} or better" if min_skill < 0 else f"beats {rivals}{by}"
        return Verdict(PASS, f"{name} {claim}. {facts}")
    if math.isnan(row.skill_lo):
        facts = f"The history is too short to show how skill varies. {facts}"
    elif row.skill_lo <= min_skill:
        facts = f"It is too close to call on {evidence.windows:,} window{'s' * (evidence.windows != 1)}. {facts}"
    return Verdict(INCONCLUSIVE, f"The result for {name} is inconclusive. {facts}")


def _than(skill: float) -> str:
    return f"{abs(skill):.1%} {'lower' if skill >= 0 else 'higher'} than that of"


def _facts(row: SummaryRow, evidence: Evidence) -> str:
    only = evidence.columns == [evidence.best] and not evidence.any_run
    best = f"{evidence.best}" if only else f"the best baseline, {evidence.best}"
    if math.isnan(row.skill):
        facts = f"Its {evidence.metric} is {row.score:.4g}, where {best}{',' * (not only)} makes no error at all"
    else:
        facts = f"Its {evidence.metric} is {_than(row.skill)} {best}"
    if not math.isnan(row.skill_lo):
        facts += f" (95% interval of skill: {row.skill_lo:.1%} to {row.skill_hi:.1%})"
    facts += f", and it wins on {row.share_won:.0%} of the series"
    facts += f" and ties on {row.share_tied:.0%}." if row.share_tied else "."
    if evidence.simple and evidence.simple[1] > 0:
        name, score = evidence.simple
        facts += f" It is {_than(1 - row.score / score)} the best simple baseline, {name}."
    if not math.isnan(row.pbias):
        facts += f" Its bias (pbias) is {row.pbias:+z.1f}%."
    if evidence.filled:
        facts += f" Naive stands in for {evidence.best} on the {evidence.filled:,} rows that it lacks."
    if evidence.found_season:
        facts += f" The baselines use season_length={evidence.found_season}, which the data shows."
    if evidence.scored < evidence.expected - row.left_out:
        facts += f" This rests on {evidence.scored:,} of {evidence.expected:,} rows: the others have no score."
    return facts
