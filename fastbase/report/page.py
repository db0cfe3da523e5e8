"""A comparison as one page that needs no script, no other file and no network."""

from __future__ import annotations

import math
import os
from collections.abc import Hashable, Sequence
from html import escape
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..comparison.verdict import FAIL, INCONCLUSIVE, PASS, SummaryRow, Verdict
from ..runtime.files import replacing
from . import charts
from .sheet import SHEET
from .style import counted, score_text, series_title, shortened, skill_text

if TYPE_CHECKING:
    from ..comparison.result import Comparison

MOST_MODELS = 4
"""How many models get charts. All get a verdict and a row."""

LONGEST_NAME = 80

_OUTCOMES = {PASS: "✓ Passes", FAIL: "✗ Does not pass", INCONCLUSIVE: "? Inconclusive"}

_MEANINGS = {
    "mae": "The average size of the errors, in the units of the data.",
    "mse": "The average squared error, in which large misses count for much more.",
    "rmse": "The typical size of the errors, in the units of the data. Large misses count for more.",
    "mape": "The average error as a percentage of the actual value.",
    "smape": "The average error as a percentage of the mean of the actual value and the forecast.",
    "wape": "The total error as a percentage of the total of the actual values.",
    "mase": "The average size of the errors, relative to how much each series usually changes.",
    "rmsse": "The typical size of the errors, relative to how much each series usually changes. "
    "Large misses count for more.",
    "owa": "The mean of a percentage error and a scaled error, each relative to that of a seasonally adjusted "
    "repeat of the last value.",
    "winkler": "The width of the forecast range, plus a penalty where the actual value falls outside it.",
    "msis": "The width of the forecast range plus a penalty for misses, relative to how much each series "
    "usually changes.",
    "pinball": "The distance from the actual value to the ends of the forecast range. Misses count for more.",
}


def write_page(comparison: Comparison, path: str | os.PathLike[str], min_skill: float, allow_missing: bool) -> None:
    verdicts = [comparison.verdict(model, min_skill, allow_missing) for model in comparison.models]
    # The charts read all the data again, so a path that cannot be written is refused before them.
    with replacing(path) as draft:
        draft.write_text(_page(comparison, verdicts, min_skill), encoding="utf-8", errors="replace")


def _page(comparison: Comparison, verdicts: Sequence[Verdict], min_skill: float) -> str:
    title = "Does the model beat the baselines?" if len(verdicts) == 1 else "Do the models beat the baselines?"
    scored = [each.model for each in comparison.standings if not each.baseline and math.isfinite(each.score)]
    drawn = scored[:MOST_MODELS]
    sections = [
        f"<h1>{title}</h1>",
        _note(
            f"{counted(comparison.n_rows, 'forecast')} of {counted(comparison.n_series, 'series')}, "
            "against simple rules scored on the same dates."
        ),
        *(_verdict(model, verdict) for model, verdict in zip(comparison.models, verdicts, strict=True)),
        _leaderboard(comparison),
        _note(f"The charts show the best {len(drawn)} of {len(scored)} models.") if drawn != scored else "",
        _steps(comparison, drawn) if drawn else "",
        *(_series(comparison, model, f"model-{i}") for i, model in enumerate(drawn)),
        _glossary(comparison, min_skill),
    ]
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
            f"<title>{title}</title>\n<style>\n{SHEET}</style>\n</head>\n<body>\n<main>",
            *filter(None, sections),
            "</main>\n</body>\n</html>\n",
        ]
    )


def _name(name: object) -> str:
    """A user's text as markup. ``bdi`` keeps right-to-left text from reordering the sentence around it."""
    return f"<bdi>{escape(shortened(name, LONGEST_NAME))}</bdi>"


def _note(markup: str) -> str:
    return f'<p class="note">{markup}</p>'


def _key(entries: Sequence[tuple[str, str]]) -> str:
    items = "".join(f'<li><i class="{kind}"></i>{markup}</li>' for kind, markup in entries)
    return f'<ul class="key">{items}</ul>'


def _metric(comparison: Comparison) -> str:
    return escape(comparison.metric.upper())


def _verdict(model: Hashable, verdict: Verdict) -> str:
    return (
        f'<div class="verdict {verdict.outcome}"><strong>{_OUTCOMES[verdict.outcome]}: {_name(model)}</strong>'
        f"<p>{escape(verdict.text)}</p></div>"
    )


def _leaderboard(comparison: Comparison) -> str:
    bars = charts.skill_bars(comparison.standings)
    rows = [_row(each, bar, comparison.best_baseline) for each, bar in zip(comparison.standings, bars, strict=True)]
    tested = any(math.isfinite(each.skill_lo) for each in comparison.standings)
    return "\n".join(
        [
            "<h2>Leaderboard</h2>",
            _note(
                f"{_metric(comparison)} measures error, so lower is better. Skill is how much less error there is "
                f"than with the best baseline, {_name(comparison.best_baseline)}."
            ),
            f"<table><thead><tr><th>Model</th><th>{_metric(comparison)}</th>"
            f'<th>Skill{"<small>95% interval</small>" * tested}</th><td class="drawn"></td><th>Series won</th></tr>'
            "</thead><tbody>",
            *rows,
            "</tbody></table>",
        ]
    )


