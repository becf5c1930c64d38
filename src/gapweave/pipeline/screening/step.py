"""Screening as a step of the pipeline: from a parsed table to the same table with its suspect readings hidden."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gapweave.core.panel import Floats, Indices
from gapweave.methods.base import Method
from gapweave.methods.forecasters.base import Forecaster
from gapweave.pipeline.screening.extremes import far_outliers
from gapweave.tables.kinds import Kind
from gapweave.tables.options import Options
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.suspects import Reason, Suspects


def screens(options: Options, *methods: Method | Forecaster | None) -> bool:
    """Whether to screen: as ``screen=`` says or, if it is not given, as all the methods in use declare."""
    return (
        options.screen != "off"
        if options.screen
        else all(getattr(each, "screens_by_default", False) for each in methods if each)
    )


def screened(
    parsed: ParsedTable, options: Options, kinds: Sequence[Kind], fitted_ranges: Floats | None = None
) -> ParsedTable:
    """Judge each reading by those before and after it, and hide the suspect ones."""
    reasons = far_outliers(parsed.panel, fitted_ranges) * Reason.SPIKE
    return without_suspects(parsed, options, reasons, np.full(reasons.shape, np.nan))


def without_suspects(parsed: ParsedTable, options: Options, reasons: Indices, expected: Floats) -> ParsedTable:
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
