"""Requests to stop, sent to a real process."""

import signal
import subprocess
import sys
import time

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals.")

MAIN = "from gapweave.cli import main; main()"
HANDLING = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); signal.signal(signal.SIGHUP, {});"


def waiting_for_input(folder, on_hangup):
    """A fill that has opened its output."""
    command = [sys.executable, "-c", HANDLING.format(on_hangup) + MAIN, "fill", "-", "-o", folder / "out.csv"]
    process = subprocess.Popen([*command, "--method", "linear"], stdin=subprocess.PIPE, stderr=subprocess.PIPE)
    while process.poll() is None and not any(folder.iterdir()):
        time.sleep(0.02)
    return process


@pytest.mark.parametrize("name", ["SIGHUP", "SIGTERM"])
def test_a_request_to_stop_leaves_no_partial_file(tmp_path, name):
    process = waiting_for_input(tmp_path, "signal.SIG_DFL")
    process.send_signal(getattr(signal, name))
    assert (process.communicate(timeout=60)[1], process.returncode) == (b"Interrupted.\n", 130)
    assert not any(tmp_path.iterdir())


def test_under_nohup_the_fill_goes_on(tmp_path):
    process = waiting_for_input(tmp_path, "signal.SIG_IGN")
    process.send_signal(signal.SIGHUP)
    process.communicate(b"a,b\n1,1\n,7\n3,2\n", timeout=120)
    assert (tmp_path / "out.csv").read_text() == "a,b\n1,1\n2,7\n3,2\n"


def test_ctrl_c_while_the_program_loads():
    hook = "import sys; sys.addaudithook(lambda e, a: e == 'import' and a[0] == 'typer' and signal.raise_signal(2));"
    code = HANDLING.format("signal.SIG_DFL") + hook + MAIN
    run = subprocess.run([sys.executable, "-c", code, "methods"], capture_output=True, timeout=60)
    assert (run.stderr, run.returncode) == (b"Interrupted.\n", 130)
