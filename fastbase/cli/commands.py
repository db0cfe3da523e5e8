"""The commands that read files."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, TypeVar

import fastbase as fb

from ..runtime.arguments import several, whole
from ..runtime.errors import InputError
from ..runtime.files import replacing
from ..runtime.limits import MAX_THREADS
from .files import STANDARD
from .inputs import VOLUME, Inputs
from .outputs import Output, check_targets
from .terminal import BadInput, listed, options_of, say, spelled

Result = TypeVar("Result")

_STATUS = {"fail": 1, "inconclusive": 3, "pass": 0}
"""The exit status for each verdict. The first verdict here that any model gets decides."""

_PASSED_ON = (
    *("models", "level", "quantiles", "cumulative", "intervals", "lower", "upper", "fallback", "origin"),
    *("keep_cutoff", "n_windows", "step_size", "input_size", "lead", "metrics", "by", "average"),
    *("model", "calendar", "effects", "week_label"),
)


def run(args: Namespace) -> int:
    given = vars(args)
    weights = None if given.get("weights") == VOLUME else given.get("weights")
    files = [
        args.data,
        given.get("predictions"),
        weights,
        *(given.get("events") or ()),
        *(given.get("covariates") or ()),
    ]
    if files.count(STANDARD) > 1:
        raise BadInput("Only one file can come from standard input.")
    if given.get("report") == STANDARD:
        raise BadInput("--report takes the name of a file.")
    _check_names(args)
    output = Output.chosen(args.output, args.format, for_people=args.command == "compare" or sys.stdout.isatty())
    check_targets({"--output": output.path, "--report": given.get("report")}, files)
    if args.threads is not None:
        fb.set_num_threads(whole("threads", args.threads, most=MAX_THREADS))
    special = {"compare": _compare, "evaluate": _evaluate, "aggregate": _aggregate}
    return special.get(args.command, _run_baselines)(args, Inputs(args), output)


def _check_names(args: Namespace) -> None:
    """A shell can pass bytes that are not text. Those may name a file, but neither a column nor a time."""
    for name in ("id_col", "time_col", "target_col", "cutoffs", "model", "models", "baselines"):
        for each in several(getattr(args, name, None)):
            text = each.name if isinstance(each, fb.Model) else each
            try:
                text.encode()
            except UnicodeEncodeError:
                raise BadInput(f"{options_of(args)[name]} has {text!r}, which is not UTF-8 text.") from None


def _run_baselines(args: Namespace, inputs: Inputs, output: Output) -> int:
    options = _stated(args, *_PASSED_ON) | inputs.known()
    options |= {
        name: value
        for name in ("cutoffs", "weights")
        if name in args and (value := getattr(inputs, name)()) is not None
    }
    output.write(getattr(fb, args.command)(inputs.panel(), args.h, **options))
    return 0


def _stated(args: Namespace, *names: str) -> dict[str, Any]:
    """An option that was left out is not passed, so that every default is the library's."""
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}


def _aggregate(args: Namespace, inputs: Inputs, output: Output) -> int:
    by = args.by[0] if args.by and len(args.by) == 1 else args.by
    options = _stated(args, "how", "partial", "models") | inputs.reading()
    output.write(fb.aggregate(inputs.rows(), to=inputs.dates("to"), by=by, **options))
    return 0


def _evaluate(args: Namespace, inputs: Inputs, output: Output) -> int:
    output.write(_scored(fb.evaluate, args, inputs, "metrics", "by", "average"))
    return 0


def _scored(call: Callable[..., Result], args: Namespace, inputs: Inputs, *names: str) -> Result:
    predictions, options = inputs.predictions(), _stated(args, "models", "made_on", "week_label", *names)
    options |= {"weights": inputs.weights(), **inputs.known()}
    options |= inputs.reading() if args.data is None else {"data": inputs.panel()}
    try:
        return call(predictions, **options)
    except InputError as error:
        # The data's dates have been read by now, so a format can only be wanted for those of the predictions.
        spellings = options_of(args) | {"date_format": "--predictions-date-format"}
        raise BadInput(spelled(error.message, spellings)) from error


def _compare(args: Namespace, inputs: Inputs, output: Output) -> int:
    result = _scored(fb.compare, args, inputs, "baselines", "metric", "holdout", "calendar", "effects")
    verdicts = [result.verdict(model, args.min_skill, args.allow_missing) for model in result.models]
    if args.losses and len(result.models) > 1:
        raise BadInput(f"--losses is for one model. Pass --models with one of {listed(result.models)}.")
    rows = result.losses() if args.losses else result.by(args.by) if args.by else result.summary

    # The report keeps its draft name until the table is written too, so that a failure leaves neither.
    with ExitStack() as drafts:
        if args.report is not None:
            draft = drafts.enter_context(replacing(args.report))
            result.to_html(draft, min_skill=args.min_skill, allow_missing=args.allow_missing)
        if output.path is not None:
            output.write(rows)
    data_on_stdout = output.path is None and output.format != "table"
    texts = [spelled(verdict.text, options_of(args)) for verdict in verdicts]
    say(*texts, to=sys.stderr if data_on_stdout else sys.stdout)
    if output.path is None:
        if not data_on_stdout:
            say("")
        output.write(rows)
    outcomes = {verdict.outcome for verdict in verdicts}
    return next(status for outcome, status in _STATUS.items() if outcome in outcomes)
