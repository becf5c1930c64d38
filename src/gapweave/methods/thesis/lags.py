"""The lag matrix (Eq. 2.3), average and random selection, and the methods that complete such a matrix."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from numbers import Integral
from typing import ClassVar, Self

import numpy as np

from gapweave.core import interpolation
from gapweave.core.geometry import Runs
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.settings import require, require_whole
from gapweave.methods.thesis.base import SeriesMethod, SeriesModel

_USUAL_WINDOW = 12
_WIDEST_WINDOW = 200
_BLOCK_CELLS = 400_000


def require_window(settings: object, name: str) -> None:
    if getattr(settings, name) is not None:
        wanted = f"a whole number from 2 to {_WIDEST_WINDOW}"
        require(settings, name, Integral, wanted, lambda window: 2 <= window <= _WIDEST_WINDOW)


def window_for(panel: Panel, asked: int | None) -> int:
    """Return the window asked for, up to half of the longest group, or else 12, up to a quarter. It is at least 2."""
    rows = int(panel.sizes.max())
    return max(min(asked, rows // 2) if asked else min(_USUAL_WINDOW, rows // 4), 2)


@dataclass(frozen=True)
class Lags:
    """The rows of a series' lag matrix. No row crosses groups, and a group shorter than the window is padded with NaN.

    Attributes:
        start: For each row, the series' row that it begins with.
        stop: For each row, the end of its group.
    """

    start: Indices
    stop: Indices
    window: int

    @classmethod
    def of(cls, series: Panel, window: int) -> Self:
        stop = np.repeat(series.offsets[1:], series.sizes)
        fits = np.arange(series.rows) + window <= stop
        fits[series.offsets[:-1]] = True
        return cls(np.flatnonzero(fits), stop[fits], window)

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: slice | Indices | Mask) -> "Lags":
        return Lags(self.start[rows], self.stop[rows], self.window)

    def touching(self, marked: Mask) -> "Lags":
        """Return the rows of the matrix that contain any marked row of the series."""
        count = np.append(0, np.cumsum(marked))
        return self[count[np.minimum(self.start + self.window, self.stop)] > count[self.start]]

    def places(self) -> Indices:
        """Return the row of the series that each cell of the matrix holds, or -1 in the padding."""
        rows = self.start[:, None] + np.arange(self.window)
        return np.where(rows < self.stop[:, None], rows, -1)

    def matrix(self, values: Floats, padding: float = np.nan) -> Floats:
        places = self.places()
        return np.where(places < 0, padding, values.ravel()[places])


def average_selection(places: Indices, estimates: Floats, rows: int) -> Floats:
    """Return the mean of the estimates of each row of the series, or 0 where it has none."""
    return np.bincount(places, estimates, rows) / np.maximum(np.bincount(places, minlength=rows), 1)


def random_selection(places: Indices, estimates: Floats, rows: int, rng: np.random.Generator) -> Floats:
    """Return one of the estimates of each row of the series, chosen uniformly at random, or 0 where it has none."""
    keys, highest = rng.random(len(places)), np.zeros(rows)
    np.maximum.at(highest, places, keys)
    drawn = keys == highest[places]
    return average_selection(places[drawn], estimates[drawn], rows)


@dataclass(frozen=True)
class MatrixModel(ABC):
    """A fitted model of the rows of a lag matrix, which can complete any such matrix."""

    converged: bool
    notes: tuple[str, ...] = field(default=(), kw_only=True)

    @abstractmethod
    def complete(self, matrix: Floats, guess: Floats, rng: np.random.Generator) -> Floats:
        """Return the matrix with an estimate in place of each NaN. ``guess`` is a rough completion to start from."""


@dataclass(frozen=True)
class LagModel(SeriesModel):
    """Fills a series by completing its lag matrix and selecting among the estimates."""

    matrix_model: MatrixModel
    window: int
    selects_at_random: bool
    seed: int

    def fill_series(self, series: Panel) -> Floats:
        rng, values = np.random.default_rng(self.seed), series.values[:, 0]
        missing, lines = np.isnan(values), interpolation.linear(series)
        lags, block = Lags.of(series, self.window).touching(missing), _BLOCK_CELLS // self.window
        places: list[Indices] = [np.zeros(0, dtype=int)]
        estimates: list[Floats] = [np.zeros(0)]
        for rows in (lags[start : start + block] for start in range(0, len(lags), block)):
            matrix, place = rows.matrix(values), rows.places()
            wanted = np.isnan(matrix) & (place >= 0)
            places.append(place[wanted])
            estimates.append(self.matrix_model.complete(matrix, rows.matrix(lines, 0), rng)[wanted])
        found = np.concatenate(places), np.concatenate(estimates), series.rows
        selected = random_selection(*found, rng) if self.selects_at_random else average_selection(*found)
        return np.where(missing, selected, values)


@dataclass(frozen=True, kw_only=True)
class LagMethod(SeriesMethod):
    """A method that completes the lag matrix, and then averages or picks among each missing value's estimates."""

    takes_irregular_time: ClassVar[bool] = False
    selects_at_random: ClassVar[bool] = False

    window: int | None = None
    sample: int = 10_000
    iterations: int

    def __post_init__(self) -> None:
        require_window(self, "window")
        require_whole(self, "sample", "iterations")

    @property
    def context(self) -> int:
        return 2 * (self.window or _USUAL_WINDOW)

    @abstractmethod
    def learn(self, matrix: Floats, guess: Floats, rng: np.random.Generator) -> MatrixModel:
        """Fit a model to a matrix with NaN. ``guess`` is a rough completion to start from."""

    def fit_series(self, series: Panel, rng: np.random.Generator) -> LagModel:
        window = window_for(series, self.window)
        # A row without any value carries no information, and only slows the iterations.
        lags = Lags.of(series, window).touching(series.observed[:, 0])
        if len(lags) > self.sample:
            lags = lags[np.sort(rng.choice(len(lags), self.sample, replace=False))]
        matrix_model = self.learn(lags.matrix(series.values), lags.matrix(interpolation.linear(series), 0), rng)
        longest = Runs.of(~series.observed, series.offsets).length.max(initial=0)
        notes = matrix_model.notes
        if window < (self.window or 0):
            notes += (f"The series is too short for a window of {self.window}, so {window} was used.",)
        if not matrix_model.converged:
            notes += (f"The fit had not settled after {self.iterations:,} iterations.",)
        if longest >= 2 * window - 1:
            notes += (
                f"With a window of {window} rows, the middle of a gap of {2 * window - 1} or more sees no data. "
                "A wider window reaches further.",
            )
        return LagModel(matrix_model, window, self.selects_at_random, int(rng.integers(2**32)), notes=notes)
