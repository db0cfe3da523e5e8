"""A comparison's outcome for one model, and that outcome in plain words."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal

from ..runtime.arguments import flag, number
from ..runtime.errors import Argument, ArgumentError, Text, counted, in_words
from .knowledge import Knowledge

Outcome = Literal["pass", "fail", "inconclusive"]
PASS: Outcome = "pass"
FAIL: Outcome = "fail"
INCONCLUSIVE: Outcome = "inconclusive"


@dataclass(frozen=True, kw_only=True)
class SummaryRow:
    """A row of the summary. The figures of a model that cannot be scored are NaN."""

    model: Hashable
    score: float = math.nan
    skill: float = math.nan
    skill_lo: float = math.nan
    skill_hi: float = math.nan
    share_won: float = math.nan
    share_tied: float = math.nan
    pbias: float = math.nan
    p_value: float = math.nan
    left_out: int
    baseline: bool


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What a model was compared with, and on how much."""

    metric: str
    best: Hashable
    champions: list[Hashable]
    """The baselines that are columns of the predictions."""
    filled: int
    """The rows on which ``Naive`` stands in for the best baseline, if that is a champion."""
    knowledge: Knowledge | None
    """That of the baselines that we ran, if there are any."""
    best_simple: tuple[Hashable, float] | None
    """If ``Auto`` is the best: the best other baseline that we ran, and its score."""
    found_season: int | None
    n_series: int
    scored: int
    expected: int
    """These two count rows."""
    windows: int
    """How many of equal weight and without overlap would tell as much."""

    @property
    def rivals(self) -> str:
        return in_words(self.champions if self.knowledge is None else [*self.champions, "the baselines"])


@dataclass(frozen=True)
class Bar:
    """What a model must do to pass."""

    min_skill: float
    allow_missing: bool

    @classmethod
    def checked(cls, min_skill: float, allow_missing: bool) -> Bar:
        if number("min_skill", min_skill) >= 1:
            raise ArgumentError(Text(Argument("min_skill"), f" is a fraction below 1 (0.05 for 5%), not {min_skill}."))
        return cls(min_skill, flag("allow_missing", allow_missing))


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    """``"pass"``, ``"fail"`` if it is shown to miss the bar or to be incomplete, or else ``"inconclusive"``."""
    text: str

    def __str__(self) -> str:
        return str(self.text)


def judge(row: SummaryRow, evidence: Evidence, bar: Bar, copied_lag: int | None) -> Verdict:
    """``copied_lag`` is the lag at which the model copies the actuals, if it does."""
    left_out = f"It left out {counted(row.left_out, 'row')}"
    if math.isnan(row.score) and row.left_out:
        return Verdict(FAIL, f"{row.model} cannot be scored: it answered under half of its rows. {left_out}.")
    if math.isnan(row.score):
        return Verdict(FAIL, f"{row.model} cannot be scored: its errors are too large for a number.")

    facts = _facts(row, evidence)
    if row.left_out and not bar.allow_missing:
        outcome = FAIL
        opening = [
            f"{row.model} does not pass.",
            f"{left_out}, which may be the hard ones. If it was not meant to forecast them, allow missing rows.",
        ]
    else:
        outcome, opening = _outcome(row, evidence, bar.min_skill, is_copy=copied_lag is not None)
        if copied_lag is not None:
            opening.append(
                f"Its forecasts copy {_copied(copied_lag)}. That is a leak, unless those are known in advance."
            )
        if row.left_out:
            facts.append(f"{left_out}.")

    text = " ".join([*opening, *facts])
    return Verdict(outcome, text if evidence.knowledge is None else Text(text, " ", evidence.knowledge.text()))


def _outcome(row: SummaryRow, evidence: Evidence, min_skill: float, is_copy: bool) -> tuple[Outcome, list[str]]:
    """With the sentences that announce it."""
    by_the_bar = f" by more than {100 * min_skill:g}%" if min_skill else ""
    # Skill is NaN if the baseline is perfect and the model is not.
    if math.isnan(row.skill) or row.skill_hi < min(min_skill, 0):
        rival = evidence.best if evidence.best in evidence.champions else "a baseline"
        return FAIL, [f"{row.model} is worse than {rival}."]
    if row.skill_hi <= min_skill:
        return FAIL, [f"{row.model} does not beat {evidence.rivals}{by_the_bar}."]
    if row.skill_lo > min_skill and not is_copy:
        if min_skill < 0:
            return PASS, [f"{row.model} is within {-100 * min_skill:g}% of {evidence.rivals} or better."]
        return PASS, [f"{row.model} beats {evidence.rivals}{by_the_bar}."]

    opening = [f"The result for {row.model} is inconclusive."]
    if math.isnan(row.skill_lo):
        opening.append("The history is too short to show how skill varies.")
    elif row.skill_lo <= min_skill:
        opening.append(f"It is {_leaning(row, min_skill)} on {counted(evidence.windows, 'window')}.")
    return INCONCLUSIVE, opening


def _leaning(row: SummaryRow, min_skill: float) -> str:
    """Of an interval that holds the bar: whether two thirds of it lie on one side, as log ratios of the scores."""
    worst, bar, best = (math.log(max(1 - skill, 1e-300)) for skill in (row.skill_lo, min_skill, row.skill_hi))
    share_below_bar = (worst - bar) / (worst - best)
    if share_below_bar >= 2 / 3:
        return "probably below the bar, not proven" if min_skill else "probably worse, not proven"
    if share_below_bar <= 1 / 3:
        return "probably above the bar, not proven" if min_skill else "probably better, not proven"
    return "too close to call"


def _facts(row: SummaryRow, evidence: Evidence) -> list[str]:
    facts = [_main_fact(row, evidence)]
    if evidence.best_simple is not None and evidence.best_simple[1] > 0:
        name, score = evidence.best_simple
        facts.append(f"It is {_than(1 - row.score / score)} the best simple baseline, {name}.")
    if not math.isnan(row.pbias):
        facts.append(f"Its bias (pbias) is {row.pbias:+z.1f}%.")
    if evidence.filled:
        facts.append(f"Naive stands in for {evidence.best} on the {evidence.filled:,} rows that it lacks.")
    if evidence.found_season:
        facts.append(f"The baselines use season_length={evidence.found_season}, which the data shows.")
    if evidence.scored < evidence.expected - row.left_out:
        facts.append(f"This rests on {evidence.scored:,} of {evidence.expected:,} rows: the others have no score.")
    return facts


def _main_fact(row: SummaryRow, evidence: Evidence) -> str:
    is_only_rival = evidence.champions == [evidence.best] and evidence.knowledge is None
    best = str(evidence.best) if is_only_rival else f"the best baseline, {evidence.best}"
    if math.isnan(row.skill):
        subject = best if is_only_rival else f"{best},"
        score = f"Its {evidence.metric} is {row.score:.4g}, where {subject} makes no error at all"
    else:
        score = f"Its {evidence.metric} is {_than(row.skill)} {best}"
    if not math.isnan(row.skill_lo):
        score += f" (95% interval of skill: {row.skill_lo:.1%} to {row.skill_hi:.1%})"
    ties = f" and ties on {row.share_tied:.0%}" if row.share_tied else ""
    return f"{score}, and it wins on {row.share_won:.0%} of the series{ties}."


def _than(skill: float) -> str:
    return f"{abs(skill):.1%} {'lower' if skill >= 0 else 'higher'} than that of"


def _copied(lag: int) -> str:
    if lag == 0:
        return "the actuals"
    return "the previous period's actual" if lag == 1 else f"the actual of {lag} periods before"
