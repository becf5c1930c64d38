"""The keywords that all public functions share, and those checks on them that need no data."""

import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd

from gapweave.core.errors import OptionError
from gapweave.tables.time.holidays import holiday_entries
from gapweave.tables.time.ticks import MONTH, SECOND
from gapweave.tables.wording import spelled

GROUPINGS = ("linked", "pooled", "separate")
SCREENINGS = ("keep", "replace", "off")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords of :func:`gapweave.reconstruct`, which documents them."""

    time: Any = None
    time_format: str | None = None
    timezone: Any = None
    across: bool | None = None
    by: Any = None
    variable: Any = None
    groups: str | None = None
    columns: Any = None
    ignore: Any = None
    na: Any = None
    mask: Any = None
    valid: Any = None
    screen: str | None = None
    circular: Any = None
    cumulative: Any = None
    totals: Any = None
    categorical: Any = None
    using: Any = None
    holidays: Any = None
    estimate: str = "median"
    max_gap: Any = None
    edges: bool = True
    bounds: Any = None
    insert_rows: bool = False
    step: Any = None
    sums: Any = None
    until: Any = None
    duplicates: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.groups not in (None, *GROUPINGS):
            raise OptionError(f"{spelled('groups')} must be one of {', '.join(GROUPINGS)}, not {self.groups!r}.")
        if self.screen is not None and not (isinstance(self.screen, str) and self.screen in SCREENINGS):
            raise OptionError(f"{spelled('screen')} must be one of {', '.join(SCREENINGS)}, not {self.screen!r}.")
        if self.estimate not in ("median", "mean"):
            raise OptionError(f"{spelled('estimate')} must be median or mean, not {self.estimate!r}.")
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise OptionError(f"{spelled('seed')} must be a whole number from 0 up, not {self.seed!r}.")
        for switch in ("edges", "insert_rows"):
            if getattr(self, switch) not in (True, False):
                raise OptionError(f"{switch}= must be True or False, not {getattr(self, switch)!r}.")
        if self.across not in (None, True, False):
            raise OptionError(f"across= must be True, False or None, not {self.across!r}.")
        if self.duplicates not in (None, "first", "last", "mean"):
            raise OptionError(f"{spelled('duplicates')} must be first, last or mean, not {self.duplicates!r}.")
        gap_limit(self.max_gap)
        object.__setattr__(self, "holidays", holiday_entries(self.holidays))
        if isinstance(self.using, list | tuple) and not self.using:
            object.__setattr__(self, "using", None)
        if self.sums is not None and self.step is None:
            raise OptionError(f"{spelled('sums')} says how columns go to another step, so it needs {spelled('step')}.")
        if isinstance(self.step, pd.DateOffset | timedelta | np.timedelta64):
            object.__setattr__(self, "step", getattr(self.step, "freqstr", None) or _plain(self.step))
        if self.until is not None or self.step is not None:
            object.__setattr__(self, "insert_rows", True)

    def portable(self) -> Self:
        """Return the options as plain values that can be saved, without the mask, times or end of one table."""
        kept = replace(self, using=None, mask=None, until=None, time=None if is_array(self.time) else self.time)
        return replace(kept, **{name: _plain(value) for name, value in vars(kept).items()})


def _plain(value: Any) -> Any:
    if isinstance(value, timedelta | np.timedelta64 | pd.offsets.Tick):
        return str(pd.Timedelta(value))
    if hasattr(value, "columns"):
        return {_plain(name): _plain(value[name]) for name in value.columns}
    if isinstance(value, Mapping):
        return {_plain(key): _plain(part) for key, part in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return (tuple if isinstance(value, tuple) else list)(map(_plain, value))
    value = value.item() if isinstance(value, np.generic) else value
    return value if value is None or isinstance(value, str | int | float) else str(value)


def is_array(time: object) -> bool:
    """Whether ``time=`` holds the times themselves, and not the names of columns."""
    return isinstance(time, np.ndarray | pd.Index | pd.Series)


def says_none(value: object) -> bool:
    """Whether an option is False or ``"none"``, which turns off what would otherwise be guessed."""
    return value is False or (isinstance(value, str) and value.lower() == "none")


def names_registers(totals: object) -> bool:
    """Whether ``totals=`` maps columns to their registers. A saved table of totals is a mapping to lists."""
    return isinstance(totals, Mapping) and all(isinstance(name, Hashable) for name in totals.values())


def is_table_of_totals(totals: object) -> bool:
    return not (totals is None or says_none(totals) or names_registers(totals))


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]


@dataclass(frozen=True)
class GapLimit:
    """The longest gap to fill: a number of rows, or a duration in microseconds."""

    size: float
    is_duration: bool


def gap_limit(value: Any) -> GapLimit | None:
    """Parse and check the value of ``max_gap``."""
    if value is None:
        return None
    try:
        limit = _parsed_limit(value)
    except (ValueError, TypeError):
        limit = GapLimit(np.nan, False)
    if not limit.size >= 0:
        raise OptionError(f"{spelled('max_gap')} must be a number of rows or a duration such as 6h, not {value!r}.")
    return limit


def _parsed_limit(value: Any) -> GapLimit:
    if isinstance(value, str):
        if months := re.fullmatch(r"(\d+) *(M|MS|ME|mo|months?)", value.strip()):
            return GapLimit(int(months[1]) * MONTH, True)
        if re.fullmatch(r"[-+\d. ]+", value):
            return GapLimit(float(value), False)
        # pandas wants days and weeks in capitals, and all shorter units in lower case.
        value = re.sub(r"(?<=[\d ])[dw]\b", lambda unit: unit[0].upper(), value.lower())
    if isinstance(value, str | timedelta | np.timedelta64 | pd.offsets.Tick):
        return GapLimit(pd.Timedelta(value).total_seconds() * SECOND, True)
    return GapLimit(float(value), False)


def limits(pair: Any, option: str = "bounds") -> tuple[float, float]:
    """Check a pair of bounds and return it as floats. An end that is None becomes infinite."""
    ends = [] if isinstance(pair, Mapping) else as_list(pair)
    if len(ends) == 2 and all(end is None or isinstance(end, Real) for end in ends):
        lower = -np.inf if ends[0] is None else float(ends[0])
        upper = np.inf if ends[1] is None else float(ends[1])
        if lower <= upper and lower < np.inf and upper > -np.inf:
            return lower, upper
    raise OptionError(f"{spelled(option)} takes a lower and an upper limit, such as (0, 100), not {pair!r}.")
