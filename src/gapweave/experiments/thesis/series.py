"""The series to study. The chapter names none of its four, so ours are stand-ins."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gapweave.core.errors import DataError
from gapweave.core.panel import Floats, Panel
from gapweave.io import formats
from gapweave.io.options import ReadOptions
from gapweave.tables.options import Options
from gapweave.tables.parsing import read

_STAND_INS = {
    "sunspots-yearly.csv": "Yearly sunspots",
    "river-level.csv": "Daily river level (stand-in)",
    "air-temperature.csv": "Daily air temperature (stand-in)",
}
_FEWEST_VALUES = 100
_MARKUP = re.compile(r"[\\`*_\[\]<>|&#~]")


@dataclass(frozen=True)
class Study:
    """One column on a regular grid, which may have gaps of its own. Its title is Markdown."""

    title: str
    series: Panel


def mackey_glass(rows: int = 1200, dropped: int = 500) -> Floats:
    """Integrate the Mackey-Glass equation with delay 17 and history 1.2 by Euler steps of 0.1, sampling every 1.0."""
    delay, path = 170, [1.2] * 171
    for _ in range(10 * (dropped + rows - 1)):
        now, then = path[-1], path[-1 - delay]
        path.append(now + 0.1 * (0.2 * then / (1 + then**10) - 0.1 * now))
    return np.array(path[delay + 10 * dropped :: 10])


def standard(folder: Path | None, tell: Callable[[str], None]) -> list[Study]:
    """Return Mackey-Glass, and those of the three recorded series found in the folder or its subfolder ``thesis``."""
    studies = [Study("Mackey-Glass", Panel.of_series(mackey_glass()))]
    for name, title in _STAND_INS.items():
        if path := folder and next(filter(Path.is_file, (folder / name, folder / "thesis" / name)), None):
            studies.append(replace(own([path], tell)[0], title=title))
        else:
            tell(f"Skipped {name}. To study it, name the folder that holds it with --data.")
    return studies


def own(paths: Sequence[Path], tell: Callable[[str], None]) -> list[Study]:
    """Read the files as ``gapweave fill`` does, and return each numeric column that has enough values to study."""
    studies = []
    for path in paths:
        parsed = read(formats.read(path, ReadOptions()).frame, Options())
        panel = parsed.panel
        if parsed.timeline.grid is None or not panel.regular:
            raise DataError(f"The times in {path.name} are irregular, and the chapter's methods need a regular grid.")
        usable = panel.varies & (panel.observed.sum(axis=0) >= _FEWEST_VALUES)
        if not usable.any():
            raise DataError(f"{path.name} has no column to study: one of at least {_FEWEST_VALUES} values that vary.")
        for at in range(panel.columns):
            title = " ".join(f"{path.name}, {parsed.label(at)}".split())
            if usable[at]:
                studies.append(Study(_MARKUP.sub(r"\\\g<0>", title), panel.with_values(panel.values[:, [at]])))
            else:
                tell(f"Skipped {title}: it is constant, or has fewer than {_FEWEST_VALUES} values.")
    return studies
