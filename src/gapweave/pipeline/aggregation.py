"""Sums and means by calendar period, with intervals from draws of the gaps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd

from gapweave.core.errors import OptionError
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.pipeline.fitting import tasks_of
from gapweave.pipeline.output import Output
from gapweave.pipeline.screening.listing import SuspectCells
from gapweave.pipeline.summed_uncertainty import central_range, draws_for
from gapweave.pipeline.uncertainty import check_level
from gapweave.tables.kinds import Kind
from gapweave.tables.long_table import LongTable, as_given
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.register_spans import consumption
from gapweave.tables.wanted import cells_of_output, missing_cells, times_at, with_group_columns

_FREQUENCIES = {"hour": "h", "day": "D", "week": "W-MON", "month": "MS", "quarter": "QS", "year": "YS"}
_FREQUENCIES |= {"H": "h", "d": "D", "M": "MS", "Q": "QS", "Y": "YS"}


def aggregate(output: Output, period: Any, how: str, level: float) -> pd.DataFrame:
    """Return a row for each group, column and period. ``FilledRows.aggregate`` describes them."""
    check_level(level)
    if how not in ("sum", "mean"):
        raise OptionError(f"A period's figure must be its sum or its mean, not {how!r}.")
    parsed, (table,) = output.parsed, period_tables(output, [(period, how)], level)
    names = pd.Series(parsed.column_names)
    own = {name: table[name].array for name in table.columns[1:]} | {"column": names.array.take(table["column"])}
    return with_group_columns(parsed, table["group"].to_numpy(), own)


def period_tables(output: Output, requests: Sequence[tuple[Any, str]], level: float | None) -> list[pd.DataFrame]:
    """Return a table, with groups and columns by number, for each request of a period and of "sum" or "mean".

    All the requests share one set of draws. Without a ``level`` nothing is drawn, and the intervals have no width.
    """
    output = _with_absent_rows(output)
    parsed, columns = output.parsed, np.flatnonzero(output.parsed.asked & [not kind.labelled for kind in output.kinds])
    counted = parsed.timeline.expected & (parsed.timeline.future | bool(output.fill))
    divisions = [(_PeriodRows.of(parsed, counted, period), how) for period, how in requests]
    gaps, readings = missing_cells(parsed), SuspectCells.of(parsed).restored(parsed.panel.values)

    def figures_of(completion: Floats) -> list[Floats]:
        values = dict.fromkeys((how for _, how in requests), np.where(output.filled, completion, readings))
        if "sum" in values:
            values["sum"] = _as_amounts(parsed.panel.with_values(values["sum"]), output.kinds)
        return [periods.figures(values[how], gaps, output.kinds, how) for periods, how in divisions]

    means = figures_of(output.means())
    completions = islice(output.quick_draws(), draws_for(level)) if level and output.filled.any() else ()
    draws = list(map(figures_of, completions))
    tables = []
    for (periods, _), value, *drawn in zip(divisions, means, *draws, strict=True):
        lower, upper = _interval(value, np.stack(drawn), output.kinds, level) if level and drawn else (value, value)
        filled_share = periods.sums(output.filled) / np.maximum(periods.sums(cells_of_output(parsed)), 1)
        figures = {"value": value, "lower": lower, "upper": upper, "filled_share": filled_share}
        number, column = np.tile(np.arange(len(value)), len(columns)), np.repeat(columns, len(value))
        group = parsed.timeline.group[periods.rows[periods.starts]][number]
        keys = {"group": group, "period": periods.labels.take(number), "column": column}
        tables.append(pd.DataFrame(keys | {name: figure[number, column] for name, figure in figures.items()}))
    return tables


def _as_amounts(panel: Panel, kinds: Sequence[Kind]) -> Floats:
    """Return the values, with each register's rise in a row in place of its level."""
    registers = [column for column, kind in enumerate(kinds) if kind.cumulative or kind.held_register]
    values = panel.values.copy() if registers else panel.values
    for column in registers:
        values[:, column] = consumption(panel, column, kinds[column].resets)
    return values


