"""Round the fills of a long table, each to the decimals that the readings of its own variable have."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from gapweave.core.panel import Indices
from gapweave.core.rounding import rounded
from gapweave.io.completion import Completion
from gapweave.result import FilledRows
from gapweave.tables.kinds import Kind, decimals_written
from gapweave.tables.long_table import LongTable
from gapweave.tables.parsing import ParsedTable


@dataclass(frozen=True)
class VariableRounding:
    """How the fills of each variable are rounded.

    Attributes:
        names: Those of the long table's columns of values.
        kinds, places: The kind and the decimals of each column of the wide form.
    """

    names: list[Any]
    variables: tuple[str, ...]
    kinds: Sequence[Kind]
    places: list[int | None]

    @classmethod
    def of(cls, parsed: ParsedTable, kinds: Sequence[Kind]) -> Self:
        table, own = parsed.table, slice(int((~parsed.is_driver).sum()))
        assert isinstance(table, LongTable)
        return cls(table.given.column_names, table.pivot.labels, kinds[own], decimals_written(parsed, kinds)[own])

    @property
    def column_kinds(self) -> dict[Any, Kind]:
        """Kinds for the columns of values, under which no rounded fill is rounded again."""
        most = None if None in self.places else max(filter(None, self.places), default=0)
        return dict.fromkeys(self.names, Kind(fitted_decimals=most, labelled=self.kinds[0].labelled))

    def applied(self, data: pd.DataFrame, was_filled: pd.DataFrame, variable: Indices, totals: bool) -> pd.DataFrame:
        """Round the fills, given the number of each row's variable and whether ``totals`` are to be kept."""
        data, count = data.copy(), len(self.variables)
        for column, (kind, decimals) in enumerate(zip(self.kinds, self.places, strict=True)):
            name = self.names[column // count]
            if decimals is not None and data[name].dtype.kind == "f":
                rows = was_filled[name].to_numpy(bool) & (variable == column % count)
                fills, keeping = data[name].to_numpy(float)[rows], totals and kind.keeps_total
                fills = rounded(fills, decimals, kind.lower, kind.upper, keeping_total=keeping)
                data.loc[rows, name] = fills.astype(data[name].dtype)
        return data


def completion_by_variable(
    read: pd.DataFrame, result: FilledRows, table: LongTable, interval: Any, draws: Any, **beside: Any
) -> Completion:
    """Do as ``Completion.of`` does, for a result whose ``table`` is long."""
    output = result._output
    rounding = VariableRounding.of(output.source, output.kinds)
    variable = table.variables_of_rows(len(output.rows.source))

    def by_variable(data: pd.DataFrame, totals: bool = False) -> pd.DataFrame:
        return rounding.applied(data, result.was_filled, variable, totals)

    ends, draws = interval and (by_variable(interval[0]), by_variable(interval[1])), list(map(by_variable, draws))
    filled = replace(result, data=by_variable(result.data, totals=True))
    return Completion.of(read, filled, rounding.column_kinds, interval=ends, draws=draws, **beside)
