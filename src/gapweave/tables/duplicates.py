"""Settle the readings of rows that share their group and their time, by the rule that ``duplicates=`` names."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats, Indices, Panel
from gapweave.tables import angles
from gapweave.tables.options import Options, says_none
from gapweave.tables.table import Table
from gapweave.tables.values import ValueColumn
from gapweave.tables.wording import counted, words


def settle(
    table: Table, value_columns: Sequence[ValueColumn], panel: Panel, place: Indices, options: Options
) -> tuple[list[ValueColumn], Panel, list[str]]:
    """Put the settled readings into the panel, and make gaps of the table's cells that differ from them.

    Such a cell is then written like a blank duplicate, with the reading of its time.

    Args:
        place: For each of the table's rows, its row of the panel, or -1.
    """
    rows = np.flatnonzero((place >= 0) & pd.Series(place).duplicated(keep=False).to_numpy())
    if not len(rows):
        return list(value_columns), panel, []
    values, settled, conflicts = panel.values.copy(), [], set[int]()
    for column, value_column in enumerate(value_columns):
        readings, rule = value_column.values[rows], options.duplicates
        if rule == "mean" and _holds_states(table, value_column, options):
            rule = "last"
        elif rule == "mean" and (period := _period(table, value_column, panel, column, options)):
            readings = _near_first(readings, place[rows], period)
        by_time = pd.Series(readings).groupby(place[rows])
        # The mean of equal readings may differ from them in the last bit.
        agree = (by_time.transform("min") == by_time.transform("max")).to_numpy()
        chosen = np.where(agree, by_time.transform("first"), by_time.transform(rule))
        if rule == "mean" and period:
            start = angles.lowest_angle(words(table.name(value_column.position)), value_column.values[rows], period)
            chosen = np.where(agree, chosen, (chosen - start) % period + start)
        values[place[rows], column] = chosen
        superseded = rows[~np.isnan(readings) & ~agree & (value_column.values[rows] != chosen)]
        conflicts |= {*place[superseded].tolist()}
        own = value_column.values.copy()
        own[superseded] = np.nan
        settled.append(replace(value_column, values=own))
    note = (
        f"Rows disagreed at {counted(len(conflicts), 'time')}. The {options.duplicates} reading was used, and it "
        "replaces the others, which count as filled."
    )
    return settled, panel.with_values(values), [note] if conflicts else []


def _holds_states(table: Table, value_column: ValueColumn, options: Options) -> bool:
    return value_column.boolean or value_column.position in table.stated(options.categorical, "categorical")


def _period(table: Table, value_column: ValueColumn, panel: Panel, column: int, options: Options) -> float:
    """Return the length of the column's circle if it holds angles, and otherwise 0."""
    if says_none(options.circular):
        return 0.0
    stated = table.stated(options.circular, "circular")
    if value_column.position in stated:
        return angles.stated_period(stated[value_column.position], value_column.values[~np.isnan(value_column.values)])
    return angles.evident_period(panel, column, words(table.name(value_column.position)))


def _near_first(readings: Floats, times: Indices, period: float) -> Floats:
    """Turn each angle by whole circles to lie within half of one from the first at its time."""
    first = pd.Series(readings).groupby(times).transform("first").to_numpy()
    return readings - period * np.round((readings - first) / period)
