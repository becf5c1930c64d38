"""Each variable of a long table goes to a new step from its own rows, although the table is filled as its wide form."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gapweave.core.panel import Floats
from gapweave.pipeline.screening.listing import SuspectCells
from gapweave.tables.kinds import Kind
from gapweave.tables.long_table import LongTable
from gapweave.tables.parsing import ParsedTable


def in_own_rows(parsed: ParsedTable, values: Floats) -> Floats:
    """Lay out values of the parsed table's panel on that of the table as it was given."""
    if not isinstance(table := parsed.table, LongTable):
        return values
    is_known = (table.pivot.variable >= 0)[:, None]
    return np.where(is_known, table.pivot.melted(values[:, ~parsed.is_driver]), table.given.panel.values)


def with_own_rows(parsed: ParsedTable) -> ParsedTable:
    """Return the table as it was given, without the readings that its wide form takes for missing."""
    if not isinstance(table := parsed.table, LongTable):
        return parsed
    readings = in_own_rows(parsed, SuspectCells.of(parsed).restored(parsed.panel.values))
    return replace(table.given, panel=table.given.panel.with_values(readings))


def kinds_by_series(parsed: ParsedTable, kinds: Sequence[Kind]) -> list[Sequence[Kind]]:
    """Return the kinds of the table's own columns, for each group of the table as it was given."""
    kinds = kinds[: int(np.count_nonzero(~parsed.is_driver))]
    if not isinstance(table := parsed.table, LongTable):
        return [kinds] * len(parsed.panel.sizes)
    given, count = table.given.panel, len(table.pivot.labels)
    return [
        kinds[at::count] if at >= 0 else [Kind()] * given.columns for at in table.pivot.variable[given.offsets[:-1]]
    ]
