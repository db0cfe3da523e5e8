"""Compiled code on disk: reused where it is sound, and otherwise never in the way."""

import os
import shutil
import subprocess
import zipfile

import pytest

import fastbase as fb
from fastbase.runtime.jit.cache import _ingredients
from tests.runtime.processes import finish, installed, run, start

COMPILED = "print(compilations(roll) > 0)"


@pytest.fixture(scope="module")
def warmed(tmp_path_factory):
    """A cache that four processes wrote at once."""
    folder = tmp_path_factory.mktemp("warmed")
    script = """
        import os, pathlib, time
        pathlib.Path(f"{os.getpid()}.ready").touch()
        deadline = time.monotonic() + 60
        while len(list(pathlib.Path().glob("*.ready"))) < 4 and time.monotonic() < deadline:
            time.sleep(0.01)
        print(compilations(roll) > 0)
    """
    processes = [start(script, folder, NUMBA_CACHE_DIR=folder / "cache") for _ in range(4)]
    assert [finish(each) for each in processes] == ["True"] * 4
    return folder / "cache"


def test_after_four_processes_compile_at_once_the_next_compiles_nothing(warmed, tmp_path):
    assert [path.suffix for path in (warmed / "fastbase").iterdir()] == [".nbc"]
    assert run(COMPILED, tmp_path, NUMBA_CACHE_DIR=warmed) == "False"


