"""The progress line."""

import os
import re

import pytest

from tests.runtime.processes import finish, run, start

# Only the calling thread reports, and another might leave it nothing to do.
CALL = """
    fb.set_num_threads(1)
    fb.runtime.threads.QUIET_SECONDS = {quiet}
    fb.Naive().forecast(np.ones((300, 10_000)), 1)
"""


def on_a_terminal(script, folder):
    screen, terminal = os.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb", buffering=0) as stream:
        assert finish(start(script, folder, stderr=stream)) == ""
        stream.write(b"end\n")
        return shown.readline().decode().removesuffix("end\r\n")


def test_a_long_call_on_a_terminal_shows_its_share_and_wipes_the_line(tmp_path):
    assert re.fullmatch(r"(\rfastbase: +\d+%)+\r {14}\r", on_a_terminal(CALL.format(quiet=0), tmp_path))


def test_a_short_call_on_a_terminal_shows_nothing(tmp_path):
    assert on_a_terminal(CALL.format(quiet=600), tmp_path) == ""


@pytest.mark.parametrize("stream", ["", "import sys; sys.stderr.close()"], ids=["piped", "closed"])
def test_nothing_is_written_elsewhere(tmp_path, stream):
    assert run(f"    {stream}{CALL.format(quiet=0)}", tmp_path) == ""
