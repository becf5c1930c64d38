"""Screening as a step of the pipeline: from a parsed table to the same table with its suspect readings hidden."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gapweave.core.panel import Floats, Indices
from gapweave.core.past import Past
from gapweave.methods.base import Method
from gapweave.methods.forecasters.base import Forecaster
from gapweave.pipeline.grouping import POOLED, Arrangement, pooled_part
from gapweave.pipeline.problem import rows_on_grid
from gapweave.pipeline.screening.causal import StreamLimits
from gapweave.pipeline.screening.extremes import far_outliers
from gapweave.pipeline.screening.faults import expected_values, find_faults
from gapweave.pipeline.transforms import Transforms
from gapweave.tables.kinds import Kind
from gapweave.tables.options import Options
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.suspects import Reason, Suspects
from gapweave.tables.time.ticks import DAY


def screens(options: Options, *methods: Method | Forecaster | None) -> bool:
    """Whether to screen: as ``screen=`` says or, if it is not given, as all the methods in use declare."""
    return options.screen != "off" if options.screen else all(each.screens_by_default for each in methods if each)


def screened(
    parsed: ParsedTable, options: Options, kinds: Sequence[Kind], fitted_ranges: Floats | None = None
) -> ParsedTable:
    """Judge each reading by those before and after it, and hide the suspect ones.

    Groups that a fill would link are judged side by side. ``fitted_ranges`` are as for ``far_outliers``.
    """
    panel, is_dated = parsed.panel, parsed.clock.kind == "date"
    is_state, is_register, is_angle = np.transpose(
        [(bool(kind.states), kind.cumulative, kind.period > 0) for kind in kinds]
    )
    series = rows_on_grid(parsed, panel.hiding(is_state | is_register), Transforms(kinds, []))
    parts = Arrangement.of(series, options.groups, is_dated).own_parts(series) or [pooled_part(series)]
    by_the_day, on_grid = is_dated and parsed.timeline.step > 0.9 * DAY, np.flatnonzero(parsed.timeline.on_grid)
    reasons, expected = np.zeros(panel.values.shape, dtype=np.int8), np.full(panel.values.shape, np.nan)
    for part in parts:
        own, rows = part.panel_of(series.panel), on_grid[part.rows]
        ranges = None if fitted_ranges is None else np.tile(fitted_ranges, part.width)
        found = find_faults(own, by_the_day, part.key == POOLED and len(series.labels) > 1, ranges)
        if (suspect := found > 0).any():
            reasons[rows] = part.restored(found)
            expected[rows] = part.restored(expected_values(own.hiding(suspect), suspect))
    # A direction leaps whenever it passes north, and a register stands still or rises evenly by nature.
    reasons[is_angle & (reasons != Reason.STUCK)], expected[:, is_angle] = 0, np.nan
    if is_register.any():
        reasons[:, is_register] = far_outliers(panel.with_values(panel.values[:, is_register])) * Reason.SPIKE
    return _without_suspects(parsed, options, reasons, expected)


def screened_causally(parsed: ParsedTable, options: Options, limits: StreamLimits, past: Past) -> ParsedTable:
    """Judge each reading by those before it, in this table and in its past."""
    return _without_suspects(parsed, options, *limits.faults(parsed.panel, parsed.labels, past))


def _without_suspects(parsed: ParsedTable, options: Options, reasons: Indices, expected: Floats) -> ParsedTable:
    """Hide the cells of the panel that have a reason. They become gaps only if the options ask to replace them."""
    # A plan that is held looks stuck, and a promotion looks like a spike.
    reasons = reasons * ~parsed.is_driver
    value_columns = list(parsed.value_columns)
    for column in np.flatnonzero(reasons.any(axis=0)):
        own = value_columns[column]
        suspect = (np.append(reasons[:, column], 0)[parsed.place] > 0) & ~np.isnan(own.values)
        cells = parsed.place[suspect], column
        suspects = Suspects(np.flatnonzero(suspect), reasons[cells], own.values[suspect], expected[cells])
        hidden = replace(own.withholding(suspect), suspects=suspects.joined(own.suspects))
        value_columns[column] = replace(hidden, kept=own.kept) if options.screen == "replace" else hidden
    if not reasons.any():
        return parsed
    return replace(parsed, value_columns=value_columns, panel=parsed.panel.hiding(reasons > 0))