def _row(it: SummaryRow, bar: str, best_baseline: str) -> str:
    is_reference = it.baseline and it.model == best_baseline
    role = "best baseline" if is_reference else "baseline" if it.baseline else "your model"
    role += f", left out {counted(it.left_out, 'row')}" if it.left_out else ""
    has_interval = not (is_reference or math.isnan(it.skill_lo))
    interval = f"<small>{skill_text(it.skill_lo)} to {skill_text(it.skill_hi)}</small>" if has_interval else ""
    won = "–" if is_reference or math.isnan(it.share_won) else f"{it.share_won:.0%}"
    return (
        f'<tr class="{"other" if it.baseline else "own"}"><th scope="row">{_name(it.model)}<small>{role}</small></th>'
        f"<td>{score_text(it.score)}</td><td>{'–' if is_reference else skill_text(it.skill)}{interval}</td>"
        f'<td class="drawn">{bar}</td><td>{won}</td></tr>'
    )


def _steps(comparison: Comparison, models: Sequence[Hashable]) -> str:
    rows = comparison.frame_by("step")
    by_model = [rows[rows["model"] == model].set_index("step")["skill"] for model in models]
    skills = pd.concat(by_model, axis=1, ignore_index=True)
    heading = "<h2>Skill by step</h2>"
    if len(skills) == 1:
        ahead = counted(int(skills.index[0]), "period")
        return heading + _note(f"Every forecast looks {ahead} ahead, so the leaderboard says it all.")
    if skills.isna().all(axis=None):
        return heading + _note("The best baseline makes no error at any step, so there is no skill to draw.")
    text = f"Above zero, a model has less error than {_name(comparison.best_baseline)} that far ahead."
    text += " Each step is scored on its own, so they need not average to the overall skill."
    if (pooled := charts.steps_per_point(len(skills))) > 1:
        text += f" Each point is the average of {pooled:,} steps."
    key = _key([(f"model-{i}", _name(model)) for i, model in enumerate(models)])
    return f'{heading}{_note(text)}{key}{charts.skill_by_step(skills)}<p class="axis">Periods ahead</p>'


def _series(comparison: Comparison, model: Hashable, kind: str) -> str:
    if comparison.n_series == 1:
        return f"<h2>{_name(model)} on the one series</h2>{_worst(comparison, model, kind)}"
    return (
        f"<h2>{_name(model)}, series by series</h2>{_spread(comparison, model)}"
        f"<h3>Where it does worst</h3>{_worst(comparison, model, kind)}"
    )


def _spread(comparison: Comparison, model: Hashable) -> str:
    skills, total = comparison.skill_by_series(model), comparison.n_series
    decided = skills[np.abs(skills) > 1e-12]
    won, tied, unrated = int((decided > 0).sum()), len(skills) - len(decided), total - len(skills)
    text = f"Against {_name(comparison.best_baseline)} it wins on {won:,} of {total:,} series"
    text += f", ties on {tied:,}" * bool(tied) + f" and loses on {total - won - tied:,}."
    # Losing to a baseline without error is the worst of all, and the median must count it so.
    if math.isfinite(median := float(np.median(np.append(skills, np.full(unrated, -np.inf))))):
        text += f" Its median skill is {skill_text(median)}."
    if not len(decided):
        return _note(text)
    hidden = ["the ties"] * bool(tied) + [f"the {unrated:,} where the baseline makes no error"] * bool(unrated)
    if hidden:
        text += f" The chart omits {' and '.join(hidden)}."
    axis = "Number of series by skill. The outermost bars include all beyond them."
    return f'{_note(text)}{charts.skill_spread(decided)}<p class="axis">{axis}</p>'


def _worst(comparison: Comparison, model: Hashable, kind: str) -> str:
    baseline, figures = _name(comparison.best_baseline), []
    for row, excerpt in comparison.worst_series(model):
        ids = dict(row)
        score, theirs, skill = ids.pop("score"), ids.pop("baseline_score"), ids.pop("skill")
        facts = f"{_metric(comparison)} {score_text(score)} against {score_text(theirs)}"
        facts += "" if math.isnan(skill) else f", skill {skill_text(skill)}"
        caption = f"<figcaption>{_name(series_title(ids.values(), LONGEST_NAME))}<small>{facts}</small></figcaption>"
        figures.append(f"<figure>{caption}{charts.series_chart(excerpt, kind)}</figure>")
    if not figures:
        return _note(f"There is no series on which it loses to {baseline}.")
    key = _key([("actual", "Actual"), (kind, _name(model)), ("baseline", baseline)])
    return f'{_note("The latest forecasts are in the shaded part.")}{key}<div class="grid">{"".join(figures)}</div>'


def _glossary(comparison: Comparison, min_skill: float) -> str:
    meaning = _MEANINGS.get(comparison.metric.partition("-")[0], "")
    terms = {
        "Baseline": "A simple rule that costs next to nothing to run, such as repeating the last season.",
        _metric(comparison): f"{meaning} Lower is better.",
        "Skill": "One minus the ratio of a model's error to the best baseline's. +10% is a tenth less error, "
        "and −100% is twice the error.",
        "Cutoff": "A date from which forecasts were made. Series share good and bad luck, so more cutoffs make the "
        f"result surer than more series do. This test has {comparison.n_cutoffs:,} and needs at least "
        f"{comparison.min_cutoffs:,}.",
        "95% interval": "The range of skill that the evidence supports. To pass, a model needs all of it to lie "
        f"above {100 * min_skill:zg}%.",
    }
    entries = "".join(f"<dt>{term}</dt><dd>{text}</dd>" for term, text in terms.items())
    return f"<h2>How to read this</h2><dl>{entries}</dl>"
