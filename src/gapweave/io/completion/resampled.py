"""The changes to a file whose rows are put on another step. Every cell is new, though only some are estimates."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gapweave.core.rounding import decimals_needed
from gapweave.io.completion import Completion, FilledTable, as_floats
from gapweave.result import FilledRows
from gapweave.tables.kinds import Kind

# A mean or a share of a reading needs more decimals than the reading.
_MORE_DECIMALS = 2


def completion_at_step(
    read: pd.DataFrame,
    result: FilledRows,
    kinds: Mapping[Any, Kind],
    by: Sequence[str],
    sums: Collection[Any],
    **added: Any,
) -> Completion:
    """Write every value as a fill is written, and round amounts so that they keep their totals."""
    data, decimals, own_kinds = result.data, {}, dict(kinds)
    for name in (name for name in kinds if data[name].dtype.kind == "f"):
        shown, needed = decimals_needed(as_floats(read[name])), decimals_needed(as_floats(data[name]))
        most = None if shown is None else shown + _MORE_DECIMALS
        decimals[name] = most if most is None or needed is None else int(np.clip(needed, shown, most))
        own_kinds[name] = Kind(keeps_total=True) if name in sums else replace(kinds[name], keeps_total=False)
    is_new = data.notna() & data.columns.isin(list(kinds))
    completion = Completion.of(
        read, FilledTable(data, is_new, result.source_rows), own_kinds, by, **added, decimals=decimals
    )
    for name, columns in completion.beside.items():
        columns |= {
            label: result.was_filled[name].to_numpy(bool) for label in columns if label.startswith(f"{name}_filled")
        }
    return replace(completion, is_resampled=True)
