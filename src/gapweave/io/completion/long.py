"""Round the fills of a long table, each to the decimals that the readings of its own variable have."""

from dataclasses import replace
from typing import Any

import pandas as pd

from gapweave.core.rounding import rounded
from gapweave.io.completion import Completion
from gapweave.result import FilledRows
from gapweave.tables.kinds import Kind, decimals_written
from gapweave.tables.long_table import LongTable


def completion_by_variable(
    read: pd.DataFrame, result: FilledRows, table: LongTable, interval: Any, draws: Any, **beside: Any
) -> Completion:
    """Do as ``Completion.of`` does, for a result whose ``table`` is long."""
    output, count = result._output, len(table.pivot.labels)
    variable = table.variables_of_rows(len(output.rows.source))
    names = table.given.column_names
    places = decimals_written(output.source, output.kinds)

    def by_variable(data: pd.DataFrame, keep_totals: bool = False) -> pd.DataFrame:
        data = data.copy()
        for column, (kind, decimals) in enumerate(zip(output.kinds, places, strict=True)):
            name = names[column // count]
            if decimals is not None and data[name].dtype.kind == "f":
                rows = result.was_filled[name].to_numpy(bool) & (variable == column % count)
                fills, keeping = data[name].to_numpy(float)[rows], keep_totals and kind.keeps_total
                data.loc[rows, name] = rounded(fills, decimals, kind.lower, kind.upper, keeping_total=keeping).astype(
                    data[name].dtype
                )
        return data

    most = None if None in places else max(filter(None, places), default=0)
    kinds = dict.fromkeys(names, Kind(fitted_decimals=most, labelled=output.kinds[0].labelled))
    ends = interval and (by_variable(interval[0]), by_variable(interval[1]))
    result = replace(result, data=by_variable(result.data, keep_totals=True))
    return Completion.of(read, result, kinds, interval=ends, draws=list(map(by_variable, draws)), **beside)
