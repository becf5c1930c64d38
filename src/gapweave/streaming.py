"""Causal fills of a table. Every step looks only back, and carries what it needs from one batch to the next."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from gapweave.core.errors import DataError
from gapweave.core.panel import Floats, Mask, Panel
from gapweave.filling import Assessor, Filling, Job, surprise_notes
from gapweave.frames import causal_kinds, kinds
from gapweave.frames.grouping import LINKED, POOLED, Arrangement, Label, Series
from gapweave.frames.kinds import Kind
from gapweave.frames.options import Options, gap_limit
from gapweave.frames.past import Past
from gapweave.frames.reading import Reading
from gapweave.frames.wanted import AT_EDGE, TOO_LONG, missing_cells, step_size
from gapweave.levels import Levels, moved
from gapweave.methods.base import Assessment, Model
from gapweave.methods.causal.base import CausalModel
from gapweave.methods.causal.stream import Stream
from gapweave.phases import Prequel

# Rows that share a slot are this many steps apart. A power of two adds up exactly, however the rows are batched.
_NUDGE = 2.0**-10


@dataclass(frozen=True)
class Flow:
    """Where a stream of rows stands. It is changed in place, and its size depends only on its groups.

    Attributes:
        slots: The number of each group in the arrays of the streams.
        table: What is remembered of the table's own columns.
        models: What each model remembers, by the key of its part.
    """

    slots: dict[Label, int] = field(default_factory=dict)
    table: Stream = field(default_factory=Stream)
    models: dict[int, Stream] = field(default_factory=dict)

    def last_ticks(self, labels: Sequence[Label]) -> Floats:
        """The time of each group's last row, or NaN."""
        ticks = self.table.part("ticks", len(self.slots), (), np.nan)
        return np.array([ticks[self.slots[label]] if label in self.slots else np.nan for label in labels])


def spared_cells(reading: Reading, missing: Mask, times: Floats, options: Options, past: Past) -> dict[str, Mask]:
    """By reason, the missing cells to leave: those before a first reading, and those too far into their gap."""
    limit, times = gap_limit(options.max_gap), times[:, None]
    # Each row's time and its count, which on a grid includes the absent rows.
    counts = past.total("rows", np.ones_like(times)) if reading.timeline.grid is None else times
    clocks = np.stack([times, counts], axis=2)
    first = past.latest("first", np.where(np.isnan(past.latest("began", times, True)), clocks[:, 0], np.nan))
    seen = past.latest("seen", np.where(missing[..., None], np.nan, clocks).reshape(len(times), -1))
    seen = seen.reshape(len(times), -1, 2)
    leading = np.isnan(seen[..., 0])
    spared = {} if options.edges else {AT_EDGE: missing & leading}
    if limit:
        depth = (clocks - np.where(np.isnan(seen), first[:, None] - 1, seen))[..., 0 if limit.is_duration else 1]
        depth = depth if reading.timeline.grid is None else np.maximum(np.rint(depth), 1)
        spared[TOO_LONG] = missing & (depth * step_size(reading, limit) > limit.size * (1 + 1e-9))
    return spared


def following(prequel: Prequel, reading: Reading, flow: Flow | None) -> Reading:
    """The reading with its rows counted from the start of the fitted series. A stream's first row settles that."""
    before = (flow or Flow()).table.part("rows before", 1, (), np.nan)
    if np.isnan(before[0]):
        before[0] = prequel.rows_before(reading.panel.values[0])
    return replace(reading, panel=replace(reading.panel, times=reading.panel.times + before[0]))


