"""Messages and progress, on standard error."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gapweave.core.progress import listening
from gapweave.core.text import printable

_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_LOG_LINES = 10.0
_BAR_WIDTH = 24


def tabulate(rows: Sequence[Sequence[str]], text_columns: int = 1) -> str:
    """Lay out rows in aligned columns. The first ``text_columns`` are aligned left, and the others right."""
    cells = [[printable(cell).replace("\n", " ") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    aligns = ["<" if at < text_columns else ">" for at in range(len(widths))]
    lines = ("  ".join(map("{:{}{}}".format, row, aligns, widths)).rstrip() for row in cells)
    return "\n".join(lines)


class _Progress:
    """Shows progress as a bar that is redrawn in a terminal, or as an occasional plain line in a log."""

    def __init__(self) -> None:
        self.drawn = 0
        self.due = 0.0

    def start(self) -> None:
        self.due = time.monotonic() + (_QUIET_SECONDS if sys.stderr.isatty() else _SECONDS_BETWEEN_LOG_LINES)

    def show(self, stage: str, done: int, total: int) -> None:
        if done >= total:
            self.clear()
        elif time.monotonic() >= self.due:
            if sys.stderr.isatty():
                line = f"{printable(stage)} [{'#' * (_BAR_WIDTH * done // total):{_BAR_WIDTH}}] {done}/{total}"
                print(f"\r{line:{self.drawn}}", end="", file=sys.stderr, flush=True)
                self.drawn = len(line)
            else:
                say(f"{stage}: {done} of {total}")
                self.start()

    def clear(self) -> None:
        if self.drawn:
            print(f"\r{'':{self.drawn}}\r", end="", file=sys.stderr, flush=True)
            self.drawn = 0


_progress = _Progress()


@contextmanager
def showing_progress() -> Iterator[None]:
    _progress.start()
    try:
        with listening(_progress.show):
            yield
    finally:
        _progress.clear()


def say(*lines: str) -> None:
    _progress.clear()
    for line in lines:
        print(printable(line), file=sys.stderr)
