"""A comparison as one page that needs no script, no other file and no network."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Hashable, Sequence
from html import escape

import numpy as np
import pandas as pd

from ..comparison.result import ComparisonResult
from ..comparison.verdict import FAIL, INCONCLUSIVE, PASS, Bar, SummaryRow, Verdict
from ..frames.keys import Keys
from ..frames.schema import CUTOFF, STEP
from ..metrics.point import PBIAS
from ..models import Auto
from ..runtime.errors import counted
from ..runtime.files import replacing
from . import charts
from .style import (
    COLOURS,
    INK,
    MUTED,
    NEUTRAL,
    RULE,
    SHADE,
    WORST_SHOWN,
    score_text,
    series_title,
    shortened,
    skill_text,
)
from .traces import Trace

_PALETTE = f":root {{ --ink: {INK}; --muted: {MUTED}; --rule: {RULE}; --shade: {SHADE}; --neutral: {NEUTRAL}; }}\n"
_MODELS = "".join(f".model-{i} {{ color: {colour}; }}\n" for i, colour in enumerate(COLOURS))
_RULES = """\
* { box-sizing: border-box; print-color-adjust: exact; }
body { margin: 0; background: #fff; color: var(--ink);
  font: 16px/1.5 system-ui, -apple-system, "Segoe UI", Roboto, "Helvetica Neue", Arial, sans-serif; }
main { max-width: 60rem; margin: 0 auto; padding: 2.5rem 1.5rem 4rem; overflow-wrap: anywhere; }
h1 { margin: 0; font-size: 1.9rem; line-height: 1.2; }
h2 { margin: 2.6rem 0 .3rem; font-size: 1.25rem; line-height: 1.3; break-after: avoid; }
h3 { margin: 1.8rem 0 .2rem; font-size: 1rem; break-after: avoid; }
p { margin: .3rem 0 .9rem; }
small, .note, dd { color: var(--muted); }
small { display: block; font-size: .78rem; font-weight: 400; line-height: 1.3; }
dl { margin: .6rem 0; font-size: .92rem; }
dt { font-weight: 600; }
dd { margin: 0 0 .6rem; }