def fill_causally(
    reading: Reading,
    shown: Mask,
    column_kinds: Sequence[Kind],
    floors: Floats,
    levels: Mapping[int, Levels],
    job_of: Callable[[Assessor], Job[Model]],
    options: Options,
    flow: Flow | None,
) -> tuple[Filling[Model], Mask, dict[str, Mask]]:
    """The filling of the ``shown`` rows, its wanted cells, and by reason those left. It continues ``flow``, if any."""
    series = Series(reading.panel, reading.panel.offsets, reading.labels).only(shown)
    continued, flow = flow is not None, flow or Flow()
    slots = np.array([flow.slots.get(label, -1) for label in series.labels])
    slots[slots < 0] = len(flow.slots) + np.arange((slots < 0).sum())
    past = Past(series.panel.offsets, flow.table, slots)

    def assess(key: int, model: Model, panel: Panel, wanted: Mask) -> Assessment:
        assert isinstance(model, CausalModel)
        own = Past(panel.offsets, flow.models.setdefault(key, Stream()), slots if key == POOLED else np.zeros(1, int))

        def advance(panel: Panel) -> Assessment:
            return Assessment(model.advance(panel, own.stream, own.slots)) if continued else model.assess(panel)

        return moved(advance, panel, levels[key].causal_moves(panel, own)) if key in levels else advance(panel)

    job = job_of(assess)
    # Whatever can be refused is, before the flow changes.
    if limit := gap_limit(options.max_gap):
        step_size(reading, limit)
    _refuse_if_not_later(reading, flow, job.arrangement)
    flow.slots.update(zip(series.labels, slots.tolist(), strict=True))
    last_rows = reading.timeline.source[reading.panel.offsets[1:] - 1]
    flow.table.part("ticks", len(flow.slots), (), np.nan)[slots] = reading.clock.ticks[last_rows]

    panel = replace(
        series.panel, times=_increasing(series.panel, past) if reading.timeline.grid else series.panel.times
    )
    missing = missing_cells(reading)[shown]
    spared = spared_cells(reading, missing, panel.times, options, past)
    wanted = missing & ~np.any([np.zeros_like(missing), *spared.values()], axis=0)
    series = replace(series, panel=causal_kinds.encoded(panel, column_kinds, past))
    carried = past.latest("carried", series.panel.values)
    needed = wanted[:, kinds.origins(column_kinds)]

    def spread(cells: np.ndarray) -> np.ndarray:
        every = np.full((len(shown), cells.shape[1]), False if cells.dtype == bool else np.nan)
        every[shown] = cells
        return every

    def run(job: Job[Model]) -> Floats:
        return spread(job.run(series, needed, lambda columns: carried[:, columns]))

    def decode(fills: Floats, column_kinds: Sequence[Kind], past: Past | None = None) -> Floats:
        return spread(causal_kinds.decoded(fills[shown], panel, column_kinds, floors, past or Past.fresh(panel)))

    values = decode(run(job), column_kinds, past)
    notes = job.notes + surprise_notes(job, reading, column_kinds, "carrying the last reading forward")
    as_rates = tuple(column for column, kind in enumerate(column_kinds) if kind.cumulative)
    filling = Filling(values, job.fits, notes, lambda others: run(job.replaying(others)), decode, as_rates)
    return filling, spread(wanted), {reason: spread(cells) for reason, cells in spared.items()}


def _increasing(panel: Panel, past: Past) -> Floats:
    """The slots as times, with a row that finds its slot taken just after the one before it."""
    held, times = past.stream.part("time", int(past.slots.max()) + 1, (), -np.inf), panel.times.copy()
    previous = np.roll(times, 1)
    previous[panel.offsets[:-1]] = held[past.slots]
    is_first = np.isin(np.arange(panel.rows), panel.offsets)
    if (times <= previous).any():
        times[is_first] = np.maximum(times[is_first], previous[is_first] + _NUDGE)
        lead = np.arange(panel.rows) * _NUDGE
        times = pd.Series(times - lead).groupby(panel.group_of_row).cummax().to_numpy() + lead
    held[past.slots] = times[panel.offsets[1:] - 1]
    return times


def _refuse_if_not_later(reading: Reading, flow: Flow, arrangement: Arrangement) -> None:
    labels, first = reading.labels, reading.first_rows
    late = reading.clock.ticks[first] <= flow.last_ticks(labels)
    rule = "its group's last one" if reading.by else "the last one"
    if not late.any() and LINKED in flow.models:
        latest = flow.models[LINKED].part("time", 1, (), np.nan)[0]
        late = (reading.panel.times[reading.panel.offsets[:-1]] <= latest) & (arrangement.numbers(labels) >= 0)
        rule = "the last step of all the linked groups, which must come in one batch"
    if late.any():
        row = int(first[late.argmax()])
        raise DataError(
            f"Row {row + 1:,}, at {reading.clock.text(row)}, is not later than {rule}. Nothing was changed. Pass only "
            "new rows to update, or call reset to begin another stream."
        )
