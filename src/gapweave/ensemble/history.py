"""Summaries of the rows so far, as array operations on a batch. Each keeps its own named part of the stream."""

from collections.abc import Sequence

import numpy as np

from gapweave.core.panel import Floats, Indices, Mask
from gapweave.core.stream import Batch
from gapweave.ensemble import recurrences

_ROWS_BETWEEN_REFITS = 16
# Before its first reading, a column counts as being this far into a gap.
_NEVER_SEEN = 1000


class History:
    """Looks back from each row of a batch. Values are (row, column) arrays in C order.

    Attributes:
        elapsed: The time from the row before to each row, and 1 at the start of a group.
        last: Each column's latest reading, or 0.
        seen: 1 once there is one.
        since: The time since it.
    """

    def __init__(self, batch: Batch) -> None:
        self.batch, self.panel, self.observed = batch, batch.panel, batch.panel.observed
        self._groups = batch.panel.offsets, batch.slots
        elapsed = self.panel.times - self.earlier("clock", self.panel.times[:, None], np.array([1])).ravel()
        self.elapsed = np.where(elapsed > 0, elapsed, 1.0)
        times = self.panel.times[:, None] + np.zeros(self.panel.columns)
        self.last, self.seen, then = self.at_last_reading("reading", [self.panel.values, self.observed, times])
        self.since = np.where(self.seen, times - then, _NEVER_SEEN)

    def means(
        self, name: str, values: Floats, spans: tuple[float, ...], period: int = 1, prior_weight: float = 1e-3
    ) -> Floats:
        """(span, row, column) exponential means up to each row, passing over NaN, and fading to 0 far from any value.

        With a ``period``, they are of the rows at the same phase, and the spans count seasons.
        """
        state = self.batch.remembered(name, period, len(spans), 2, values.shape[1])
        keep = np.exp(self.elapsed[:, None] / np.negative(spans))
        return recurrences.fading_means(state, values, keep, self.panel.times, prior_weight, *self._groups)

    def at_last_reading(self, name: str, parts: Sequence[Floats | Mask]) -> Floats:
        """(part, row, column) each array as it was at the column's latest observed cell, and 0 before the first."""
        state = self.batch.remembered(name, len(parts), self.panel.columns)
        values = np.array(parts, dtype=float).reshape(len(parts), *self.observed.shape)
        return recurrences.carried(state, values, self.observed, *self._groups)

    def running_total(self, name: str, values: Floats) -> Floats:
        return recurrences.accumulated(self.batch.remembered(name, values.shape[1]), values, *self._groups)

    def earlier(self, name: str, values: Floats, lags: Indices, initial: float = np.nan) -> Floats:
        """(row, lag, column) the values so many rows before. The lags rise."""
        ring = self.batch.remembered(name, int(lags[-1]), values.shape[1], initial=initial)
        counts = self.batch.remembered(f"{name} rows")
        return recurrences.delayed(ring, counts, values, lags, *self._groups)

    def explained(self, name: str, values: Floats, prior: Floats, span: float) -> Floats:
        """Each cell by regression on the rest of its row, learned from a ``prior`` scatter and the latest rows."""
        state = [self.batch.remembered(f"{name} {part}", *prior.shape) for part in ("scatter", "slopes")]
        counts = self.batch.remembered(f"{name} rows")
        return recurrences.locally_explained(
            state[0], state[1], counts, values, prior, 1 - 1 / span, _ROWS_BETWEEN_REFITS, *self._groups
        )