.verdict { margin: 1rem 0; padding: .9rem 1.1rem; border-left: 5px solid; border-radius: 4px; break-inside: avoid; }
.verdict strong { font-size: 1.15rem; }
.verdict p { margin: .15rem 0 0; color: var(--ink); }
.pass { color: #14683f; background: #ebf7f0; }
.fail { color: #a8271d; background: #fdefed; }
.inconclusive { color: #7d5700; background: #fdf6e3; }

table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .4rem .7rem; border-bottom: 1px solid var(--rule); text-align: right; }
td { white-space: nowrap; }
thead th { color: var(--muted); font-size: .8rem; overflow-wrap: normal; vertical-align: bottom; }
tr > :first-child { padding-left: 0; text-align: left; }
tr > :last-child { padding-right: 0; }
tbody th { font-weight: 400; }
.own > * { font-weight: 600; }
.drawn { width: 32%; }

.chart { font-size: 12px; break-inside: avoid; }
.chart svg { display: block; overflow: visible; }
.bar { height: 30px; }
.tall { height: 240px; padding: 6px 18px 24px 0; }
.small { height: 175px; padding: 6px 0 24px; }
.axis { margin: 0 0 .9rem; color: var(--muted); font-size: 12px; text-align: center; }
text { fill: var(--muted); }
path { fill: none; stroke: currentColor; stroke-width: 2; stroke-linejoin: round; vector-effect: non-scaling-stroke; }
circle { fill: currentColor; }
.ring { fill: #fff; stroke: currentColor; stroke-width: 2; }
line { shape-rendering: crispEdges; }
.rule { stroke: var(--rule); }
.zero { stroke: var(--muted); }
.whisker { stroke: var(--ink); }
.won { fill: #4aa888; }
.lost { fill: #e58a66; }
.rival { fill: #c9d0d8; }
.cut { fill: #fff; }
.tested { fill: var(--shade); }
.actual { color: var(--ink); }
.actual path { stroke-width: 1.1; }
.actual circle { r: 1.5px; }
.baseline { color: var(--neutral); }

.key { display: flex; flex-wrap: wrap; gap: .1rem 1.2rem; margin: 0 0 .6rem; padding: 0; font-size: .85rem; }
.key li { display: flex; align-items: center; gap: .4rem; }
.key i { flex: 0 0 1.3rem; width: 1.3rem; border-top: 3px solid; }
.grid { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 22rem), 1fr)); gap: 1rem 2rem; }
figure { display: flex; flex-direction: column; justify-content: space-between; margin: 0; break-inside: avoid; }
figcaption { font-size: .9rem; font-weight: 600; }

@media (max-width: 640px) {
  body { font-size: 15px; }
  main { padding: 1.4rem 1rem 3rem; }
  h1 { font-size: 1.45rem; }
  table { font-size: .85rem; }
  th, td { padding: .4rem .3rem; }
  td small { overflow-wrap: normal; white-space: normal; }
  tbody th { width: 40%; }
  .drawn { display: none; }
}
"""

SHEET = _PALETTE + _MODELS + _RULES


MOST_MODELS = 4
"""How many models get charts. All get a verdict and a row."""

WORST_SERIES = 6
LAST_WINDOWS = 6
LONGEST_NAME = 80

_OUTCOMES = {PASS: "✓ Passes", FAIL: "✗ Does not pass", INCONCLUSIVE: "? Inconclusive"}

_AUTO = (
    "An automatic baseline. For each series it tries several standard methods, such as exponential smoothing, on that "
    "series' own past, and blends those that did best. Nobody tunes it."
)

Breakdown = Callable[[Hashable], pd.DataFrame]
"""Given the cutoff or the step, returns each model's skill by that."""
Fetch = Callable[[Keys, int, int], list[Trace]]
"""Given some series, a number of periods of history and a number of windows, returns the traces to draw."""


def write_page(
    comparison: ComparisonResult, bar: Bar, breakdown: Breakdown, fetch: Fetch, path: str | os.PathLike[str]
) -> None:
    # The charts read all the data again, so a path that cannot be written is refused before them.
    with replacing(path) as draft:
        draft.write_text(_page(comparison, bar, breakdown, fetch), encoding="utf-8", errors="replace")


def _page(comparison: ComparisonResult, bar: Bar, breakdown: Breakdown, fetch: Fetch) -> str:
    verdicts = [comparison.verdict(model, bar) for model in comparison.models]
    evidence = comparison.main.evidence
    title = f"{'Does the model' if len(verdicts) == 1 else 'Do the models'} beat {escape(evidence.rivals)}?"
    scored = [each.model for each in comparison.summary if not each.baseline and math.isfinite(each.score)]
    drawn = scored[:MOST_MODELS]
    sections = [
        f"<h1>{title}</h1>",
        _note(
            f"{counted(evidence.scored, 'forecast')} of {counted(evidence.n_series, 'series')}, "
            f"against {'other forecasts' if evidence.champions else 'simple rules'} scored on the same dates."
        ),
        *(_verdict(model, verdict) for model, verdict in zip(comparison.models, verdicts, strict=True)),
        _leaderboard(comparison),
        _note(f"The charts show the best {len(drawn)} of {len(scored)} models.") if drawn != scored else "",
        _windows(comparison, breakdown(CUTOFF), drawn) if drawn else "",
        _steps(comparison, breakdown(STEP), drawn) if drawn else "",
        *(_series(comparison, fetch, model, f"model-{i}") for i, model in enumerate(drawn)),
        _glossary(comparison, bar.min_skill),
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


def _metric(comparison: ComparisonResult) -> str:
    return escape(comparison.spec.label.upper())


def _verdict(model: Hashable, verdict: Verdict) -> str:
    return (
        f'<div class="verdict {verdict.outcome}"><strong>{_OUTCOMES[verdict.outcome]}: {_name(model)}</strong>'
        f"<p>{escape(verdict.text)}</p></div>"
    )


def _leaderboard(comparison: ComparisonResult) -> str:
    bars = charts.skill_bars(comparison.summary)
    rows = [_row(each, bar, comparison.main.evidence.best) for each, bar in zip(comparison.summary, bars, strict=True)]
    tested = any(math.isfinite(each.skill_lo) for each in comparison.summary)
    return "\n".join(
        [
            "<h2>Leaderboard</h2>",
            _note(
                f"{_metric(comparison)} measures error, so lower is better. Skill is how much less error there is "
                f"than with the best baseline, {_name(comparison.main.evidence.best)}."
            ),
            f"<table><thead><tr><th>Model</th><th>{_metric(comparison)}</th>"
            f'<th>Skill{"<small>95% interval</small>" * tested}</th><td class="drawn"></td><th>Series won</th>'
            "<th>Bias</th></tr>"
            "</thead><tbody>",
            *rows,
            "</tbody></table>",
        ]
    )


def _row(row: SummaryRow, bar: str, best_baseline: Hashable) -> str:
    is_reference = row.baseline and row.model == best_baseline
    role = "best baseline" if is_reference else "baseline" if row.baseline else "your model"
    role += f", left out {counted(row.left_out, 'row')}" if row.left_out else ""
    has_interval = not (is_reference or math.isnan(row.skill_lo))
    interval = f"<small>{skill_text(row.skill_lo)} to {skill_text(row.skill_hi)}</small>" if has_interval else ""
    won = "–" if is_reference or math.isnan(row.share_won) else f"{row.share_won:.0%}"
    won += f"<small>{row.share_tied:.0%} tied</small>" if row.share_tied > 0 and not is_reference else ""
    bias = "–" if math.isnan(row.pbias) else skill_text(row.pbias / 100)
    return (
        f'<tr class="{"other" if row.baseline else "own"}"><th scope="row">{_name(row.model)}<small>{role}</small></th>'
        f"<td>{score_text(row.score)}</td><td>{'–' if is_reference else skill_text(row.skill)}{interval}</td>"
        f'<td class="drawn">{bar}</td><td>{won}</td><td>{bias}</td></tr>'
    )


def _by_model(table: pd.DataFrame, by: str, figure: str, models: Sequence[Hashable]) -> pd.DataFrame:
    """One figure of a breakdown, with a row for each group that some model has rows in, and a column per model."""
    own = [table[table["model"] == model].set_index(by) for model in models]
    has_rows = np.any([each["n"] > 0 for each in own], axis=0)
    return pd.concat([each[figure][has_rows] for each in own], axis=1, ignore_index=True)


def _about_lines(skills: pd.DataFrame, models: Sequence[Hashable], text: str, noun: str) -> str:
    """The note and the key above a chart of skills."""
    if (pooled := charts.groups_per_point(len(skills))) > 1:
        text += f" Each point is the average of {counted(pooled, noun)}."
    if (skills < WORST_SHOWN).any(axis=None):
        text += (
            " The chart stops at twice the baseline's error, and a ring marks a point below that. Such points are "
            f"common where the baseline is nearly perfect, as on closed days. The worst {noun} has "
            f"{skill_text(float(np.nanmin(skills)))}."
        )
    return _note(text) + _key([(f"model-{i}", _name(model)) for i, model in enumerate(models)])


def _windows(comparison: ComparisonResult, by_cutoff: pd.DataFrame, models: Sequence[Hashable]) -> str:
    skills = _by_model(by_cutoff, CUTOFF, "skill", models)
    heading = "<h2>Skill by window</h2>"
    if len(skills) == 1:
        return heading + _note("All forecasts were made from one date. More windows would make the result surer.")
    if skills.isna().all(axis=None):
        return heading + _note("The best baseline makes no error in any window, so there is no skill to draw.")
    text = (
        f"Above zero, a model has less error than {_name(comparison.main.evidence.best)} in the forecasts made from "
        "that date. The steadier its line, the surer the verdict."
    )
    chart = charts.skill_by_window(skills, _by_model(by_cutoff, CUTOFF, "n", models))
    return f'{heading}{_about_lines(skills, models, text, "cutoff")}{chart}<p class="axis">Cutoff</p>'


def _steps(comparison: ComparisonResult, by_step: pd.DataFrame, models: Sequence[Hashable]) -> str:
    skills = _by_model(by_step, STEP, "skill", models)
    heading = "<h2>Skill by step</h2>"
    if len(skills) == 1:
        ahead = counted(int(skills.index[0]), "period")
        return heading + _note(f"Every forecast looks {ahead} ahead, so the leaderboard says it all.")
    if skills.isna().all(axis=None):
        return heading + _note("The best baseline makes no error at any step, so there is no skill to draw.")
    text = (
        f"Above zero, a model has less error than {_name(comparison.main.evidence.best)} that far ahead. Each step is "
        "scored on its own, so they need not average to the overall skill."
    )
    chart = charts.skill_by_step(skills, _by_model(by_step, STEP, "n", models))
    return f'{heading}{_about_lines(skills, models, text, "step")}{chart}<p class="axis">Periods ahead</p>'


def _series(comparison: ComparisonResult, fetch: Fetch, model: Hashable, kind: str) -> str:
    if comparison.standings_of(model).evidence.n_series == 1:
        return f"<h2>{_name(model)} on the one series</h2>{_worst(comparison, fetch, model, kind)}"
    return (
        f"<h2>{_name(model)}, series by series</h2>{_spread(comparison, model)}"
        f"<h3>Where it does worst</h3>{_worst(comparison, fetch, model, kind)}"
    )


def _spread(comparison: ComparisonResult, model: Hashable) -> str:
    evidence = comparison.standings_of(model).evidence
    skills, total = comparison.skill_by_series(model), evidence.n_series
    decided = skills[skills != 0]
    won, tied, unrated = int((decided > 0).sum()), len(skills) - len(decided), total - len(skills)
    text = f"Against {_name(evidence.best)} it wins on {won:,} of {total:,} series"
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


def _worst(comparison: ComparisonResult, fetch: Fetch, model: Hashable, kind: str) -> str:
    standings = comparison.standings_of(model)
    baseline, rows, figures = _name(standings.evidence.best), comparison.losses(model).head(WORST_SERIES), []
    if rows.empty:
        return _note(f"There is no series on which it loses to {baseline}.")
    wanted = Keys({name: rows[name] for name in standings.scores.by_series.labels}, len(rows))
    drawn = [comparison.lineup.names.index(name) for name in (model, standings.evidence.best)]
    traces = fetch(wanted, charts.MOST_PERIODS, LAST_WINDOWS)
    for trace, (score, theirs, skill) in zip(
        traces, rows[["score", "baseline_score", "skill"]].to_numpy(), strict=True
    ):
        facts = f"{_metric(comparison)} {score_text(score)} against {score_text(theirs)}"
        facts += "" if math.isnan(skill) else f", skill {skill_text(skill)}"
        caption = f"<figcaption>{_name(series_title(trace.ids, LONGEST_NAME))}<small>{facts}</small></figcaption>"
        figures.append(f"<figure>{caption}{charts.series_chart(trace, drawn[0], drawn[1], kind)}</figure>")
    key = _key([("actual", "Actual"), (kind, _name(model)), ("baseline", baseline)])
    text = "The latest forecasts are in the shaded part."
    if model in comparison.lineup.columns.without_point:
        text += " Their lines are the lowest and the highest quantile."
    return f'{_note(text)}{key}<div class="grid">{"".join(figures)}</div>'


def _glossary(comparison: ComparisonResult, min_skill: float) -> str:
    evidence = comparison.main.evidence
    terms = {
        "Baseline": "A simple rule that costs next to nothing to run, such as repeating the last season"
        + (", or another forecast that was named as one." if evidence.champions else "."),
        **{_name(each.name): _AUTO for each in comparison.lineup.to_run.models if isinstance(each, Auto)},
        _metric(comparison): f"{escape(comparison.spec.metric.meaning, quote=False)} Lower is better.",
        "Skill": "One minus the ratio of a model's error to the best baseline's. +10% is a tenth less error, "
        "and −100% is twice the error.",
        "Bias": PBIAS.meaning,
        "Window": "The forecasts made from one date. Series share good and bad luck, so more windows make the result "
        f"surer than more series do. This test has {evidence.windows:,} without overlap.",
        "95% interval": "The range of skill that the evidence supports. To pass, a model needs all of it to lie "
        f"above {100 * min_skill:zg}%. It fails if none of it does, and otherwise the result is inconclusive.",
    }
    entries = "".join(f"<dt>{term}</dt><dd>{text}</dd>" for term, text in terms.items())
    return f"<h2>How to read this</h2><dl>{entries}</dl>"
