"""The commands, and their help."""

from __future__ import annotations

import textwrap
from argparse import SUPPRESS, Action, ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from typing import Any, NoReturn

import fastbase as fb

from . import model_names, options
from .terminal import BadInput

_DATA = "a CSV, Parquet or .xlsx file, a folder of Parquet or CSV files, or - for CSV on standard input"
_EXAMPLES = {
    "fastbase": """
  fastbase demo
  fastbase forecast sales.csv --h 12 -o forecasts.csv
  fastbase leaderboard sales.csv --h 12
  fastbase compare my_backtest.csv sales.csv --min-skill 0.05

Each command has its own --help.""",
    "forecast": """
  fastbase forecast sales.csv --h 12
  fastbase forecast sales.csv --h 28 --models Drift 'SeasonalNaive(7)' \\
      --level 80 95 --lower 0 -o forecasts.parquet
  fastbase forecast orders.csv --h 7 --id-col store sku --time-col date \\
      --target-col units --gaps zero
  fastbase forecast sales.csv --h 14 --quantiles 0.5 0.95 --cumulative
  fastbase forecast sales.csv --h 14 --models Auto --events holidays.csv""",
    "explain": """
  fastbase explain sales.csv --h 14 -o parts.csv
  fastbase explain sales.csv --h 14 --model ETS --events promotions.csv""",
    "backtest": """
  fastbase backtest sales.csv --h 12 --n-windows 5 -o backtest.csv
  fastbase backtest sales.csv --h 7 --cutoffs 2024-03-31 2024-06-30 --lead 2""",
    "leaderboard": """
  fastbase leaderboard sales.csv --h 12 --n-windows 5
  fastbase leaderboard sales.csv --h 7 --metrics wape bias --by step
  fastbase leaderboard sales.csv --h 7 --level 95 --metrics winkler coverage
  fastbase leaderboard sales.csv --h 7 --metrics wql calibration""",
    "aggregate": """
  fastbase aggregate invoices.csv --to D --id-col sku --time-col at \\
      --target-col units -o daily.parquet
  fastbase aggregate sales.csv --to W --id-col store sku --by store
  fastbase aggregate sales.csv --id-col store sku --by --by store""",
    "evaluate": """
  fastbase evaluate my_backtest.csv --metrics wape bias --by step
  fastbase evaluate my_forecasts.csv sales.csv --metrics mase""",
    "compare": """
  fastbase compare my_backtest.csv sales.csv
  fastbase compare my_backtest.csv sales.csv --min-skill 0.05 --report out.html
  fastbase compare my_backtest.csv sales.csv --models lightgbm --losses
  fastbase compare my_quantiles.csv sales.csv --metric sql

exit status:
  0  every model passes      2  bad input
  1  a model fails           3  none fails, but the test is inconclusive""",
}


class _Parser(ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # An abbreviation that works today would break a script when a later option shares it.
        super().__init__(**settings, formatter_class=RawDescriptionHelpFormatter, allow_abbrev=False, add_help=False)
        self.add_argument("-h", action=_ShortHelp, nargs="?", help=SUPPRESS, default=SUPPRESS)
        self.add_argument("--help", action="help", help="show this help")
        self.add_argument("--debug", action="store_true", default=SUPPRESS, help="show the traceback of an error")

    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message}{'' if message.endswith(('.', '?')) else '.'} See '{self.prog} --help'.")


class _ShortHelp(Action):
    """``-h 12`` must not print the help into a pipeline and report success."""

    def __call__(self, parser: ArgumentParser, args: Namespace, values: Any, given: str | None = None) -> None:
        if values is not None and values.isdecimal():
            parser.error(f"-h asks for help. The horizon is --h {values}")
        parser.print_help()
        parser.exit()


def parse(argv: Sequence[str] | None, args: Namespace) -> None:
    parser = _Parser(
        prog="fastbase",
        description="Forecasting baselines and scores for many series.",
        epilog=f"examples:{_EXAMPLES['fastbase']}",
    )
    parser.add_argument("--version", action="version", version=f"fastbase {fb.__version__}")
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND", prog="fastbase")

    def command(name: str, summary: str, usage: str = "") -> ArgumentParser:
        listing = "" if name in ("aggregate", "evaluate") else f"{_models()}\n\n"
        return commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            usage=f"%(prog)s {usage} [options]" if usage else "%(prog)s",
            epilog=f"{listing}examples:{_EXAMPLES[name]}" if usage else None,
        )

    forecast = command("forecast", "forecast the next periods of every series", "DATA --h N")
    explain = command("explain", "split a forecast into its parts, and mark the outliers", "DATA --h N")
    backtest = command("backtest", "forecast from earlier cutoffs, beside the actuals", "DATA --h N")
    leaderboard = command("leaderboard", "rank the baselines by their backtest scores", "DATA --h N")
    compare = command("compare", "test whether your own forecasts beat the baselines", "PREDICTIONS DATA")
    evaluate = command("evaluate", "score your own forecasts", "PREDICTIONS [DATA]")
    aggregate = command("aggregate", "add rows up into periods, or over series", "DATA")
    command("demo", "rank and forecast 10,000 synthetic series")
    command("warmup", "compile any kernel that was not shipped for this machine")

    for each in (compare, evaluate):
        each.add_argument(
            "predictions", metavar="PREDICTIONS", help="a file of id, time, cutoff and a column per model"
        )
    known = ["events", "covariates"]
    for each, groups, others in (
        (forecast, [options.forecasting, options.keep_cutoff, options.known_ahead], known),
        (explain, [options.explaining, options.known_ahead], known),
        (backtest, [options.forecasting, options.known_ahead, options.windows], known),
        (
            leaderboard,
            [options.forecasting, options.known_ahead, options.windows, options.scoring],
            [*known, "weights"],
        ),
        (compare, [options.predictions, options.known_ahead, options.judging], ["predictions", *known, "weights"]),
        (evaluate, [options.predictions, options.events, options.scoring], ["predictions", "events", "weights"]),
        (aggregate, [options.totals], []),
    ):
        each.add_argument("data", metavar="DATA", nargs="?" if each is evaluate else None, help=_DATA)
        for group in [*groups, options.columns, options.output]:
            group(each)
        options.text_files(each, *others)

    parser.parse_args(argv, args)
    if args.command is None:
        parser.error(f"Name a command: {', '.join(commands.choices)}")


def _models() -> str:
    # Lines may break between models only.
    usages = [model_names.usage(kind).replace(" ", "\0") for kind in model_names.exported().values()]
    names = textwrap.fill(", ".join(usages), 78, initial_indent="  ", subsequent_indent="  ").replace("\0", " ")
    return f"models (parameters are optional; each also takes alias=NAME):\n{names}"
