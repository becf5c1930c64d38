"""Deciding whether a table's times run down a column or across its header."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from gapweave.core.errors import DataError, OptionError
from gapweave.tables.header_times import FEWEST_EVIDENT, HeaderTimes
from gapweave.tables.options import Options, says_none
from gapweave.tables.table import FrameTable, Table, is_number, is_text, spread_sample
from gapweave.tables.time.columns import date_clock
from gapweave.tables.time.finding import may_hold_time
from gapweave.tables.wording import spelled

_MOSTLY_ONE_WAY = 0.8


def times_across(table: Table, options: Options) -> HeaderTimes | None:
    """Find the columns that are times, if the options say that there are some or if it is evident."""
    may_guess = options.across is None and options.time is None and isinstance(table, FrameTable)
    if not (options.across or may_guess):
        return None
    if not isinstance(table, FrameTable):
        raise OptionError("across=True is for a DataFrame. Transpose an array, so that its times run down.")
    if options.time is not None and not says_none(options.time):
        raise OptionError(f"With {spelled('across')} the times are in the header. Leave out {spelled('time')}.")
    excluded = {*table.find(options.by, "by"), *table.find(options.ignore, "ignore")}
    names = [None if at in excluded else table.name(at) for at in range(table.width)]
    if options.across:
        return _stated_times(table, names, excluded, options)
    header = HeaderTimes.find(names, options.time_format)
    if header is None or (header.times.name == "year" and not header.is_in_order):
        return None
    others = sorted(set(range(len(table.columns))) - excluded - set(header.positions))
    has_readings = sum(_holds_numbers(table.columns[at]) for at in header.positions) > len(header.positions) / 2
    # Columns named Jan to Dec may also be a regression's dummy variables.
    has_readings &= not all(table.columns[at].isin([0, 1]).all() for at in header.positions)
    is_main_part = len(other_numeric_columns(table, header, excluded)) <= len(header.positions)
    return header if has_readings and is_main_part and not any(_is_time_axis(table, at) for at in others) else None


def _stated_times(table: Table, names: list[Hashable], excluded: set[int], options: Options) -> HeaderTimes:
    """The columns whose names are times, or else all the numeric ones as consecutive steps."""
    numeric = [at for at in range(table.width) if at not in excluded and _holds_numbers(table.columns[at])]
    if not numeric:
        raise DataError(f"There is no numeric column to fill. The columns are: {table.labels(range(table.width))}.")
    fewest = min(FEWEST_EVIDENT, (len(numeric) + 1) // 2)
    header = None if says_none(options.time) else HeaderTimes.find(names, options.time_format, fewest)
    return header or HeaderTimes.evenly_spaced(names, numeric)


def _holds_numbers(column: pd.Series) -> bool:
    """Whether a column is empty, or has numbers in at least some of its cells, if only as text."""
    if is_number(column) or column.isna().all():
        return True
    return is_text(column) and bool(spread_sample(column, 30).astype(str).str.fullmatch(r"\s*[-+]?[\d.,]*\d\s*").any())


def other_numeric_columns(table: Table, header: HeaderTimes, excluded: set[int]) -> list[int]:
    """The numeric columns that are neither times nor named after one, as ``2019_filled`` is."""
    stems, taken = tuple(map(str, header.names)), excluded | set(header.positions)
    numeric = (at for at in range(table.width) if at not in taken and is_number(table.columns[at]))
    return [at for at in numeric if not str(table.name(at)).startswith(stems)]


def _is_time_axis(table: Table, position: int) -> bool:
    """Whether a column holds times that run down the table. A date on which each series was updated does not."""
    column = table.columns[position]
    if column.dtype.kind in "Mm" and position >= table.width:
        return True
    try:
        if not may_hold_time(table, position):
            return False
        clock = date_clock(table, position, np.zeros(table.rows, dtype=np.int64))
    except DataError:
        return True
    if clock:
        steps = np.diff(clock.ticks[np.isfinite(clock.ticks)])
    elif is_text(column):
        # "TIME" may also be the corner cell above a column of countries.
        return bool(column.dropna().astype(str).str.contains(r"\d").mean() > 0.5)
    else:
        steps = np.diff(pd.factorize(column, sort=True)[0])
    return bool(steps.any() and max((steps > 0).sum(), (steps < 0).sum()) >= _MOSTLY_ONE_WAY * np.count_nonzero(steps))