def test_a_truncated_file_is_compiled_again_and_mended(warmed, tmp_path):
    cache = shutil.copytree(warmed, tmp_path / "cache")
    (file,) = cache.rglob("*.nbc")
    os.truncate(file, file.stat().st_size // 2)
    assert [run(COMPILED, tmp_path, NUMBA_CACHE_DIR=cache) for _ in range(2)] == ["True", "False"]


@pytest.fixture
def read_only(tmp_path):
    """Run a script with an install, and perhaps a home, to which it cannot write."""
    prefix = []
    if os.geteuid() == 0:
        # Root ignores permissions, unless it gives up that power.
        prefix = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
        if not shutil.which("setpriv") or subprocess.run([*prefix, "true"]).returncode:
            pytest.skip("root cannot be kept from writing without setpriv")
    site, home, scratch = installed(tmp_path / "site"), tmp_path / "home", tmp_path / "scratch"
    home.mkdir()
    scratch.mkdir()

    def run_there(script, writable_home=False):
        subprocess.run(["chmod", "-R", "a-w", site, *([] if writable_home else [home])], check=True)
        variables = {"HOME": home, "TMPDIR": scratch, "XDG_CACHE_HOME": None, "NUMBA_CACHE_DIR": None}
        return run(script, tmp_path, root=site, prefix=prefix, **variables)

    yield run_there
    subprocess.run(["chmod", "-R", "u+w", site, home], check=True)


def test_a_read_only_install_and_home_work_and_leave_no_files(read_only, tmp_path):
    assert read_only(COMPILED) == "True"
    assert list(tmp_path.rglob("*.nbc")) == list((tmp_path / "scratch").iterdir()) == []


def test_a_read_only_install_keeps_its_cache_at_home(read_only, tmp_path):
    assert read_only(COMPILED, writable_home=True) == "True"
    assert len(list((tmp_path / "home").rglob("*.nbc"))) == 1
    assert read_only(COMPILED) == "False"


def test_a_warmed_read_only_install_is_read(read_only, warmed, tmp_path):
    shutil.copytree(warmed / "fastbase", tmp_path / "site/fastbase/__pycache__")
    assert read_only(COMPILED) == "False"


def test_a_zipped_install_uses_the_cache(warmed, tmp_path):
    site = installed(tmp_path / "site")
    with zipfile.ZipFile(tmp_path / "site.zip", "w") as archive:
        for path in site.rglob("*.py"):
            archive.write(path, path.relative_to(site))
    assert run(COMPILED, tmp_path, root=tmp_path / "site.zip", NUMBA_CACHE_DIR=warmed) == "False"


CALLER = """
from .runtime.jit import kernel
from . import callee
from .callee import OFFSETS, double

@kernel
def probe(x: int) -> int:
    return double(x) + callee.triple(x) + OFFSETS[0] + 1
"""
CALLEE = """
from .runtime.jit import inline

OFFSETS = (100, 0)

@inline
def double(x, factor=2):
    return factor * x

@inline
def triple(x):
    return 3 * x
"""


def test_an_edit_behind_a_kernel_never_runs_stale_code(tmp_path):
    site = installed(tmp_path / "site")
    sources = {"caller": CALLER, "callee": CALLEE}
    script = """
        from fastbase.caller import probe
        print(compilations(probe.compile) > 0, probe(10))
    """

    def after(name, old, new):
        sources[name] = sources[name].replace(old, new)
        for module, text in sources.items():
            (site / "fastbase" / f"{module}.py").write_text(text)
        return run(script, tmp_path, root=site, NUMBA_CACHE_DIR=None, PYTHONDONTWRITEBYTECODE=1)

    assert after("caller", "", "") == "True 151"
    assert after("callee", "OFFSETS =", "# A comment.\nOFFSETS =") == "False 151"
    assert after("caller", "+ 1", "- 1") == "True 149"
    assert after("callee", "factor * x", "factor + x") == "True 141"
    assert after("callee", "factor=2", "factor=4") == "True 143"
    assert after("callee", "3 * x", "5 * x") == "True 163"
    assert after("callee", "100", "200") == "True 263"


def test_every_kind_of_constant_is_in_the_digest():
    values = [None, ..., slice(1, 2), slice(1, 3), b"a", b"b", 1j, 2j, range(2), range(3), frozenset("a"), [1], [1]]
    assert len({repr([*_ingredients(each, set())]) for each in values}) == len(values)


@pytest.mark.parametrize(
    "moved",
    [
        "del numba.core.compiler.CompileResult._rebuild",
        "del numba.core.compiler.CompileResult._reduce",
        "del numba.core.codegen.CPUCodegen.magic_tuple",
        "del numba.core.compiler_lock.global_compiler_lock; sys.modules['numba.misc.appdirs'] = None",
    ],
)
def test_a_private_name_that_numba_has_moved_costs_only_the_cache(warmed, tmp_path, moved):
    script = f"""
        import sys, numba
        numba.njit(lambda: 1)()
        for name in [name for name in sys.modules if name.startswith("fastbase")]:
            del sys.modules[name]
        {moved}
        import fastbase as fb
        roll()
        print("done")
    """
    assert run(script, tmp_path, NUMBA_CACHE_DIR=shutil.copytree(warmed, tmp_path / "cache")) == "done"


def test_after_warmup_no_call_compiles(tmp_path):
    fb.warmup()
    script = """
        import importlib, pathlib, warnings
        import pandas as pd

        package = pathlib.Path(fb.__file__).parent

        def everything():
            warnings.simplefilter("ignore", fb.DataWarning)
            days = pd.date_range("2024-01-01", periods=60)
            data = pd.DataFrame({"unique_id": ["a", "b"] * 60, "ds": days.repeat(2), "y": np.arange(120) % 5})
            kinds = [getattr(fb, name) for name in fb.__all__ if name not in ("Model", "External")]
            needs = {fb.Adjusted: [fb.SES()], fb.Combine: [[fb.SES()]]}
            kinds = [kind for kind in kinds if isinstance(kind, type) and issubclass(kind, fb.Model)]
            models = [kind(*needs.get(kind, [])) for kind in kinds]
            fb.evaluate(fb.backtest(data[::-1], 2, models, level=[80]), data, metrics=["mase", "smape", "msis"])
            roll()
            for path in package.rglob("*.py"):
                if b"@kernel" in path.read_bytes():
                    importlib.import_module(".".join(path.relative_to(package.parent).with_suffix("").parts))

        # A kernel in a module that is imported lazily would be missed.
        counts = []
        print(compilations(lambda: (counts.append(fb.warmup()), everything())), counts == [fb.warmup()])
    """
    assert run(script, tmp_path) == "0 True"


def test_the_jit_can_be_turned_off(tmp_path):
    script = """
        import pandas as pd
        data = pd.DataFrame({"unique_id": ["a", "b"] * 6, "ds": np.arange(12) // 2, "y": np.arange(12.0) ** 2})
        print(fb.leaderboard(data, 1, level=[80], metrics=["mase", "winkler"]).round(9).to_csv())
    """
    plain = run(script, tmp_path, NUMBA_DISABLE_JIT=1, NUMBA_CACHE_DIR=tmp_path / "cache")
    assert plain == run(script, tmp_path, NUMBA_DISABLE_JIT=None)
    assert not (tmp_path / "cache").exists()
