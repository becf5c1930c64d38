"""Rank the series from the least trustworthy to the most. A series is one column of one group."""

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats, Indices, Mask
from gapweave.pipeline.uncertainty import ERRORS, averaged
from gapweave.report.findings import Findings
from gapweave.report.record import Record, State

SERIES = ["group", "column"]
_FEWEST_READINGS_FOR_A_SPREAD = 5
_POOR_GRADE = 3


def ranked_series(record: Record, findings: Findings) -> pd.DataFrame:
    """Return a row for each series, indexed by its group and column, with the least trustworthy first.

    Besides counts and mean errors, a row has the ``relative_error``, which is the expected error over the spread of
    the readings, and the ``score`` by which it is ranked. That is the mean relative error over all cells of the
    series, in which a reading counts 0, and a cell that is empty, suspect or of unknown error counts 1.
    """
    index = pd.MultiIndex.from_product([range(record.groups), record.asked], names=SERIES)
    figures = {
        state.name.lower(): record.count(state, record.past) for state in (State.OBSERVED, State.FILLED, State.EMPTY)
    }
    figures["spread"] = np.column_stack([_spreads(record, column) for column in range(len(record.kinds))])
    is_poor = (record.state == State.FILLED) & (record.grades == _POOR_GRADE)
    figures["poor"] = np.add.reduceat(is_poor, record.offsets[:-1], dtype=np.int32)
    table = pd.DataFrame({name: each[:, record.asked].ravel() for name, each in figures.items()}, index)

    suspects = record.suspects
    table["suspect"], table["kept"] = (
        _counts(record.group_of(suspects.row[chosen]), suspects.column[chosen], index)
        for chosen in (slice(None), suspects.kept)
    )
    table = table.join(mean_errors(findings, table["spread"], SERIES)).join(_longest_of_each(record))
    cells = table[["observed", "filled", "empty", "kept"]].sum(axis=1).clip(lower=1)
    table["missing"] = (table["filled"] + table["empty"]) / cells
    score = (table["filled"] * table["relative_error"].fillna(1) + table["empty"] + table["kept"]) / cells
    # A series with no values at all misleads nobody and has nothing to show, so it comes last.
    table["score"] = score.where(table[["observed", "filled", "kept"]].any(axis=1), -1)
    return table.assign(cells=cells).sort_values("score", ascending=False, kind="stable")


def mean_errors(findings: Findings, spread: pd.Series, keys: list[str]) -> pd.DataFrame:
    """Average the errors and the relative errors by these keys, over the series whose ``spread`` is given.

    The result also counts the ``fills``, and has the share of them that is ``unchecked``.
    """
    table = findings.accuracy.join(spread, SERIES, "inner").reset_index(drop=True)
    # A fill that cannot be wrong has a relative error of 0, even in a series without spread.
    table["relative_error"] = (table["expected_mae"] / table["spread"]).mask(table["expected_mae"] == 0, 0)
    table["unchecked"] = 1.0 - table["checked"]
    means = averaged(table, keys, [*ERRORS, "relative_error", "unchecked"])
    return means.rename(columns={"cells": "fills"}).set_index(keys)


def longest_gaps(record: Record, count: int) -> pd.DataFrame:
    """Return the longest gaps. A series with no values at all has no gap worth looking at, and is passed over."""
    gaps = _gap_table(record)
    has_values = record.count(State.OBSERVED, record.past) + record.count(State.FILLED, record.past) > 0
    return gaps[has_values[gaps["group"], gaps["column"]]].nlargest(count, "rows")


def suspect_runs(record: Record) -> pd.DataFrame:
    """Return the runs of readings that are suspect for one reason, with the longest first."""
    cells = record.suspects
    first = cells.run_starts(record.group_of(cells.row), record.state == State.OBSERVED)
    rows = np.diff(first, append=len(cells.row))
    runs = _run_table(record, cells.column[first], cells.row[first], cells.row[first + rows - 1], rows)
    runs = runs.assign(reason=cells.reason[first], kept=cells.kept[first])
    return runs[runs["column"].isin(record.asked)].sort_values("rows", ascending=False, kind="stable")


def _gap_table(record: Record) -> pd.DataFrame:
    gaps = record.gaps
    return _run_table(record, gaps.column, gaps.start, gaps.stop - 1, gaps.length)


def _run_table(record: Record, column: Indices, first: Indices, last: Indices, rows: Indices) -> pd.DataFrame:
    times = {"first": record.times[first], "last": record.times[last]}
    return pd.DataFrame({"group": record.group_of(first), "column": column, **times, "rows": rows})


def _longest_of_each(record: Record) -> pd.DataFrame:
    gaps = _gap_table(record)
    return gaps.loc[gaps.groupby(SERIES)["rows"].idxmax()].set_index(SERIES).add_prefix("longest_")


def _counts(group: Indices, column: Indices, index: pd.MultiIndex) -> pd.Series:
    return pd.Series(0, [group, column]).groupby(level=[0, 1]).size().reindex(index, fill_value=0)


def _spreads(record: Record, column: int) -> Floats:
    """Return for each group the error of filling it with its mean, or a column of states with its commonest state.

    A group whose readings are too few or all alike takes the figure of the whole column.
    """
    observed = record.state[:, column] == State.OBSERVED
    own = _mean_deviation(record, column, observed, record.offsets)
    pooled = _mean_deviation(record, column, observed, record.offsets[[0, -1]])
    enough = np.add.reduceat(observed, record.offsets[:-1], dtype=int) >= _FEWEST_READINGS_FOR_A_SPREAD
    return np.where(enough & (own > 0), own, pooled if pooled[0] > 0 else np.nan)


def _mean_deviation(record: Record, column: int, observed: Mask, offsets: Indices) -> Floats:
    kind, values, sizes = record.kinds[column], record.values[:, column], np.diff(offsets)
    readings = np.maximum(np.add.reduceat(observed, offsets[:-1], dtype=int), 1)

    def mean(cells: Floats | Mask) -> Floats:
        return np.add.reduceat(np.where(observed, cells, 0), offsets[:-1]) / readings

    if kind.states:
        return np.min([mean(values != state) for state in kind.states], axis=0)
    if kind.period:
        directions = np.exp(2j * np.pi * values / kind.period)
        turns = np.angle(directions * np.repeat(mean(directions), sizes).conj())
        return mean(np.abs(turns)) * kind.period / (2 * np.pi)
    return mean(np.abs(values - np.repeat(mean(values), sizes)))
