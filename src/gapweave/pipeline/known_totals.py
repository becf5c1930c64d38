"""Collect the totals that are known of a table's gaps, and check them against its readings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from gapweave.core.errors import DataError
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.pipeline.joint_totals import divided_by_register
from gapweave.pipeline.screening.listing import SuspectCells
from gapweave.pipeline.totals import RegisterTotals, TermLimits, Totals
from gapweave.tables.bills import Bills
from gapweave.tables.interval_columns import IntervalColumn, amounts, last_digit
from gapweave.tables.kinds import Kind
from gapweave.tables.meters import refuse_unless_amounts
from gapweave.tables.options import is_table_of_totals
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.register_spans import Spans
from gapweave.tables.wanted import times_at
from gapweave.tables.wording import counted, spelled

# Two instruments, or a bill and the readings, may differ by this share without either being at fault.
TOLERANCE = 0.02
_MOST_CONTRADICTED = 0.2
# A gap's mean is not so many times the greatest reading, unless the total is in another unit.
_BEYOND_THE_READINGS, _FEWEST_READINGS = 20, 20


@dataclass(frozen=True)
class KnownTotals:
    """The totals of all columns. A register comes after the interval column from which it follows."""

    each: list[Totals] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, parsed: ParsedTable, kinds: Sequence[Kind], option: Any) -> Self:
        """Gather them from the registers, and from the table that the ``option`` may be."""
        found: dict[int, Totals] = {}
        notes: list[str] = []
        billed = {bills.column: bills for bills in Bills.of(parsed, option)} if is_table_of_totals(option) else {}
        for bills in billed.values():
            refuse_unless_amounts(parsed, kinds, [bills.column])
            found[bills.column] = _of_bills(parsed, kinds[bills.column], bills, notes)
        for column, kind in enumerate(kinds):
            if kind.by_increments:
                spans = Spans.of(parsed.panel, column, kind.resets, kind.cumulative)
                if own := kind.intervals:
                    rises = _of_intervals(parsed, kinds[own.column], own, column, spans, notes)
                    if own.column in billed:
                        rises = _of_both(parsed, billed[own.column], found[own.column], column, rises, notes)
                    found[own.column] = rises
                found[column] = _of_register(parsed.panel, column, kind, spans)
        return cls(list(found.values()), notes)

    def worked_out(self, encoded: Panel) -> Panel:
        """Return the encoded panel with the cells that follow exactly from a total."""
        if not self.each:
            return encoded
        values = encoded.values.copy()
        for totals in self.each:
            own = values[:, totals.column]
            np.copyto(own, totals.worked_out(), where=np.isnan(own))
        return encoded.with_values(values)

    def needed(self, wanted: Mask, encoded: Panel) -> Mask:
        """Return the encoded cells to estimate for those ``wanted``, since the cells of a span depend on each other."""
        if not self.each:
            return wanted
        needed = wanted.copy()
        for totals in reversed(self.each):
            rows = totals.beside(needed[:, totals.column]) | needed[:, totals.column]
            if isinstance(totals, RegisterTotals) and totals.intervals:
                needed[:, totals.intervals.column] |= np.roll(rows, -totals.intervals.lag)
                rows[:] = False
            elif isinstance(totals, RegisterTotals) and totals.steady is not None:
                rows &= np.isnan(totals.steady)
            needed[:, totals.column] = rows & np.isnan(encoded.values[:, totals.column])
        return needed

    def weighted(self, estimates: Floats, spread: Floats) -> Self:
        """Add the weights by which totals are shared out, from the (2, row, column) spreads of the estimates."""
        return replace(self, each=[totals.weighted(estimates, spread[..., totals.column]) for totals in self.each])

    def met(self, estimates: Floats) -> Floats:
        """Return encoded estimates that add up to all the totals."""
        estimates = estimates.copy() if self.each else estimates
        for totals in self.each:
            estimates[:, totals.column] = totals.met(estimates)
        return estimates


def _of_register(panel: Panel, column: int, kind: Kind, spans: Spans) -> RegisterTotals:
    return RegisterTotals(
        column=column,
        known=panel.with_values(spans.increments[:, None]),
        span=spans.of_row,
        total=spans.rise,
        incomplete=np.zeros(panel.rows, dtype=bool),
        steps=spans.steps,
        limits=TermLimits(0 if kind.cumulative else -np.inf, np.inf),
        intervals=kind.intervals,
        steady=(spans.rise / spans.durations)[spans.of_row] if kind.seldom_read else None,
    )


def _of_column(
    parsed: ParsedTable,
    column: int,
    kind: Kind,
    span: Indices,
    total: Floats,
    incomplete: Mask,
    own: IntervalColumn | None = None,
) -> Totals:
    totals = Totals(
        column=column,
        known=parsed.panel.with_values(SuspectCells.of(parsed).restored(amounts(parsed))[:, [column]]),
        span=span,
        total=total,
        incomplete=incomplete,
        steps=np.ones(len(span)),
        limits=TermLimits(kind.lower, kind.upper, kind.places, own.slack if own else 0),
        stated=own.stated if own else True,
    )
    if kind.places is None and (digit := last_digit(parsed, column)):
        # With the readings' own decimals, the fills still add up when a file rounds them.
        units = np.nan_to_num(totals.remainder[totals.counts > 0] / digit)
        if np.abs(units - units.round()).max(initial=0) < 1e-3:
            return replace(totals, limits=replace(totals.limits, decimals=round(-np.log10(digit))))
    return totals


def _of_bills(parsed: ParsedTable, kind: Kind, bills: Bills, notes: list[str]) -> Totals:
    label = parsed.label(bills.column)
    totals = _of_column(parsed, bills.column, kind, bills.number, bills.total, bills.incomplete)
    _refuse(parsed, totals, _contradicted(parsed, totals, bills.rounding), bills.describe)
    used = (np.isfinite(totals.remainder) & (totals.sums(np.ones(parsed.panel.rows)) > 0)).sum()
    if parsed.table.excerpt is None:
        notes.append(f"The fills of {label} add up to {counted(used, 'given total')}.")
        if unused := bills.given - used:
            notes.append(
                f"Not used, as the data does not cover the whole period: {counted(unused, 'total')} of {label}."
            )
    return totals


def _of_both(
    parsed: ParsedTable, bills: Bills, billed: Totals, register: int, rises: Totals, notes: list[str]
) -> Totals:
    """Meet the bills and the register. Where they differ within the tolerance, the bills hold."""
    totals, excess = divided_by_register(billed, rises)
    # Each reading, and each end of a gap, may be off by its rounding.
    rows, gaps = billed.sums(np.ones(parsed.panel.rows)), billed.sums(np.diff(rises.span, prepend=-1) != 0)
    rounding = bills.rounding + 2 * rises.limits.slack * np.sqrt(np.minimum(gaps, billed.counts) + 1)
    rounding += 0.6 * last_digit(parsed, bills.column) * np.sqrt(rows) + 1e-9 * np.abs(bills.total)
    label, differs = parsed.label(register), np.abs(excess) > rounding
    if (contradicted := np.abs(excess) > rounding + TOLERANCE * np.abs(bills.total)).any():
        at = int(contradicted.argmax())
        raise DataError(
            f"{spelled('totals')} contradicts the register {label}{_place(parsed, billed, at)}: "
            f"{bills.describe(at)} is {bills.total[at]:.10g}, but by the register and the other totals it is "
            f"{bills.total[at] - excess[at]:.10g}.{_others(contradicted)} Correct that total or leave it out, or set "
            f"the register aside with {spelled('ignore')}."
        )
    if differs.any():
        notes.append(
            f"{label} differs by less than {TOLERANCE:.0%} from {counted(differs.sum(), 'given total')}. The fills of "
            f"{parsed.label(bills.column)} follow the given totals there."
        )
    return totals


def _of_intervals(
    parsed: ParsedTable, kind: Kind, own: IntervalColumn, register: int, spans: Spans, notes: list[str]
) -> Totals:
    timeline, label = parsed.timeline, parsed.label(register)
    span, incomplete = spans.of_row.copy(), np.isin(np.arange(parsed.panel.rows), timeline.stretches)
    span[timeline.offsets[:-1] if own.lag else []] = -1
    span, incomplete = np.roll(span, -own.lag), np.roll(incomplete, -own.lag)
    totals = _of_column(parsed, own.column, kind, span, spans.rise / own.factor, incomplete, own)
    contradicted = _contradicted(parsed, totals, last_digit(parsed, register) / own.factor)
    if not contradicted.any():
        return totals
    # A few readings of either column may be faulty, which matters only beside a gap.
    throughout = contradicted.sum() > _MOST_CONTRADICTED * (totals.total > 0).sum()
    contradicted &= throughout | (totals.counts > 0)
    if own.stated:
        _refuse(
            parsed, totals, contradicted, lambda at: f"the rise of {label} by {times_at(parsed, spans.ends[[at]])[0]}"
        )
    if (contradicted & (totals.counts > 0)).any() or throughout:
        where = "" if throughout else f" in {counted(contradicted.sum(), 'gap')}"
        notes.append(f"{label} contradicts the readings of {parsed.label(own.column)}{where}, and was not used there.")
    return replace(totals, total=np.where(contradicted | throughout, np.nan, totals.total))


def _contradicted(parsed: ParsedTable, totals: Totals, rounding: Floats | float) -> Mask:
    """Return the spans whose total no possible fills could meet, even allowing for the rounding of the readings."""
    readings, rows = totals.known.values[:, 0], totals.sums(np.ones(len(totals.span)))
    reach = np.inf
    if np.isfinite(readings).sum() >= _FEWEST_READINGS and np.nanstd(readings) > 0:
        reach = _BEYOND_THE_READINGS * np.nanmax(np.abs(readings))
    # A single row may hold a real peak, or a backlog.
    reaches = np.where(totals.counts > _FEWEST_READINGS, reach, np.inf)
    least, most = (
        np.where(totals.counts > 0, bound, 0) * totals.counts
        for bound in (np.maximum(totals.limits.lower, -reaches), np.minimum(totals.limits.upper, reaches))
    )
    tolerance = TOLERANCE * totals.sums(np.abs(readings)) + rounding
    tolerance += 0.6 * last_digit(parsed, totals.column) * np.sqrt(rows - totals.counts)
    return (rows > 0) & ((totals.remainder < least - tolerance) | (totals.remainder > most + tolerance))


def _refuse(parsed: ParsedTable, totals: Totals, contradicted: Mask, describe: Callable[[int], str]) -> None:
    if not contradicted.any():
        return
    span = int(contradicted.argmax())
    total, remainder, count = totals.total[span], totals.remainder[span], totals.counts[span]
    fault = f"which leaves {remainder:.10g} for {counted(count, 'missing cell')}" if count else "and none is missing"
    others = _others(contradicted)
    raise DataError(
        f"{spelled('totals')} contradicts the readings of {parsed.label(totals.column)}"
        f"{_place(parsed, totals, span)}: {describe(span)} is {total:.10g}, but they add "
        f"up to {total - remainder:.10g}, {fault}.{others} Check the units, the times and {spelled('bounds')}, or "
        "leave that total out."
    )


def _place(parsed: ParsedTable, totals: Totals, span: int) -> str:
    return f" in {parsed.group_label(parsed.timeline.group[np.argmax(totals.span == span)])}" if parsed.by else ""


def _others(contradicted: Mask) -> str:
    return f" So it is with {counted(contradicted.sum() - 1, 'other total')}." if contradicted.sum() > 1 else ""
