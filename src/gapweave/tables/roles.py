"""Which columns are counters, clocks, identifiers, quality flags or marks of presence, and not measurements.

A name alone never decides, since an "index" or a "status" may well be measured. The values must agree.
"""

from collections.abc import Sequence
from enum import Enum

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats, Indices
from gapweave.tables.table import Table, floats, is_number
from gapweave.tables.time.columns import is_time_name
from gapweave.tables.time.ticks import Clock
from gapweave.tables.values import ValueColumn
from gapweave.tables.wording import words

_RECORD_NAMES = {"#", "no", "nr", "num", "number", "record", "rec", "recno", "row", "index", "idx", "seq", "sequence"}
_RECORD_NAMES |= {"id", "line", "scan", "sample", "obs", "rowid", "unnamed"}
_IDENTIFIER_ENDS = {"id", "uid", "uuid", "serial", "sn", "zip", "postcode", "fips"}
_IDENTIFIED = {"site", "station", "sensor", "device", "logger", "patient", "subject", "serial", "meter", "zip", "stn"}
_QUALITY_WORDS = {"qc", "qa", "qf", "qaqc", "fqc", "qn", "qflag", "qcflag", "qualifier", "qualifiers"}
_FLAG_WORDS = {"flag", "flags", "flg", "status", "quality", "qual", "approval", "valid", "validity"}
_FLAG_SUFFIXES = _FLAG_WORDS | {"cd", "code", "filled", "attributes"}
_MOST_FLAG_VALUES = 32
_COUNTER_WORDS = {"counter", "cnt", "fcnt", "ctr", "seq", "seqno", "sequence", "packet", "pkt", "frame", "msg", "tick"}
_COUNTER_WORDS |= {"record", "recno", "scan", "cycle", "iteration", "index", "idx", "no", "nr", "num", "number", "#"}
_CLOCK_WORDS = {"uptime", "runtime", "millis", "micros", "ticks", "clock", "rtc", "elapsed", "epoch", "unix", "tow"}
_CLOCK_WORDS |= {"time", "timestamp", "seconds", "secs", "mjd", "jd", "julian", "doy"}
# The least and the greatest value of each part of a date.
_DATE_PARTS = {"year": (1000, 2999), "month": (1, 12), "week": (0, 53), "weekday": (0, 7), "dow": (0, 7)}
_DATE_PARTS |= {"dayofweek": (0, 7), "dayofyear": (0, 366), "doy": (0, 366), "hour": (0, 24), "minute": (0, 59)}
_FEWEST_STEPS, _FEWEST_BLANKS_OF_A_MARK = 10, 5


class Role(Enum):
    """What a column of numbers holds, if it does not hold measurements."""

    RECORD = "record numbers"
    CLOCK = "clocks"
    IDENTIFIER = "identifiers"
    FLAG = "quality flags"


def roles_of(table: Table, positions: Sequence[int], group: Indices, clock: Clock) -> dict[int, Role]:
    """Return the role of each of these columns that has one."""
    time_at = min(clock.writers, default=None)
    names = {tuple(words(name)) for name in table.columns.names}
    roles = {}
    for at in positions:
        column, name = table.columns[at], words(table.name(at))
        leading = at == 0 and time_at is not None and time_at < table.width and len(positions) > 1
        if _is_record(column, name, group, leading) or _is_counter(column, name, group):
            roles[at] = Role.RECORD
        elif _is_flag(column, name, tuple(name[:-1]) in names and len(name) > 1):
            roles[at] = Role.FLAG
        elif _is_identifier(column, name):
            roles[at] = Role.IDENTIFIER
        elif len(positions) > 1 and _is_clock(column, name, group, clock):
            roles[at] = Role.CLOCK
    return roles


def presence_marks(value_columns: Sequence[ValueColumn]) -> list[int]:
    """Return the positions of the columns that are 1 where something happened, so that their blanks are no gaps.

    A constant 1 is no such column if it has only a few holes, or lacks only the rows that the other columns lack.
    """
    ones = {
        each.position: each for each in value_columns if np.fmin.reduce(each.values) == np.fmax.reduce(each.values) == 1
    }
    if not ones:
        return []
    outage = [each.missing for each in value_columns if each.position not in ones and not each.missing.all()]
    rows = ~np.all(outage, axis=0) if outage else np.ones(len(value_columns[0].values), dtype=bool)
    fewest = max(_FEWEST_BLANKS_OF_A_MARK, rows.sum() / 5)
    return [at for at, each in ones.items() if each.missing[rows].sum() >= fewest]


def _is_whole(column: pd.Series) -> bool:
    values = floats(column)
    # The first cells settle it for most measurements.
    return not any((np.floor(part) < part).any() for part in (values[:100], values))


