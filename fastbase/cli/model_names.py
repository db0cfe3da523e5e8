"""Models written as text, such as ``SeasonalNaive(7)``. The text is parsed, never run."""

from __future__ import annotations

import ast
import difflib
import inspect
from argparse import ArgumentTypeError
from typing import Any

import fastbase as fb

from ..runtime.errors import InputError
from .terminal import spelled


def exported() -> dict[str, type[fb.Model]]:
    found = {name: getattr(fb, name) for name in sorted(fb.__all__)}
    return {
        name: each
        for name, each in found.items()
        if isinstance(each, type) and issubclass(each, fb.Model) and each not in (fb.Model, fb.External)
    }


def usage(kind: type[fb.Model]) -> str:
    names = [name for name in inspect.signature(kind).parameters if name != "alias" and not name.startswith("_")]
    return f"{kind.__name__}({', '.join(names)})" if names else kind.__name__


def models(text: str) -> list[fb.Model]:
    """One model, or several with commas between them.

    Examples
    --------
    >>> models("naive, SeasonalNaive(7, alias=weekly)") == [fb.Naive(), fb.SeasonalNaive(7, alias="weekly")]
    True
    """
    return [_model(node) for node in _nodes(text)]


def _nodes(text: str) -> list[ast.expr]:
    try:
        tree = ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise ArgumentTypeError(f"{text!r} is not a model such as Naive or 'SeasonalNaive(7)'.") from None
    return tree.elts if isinstance(tree, ast.Tuple | ast.List) else [tree]


def baselines(text: str) -> list[fb.Model | str]:
    """As ``models``, but any name that is no model's stands for a column.

    Examples
    --------
    >>> baselines("last plan (v2), auto") == ["last plan (v2)", fb.Auto()]
    True
    """
    if text.lstrip().startswith(("[", "(")):
        return [*models(text)]
    words: list[str] = []
    for part in text.split(","):
        is_open = words and words[-1].count("(") > words[-1].count(")")
        words.append(f"{words.pop()},{part}" if is_open else part)
    return [model(word) if _key(word.partition("(")[0].strip()) in _known() else word.strip() for word in words]


def model(text: str) -> fb.Model:
    found = models(text)
    if len(found) != 1:
        raise ArgumentTypeError(f"{text!r} is not one model.")
    return found[0]


def _known() -> dict[str, type[fb.Model]]:
    return {name.lower(): kind for name, kind in exported().items()}


def _key(name: str) -> str:
    return name.removeprefix("fb.").replace("_", "").lower()


def no_such_model(name: str) -> str:
    close = difflib.get_close_matches(_key(name), _known(), n=1)
    hint = f"Did you mean {_known()[close[0]].__name__}?" if close else f"The models are {', '.join(exported())}."
    return f"There is no model {name!r}. {hint}"


def _kind(node: ast.expr) -> type[fb.Model]:
    name = ast.unparse(node)
    if _key(name) not in _known():
        raise ArgumentTypeError(no_such_model(name))
    return _known()[_key(name)]


def _model(node: ast.expr) -> fb.Model:
    call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
    kind = _kind(call.func)
    values, named = [_value(each) for each in call.args], {str(each.arg): _value(each.value) for each in call.keywords}
    try:
        given = inspect.signature(kind).bind(*values, **named)
    except TypeError as error:
        raise ArgumentTypeError(f"{ast.unparse(node)} does not fit {usage(kind)}: {error}.") from None
    if isinstance(given.arguments.get("model"), str):  # As in Adjusted(SES), where the bare word is a model.
        given.arguments["model"] = model(given.arguments["model"])
    try:
        return kind(*given.args, **given.kwargs)
    except InputError as error:
        # A model's parameters are written as in Python, so none of them becomes an option.
        raise ArgumentTypeError(f"In {ast.unparse(node)}, {spelled(error.message, {})}") from None
    except (TypeError, ValueError) as error:  # argparse would report these two as bad input.
        raise RuntimeError(f"{ast.unparse(node)} could not be built: {error}") from error


def _value(node: ast.expr) -> Any:
    """A list holds models. A bare word is text, since the shell takes quotes away."""
    if isinstance(node, ast.List | ast.Tuple):
        return [_model(each) for each in node.elts]
    if isinstance(node, ast.Call):
        return _model(node)
    if isinstance(node, ast.Name):
        return node.id
    try:
        return ast.literal_eval(node)
    except (TypeError, ValueError):
        raise ArgumentTypeError(f"{ast.unparse(node)!r} is not a number, a word or a list of models.") from None
