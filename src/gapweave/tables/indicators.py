"""The columns that ``add_indicator`` appends, to say which cells of a filled table were missing."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from gapweave.core.panel import Indices, Mask
from gapweave.tables.long_table import as_given
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.schema import Schema


def indicator_name(column: object) -> str:
    return f"missingindicator_{column}"


def gappy_positions(parsed: ParsedTable) -> list[int]:
    """Return the positions of the table's own columns that have gaps."""
    own = as_given(parsed)
    return [each.position for each in compress(own.value_columns, ~own.is_driver) if each.lacking.any()]


def were_missing(parsed: ParsedTable, rows: Indices, schema: Schema, positions: Sequence[int]) -> Mask:
    """(column, row) the gaps of the columns that had these ``positions`` at the fit. The row -1 is an inserted one."""
    value_columns = zip(schema.templates, as_given(parsed).value_columns, strict=False)
    return np.array([np.append(now.lacking, True)[rows] for then, now in value_columns if then.position in positions])


def with_indicators(data: Any, missing: Mask, schema: Schema, positions: Sequence[int]) -> Any:
    """Append what ``were_missing`` found to the filled data, in its own kind of container."""
    if not positions:
        return data
    if isinstance(data, np.ndarray):
        columns = data.reshape(-1, 1) if data.ndim == 1 else data
        return np.concatenate([columns, missing.T.reshape(*columns.shape[:-1], len(missing))], axis=-1)
    names = [indicator_name(f"x{at}" if schema.names[at] is None else schema.names[at]) for at in positions]
    if isinstance(data, pd.DataFrame | pd.Series):
        return pd.concat([data, pd.DataFrame(missing.T, data.index, names)], axis=1)
    import narwhals.stable.v2 as nw

    frame = nw.from_native(data, eager_only=True, allow_series=True)
    frame = frame.to_frame() if isinstance(frame, nw.Series) else frame
    marks = nw.from_numpy(missing.T, names, backend=frame.implementation)
    return frame.with_columns(marks.iter_columns()).to_native()
