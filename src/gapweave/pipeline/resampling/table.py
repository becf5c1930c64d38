"""The way from a table's working panel to its rows at the new step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from gapweave.core.errors import OptionError
from gapweave.core.panel import Floats, Mask
from gapweave.pipeline.resampling.own_rows import in_own_rows, kinds_by_series, with_own_rows
from gapweave.pipeline.resampling.periods import GroupPeriods, WorkingTimes
from gapweave.pipeline.resampling.series import Level, Resampler, SummedAmount
from gapweave.tables.kinds import Kind, learn_kinds
from gapweave.tables.long_table import LongTable
from gapweave.tables.new_rows import NewRows
from gapweave.tables.options import Options, as_list
from gapweave.tables.parsing import ParsedTable, read
from gapweave.tables.steps import grid_of_step
from gapweave.tables.time.grid import Grid
from gapweave.tables.time.ticks import NewTimes
from gapweave.tables.wording import counted, listed, quoted, spelled


@dataclass(frozen=True)
class Resampling:
    """The way from a table's working panel to its rows at the new step.

    Attributes:
        source: The table whose panel is the working one. For a long table that is its wide form.
        resamplers: For each group, those of its columns.
        kept: For each group, the periods that get a row.
        is_partial: For each row, whether the table covers only a part of its period.
    """

    source: ParsedTable
    rows: NewRows
    grid: Grid
    resamplers: list[list[Resampler]]
    kept: list[Mask]
    is_partial: Mask

    @classmethod
    def of(cls, parsed: ParsedTable, options: Options, kinds: Sequence[Kind], fill: Floats) -> Self:
        """Plan the way, given the working panel's values with the gaps that were filled."""
        source, parsed, fill = parsed, with_own_rows(parsed), in_own_rows(parsed, fill)
        grid, layout = grid_of_step(options.step, parsed.clock), WorkingTimes(parsed)
        sums = _sum_columns(parsed, options)
        groups = [GroupPeriods(layout, number, grid, own) for number, own in enumerate(sums)]
        resamplers = [
            [group.resampler(at, kind, own[at], fill[:, at]) for at, kind in enumerate(own_kinds)]
            for group, own, own_kinds in zip(groups, sums, kinds_by_series(source, kinds), strict=True)
        ]
        kept = [group.kept for group in groups]
        times = NewTimes(*map(np.concatenate, zip(*(group.labels for group in groups), strict=True)))
        numbers = np.repeat(np.arange(len(groups)), [each.sum() for each in kept])
        rows = NewRows(parsed, numbers, times, np.concatenate([group.twins for group in groups]))
        return cls(source, rows, grid, resamplers, kept, np.concatenate([group.is_partial for group in groups]))

    def gathered(self, figure: Any) -> Any:
        """Return the (row, column) array of ``figure(resampler, column)``: a value for each period, or one for all."""
        return np.concatenate(
            [
                np.column_stack([np.broadcast_to(figure(each, at), kept.shape) for at, each in enumerate(own)])[kept]
                for own, kept in zip(self.resamplers, self.kept, strict=True)
            ]
        )

    def values(self, working: Floats, rng: np.random.Generator | None = None) -> Floats:
        working = in_own_rows(self.source, working)
        return self.gathered(lambda resampler, column: resampler.values(working[:, column], rng))

    @cached_property
    def filled_share(self) -> Floats:
        return self.gathered(lambda resampler, _: resampler.filled_share)

    def past(self, working: Floats, options: Options) -> tuple[Any, Options]:
        """Return the table at the new step as a model is to see it, and the options by which to read it.

        Values that are mostly fills, and those of periods that the table covers only in part, are gaps in it.
        """
        is_sampled = self.gathered(lambda resampler, _: _way(resampler) == "sampled")
        unread = (self.filled_share > 0.5) | (self.is_partial[:, None] & ~is_sampled)
        fields = self.rows.parsed.clock.time_fields
        form = fields[0].form if len(fields) == 1 and "%" in fields[0].form else options.time_format
        settled: dict[str, Any] = dict.fromkeys(("step", "sums", "until", "mask", "max_gap", "valid", "totals"))
        options = replace(options, **settled, na="none", time_format=form if self.rows.written_times else None)
        return self.rows.table_of(np.where(unread, np.nan, self.values(working))), options

    def notes(self) -> Iterator[str]:
        parsed, ways = self.rows.parsed, dict[str, dict[str, None]]()
        for own, group in zip(self.resamplers, parsed.labels, strict=True):
            for column, resampler in enumerate(own):
                label = quoted(group[-1]) if isinstance(self.source.table, LongTable) else parsed.label(column)
                ways.setdefault(_way(resampler), {})[label] = None
        named = "; ".join(f"{way} {listed(labels)}" for way, labels in ways.items())
        advice = "" if {"summed", "split"} & {*ways} else f" Name any amounts, such as rain, in {spelled('sums')}."
        yield f"Put on a step of {self.grid.text(parsed.clock.kind != 'number')}: {named}.{advice}"
        if self.is_partial.any() and {*ways} != {"sampled"}:
            yield f"Covered only in part by the rows: {counted(self.is_partial.sum(), 'first or last period')}."
        if emptied := self.rows.emptied:
            yield f"Empty wherever a new row stands for no single old one: {parsed.table.labels(emptied)}."


def read_at_step(data: Any, options: Options) -> tuple[ParsedTable, Options]:
    """Read a table and, if the options give a step, put it on that with its gaps unfilled."""
    parsed = read(data, options)
    if options.step is None:
        return parsed, options
    resampling = Resampling.of(parsed, options, learn_kinds(parsed, options)[0], parsed.panel.values)
    table, options = resampling.past(parsed.panel.values, options)
    at_step = read(table, options)
    return replace(at_step, notes=[*parsed.notes, *resampling.notes()]), options


def _way(resampler: Resampler) -> str:
    if isinstance(resampler, Level):
        of_several = "took the commonest state of" if resampler.has_states else "averaged"
        return of_several if len(resampler.slots) else "sampled"
    return "summed" if isinstance(resampler, SummedAmount) else "split"


def _sum_columns(parsed: ParsedTable, options: Options) -> list[list[bool]]:
    """Mark the amounts among each group's columns. In a long table a group's label may name them."""
    table = parsed.table
    if table.time_columns or max(parsed.clock.writers) >= table.width + len(table.levels):
        raise OptionError(f"{spelled('step')} makes new rows, so it needs the times in a column or in the index.")
    labels, names = parsed.labels, [] if options.sums is True else as_list(options.sums)
    variables = {*map(str, names)} & {part for label in labels for part in label} - {
        str(column.name) for column in table.columns
    }
    named = table.find([name for name in names if str(name) not in variables], "sums")
    amounts = {each.position for each in parsed.value_columns if each.labels is None and not each.boolean}
    amounts &= {*range(table.width)}
    if others := [at for at in named if at not in amounts]:
        raise OptionError(f"{spelled('sums')} names {table.labels(others)}, which holds no amounts to add up.")
    chosen = (amounts if options.sums is True or variables & {*label} else named for label in labels)
    return [[each.position in own for each in parsed.value_columns] for own in chosen]
