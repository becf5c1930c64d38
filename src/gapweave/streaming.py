"""Causal fills of a table. Every step looks only back, and carries what it needs from one batch to the next."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from gapweave.core.errors import DataError
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.rounding import rounded
from gapweave.filling import Filling, Job, surprise_notes
from gapweave.frames import kinds, registers
from gapweave.frames.grouping import LINKED, POOLED, Arrangement, Label, Series
from gapweave.frames.kinds import Kind
from gapweave.frames.options import Options, gap_limit
from gapweave.frames.reading import Reading
from gapweave.frames.wanted import AT_EDGE, TOO_LONG, missing_cells, step_size
from gapweave.methods.base import Assessment, Model
from gapweave.methods.causal.base import CausalModel
from gapweave.methods.causal.stream import Stream

# Rows that share a slot are this many steps apart. A power of two adds up exactly, however the rows are batched.
_NUDGE = 2.0**-10
_SHORTEST_FOR_A_RATE = 0.1
_FREE = (-np.inf, np.inf)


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


@dataclass(frozen=True)
class Past:
    """Running values down the groups of a panel, which continue from a stream and bring it up to date.

    Each name is to be used once for a batch.
    """

    offsets: Indices
    stream: Stream
    slots: Indices

    @property
    def group(self) -> Indices:
        return np.repeat(np.arange(len(self.slots)), np.diff(self.offsets))

    def latest(self, name: str, values: Floats, strictly_before: bool = False) -> Floats:
        """For each cell, the last value that is not NaN in its own row or an earlier one."""
        held, group = self._held(name, values, np.nan), self.group
        source = np.maximum.accumulate(np.where(np.isnan(values), -1, np.arange(len(values))[:, None]))
        found = np.take_along_axis(values, source, axis=0)
        found = np.where(source < self.offsets[group, None], held[self.slots[group]], found)
        start, held[self.slots] = held[self.slots], found[self.offsets[1:] - 1]
        if strictly_before:
            found = np.roll(found, 1, axis=0)
            found[self.offsets[:-1]] = start
        return found

    def ever(self, name: str, cells: Mask) -> Mask:
        return self.latest(name, np.where(cells, 1.0, np.nan)) == 1

    def total(self, name: str, values: Floats) -> Floats:
        """The running sum. Each group's is its own, so that not even its rounding depends on another group."""
        held, group = self._held(name, values, 0.0), self.group
        sums = held[self.slots[group]] + pd.DataFrame(values, dtype=float).groupby(group).cumsum().to_numpy()
        held[self.slots] = sums[self.offsets[1:] - 1]
        return sums

    def _held(self, name: str, values: Floats, initial: float) -> Floats:
        return self.stream.part(name, int(self.slots.max()) + 1, values.shape[1:], initial)


def fresh_past(panel: Panel) -> Past:
    return Past(panel.offsets, Stream(), np.arange(len(panel.sizes)))


def encoded(panel: Panel, column_kinds: Sequence[Kind], past: Past) -> Panel:
    """The columns as a causal model sees them: angles as sines and cosines, and registers as their rates."""
    result = kinds.encoded(panel, _angles_only(column_kinds))
    values = result.values.copy()
    for column in (column for column, kind in enumerate(column_kinds) if kind.cumulative):
        level, time = panel.values[:, [column]], panel.times[:, None]
        last = past.latest(f"rate {column}", np.hstack([level, time + 0 * level]), strictly_before=True)
        elapsed = time - last[:, 1:]
        restarted = registers.is_reset(last[:, :1], level)
        if schedule := column_kinds[column].resets:
            restarted |= _cycle(time, schedule) != _cycle(last[:, 1:], schedule)
        elapsed[restarted | (elapsed < _SHORTEST_FOR_A_RATE)] = np.nan
        values[:, [column]] = (level - last[:, :1]) / elapsed
    return result.with_values(values)


def decoded(fills: Floats, panel: Panel, column_kinds: Sequence[Kind], floors: Floats, past: Past) -> Floats:
    """Possible values of the panel's own columns. A guess about a column holds until a reading refutes it.

    ``floors`` are the fills of a register before its first reading.
    """
    missing = np.isnan(panel.values)
    values = kinds.decoded(fills, panel, _angles_only(column_kinds))
    below, above, finer = np.hsplit(past.ever("refuted", np.hstack(kinds.breaches(panel.values, column_kinds))), 3)
    lower, upper = np.array([(kind.lower, kind.upper) for kind in column_kinds]).T
    lower, upper = np.where(below, -np.inf, lower), np.where(above, np.inf, upper)
    for column, kind in enumerate(column_kinds):
        if kind.cumulative:
            level = _counted_on(values[:, [column]], panel, column, kind, past)[:, 0]
            values[:, column] = np.where(np.isnan(level), floors[column], level)
    values = np.clip(values, lower, upper)
    for column, kind in enumerate(column_kinds):
        if kind.places is not None and not kind.period:
            scale, own = 10.0**kind.places, values[:, column]
            units = np.rint(own * scale)
            if kind.keeps_total:
                remainder = np.where(missing[:, column], np.nan_to_num(own * scale % 1), 0)
                carried = past.total(f"remainder {column}", remainder[:, None])[:, 0]
                units = np.floor(own * scale) + np.floor(carried + 0.5) - np.floor(carried - remainder + 0.5)
            bounded = rounded(units / scale, kind.places, *((kind.lower, kind.upper) if kind.stated_bounds else _FREE))
            values[:, column] = np.where(finer[:, column], own, np.clip(bounded, lower[:, column], upper[:, column]))
    return np.where(missing, values + 0.0, panel.values)


