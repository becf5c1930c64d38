"""Filling one piece of a table, by the steps that fill a table in memory."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gapweave.core import interpolation
from gapweave.core.geometry import Neighbours
from gapweave.core.panel import Floats, Indices, Mask
from gapweave.distributed.chunk import Chunk, numbering_rows_within
from gapweave.distributed.counts import PieceCounts
from gapweave.distributed.reassembly import Reassembly
from gapweave.distributed.shared_totals import reported, shared_cells, with_shares
from gapweave.distributed.stretches import Stretch
from gapweave.methods.simple import Linear, Locf
from gapweave.pipeline.filling import Fill
from gapweave.pipeline.fitted import Fitted
from gapweave.pipeline.known_totals import KnownTotals
from gapweave.pipeline.output import Output
from gapweave.pipeline.prediction import Prediction
from gapweave.tables import writing
from gapweave.tables.long_table import LongTable, as_given
from gapweave.tables.options import is_table_of_totals
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.wanted import wanted_cells

_STRAIGHT_LINE_NOTE = (
    "Where two stretches of the series meet in a gap of a register, that gap was filled by a straight line, so that "
    "the register never falls."
)


def fill_piece(
    fitted: Fitted, reassembly: Reassembly, stretch: Stretch, before: Chunk | None, core: Chunk, after: Chunk | None
) -> tuple[Chunk, PieceCounts]:
    """Fill the rows of ``core``, with the chunks ``before`` and ``after`` it as context.

    The result also holds the rows that were inserted in the stretch. Each row is tagged with the partition that it
    returns to, and with which of its cells were ``filled``.
    """
    if np.isnan(core.tick).all():
        unfilled = np.zeros((len(core), len(fitted.schema.own_templates)), dtype=bool)
        untimed = core.tagged(shift=np.zeros(len(core)), filled=unfilled)
        return reassembly.routed(untimed), PieceCounts.of_untimed(core, fitted)

    chunk, parsed = _with_context(fitted, stretch, before, core, after)
    side = _sides(stretch, chunk, parsed)
    own = side == 0
    cells, skipped = wanted_cells(parsed, fitted.options)
    fill = with_shares(fitted.predict(parsed, Fill((cells & own[:, None], skipped))), stretch.shares, side)
    output = Output(fitted, parsed, _with_straight_shared_gaps(fill, own))
    given, (data, _) = as_given(parsed), output.written
    rows, was_filled = _given_rows(output)
    # A row in a skipped hour is not in the timeline, but may be in the context that a neighbouring piece lent.
    lent = np.append((chunk.tick < stretch.start) | (chunk.tick >= stretch.stop), False)[rows.source]
    is_own = _sides(stretch, chunk, given) == 0
    kept = np.flatnonzero(np.where(rows.place < 0, ~lent, is_own[rows.place]))
    rows = writing.Rows(rows.source[kept], rows.place[kept])
    tags = _places(chunk, given, rows) | {"filled": was_filled[kept]}
    filled = Chunk(data if len(kept) == len(data) else data.iloc[kept], tags)
    counted = kept if given is parsed else np.flatnonzero(own[output.rows.place])
    absent = int((is_own & given.timeline.expected & (given.timeline.source < 0)).sum())
    return reassembly.routed(filled), PieceCounts.of(output, own, counted, len(kept), absent)


def _given_rows(output: Output) -> tuple[writing.Rows, Mask]:
    """Return the rows of the user's own table, and (row, column of readings) which of their cells were filled."""
    parsed, was_filled = output.parsed, output.written[1]
    if not isinstance(table := parsed.table, LongTable):
        return output.rows, np.column_stack(was_filled)[:, ~parsed.is_driver]
    marks = np.zeros((len(output.rows.source), len(table.columns)), dtype=bool)
    marks[:, [each.position for each in parsed.value_columns]] = np.column_stack(was_filled)
    positions = [each.position for each in table.given.value_columns]
    return writing.Rows.of(table.given, output.fitted.options.insert_rows), table.melted_marks(marks)[:, positions]


def _places(chunk: Chunk, parsed: ParsedTable, rows: writing.Rows) -> dict[str, np.ndarray]:
    """Return the tags that say where these rows belong. An inserted row takes those of a row beside it."""
    (follows, elapsed), inserted = _following(parsed), rows.source < 0
    beside = np.where(inserted, follows[rows.place], rows.source)
    # If the table runs backwards in time, an inserted row goes above the row that precedes it in time.
    later = _next_present(parsed, rows.place[inserted])
    shift = np.zeros(len(inserted))
    shift[inserted] = elapsed[rows.place[inserted]] * np.sign(later - beside[inserted])
    tags = {name: chunk.tags[name][beside] for name in ("position", "group", "variable")}
    return tags | {"tick": chunk.tick[beside] + np.abs(shift), "shift": shift}


