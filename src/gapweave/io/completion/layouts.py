"""Choose how a result becomes changes to its file, by the layout of the table: plain, long, across or resampled."""

from typing import Any

from gapweave.io.completion import Completion
from gapweave.io.completion.across import completion_across
from gapweave.io.completion.long import completion_by_variable
from gapweave.io.completion.resampled import completion_at_step
from gapweave.io.input_file import InputFile
from gapweave.io.options import AddedColumns
from gapweave.result import FilledRows
from gapweave.tables.kinds import Kind
from gapweave.tables.long_table import LongTable
from gapweave.tables.options import as_list


def completion_of(source: InputFile, result: FilledRows, added: AddedColumns) -> Any:
    """Express a result, and the columns that are added to it, as changes to the table that was read."""
    interval = result.interval(added.interval) if added.interval else None
    draws = result.draws(added.draws) if added.draws else ()
    beside: dict[str, Any] = {"flags": added.flags, "interval": interval, "draws": draws}
    beside["quality"] = result.quality if added.quality else None
    if hasattr(source, "completed"):
        return source.completed(result, **beside)
    read = source.frame
    if times := result.time_columns:
        (kind,) = result.kinds.values()
        return completion_across(read, result, times, kind, **beside)
    parsed, options, kinds = result._output.parsed, result._output.fitted.options, result.kinds
    if isinstance(parsed.table, LongTable):
        if options.step is None:
            return completion_by_variable(read, result, parsed.table, **beside)
        parsed, kind = parsed.table.given, Kind(labelled=result._output.kinds[0].labelled)
        kinds = dict.fromkeys(parsed.column_names, kind)
    by = [str(parsed.table.name(at)) for at in parsed.by]
    if options.step is not None:
        # A name that is no column's is that of a variable in a long table's column of values.
        sums = as_list(options.sums) if {*as_list(options.sums)} <= {*read} else kinds
        return completion_at_step(read, result, kinds, by, {*sums}, **beside)
    return Completion.of(read, result, kinds, by, **beside)
