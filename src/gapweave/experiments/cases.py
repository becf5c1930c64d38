"""The test cases: a series with gaps, and the true values of some of them."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from gapweave.core.calendar import Calendar
from gapweave.core.geometry import Runs
from gapweave.core.panel import Floats, Mask, Panel
from gapweave.experiments import datasets

_HOURS_SINCE_1970 = Calendar(periods=(24.0, 168.0, 8766.0), knots=np.array([[0.0, 24.0], [0.0, 1.0]]))
_MASK_SEED = 0


@dataclass(frozen=True)
class Case:
    """The panel that a method fills, and the hidden values that its fills are scored against.

    Attributes:
        truth: The values of the scored cells, in the order of ``panel.values[scored]``.
        window: The number of rows that the authors' networks read at once.
        caveat: A warning to print beside any figure from this data, such as "reconstructed".
    """

    panel: Panel
    scored: Mask
    truth: Floats
    window: int = 24
    caveat: str = ""

    @cached_property
    def digest(self) -> str:
        """A hash of the data and gaps. It is taken in single precision, since parsers may differ in the last digit."""
        known = np.nan_to_num(self.panel.values), self.truth, self.scored, self.panel.offsets
        return hashlib.sha256(b"".join(part.astype(np.float32).tobytes() for part in known)).hexdigest()


def short_gaps(shape: tuple[int, ...], rng: np.random.Generator) -> Mask:
    """Hide each cell with probability 0.2, except any that would be the ninth of a run."""
    hidden = rng.random(shape) < 0.2
    runs = Runs.of(hidden, np.array([0, shape[0]]))
    place_in_run = np.arange(shape[0])[:, None] - runs.paint(runs.start, shape)
    return hidden & (place_in_run % 9 != 8)


def uniform_gaps(shape: tuple[int, ...], rng: np.random.Generator) -> Mask:
    """Hide a fifth of each column, in runs whose lengths are uniform from 1 to 8."""
    return np.column_stack([_separate_runs(shape[0], 0.2, 1, 8, rng) for _ in range(shape[1])])


def long_gaps(shape: tuple[int, ...], rng: np.random.Generator) -> Mask:
    """Hide a tenth of each column in runs of 50 to 80, and then scattered cells apart from those, up to a fifth."""
    hidden = np.column_stack([_separate_runs(shape[0], 0.1, 50, 80, rng) for _ in range(shape[1])])
    for column in hidden.T:
        free = np.flatnonzero(np.convolve(column, np.ones(3), mode="same") == 0)
        column[rng.choice(free, max(shape[0] // 5 - column.sum(), 0), replace=False)] = True
    return hidden


def _separate_runs(rows: int, share: float, shortest: int, longest: int, rng: np.random.Generator) -> Mask:
    """Mark runs of uniformly distributed length that do not touch, and that together just cover this share of rows."""
    lengths = rng.integers(shortest, longest + 1, size=rows)
    lengths = lengths[: np.searchsorted(np.cumsum(lengths), share * rows) + 1]
    if rows - lengths.sum() + 1 < len(lengths):
        return np.zeros(rows, dtype=bool)
    visible_before = np.sort(rng.choice(rows - lengths.sum() + 1, len(lengths), replace=False))
    stop = visible_before + np.cumsum(lengths)
    return Runs(np.zeros_like(stop), stop - lengths, stop).paint(np.ones_like(stop), (rows, 1))[:, 0] > 0


def lorenz96(rows: int = 200, variables: int = 5, forcing: float = 8.0) -> Floats:
    """Integrate the Lorenz-96 system from near its equilibrium by Runge-Kutta steps of 0.005, sampling every 0.05."""

    def slope(x: Floats) -> Floats:
        return (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + forcing

    # The system is chaotic, so an adaptive solver would give another series on every version of its library.
    step, x = 0.005, np.full(variables, forcing)
    x[0] += 0.01
    path = []
    for _ in range(10 * rows):
        path.append(x)
        k1 = slope(x)
        k2 = slope(x + step / 2 * k1)
        k3 = slope(x + step / 2 * k2)
        x = x + step / 6 * (k1 + 2 * k2 + 2 * k3 + slope(x + step * k3))
    return np.array(path[::10])


def hiding(complete: Panel, hidden: Mask, window: int = 24, caveat: str = "") -> Case:
    scored = hidden & complete.observed
    return Case(complete.hiding(hidden), scored, complete.values[scored], window, caveat)


def _hourly(table: pd.DataFrame) -> Panel:
    hours = (table.index - pd.Timestamp(0)) / pd.Timedelta(hours=1)
    return Panel.of_series(table.to_numpy(), hours.to_numpy(), _HOURS_SINCE_1970)


def _air_quality(folder: Path | None) -> Case:
    gappy, truth = datasets.air_quality(folder)
    scored = gappy.isna().to_numpy() & truth.notna().to_numpy()
    return Case(_hourly(gappy), scored, truth.to_numpy()[scored], 36, gappy.attrs["caveat"] or truth.attrs["caveat"])


def _activity(share: float, folder: Path | None) -> Case:
    table = datasets.activity(folder)
    series = table.groupby(["sequence", "tag"])[["x", "y", "z"]]
    panel = Panel.joined([Panel.of_series(rows.to_numpy()) for _, rows in series])
    hidden = np.random.default_rng(_MASK_SEED).random(panel.values.shape) < share
    return hiding(panel, hidden, 40, table.attrs["caveat"])


def _ett(gaps: Callable[[tuple[int, ...], np.random.Generator], Mask], folder: Path | None) -> Case:
    table = datasets.ett(folder)
    return hiding(_hourly(table), gaps(table.shape, np.random.default_rng(_MASK_SEED)), caveat=table.attrs["caveat"])


def _lorenz(folder: Path | None) -> Case:
    values = lorenz96()
    return hiding(Panel.of_series(values), np.random.default_rng(_MASK_SEED).random(values.shape) < 0.3)


CASES: dict[str, tuple[str, Callable[[Path | None], Case]]] = {
    "air-quality": ("Air quality", _air_quality),
    "activity-30": ("Activity 30%", partial(_activity, 0.3)),
    "activity-50": ("Activity 50%", partial(_activity, 0.5)),
    "activity-80": ("Activity 80%", partial(_activity, 0.8)),
    "ett-random": ("ETT random", partial(_ett, short_gaps)),
    "ett-long": ("ETT long", partial(_ett, long_gaps)),
    "ett-uniform": ("ETT runs of 1 to 8", partial(_ett, uniform_gaps)),
    "lorenz96": ("Lorenz-96", _lorenz),
}
"""Each case's title, and how to build it from a data folder, or from downloads if that is None."""