def report_on_totals(
    fitted: Fitted, stretch: Stretch, before: Chunk | None, core: Chunk, after: Chunk | None
) -> pd.DataFrame:
    """Describe the piece's part of the known totals that it shares with other pieces."""
    if np.isnan(core.tick).all():
        return pd.DataFrame()
    chunk, parsed = _with_context(fitted, stretch, before, core, after)
    side = _sides(stretch, chunk, parsed)
    known = KnownTotals.of(parsed, fitted.kinds_in(parsed), fitted.options.totals)
    # Without insert_rows the absent rows are not wanted, but they have their part of a total.
    every_row = replace(fitted, options=replace(fitted.options, insert_rows=True))
    fill = every_row.predict(parsed, Fill((shared_cells(known, side, parsed.panel.columns), {})))
    estimates = fill.problem.on_timeline(fill.estimates)
    return pd.concat([reported(parsed, totals, estimates, side) for totals in fill.problem.totals.each])


def has_totals(fitted: Fitted) -> bool:
    return _sums_rows(fitted) or any(kind.by_increments for kind in fitted.kinds)


def _sums_rows(fitted: Fitted) -> bool:
    """Whether readings are added up, so that it matters where the rows before a distant anchor are left out."""
    return is_table_of_totals(fitted.options.totals) or any(kind.intervals for kind in fitted.kinds)


def _with_context(
    fitted: Fitted, stretch: Stretch, before: Chunk | None, core: Chunk, after: Chunk | None
) -> tuple[Chunk, ParsedTable]:
    first, last = before.tick.min() if before else -np.inf, after.tick.max() if after else np.inf
    anchors = [each[(each.tick < first) | (each.tick > last)] for each in stretch.anchors]
    chunk = Chunk.joined(core, *(each for each in (before, after, *anchors) if each)).in_order()
    with numbering_rows_within("a piece"):
        parsed = fitted.read(chunk.excerpt(first, last))
    if any(anchors) and isinstance(fitted.method, Linear | Locf) and not _sums_rows(fitted):
        # These methods use the ends of a gap at any distance. Other methods see a distant anchor as a separate series.
        parsed = replace(parsed, timeline=replace(parsed.timeline, stretches=parsed.timeline.offsets))
    return chunk, parsed


def _sides(stretch: Stretch, chunk: Chunk, parsed: ParsedTable) -> Floats:
    """Return -1, 0 or 1 for the rows of the timeline before, in and after the stretch, and NaN for no time."""
    if isinstance(table := parsed.table, LongTable):
        sides = np.empty(parsed.panel.rows)
        sides[table.pivot.row] = _sides(stretch, chunk, table.given)
        return sides
    follows, elapsed = _following(parsed)
    ticks = chunk.tick[follows] + elapsed
    return np.where(np.isnan(ticks), np.nan, 1.0 * (ticks >= stretch.stop) - (ticks < stretch.start))


def _following(parsed: ParsedTable) -> tuple[Indices, Floats]:
    """Return, for each row of the timeline, the table's last row at or before it and the ticks since that row."""
    timeline = parsed.timeline
    absent, copies = timeline.source < 0, np.zeros(len(timeline.source) + 1, dtype=np.int64)
    np.maximum.at(copies, parsed.place, np.arange(parsed.table.rows))
    follows = copies[np.maximum.accumulate(np.where(absent, 0, np.arange(len(absent))))]
    elapsed = np.zeros(len(absent))
    # An hour that the clocks skipped has no offset. It is not inserted, and so may belong to no piece.
    elapsed[absent] = timeline.absent_times.wall - timeline.absent_times.offset - parsed.clock.ticks[follows[absent]]
    return follows, elapsed


def _next_present(parsed: ParsedTable, places: Indices) -> Indices:
    present = np.flatnonzero(parsed.timeline.source >= 0)
    return parsed.timeline.source[present[np.searchsorted(present, places)]]


def _with_straight_shared_gaps(fill: Prediction, own: Mask) -> Prediction:
    """Fill by straight lines the gaps that reach into another piece, of registers whose level is modelled.

    Two pieces would otherwise fill their halves separately, and the total could fall where they meet.
    """
    registers = np.array([kind.cumulative and not kind.by_increments for kind in fill.kinds])
    if own.all() or not registers.any():
        return fill
    panel = fill.parsed.panel
    near, others = Neighbours.of(panel), np.append(0, np.cumsum(~own))
    start = np.where(near.before < 0, panel.offsets[panel.group_of_row, None], near.before + 1)
    stop = np.where(near.after < 0, panel.offsets[panel.group_of_row + 1, None], near.after)
    shared = fill.filled & registers & (others[stop] > others[start])
    if not shared.any():
        return fill
    lines = fill.problem.decoded(interpolation.linear(fill.problem.encoded, np.nan))
    values = np.where(shared & ~np.isnan(lines), lines, fill.values)
    return replace(fill, values=values, notes=[*fill.notes, _STRAIGHT_LINE_NOTE])