def _is_record(column: pd.Series, name: list[str], group: Indices, leading: bool) -> bool:
    """Whether the column numbers the rows. It must be named so, or be ``leading``: the first, before the time."""
    named = bool(name) and set(name) - {"0"} <= _RECORD_NAMES and name != ["0"]
    # In capitals it is nitric oxide.
    named &= column.name != "NO"
    if not (named or leading) or not is_number(column) or column.hasnans or not _is_whole(column):
        return False
    if len(column) < (2 if named else 10):
        return False
    values = pd.Series(floats(column))
    for steps in (values.diff().dropna(), values.groupby(group).diff().dropna()):
        by_one = max((steps == 1).mean(), (steps == -1).mean())
        # Records may have been deleted, but a stock "index" that only rises does so in other steps.
        has_deletions = (
            named and len(steps) >= 10 and (steps > 0).all() and (by_one > 0.5 or {"id", "record"} & set(name))
        )
        if by_one >= 0.9 or has_deletions:
            return True
    # Shuffled rows still hold each number once.
    return named and len(values) >= 10 and values.is_unique and np.ptp(values) < 1.5 * len(values)


def _steps(column: pd.Series, group: Indices, beside: Floats) -> tuple[Floats, Floats]:
    """Return the changes between successive values within a group, and the changes of ``beside`` over the same rows."""
    pairs = pd.DataFrame({"value": floats(column), "beside": beside}).dropna()
    changes = pairs.groupby(group[pairs.index]).diff().dropna()
    return changes["value"].to_numpy(), changes["beside"].to_numpy()


def _is_counter(column: pd.Series, name: list[str], group: Indices) -> bool:
    """Whether the column is named like a counter and goes up by one a row, although it may wrap round or have holes."""
    if not _COUNTER_WORDS & set(name) or column.name == "NO" or not is_number(column) or not _is_whole(column):
        return False
    steps, rows = _steps(column, group, pd.Series(group).groupby(group).cumcount().to_numpy(float))
    by_one = max((steps * sign == 1).sum() + ((steps * sign == rows) & (rows > 1)).sum() for sign in (1, -1))
    return len(steps) >= _FEWEST_STEPS and by_one >= 0.8 * len(steps)


def _is_clock(column: pd.Series, name: list[str], group: Indices, clock: Clock) -> bool:
    """Whether the column is a second clock beside the table's dates: a part of the date, or time since some start."""
    if clock.kind not in ("date", "duration") or not is_number(column):
        return False
    if ends := _DATE_PARTS.get("".join(word for word in name if word not in ("local", "utc"))):
        least, greatest = np.fmin.reduce(floats(column)), np.fmax.reduce(floats(column))
        return bool(clock.kind == "date" and _is_whole(column) and ends[0] <= least < greatest <= ends[1])
    if not _CLOCK_WORDS & set(name):
        return False
    steps, elapsed = _steps(column, group, clock.ticks)
    rates = steps[elapsed != 0] / elapsed[elapsed != 0]
    # It keeps pace with the dates, apart from some jitter and its restarts.
    return len(rates) >= _FEWEST_STEPS and (np.abs(rates - np.median(rates)) < 0.05 * np.median(rates)).mean() >= 0.9


def _is_flag(column: pd.Series, name: list[str], of_other_column: bool) -> bool:
    """Whether the column holds quality flags. ``of_other_column`` says that its name extends another column's."""
    certain = bool(_QUALITY_WORDS & set(name)) or (of_other_column and name[-1] in _FLAG_SUFFIXES)
    if not is_number(column):
        return certain or bool(_FLAG_WORDS & set(name) and column.dtype.kind != "b")
    likely = bool(name) and (set(name) <= _FLAG_WORDS | {"code", "data"} or name[-1] in ("flag", "flags"))
    if not (certain or likely) or not _is_whole(column) or column.nunique() > _MOST_FLAG_VALUES:
        return False
    # A "flag" or "status" with gaps of its own is more likely a switch that someone wants filled.
    return certain or "quality" in name or not column.hasnans


def _is_identifier(column: pd.Series, name: list[str]) -> bool:
    """Whether the column names a site, a device or a subject, or holds a second time as a large number."""
    if not name:
        return False
    is_numbered = name[0] in _IDENTIFIED and len(name) == 2 and name[1] in ("no", "nr", "num", "number", "code")
    if name[-1] in _IDENTIFIER_ENDS or is_numbered:
        return not is_number(column) or (
            _is_whole(column) and (name[-1] == "id" or is_numbered or column.nunique() < 2)
        )
    if not is_number(column) or not _is_whole(column):
        return False
    is_time = is_time_name(column.name) and not column.hasnans and floats(column).min() > 1e7
    return is_time or (len(name) == 1 and name[0] in _IDENTIFIED and column.nunique() == 1 and not column.hasnans)
