"""The command line. No numerical library is imported until a command runs, so that ``--help`` is quick."""

import signal
import sys
from contextlib import suppress

__all__ = ["main"]

INTERRUPTED = 128 + signal.SIGINT
"""The exit status after Ctrl-C or another request to stop."""


def main() -> None:
    """Run the program. Every request to stop is handled like Ctrl-C, so that no partial file stays behind."""
    received: list[int] = []

    def interrupt(number: int, frame: object) -> None:
        received.append(number)
        # A terminal that closes sends its signal twice, and the second must not break off the cleaning up.
        if len(received) == 1 or number == signal.SIGINT:
            raise KeyboardInterrupt

    try:
        for name in "SIGINT", "SIGTERM", "SIGHUP":
            # Windows has no SIGHUP, and under nohup it is to stay ignored.
            if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, interrupt)
        from gapweave.cli.app import app

        app(prog_name="gapweave")
    except (KeyboardInterrupt, Exception):
        # A compiled library that is interrupted while it loads raises an error of its own.
        if not received:
            raise
        with suppress(OSError):
            print("Interrupted.", file=sys.stderr)
        sys.exit(INTERRUPTED)
