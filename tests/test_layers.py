"""Imports point one way."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import fastbase

LAYERS = ["jit", "models", "engine", "metrics", "frames", "sources", "scores", "comparison", "api", "report", "cli"]
EXCEPTIONS = {("models", "engine"), ("comparison", "report"), ("engine", "metrics")}
ROOT = Path(fastbase.__file__).parent


def imports(layer):
    for path in (ROOT / layer).glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                yield resolve_name("." * node.level + (node.module or ""), f"fastbase.{layer}").split(".")
            elif isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)


def test_imports_point_down():
    assert {path.parent.name for path in ROOT.glob("*/__init__.py")} == set(LAYERS)
    upward = {
        (layer, name[1])
        for i, layer in enumerate(LAYERS)
        for name in imports(layer)
        if name[0] == "fastbase" and name[1:] and name[1] in LAYERS[i + 1 :]
    }
    assert upward == EXCEPTIONS


def test_only_the_jit_layer_knows_numba_and_the_lower_ones_know_no_pandas():
    users = {
        library: {layer for layer in LAYERS if library in (name[0] for name in imports(layer))}
        for library in ("numba", "pandas")
    }
    assert users["numba"] == {"jit"}
    assert not users["pandas"] & set(LAYERS[:4])
