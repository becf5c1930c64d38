"""Filling one piece of a table, by the steps that fill a table in memory."""

from dataclasses import replace

import numpy as np

from gapweave.core import interpolation
from gapweave.core.geometry import Neighbours
from gapweave.core.panel import Floats, Indices, Mask
from gapweave.fitted import Applied, Fitted
from gapweave.frames import kinds, writing
from gapweave.frames.reading import Reading
from gapweave.frames.wanted import wanted_cells
from gapweave.methods.simple import Linear, Locf
from gapweave.partitioned.parcel import Parcel, numbering_rows_within
from gapweave.partitioned.returns import Homes
from gapweave.partitioned.stretches import Stretch
from gapweave.partitioned.tally import Tally

_STRAIGHTENED = (
    "Where two stretches of the series meet in a gap of a register, that gap was filled by a straight line, so that "
    "the register never falls."
)


def fill_piece(
    fitted: Fitted, homes: Homes, stretch: Stretch, before: Parcel | None, core: Parcel, after: Parcel | None
) -> tuple[Parcel, Tally]:
    """The rows of the ``core`` and any inserted in its stretch, addressed home and tagged with what was ``filled``."""
    if np.isnan(core.tick).all():
        unfilled = np.zeros((len(core), len(fitted.kinds)), dtype=bool)
        return homes.addressed(core.tagged(shift=np.zeros(len(core)), filled=unfilled)), Tally.of_untimed(core, fitted)

    first, last = before.tick.min() if before else -np.inf, after.tick.max() if after else np.inf
    anchors = [each[(each.tick < first) | (each.tick > last)] for each in stretch.anchors]
    parcel = Parcel.joined(core, *(each for each in (before, after, *anchors) if each)).in_order()
    with numbering_rows_within("a piece"):
        reading = fitted.read(parcel.excerpt(first, last))
    if any(anchors) and isinstance(fitted.method, Linear | Locf):
        # These draw on the ends of a gap however far off they are. To the others, an anchor is a series by itself.
        reading = replace(reading, timeline=replace(reading.timeline, stretches=reading.timeline.offsets))

    follows, elapsed = _following(reading)
    ticks = parcel.tick[follows] + elapsed
    own = (stretch.start <= ticks) & (ticks < stretch.stop)
    cells, spared = wanted_cells(reading, fitted.options)
    applied = _joining_up(fitted.apply(reading, (cells & own[:, None], spared)), own)
    kept = np.flatnonzero(np.append(own, True)[applied.rows.place])
    rows = writing.Rows(applied.rows.source[kept], applied.rows.place[kept])
    data, was_filled = applied.written[0], [each[kept] for each in applied.written[1]]

    inserted = rows.source < 0
    beside = np.where(inserted, follows[rows.place], rows.source)
    # Where time runs up the table, an inserted row goes above the row that it follows.
    later = _next_present(reading, rows.place[inserted])
    shift = np.zeros(len(kept))
    shift[inserted] = elapsed[rows.place[inserted]] * np.sign(later - beside[inserted])
    tags = {
        "position": parcel.position[beside],
        "group": parcel.group[beside],
        "tick": parcel.tick[beside] + np.abs(shift),
        "shift": shift,
        "filled": np.column_stack(was_filled),
    }
    filled = Parcel(data if len(kept) == len(data) else data.iloc[kept], tags)
    return homes.addressed(filled), Tally.of(applied, own, rows, was_filled)


def _following(reading: Reading) -> tuple[Indices, Floats]:
    """For each row of the timeline: the table's row at or last before it, and the ticks since that."""
    timeline = reading.timeline
    absent, copies = timeline.source < 0, np.zeros(len(timeline.source) + 1, dtype=np.int64)
    np.maximum.at(copies, reading.place, np.arange(reading.table.rows))
    follows = copies[np.maximum.accumulate(np.where(absent, 0, np.arange(len(absent))))]
    elapsed = np.zeros(len(absent))
    # An hour that the clocks skipped has no offset. It is not inserted, and so may belong to no piece.
    elapsed[absent] = timeline.absent_times.wall - timeline.absent_times.offset - reading.clock.ticks[follows[absent]]
    return follows, elapsed


def _next_present(reading: Reading, places: Indices) -> Indices:
    present = np.flatnonzero(reading.timeline.source >= 0)
    return reading.timeline.source[present[np.searchsorted(present, places)]]


def _joining_up(applied: Applied, own: Mask) -> Applied:
    """Straight lines in those gaps of registers that another piece shares, whose fills would not join up with these."""
    registers = np.array([kind.cumulative for kind in applied.kinds])
    if own.all() or not registers.any():
        return applied
    panel, filling = applied.reading.panel, applied.filling
    near, others = Neighbours.of(panel), np.append(0, np.cumsum(~own))
    start = np.where(near.before < 0, panel.offsets[panel.group_of_row, None], near.before + 1)
    stop = np.where(near.after < 0, panel.offsets[panel.group_of_row + 1, None], near.after)
    shared = applied.filled & registers & (others[stop] > others[start])
    if not shared.any():
        return applied
    lines = filling.decoded(interpolation.linear(kinds.encoded(panel, applied.kinds), np.nan), applied.kinds)
    values = np.where(shared & ~np.isnan(lines), lines, filling.values)
    return replace(applied, filling=replace(filling, values=values, notes=[*filling.notes, _STRAIGHTENED]))
