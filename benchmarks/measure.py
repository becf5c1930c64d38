"""The time and memory of one piece of work, in a process of its own. Needs ``fork``."""

import os
import resource
import signal
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from threading import Thread

Work = Callable[[], object]

_RSS_UNITS_A_MEGABYTE = 1e6 if sys.platform == "darwin" else 1e6 / 1024
# A process inherits its parent's peak memory, so a command is started by a small one, which prints its child's.
_LAUNCHER = (
    "import resource, subprocess, sys; code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(code)"
)


@dataclass(frozen=True)
class Cost:
    """For a call, ``megabytes`` is how far it raised the resident memory; for a command, its whole peak."""

    seconds: float
    megabytes: float = 0.0
    stopped: bool = False
    failure: str = ""


@dataclass(frozen=True)
class Command:
    words: list[object]
    variables: dict[str, str]

    def __call__(self) -> float:
        """Run it, and return its peak megabytes."""
        launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, self.words)]
        done = subprocess.run(launch, capture_output=True, text=True, env=os.environ | self.variables)
        if done.returncode:
            raise RuntimeError(done.stderr.strip())
        return int(done.stdout) / _RSS_UNITS_A_MEGABYTE


def measure(work: Work, warm_up: Work, limit: float, cpu: bool) -> Cost:
    """A call is warmed up first, so that imports and compilation are left out. A command pays for all of them."""
    fork = get_context("fork")
    receiver, sender = fork.Pipe(duplex=False)
    process = fork.Process(target=lambda: sender.send(_cost(work, warm_up, limit, cpu)))
    process.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        process.join()
        if -process.exitcode == signal.SIGALRM:
            return Cost(limit, stopped=True)
        return Cost(0, failure=f"The process ended with status {process.exitcode}.")
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.join()


def _cost(work: Work, warm_up: Work, limit: float, cpu: bool) -> Cost:
    os.setpgrp()
    warnings.simplefilter("ignore")
    clock = _cpu_seconds if cpu else time.perf_counter
    try:
        if not isinstance(work, Command):
            warm_up()
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")  # Linux can forget the peak so far.
        before = _peak_megabytes()
        Thread(target=_stop_at, args=(clock() + limit, clock), daemon=True).start()
        start = clock()
        outcome = work()
        return Cost(clock() - start, outcome if isinstance(work, Command) else _peak_megabytes() - before)
    except Exception as error:
        return Cost(0, failure=f"{type(error).__name__}: {error}")


def _stop_at(deadline: float, clock: Callable[[], float]) -> None:
    """The kernel's own timer would do, but coarsens the CPU clock to milliseconds while it is set."""
    while (left := deadline - clock()) > 0:
        time.sleep(max(left / os.cpu_count(), 0.05))
    signal.raise_signal(signal.SIGALRM)


def _cpu_seconds() -> float:
    return time.process_time() + sum(os.times()[2:4])


def _peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _RSS_UNITS_A_MEGABYTE