def _interval(value: Floats, drawn: Floats, kinds: Sequence[Kind], level: float) -> tuple[Floats, Floats]:
    errors = drawn - value
    for column, kind in enumerate(kinds):
        if kind.period:
            errors[..., column] = (errors[..., column] + kind.period / 2) % kind.period - kind.period / 2
    below, above = central_range(errors, level)
    return value + np.minimum(below, 0), value + np.maximum(above, 0)


def _with_absent_rows(output: Output) -> Output:
    """Fill the absent rows too if they were not inserted, since a total without them would be too low."""
    fitted, timeline = output.fitted, as_given(output.source).timeline
    if not output.fill or fitted.options.insert_rows or not (timeline.expected & (timeline.source < 0)).any():
        return output
    fitted, (task,) = replace(fitted, options=replace(fitted.options, insert_rows=True)), tasks_of(fitted.causal, None)
    if isinstance(output.source.table, LongTable):
        # The wide form has cells only for the rows that are written.
        source = fitted.read(output.source.table.original)
        forecast = output.forecast and fitted.predict(source, output.forecast.task)
        output = replace(output, source=source, forecast=forecast)
    if not fitted.complete:
        # The models at hand may have spent no work on the columns that had no other gaps.
        fitted = task.fit(replace(fitted, fills=None), output.source, complete=False)
    return replace(output, fitted=fitted, fill=fitted.predict(output.source, task))


@dataclass(frozen=True)
class _PeriodRows:
    """Rows of a timeline, divided by group and period.

    Attributes:
        starts: Where each period begins among the ``rows``.
        labels: The time by which each period is known.
    """

    rows: Indices
    starts: Indices
    labels: pd.Index

    @classmethod
    def of(cls, parsed: ParsedTable, counted: Mask, period: Any) -> Self:
        rows = np.flatnonzero(counted)
        times, opens_group = times_at(parsed, rows), np.diff(parsed.timeline.group[rows], prepend=-1) != 0
        if period is None or period == "all":
            labels, starts = pd.Index(times), np.flatnonzero(opens_group)
        else:
            labels = _period_labels(parsed, times, period)
            starts = np.flatnonzero(opens_group | np.append(True, labels[1:] != labels[:-1]))
        return cls(rows, starts, labels[starts])

    def sums(self, cells: Floats | Mask) -> Floats:
        return np.add.reduceat(cells[self.rows], self.starts, dtype=float)

    def figures(self, values: Floats, gaps: Mask, kinds: Sequence[Kind], how: str) -> Floats:
        """Return the (period, column) sums or means, which are NaN where a gap was left empty."""
        empty = np.isnan(values)
        values = np.where(empty & ~gaps, 0, values)
        figures, counts = self.sums(values), self.sums(~empty)
        figures = np.where(counts > 0, figures / (np.maximum(counts, 1) if how == "mean" else 1), np.nan)
        for column, kind in enumerate(kinds):
            if kind.period:
                angle = values[:, column] * (2 * np.pi / kind.period)
                direction = np.arctan2(*(self.sums(part(angle) * ~empty[:, column]) for part in (np.sin, np.cos)))
                mean = (direction * kind.period / (2 * np.pi) - kind.lower) % kind.period + kind.lower
                figures[:, column] = mean if how == "mean" else np.nan
        return figures


def _period_labels(parsed: ParsedTable, times: Any, period: Any) -> pd.Index:
    """Return for each time the label of its period, as pandas' ``resample`` gives it."""
    if not isinstance(times, pd.DatetimeIndex | pd.TimedeltaIndex):
        raise OptionError(
            f"The data goes by {parsed.clock.source} and has no dates, so it has no periods. Take the whole record, "
            "with the period None or all."
        )
    if parsed.clock.closes_day:
        times = times - pd.Timedelta(microseconds=1)
    sides: dict[str, Any] = {"closed": "left", "label": "left"} if period == "week" else {}
    distinct = times.unique().sort_values()
    try:
        sizes = pd.Series(0, distinct).resample(_FREQUENCIES.get(period, period), **sides).size()
    except (ValueError, TypeError, ZeroDivisionError):
        raise OptionError(
            f"The period must be hour, day, week, month, quarter, year or all, or a pandas frequency such as 6h, and "
            f"suit the times of the data. It is {period!r}."
        ) from None
    return sizes.index.repeat(sizes.to_numpy())[distinct.get_indexer(times)]
