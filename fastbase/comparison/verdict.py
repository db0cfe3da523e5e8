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
    p_value: float
    left_out: int
    baseline: bool


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    """``"pass"``, ``"fail"``, or ``"inconclusive"`` where there are too few cutoffs for a test."""
    text: str

    def __str__(self) -> str:
        return self.text


def judge(
    row: SummaryRow,
    baseline: Hashable,
    metric: str,
    cutoffs: int,
    needed: int,
    scored: int,
    expected: int,
    min_skill: float,
    allow_missing: bool,
) -> Verdict:
    """``scored`` and ``expected`` count rows."""
    name, missing = row.model, f"It left out {row.left_out:,} row{'s' * (row.left_out != 1)}"
    if math.isnan(row.score):
        return Verdict(FAIL, f"{name} cannot be scored: it answered under half of its rows. {missing}.")
    if math.isnan(row.skill):
        facts = f"Its {metric} is {row.score:.4g}, where the best baseline, {baseline}, makes no error at all"
    else:
        side = "lower" if row.skill >= 0 else "higher"
        facts = f"Its {metric} is {abs(row.skill):.1%} {side} than that of the best baseline, {baseline}"
    if not math.isnan(row.skill_lo):
        facts += f" (95% interval of skill: {row.skill_lo:.1%} to {row.skill_hi:.1%})"
    facts += f", and it wins on {row.share_won:.0%} of the series."
    if scored < expected - row.left_out:
        facts += f" This rests on {scored:,} of {expected:,} rows: the others lack some model's forecast, or a score."

    if row.left_out and not allow_missing:
        return Verdict(FAIL, f"{name} does not pass. {missing}, which may be the hard ones. {facts}")
    facts += f" {missing}." if row.left_out else ""
    if cutoffs < needed:
        why = f"A test needs at least {needed} cutoffs at this spacing that most series have; there are {cutoffs}."
        return Verdict(INCONCLUSIVE, f"The result for {name} is inconclusive. {why} {facts}")
    by = f" by more than {100 * min_skill:g}%" if min_skill else ""
    if row.skill_lo > min_skill:
        claim = (
            f"is within {-100 * min_skill:g}% of the baselines or better"
            if min_skill < 0
            else f"beats the baselines{by}"
        )
        return Verdict(PASS, f"{name} {claim}. {facts}")
    if row.skill_hi < 0 or math.isnan(row.skill):
        return Verdict(FAIL, f"{name} is worse than a baseline. {facts}")
    return Verdict(FAIL, f"{name} is not shown to beat the baselines{by}. {facts}")
