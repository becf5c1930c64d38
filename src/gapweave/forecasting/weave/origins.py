"""Standing at many moments of a series at once, and looking back from each."""

from functools import cached_property

import numpy as np

from gapweave.core.filters import Direction
from gapweave.core.panel import Floats, Indices, Panel
from gapweave.forecasting.rows import lengthened

_SINGLE_ROWS = 8
_GROWTH = 1.3


class Origins:
    """Rows from which to forecast. Arrays made here are (origin, step or feature, column), in single precision.

    Attributes:
        panel: The observations, with ``horizon`` empty rows after each group.
        values: The same with the gaps filled, and 0 in those added rows.
        row: For each origin, the first row to forecast. At least one row of its group lies before it.
        future: (origin, step) the rows to forecast.
    """

    def __init__(self, panel: Panel, values: Floats, row: Indices, horizon: int) -> None:
        self.panel, self.values, self.row, self.horizon = panel, values, row, horizon
        self.back, self.ahead = Direction.both(panel)
        self.future = row[:, None] + np.arange(horizon)

    @classmethod
    def at_ends(cls, panel: Panel, filled: Floats, horizon: int) -> "Origins":
        """One origin after the last row of each group."""
        longer = lengthened(panel, horizon)
        values = np.nan_to_num(lengthened(panel.with_values(filled), horizon).values).astype(np.float32)
        return cls(longer, values, longer.offsets[1:] - horizon, horizon)

    def moved_to(self, row: Indices) -> "Origins":
        return Origins(self.panel, self.values, row, self.horizon)

    def earlier(self, lags: Indices) -> Indices:
        """(origin, lag) the rows so far back, or else the group's first."""
        return self.row[:, None] - np.minimum(lags, self.back.room[self.row, None])

    def means(self, values: Floats, edges: Indices) -> Floats:
        """The means over the blocks of rows between consecutive ``edges``, which count back from the origin."""
        return self._means(values, edges[:-1], edges[1:])

    def latest_means(self, values: Floats, spans: tuple[int, ...]) -> dict[int, Floats]:
        """For each span, the mean of so many of the latest rows."""
        means = self._means(values, np.zeros(len(spans), int), np.array(spans))
        return {span: means[:, [place]] for place, span in enumerate(spans)}

    def window(self, values: Floats, reach: int) -> Floats:
        """The latest rows one by one, and before them the means of ever longer blocks."""
        edges = [0, 1]
        while edges[-1] < reach:
            edges.append(edges[-1] + 1 if edges[-1] < _SINGLE_ROWS else round(edges[-1] * _GROWTH))
        return self.means(values, np.array(edges))

    @cached_property
    def last(self) -> Floats:
        return self.values[self.row - 1, None]

    def _means(self, values: Floats, near: Indices, far: Indices) -> Floats:
        # A block that lies before its group's start is that group's first row.
        late, early = self.earlier(near + 1) + 1, self.earlier(far)
        totals = np.cumsum(np.pad(values, ((1, 0), (0, 0))), axis=0, dtype=float)
        return ((totals[late] - totals[early]) / (late - early)[..., None]).astype(np.float32)
