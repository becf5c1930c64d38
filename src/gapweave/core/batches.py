"""The batches in which a causal model sees a panel. They are of bounded size, and hold the rows that a grid lacks."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gapweave.core.errors import DataError
from gapweave.core.panel import Indices, Panel
from gapweave.core.past import Past

_BATCH_CELLS, _FEWEST_BATCH_ROWS = 30_000, 512
_SERIES_AT_ONCE = 2048
# By then a model has forgotten all that it saw, so a longer silence need cost no more.
_MOST_ABSENT_ROWS = 5000


class Batch(NamedTuple):
    """Some rows with their past. They hold these ``rows`` of the whole panel, in these ``places`` among their own."""

    panel: Panel
    past: Past
    rows: slice
    places: Indices | slice


def continuing(panel: Panel, past: Past, on_grid: bool) -> Iterator[Batch]:
    """Cut a panel into batches. With ``on_grid``, empty rows stand for the steps that the times skip."""
    latest = past.remembered("time", initial=np.nan)
    elapsed = panel.times - past.previous(latest, panel.times)
    if (elapsed <= 0).any():
        raise DataError("Causal filling needs each group's rows in order of time, and later than those already seen.")
    past.hold_last(latest, panel.times)

    steps = np.fmin(np.fmax(np.rint(elapsed), 1), _MOST_ABSENT_ROWS + 1 if on_grid else 1).astype(np.intp)
    size = max(_BATCH_CELLS // panel.columns, _FEWEST_BATCH_ROWS)
    if steps.sum() == panel.rows <= size:
        whole = Panel(panel.values.copy(), panel.times.copy(), panel.offsets, panel.calendar)
        yield Batch(whole, past, slice(0, panel.rows), slice(None))
        return
    ends = np.append(0, np.cumsum(steps))
    place, offsets = ends[1:] - 1, ends[panel.offsets]
    for start in range(0, ends[-1], size):
        stop = min(start + size, ends[-1])
        places = np.arange(start, stop)
        following = place.searchsorted(places)
        rows = slice(*place.searchsorted([start, stop]))
        values = np.full((len(places), panel.columns), np.nan)
        values[place[rows] - start] = panel.values[rows]
        low, high = offsets.searchsorted([start + 1, stop])
        times = panel.times[following] - (place[following] - places)
        part = Panel(values, times, np.concatenate([[0], offsets[low:high] - start, [len(places)]]), panel.calendar)
        yield Batch(part, Past(part.offsets, past.stream, past.slots[low - 1 : high]), rows, place[rows] - start)


def from_the_start(panel: Panel, on_grid: bool) -> Iterator[Batch]:
    """Do the same for groups with no past. They start a few at a time, since a state may be larger than its rows."""
    edges = np.union1d(panel.offsets[:: max(_SERIES_AT_ONCE // panel.columns, 1)], [panel.rows]).tolist()
    for start, stop in pairwise(edges):
        part = panel.stretch(slice(start, stop))
        for batch in continuing(part, Past.fresh(part), on_grid):
            yield batch._replace(rows=slice(start + batch.rows.start, start + batch.rows.stop))