def _angles_only(column_kinds: Sequence[Kind]) -> list[Kind]:
    return [kind if kind.period else Kind() for kind in column_kinds]


def _cycle(times: Floats, schedule: tuple[float, float]) -> Floats:
    return (times - schedule[1]) // schedule[0]


def _counted_on(rates: Floats, panel: Panel, column: int, kind: Kind, past: Past) -> Floats:
    """A register, counted on from its last reading or its last scheduled reset. NaN before either."""
    level, time, name = panel.values[:, [column]], panel.times[:, None], f"register {column} "
    last, previous = np.hsplit(past.latest(name + "last", np.hstack([level, time]), strictly_before=True), 2)
    rates, elapsed = np.where(np.isnan(level), np.nan_to_num(rates), 0), np.nan_to_num(time - previous)
    slips = (level < last) & ~registers.is_reset(last, level)
    counts = past.total(name + "slips", np.hstack([slips, ~np.isnan(level + last)]))
    holds = kind.stated_register | (counts[:, :1] <= registers.MOST_SLIPS * counts[:, 1:])
    rates = np.where(holds, np.maximum(rates, 0), rates)
    if kind.resets:
        since_reset = (time - kind.resets[1]) % kind.resets[0] + 1
        restarts = np.isnan(level) & (_cycle(time, kind.resets) != _cycle(previous, kind.resets))
        level = np.where(restarts, rates * since_reset, level)
    risen = past.total(name + "risen", rates * elapsed)
    start, risen_by_then = np.hsplit(past.latest(name + "start", np.hstack([level, risen + 0 * level])), 2)
    return start + (risen - risen_by_then)


def spared_cells(reading: Reading, missing: Mask, times: Floats, options: Options, past: Past) -> dict[str, Mask]:
    """By reason, the missing cells to leave: those before a first reading, and those too far into their gap."""
    limit, times = gap_limit(options.max_gap), times[:, None]
    # These are kept whatever the options, which may change from one batch to the next.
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


def fill_causally(
    reading: Reading,
    shown: Mask,
    column_kinds: Sequence[Kind],
    floors: Floats,
    job_of: Callable[[Callable[[int, Model, Panel], Assessment]], Job[Model]],
    options: Options,
    flow: Flow | None,
) -> tuple[Filling[Model], Mask, dict[str, Mask]]:
    """The filling of the ``shown`` rows, its wanted cells, and by reason those left. It continues ``flow``, if any."""
    series = Series(reading.panel, reading.panel.offsets, reading.labels).only(shown)
    continued, flow = flow is not None, flow or Flow()
    slots = np.array([flow.slots.get(label, -1) for label in series.labels])
    slots[slots < 0] = len(flow.slots) + np.arange((slots < 0).sum())
    past = Past(series.panel.offsets, flow.table, slots)

    def assess(key: int, model: Model, panel: Panel) -> Assessment:
        assert isinstance(model, CausalModel)
        if not continued:
            return model.assess(panel)
        stream = flow.models.setdefault(key, Stream())
        return Assessment(model.advance(panel, stream, slots if key == POOLED else None))

    job = job_of(assess)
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
    series = replace(series, panel=encoded(panel, column_kinds, past))
    carried = past.latest("carried", series.panel.values)
    needed = wanted[:, kinds.origins(column_kinds)]

    def spread(cells: np.ndarray) -> np.ndarray:
        every = np.full((len(shown), cells.shape[1]), False if cells.dtype == bool else np.nan)
        every[shown] = cells
        return every

    def run(job: Job[Model]) -> Floats:
        return spread(job.run(series, needed, lambda columns: carried[:, columns]))

    def decode(fills: Floats, column_kinds: Sequence[Kind], past: Past | None = None) -> Floats:
        return spread(decoded(fills[shown], panel, column_kinds, floors, past or fresh_past(panel)))

    values = decode(run(job), column_kinds, past)
    notes = job.notes + surprise_notes(job, reading, column_kinds, "carrying the last reading forward")
    filling = Filling(values, job.fits, notes, lambda others: run(job.replaying(others)), decode)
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
