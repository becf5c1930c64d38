"""Cutting a column into windows of bounded length, in batches that share their times."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gapweave.core.panel import Floats, Indices, Mask, Panel

# The work on a window grows with the cube of its rows. These hold sixteen years of months.
WINDOW_ROWS, _CONTEXT_ROWS = 192, 48
_PADDED_MULTIPLE = 8
_PART_CELLS = 1_000_000


@dataclass(frozen=True)
class Windows:
    """A batch of stretches of one column, whose rows lie at the same times from their first.

    Attributes:
        times: (place,) the times, from any origin.
        rows: (window, place) the row of the panel, or -1 where the window is padded.
        values: (window, place) NaN where missing or padded. Every window has a reading.
        wanted: (window, place) the missing cells that this window, and no other, predicts.
    """

    times: Floats
    rows: Indices
    values: Floats
    wanted: Mask

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Indices | Mask) -> "Windows":
        return Windows(self.times, self.rows[chosen], self.values[chosen], self.wanted[chosen])

    def without_empty_places(self) -> "Windows":
        kept = ~np.isnan(self.values).all(axis=0)
        return Windows(self.times[kept], self.rows[:, kept], self.values[:, kept], self.wanted[:, kept])

    def by_gap_count(self, sets: int) -> list["Windows"]:
        """Split into parts whose windows have equally many gaps, and whose arrays for so many sets stay small."""
        counts, parts = np.isnan(self.values).sum(axis=1), []
        for count in np.unique(counts):
            alike = np.flatnonzero(counts == count)
            most = max(_PART_CELLS // (len(self.times) ** 2 + sets * count**2), 1)
            parts += [self[alike[start : start + most]] for start in range(0, len(alike), most)]
        return parts


def windows_of(panel: Panel) -> list[Windows]:
    """Cut a panel of one column into windows that serve every row of the groups that have a reading."""
    values = np.append(panel.values, np.nan)
    observed, regular = ~np.isnan(values), panel.regular
    multiple = _PADDED_MULTIPLE if np.ptp(panel.sizes) else 1
    by_times = defaultdict(list)
    for group in panel.spans():
        for rows, start, stop in _cuts(group, observed):
            if regular:
                # Empty rows change no result, and let groups of nearly the same length share their matrices.
                padding = np.arange(1.0, -len(rows) % multiple + 1)
                times = np.concatenate([rows, rows[-1] + padding]) - rows[0]
                rows = np.concatenate([rows, np.full(len(padding), -1)])
            else:
                times = panel.times[rows] - panel.times[rows[0]]
            by_times[times.tobytes()].append((rows, start, stop))
    batches = []
    for times_key, cuts in by_times.items():
        rows, starts, stops = map(np.array, zip(*cuts, strict=True))
        wanted = (rows >= starts[:, None]) & (rows < stops[:, None]) & ~observed[rows]
        batches.append(Windows(np.frombuffer(times_key), rows, values[rows], wanted))
    return batches


def _cuts(group: slice, observed: Mask) -> Iterator[tuple[Indices, int, int]]:
    """Yield the rows of each window of a group, and the start and stop of the rows that it serves."""
    readings = group.start + np.flatnonzero(observed[group])
    if not len(readings):
        return
    if group.stop - group.start <= WINDOW_ROWS:
        yield np.arange(group.start, group.stop), group.start, group.stop
        return
    # Cutting from the end gives a forecast the longest past.
    stop = group.stop
    while stop > group.start:
        first = max(min(stop + _CONTEXT_ROWS, group.stop) - WINDOW_ROWS, group.start)
        start, last = first if first == group.start else first + _CONTEXT_ROWS, first + WINDOW_ROWS
        low, before, after, high = np.searchsorted(readings, [first, start, stop, last])
        if np.diff(readings[low:high], prepend=first, append=last).max() <= _CONTEXT_ROWS:
            yield np.arange(first, last), start, stop
        else:
            # The adjacent rows may lie in a long gap, so the context is the nearest readings, however far off.
            earlier, later = readings[:before][-WINDOW_ROWS // 2 :], readings[after:][: WINDOW_ROWS // 2]
            yield np.concatenate([earlier, np.arange(start, stop), later]), start, stop
        stop = start
