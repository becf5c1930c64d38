"""Find the columns that hold the time, the group and the variable, and read them in any one partition."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from dask.dataframe.dispatch import concat
from dask.task_spec import TaskRef

from gapweave.core.errors import DataError
from gapweave.core.panel import Floats, Indices
from gapweave.distributed.chunk import numbering_rows_within, variable_hashes
from gapweave.distributed.graph import TaskGraph
from gapweave.tables.containers import table_of
from gapweave.tables.drivers.reading import without_drivers
from gapweave.tables.excerpt import Excerpt
from gapweave.tables.group_keys import group_labels, group_numbers
from gapweave.tables.kinds import Kind
from gapweave.tables.options import Options
from gapweave.tables.parsing import read
from gapweave.tables.schema import Schema
from gapweave.tables.table import Table
from gapweave.tables.variables import variable_column
from gapweave.tables.wording import quoted, spelled

_PROBED_PARTITIONS, _PROBED_ROWS = 6, 2000
_WITHOUT_NAMES: dict[str, Any] = dict.fromkeys(("columns", "circular", "cumulative", "categorical", "valid", "totals"))


@dataclass(frozen=True)
class KeyColumns:
    """The columns that hold the time, the group and any variable, and how to read them in a single partition."""

    schema: Schema

    @classmethod
    def of(cls, schema: Schema) -> Self:
        if schema.variables and schema.time_kind == "row":
            raise DataError(
                f"A long table in partitions needs a column of times, to match its variables by. See {spelled('time')}."
            )
        return cls(replace(schema, templates=schema.own_templates, drivers=()))

    @classmethod
    def inferred(cls, graph: TaskGraph, partitions: Sequence[TaskRef], options: Options) -> Self:
        """Infer the columns from the first and last rows of a few partitions that are spread over the table."""
        spread = partitions[:: -(-len(partitions) // _PROBED_PARTITIONS)]
        for chosen in spread, partitions:
            if frames := [frame for frame in graph.compute(graph.add(_ends, each) for each in chosen) if len(frame)]:
                break
        else:
            raise DataError("The data has no rows, so there is nothing to fill.")
        frame = concat(frames, uniform=True)
        # These rows are too few to find missing-value codes in, and the rows between them are not really absent.
        options = replace(without_drivers(options, frame), na=["none", "inf", "-inf"], insert_rows=False)
        if variable_column(table_of(frame), options) is not None:
            # They may lack a variable that an option names.
            options = replace(options, **_WITHOUT_NAMES)
        nowhere = np.zeros(len(frame))
        with numbering_rows_within("the sample"):
            parsed = read(Excerpt(frame, nowhere, nowhere, np.arange(len(frame), dtype=float)), options)
        return cls.of(Schema.of(parsed, [Kind()] * len(parsed.value_columns)))

    @property
    def variables(self) -> int:
        """How many variables were seen in a long table, or 1 for any other table."""
        return len(self.schema.variables.labels) if self.schema.variables else 1

    def variable_tags(self, table: Table) -> Indices:
        """Return the hash of each row's variable, or zeros if the table is not long."""
        if not self.schema.variables:
            return np.zeros(table.rows, dtype=np.uint8)
        by = [self.schema.positions_in(table)[self.schema.variables.position]]
        number = group_numbers(table, by)
        return variable_hashes([label for (label,) in group_labels(table, by, number)])[number]

    def locate(self, table: Table) -> tuple[list[int], Indices, Floats]:
        """Return the positions of the group columns, and each row's group and tick.

        The groups are numbered within this partition alone. All variables of a long table's group belong to it.
        """
        by, series = self.schema.groups_of(table)
        by, group = (by[:-1], group_numbers(table, by[:-1])) if self.schema.variables else (by, series)
        moved = self.schema.positions_in(table)
        time_fields = [
            table.columns[moved[time_field.position]]
            for time_field in self.schema.time_fields or ()
            if time_field.position in moved
        ]
        if self.schema.time_kind == "duration" and any(column.dtype.kind != "m" for column in time_fields):
            raise DataError(
                f"{quoted(time_fields[0].name)} holds times of day, and a partition cannot tell which day they "
                "belong to. Give the table a column of dates."
            )
        if any(column.isna().all() for column in time_fields):
            return by, group, np.full(table.rows, np.nan)
        # Each time is read by itself, as in causal mode, so that no partition infers a clock change of its own.
        return by, group, replace(self.schema, causal=True, zone=None).clock_of(table, series, Options()).ticks


def _ends(frame: pd.DataFrame) -> pd.DataFrame:
    return frame if len(frame) <= 2 * _PROBED_ROWS else frame.iloc[np.r_[:_PROBED_ROWS, -_PROBED_ROWS:0]]
