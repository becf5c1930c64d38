"""Settle how a table's registers are modelled, and which of its columns have known totals."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from gapweave.core.errors import OptionError
from gapweave.core.panel import Panel
from gapweave.tables import registers
from gapweave.tables.bills import billed_columns
from gapweave.tables.interval_columns import IntervalSearch, stated_pairs
from gapweave.tables.options import is_table_of_totals, says_none
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.register_spans import Spans
from gapweave.tables.wording import listed, spelled, words

if TYPE_CHECKING:
    from gapweave.tables.kinds import Kind

# A short series that happens only to rise, such as a country's population, is no meter.
_FEWEST_ROWS_OF_A_METER = 100


def stated_amounts(parsed: ParsedTable, totals: Any) -> list[int]:
    """Return the columns of the panel whose totals ``totals=`` gives."""
    return list(billed_columns(parsed, totals) if is_table_of_totals(totals) else stated_pairs(parsed, totals).values())


def _adds_up(kind: "Kind") -> bool:
    return not (kind.cumulative or kind.by_increments or kind.period) and kind.states is None


def _looks_like_meter(panel: Panel, column: int) -> bool:
    """Whether a rising column is long and uneven. A straight line's increments say nothing, but its level may."""
    if np.median(panel.sizes) < _FEWEST_ROWS_OF_A_METER:
        return False
    read = np.flatnonzero(~np.isnan(panel.values[:, column]))
    in_one_group = np.diff(panel.group_of_row[read]) == 0
    rates = np.diff(panel.values[read, column])[in_one_group] / np.diff(panel.times[read])[in_one_group]
    return not np.allclose(rates, rates[:1], rtol=1e-9, atol=0)


def refuse_unless_amounts(parsed: ParsedTable, kinds: Sequence["Kind"], columns: Sequence[int]) -> None:
    if unfit := listed(parsed.label(at) for at in columns if not _adds_up(kinds[at])):
        raise OptionError(
            f"{spelled('totals')} gives totals of {unfit}, whose values do not add up, as it is a register, a "
            "direction or a state. Give those of a column of amounts."
        )


def with_meters(parsed: ParsedTable, kinds: Sequence["Kind"], totals: Any) -> tuple[list["Kind"], list[str]]:
    """Complete the kinds of the registers and of the columns that have totals, and note the pairs that were found."""
    kinds, notes, panel = list(kinds), [], parsed.panel
    pairs, summed, search = stated_pairs(parsed, totals), stated_amounts(parsed, totals), IntervalSearch(parsed)
    plain = [at for at, kind in enumerate(kinds) if _adds_up(kind)]
    refuse_unless_amounts(parsed, kinds, summed)
    taken = [*pairs.values()]
    for column in (column for column, kind in enumerate(kinds) if kind.cumulative):
        kind, resets, intervals = kinds[column], registers.reset_schedule(panel, column), None
        candidates = [pairs[column]] if column in pairs else [at for at in plain if at not in taken]
        if candidates and not says_none(totals):
            intervals = search.found(column, Spans.of(panel, column, resets), candidates, column in pairs)
        is_named = kind.stated_register or registers.has_register_name(words(parsed.label(column)))
        is_meter = bool(is_named or resets or intervals or _looks_like_meter(panel, column))
        seldom_read = is_meter and not intervals and registers.is_seldom_read(panel, column)
        kinds[column] = replace(
            kind, resets=resets, by_increments=is_meter, intervals=intervals, seldom_read=seldom_read
        )
        if intervals:
            summed.append(intervals.column)
            taken.append(intervals.column)
            scaled = f", times {intervals.factor:.4g}," if intervals.factor != 1 else ""
            advice = "" if intervals.stated else f" If that is wrong, use {spelled('totals', 'none')}."
            if (scaled or advice) and not panel.observed[:, [column, intervals.column]].all():
                terms = parsed.label(intervals.column) + scaled
                notes.append(f"Filled so that {terms} adds up to {parsed.label(column)}.{advice}")
    return [replace(kind, keeps_total=True) if at in summed else kind for at, kind in enumerate(kinds)], notes
