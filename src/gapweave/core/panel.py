"""The one array type that methods see."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gapweave.core.calendar import UNDATED, Calendar

Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]
Indices = NDArray[np.integer[Any]]

_CELLS_AT_ONCE = 2048


def down_columns(operation: np.ufunc, cells: np.ndarray) -> np.ndarray:
    """Reduce each column of a (row, column) array to one value, by an operation whose order does not matter.

    NumPy takes one row at a time, which is slow if the rows are short. So many rows are first laid side by side.
    """
    rows, columns = cells.shape
    abreast = _CELLS_AT_ONCE // max(columns, 1)
    if abreast < 2 or rows < 2 * abreast or columns < 2 or not cells.flags.c_contiguous:
        return operation.reduce(cells)
    whole = rows - rows % abreast
    folded = operation.reduce(cells[:whole].reshape(-1, abreast * columns)).reshape(abreast, columns)
    return operation.reduce(np.concatenate([folded, cells[whole:]]))


@dataclass(frozen=True)
class Panel:
    """The data as a method sees it: groups of rows, laid end to end, that share their columns.

    A single series is a panel of one group.

    Parameters
    ----------
    values : numpy.ndarray of shape (row, column)
        The readings as float64, with NaN where they are missing.
    times : numpy.ndarray of shape (row,)
        The times as float64, in units of the usual step, and strictly increasing within a group. They count from a
        fixed origin, not from the first row, so a time has the same phase of a season in every panel.
    offsets : numpy.ndarray of shape (group + 1,)
        The first row of each group, followed by the number of rows.
    calendar : Calendar, optional
        What the times mean: the natural periods and, for dates, the local clock and the holidays.

    Examples
    --------
    >>> panel = gw.Panel(np.array([[1.0], [np.nan], [3.0]]), np.array([0.0, 1.0, 0.0]), np.array([0, 2, 3]))
    >>> panel.sizes
    array([2, 1])
    >>> panel.observed.ravel()
    array([ True, False,  True])
    """

    values: Floats
    times: Floats
    offsets: Indices
    calendar: Calendar = UNDATED

    @classmethod
    def of_series(cls, values: Floats, times: Floats | None = None, calendar: Calendar = UNDATED) -> Self:
        """One group, from a (row,) or (row, column) array."""
        rows = len(values)
        times = np.arange(rows, dtype=float) if times is None else times
        matrix = np.asarray(values, dtype=float).reshape(rows, -1)
        return cls(matrix, np.asarray(times, dtype=float), np.array([0, rows]), calendar)

    @classmethod
    def joined(cls, panels: Sequence["Panel"]) -> Self:
        """The groups of all the panels, in order."""
        sizes = np.concatenate([panel.sizes for panel in panels])
        values = np.concatenate([panel.values for panel in panels])
        times = np.concatenate([panel.times for panel in panels])
        return cls(values, times, np.append(0, np.cumsum(sizes)), panels[0].calendar)

    @property
    def rows(self) -> int:
        return self.values.shape[0]

    @property
    def columns(self) -> int:
        return self.values.shape[1]

    @property
    def observed(self) -> Mask:
        return ~np.isnan(self.values)

    @property
    def extremes(self) -> tuple[Floats, Floats]:
        """The least and the greatest reading of each column, or NaN."""
        return down_columns(np.fmin, self.values), down_columns(np.fmax, self.values)

    @property
    def varies(self) -> Mask:
        """For each column, whether it has two or more distinct readings."""
        least, greatest = self.extremes
        return greatest > least

    @property
    def sizes(self) -> Indices:
        """The number of rows in each group."""
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def group_of_row(self) -> Indices:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @property
    def regular(self) -> bool:
        """Whether the rows of every group are exactly one step apart."""
        unit_step = np.abs(np.diff(self.times) - 1) < 1e-6
        unit_step[self.offsets[1:-1] - 1] = True
        return bool(unit_step.all())

    def spans(self) -> Iterator[slice]:
        """The rows of each group."""
        return (slice(start, stop) for start, stop in pairwise(self.offsets.tolist()))

    def stretch(self, rows: slice) -> Self:
        """Consecutive rows, still divided where their groups are."""
        start, stop, _ = rows.indices(self.rows)
        offsets = np.unique(np.clip(self.offsets, start, stop)) - start
        return replace(self, values=self.values[rows], times=self.times[rows], offsets=offsets)

    def with_values(self, values: Floats) -> Self:
        """The same rows, holding other values or other columns."""
        return type(self)(values, self.times, self.offsets, self.calendar)

    def shifted(self, steps: float) -> Self:
        """The same rows and dates, with so many steps added to their times."""
        return replace(self, times=self.times + steps, calendar=self.calendar.shifted(steps))

    def hiding(self, cells: Mask) -> Self:
        return self.with_values(np.where(cells, np.nan, self.values))
