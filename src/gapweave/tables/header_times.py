"""Column names that are times, such as 2019, 2019Q3, Jan or 1/22/20."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Self

import numpy as np
import pandas as pd

from gapweave.tables.containers import PandasTable
from gapweave.tables.time.columns import date_clock, time_of_day_clock
from gapweave.tables.time.text import date_formats

FEWEST_EVIDENT = 3
"""Fewer columns than this are taken for times only if the user says so."""

YEAR_DIGITS = r"(?:1[6-9]|2[01])\d\d"
_YEAR = re.compile(rf"(?:[XYF_]|YR|[FC]Y ?)?({YEAR_DIGITS})(?:\.0| \[YR\1\]|[-/\u2013](\d\d|{YEAR_DIGITS}))?", re.I)
"""A calendar year or a split one such as 2019/20, perhaps with the prefix that makes it a legal variable name."""
_FOOTNOTE = re.compile(r"(?<=\d) ?(?:\*+|[(\[]?(?:[pefr]|est|prov)\.?[)\]]?|\(\d\))$", re.I)
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d)?")
# English, German, French, Spanish, Italian and Dutch. The first of each line is English.
_MONTH_NAMES = (
    "january januar jänner janvier janv enero ene gennaio gen januari jan",
    "february februar février févr fév febrero febbraio februari feb",
    "march märz mär mrz mars marzo maart mrt mar",
    "april avril avr abril abr aprile apr",
    "may mai mayo maggio mag mei",
    "june juni juin junio giugno giu jun",
    "july juli juillet juil julio luglio lug jul",
    "august août agosto ago augustus aug",
    "september septembre sept septiembre settembre set sep",
    "october oktober okt octobre octubre ottobre ott oct",
    "november novembre noviembre nov",
    "december dezember dez décembre déc diciembre dicembre dic dec",
)
_MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES) for name in names.split()}
_MONTH_OR_QUARTER = re.compile(r"(?:([^\W\d_]+)\.?|q([1-4]))(?:[_.]\d+)?", re.I)
"""A reader adds a number to a name that comes again in the next year."""
_MONTH_AND_YEAR = re.compile(r"([^\W\d_]+)\.? ?['\u2019]?(\d\d|\d{4})")
_NUMBERED_STEP = re.compile(r"(?:week|wk|day|month|quarter|year|period|hour) ?(\d{1,3})", re.I)
_LONGEST_SKIP = {"month": 3, "quarter": 1}

_Times = tuple[pd.Series, np.ndarray]
"""The times that some names stand for, and numbers by which to sort them."""


@dataclass(frozen=True)
class HeaderTimes:
    """The columns of a table whose names are times, from the earliest to the latest.

    Attributes:
        positions: Where they stand in the table.
        names: Their names.
        times: Their times, under the name ``year``, ``month``, ``quarter``, ``time`` or ``step``.
    """

    positions: list[int]
    names: list[Hashable]
    times: pd.Series

    @classmethod
    def find(
        cls, names: Sequence[Hashable], time_format: str | None = None, fewest: int = FEWEST_EVIDENT
    ) -> Self | None:
        """Find the largest set of similar names that are distinct times. A yearly total among months is left out."""
        taken = set(map(str, names))
        labels = [_without_footnote(name, taken) for name in names]
        by_shape = defaultdict(list)
        for position, label in enumerate(labels):
            by_shape[_shape(label)].append(position)
        for positions in sorted(by_shape.values(), key=len, reverse=True):
            if len(positions) >= fewest and (found := _read_times([labels[at] for at in positions], time_format)):
                times, ticks = found
                if np.isfinite(ticks).all() and len(np.unique(ticks)) == len(ticks):
                    order = np.argsort(ticks)
                    positions = [positions[at] for at in order]
                    return cls(positions, [names[at] for at in positions], times.iloc[order].reset_index(drop=True))
        return None

    @classmethod
    def evenly_spaced(cls, names: Sequence[Hashable], positions: list[int]) -> Self:
        """Take these columns for consecutive steps, whatever their names are."""
        return cls(positions, [names[at] for at in positions], pd.Series(range(1, len(positions) + 1), name="step"))

    @property
    def is_in_order(self) -> bool:
        """Whether the times rise, or fall, from left to right."""
        return sorted(self.positions) in (self.positions, self.positions[::-1])

    def names_of(self, later: pd.Series) -> list[Hashable]:
        """Name the columns of later times in the same style, or else as ``Dec+1``, ``Dec+2`` and so on."""
        if self.times.name == "time":
            return later.tolist()
        last, steps = self.names[-1], (later.to_numpy(np.int64) - int(self.times.iloc[-1])).tolist()
        if self.times.name == "year" or _NUMBERED_STEP.fullmatch(str(last)):
            return [_counted_on(_without_footnote(last, set()), step) for step in steps]
        return [self._later_month(step) or f"{last}+{step}" for step in steps]

    def _later_month(self, step: int) -> str | None:
        """The English name of a later month, if the header is in English and does not have that month yet."""
        if self.times.name != "month" or int(self.times.iloc[-1] - self.times.iloc[0]) + step >= 12:
            return None
        for length in 3, None:
            english = [names.split()[0][:length].title() for names in _MONTH_NAMES]
            if set(self.names) <= set(english):
                return english[(int(self.times.iloc[-1]) - 1 + step) % 12]
        return None


def _without_footnote(name: Hashable, taken: set[str]) -> Hashable:
    """Read ``2023*`` as 2023, unless the table has that year too: the column then holds that year's flags."""
    if not isinstance(name, str):
        return name
    plain = _FOOTNOTE.sub("", name.strip())
    return plain if plain not in taken else name.strip()


def _shape(label: Hashable) -> str:
    """What a name has in common with other times that are written in the same way."""
    if isinstance(label, date | pd.Period):
        return type(label).__name__
    if part := _part_of_year(str(label)):
        return part[0]
    return re.sub(
        r"[^\W\d_]{3,}", lambda word: "M" * (word[0].lower() in _MONTHS) or word[0], re.sub(r"\d+", "#", str(label))
    )


def _part_of_year(label: str) -> tuple[str, int] | None:
    """For a month or a quarter without a year, which of the two it is and its number from 0."""
    if not (match := _MONTH_OR_QUARTER.fullmatch(label)):
        return None
    if match[2]:
        return "quarter", int(match[2]) - 1
    return ("month", _MONTHS[match[1].lower()]) if match[1].lower() in _MONTHS else None


def _read_times(labels: list[Hashable], time_format: str | None) -> _Times | None:
    """Read names of one shape as times, by the first rule that fits them all."""
    if time_format:
        return _dates(labels, time_format)
    texts = [str(label) for label in labels]
    return _years(texts) or _parts_of_year(texts) or _dates(labels) or _months_of_years(texts) or _steps(texts)


def _years(labels: list[str]) -> _Times | None:
    if not _year(labels[0]) or None in (years := list(map(_year, labels))):
        return None
    return pd.Series(years, name="year"), np.array(years)


def _parts_of_year(labels: list[str]) -> _Times | None:
    if not (first := _part_of_year(labels[0])):
        return None
    numbers = np.array([part[1] for part in map(_part_of_year, labels) if part])
    # A fiscal year runs on from December to January. Names in any other order, as after sorting, are of one year.
    steps = np.diff(numbers) % (12 if first[0] == "month" else 4)
    if steps.all() and steps.max(initial=0) <= _LONGEST_SKIP[first[0]]:
        numbers = numbers[0] + np.append(0, np.cumsum(steps))
    return pd.Series(numbers + 1, name=first[0]), numbers


def _dates(labels: list[Hashable], time_format: str | None = None) -> _Times | None:
    """Read the names as a column of dates, or of times of day, would be read."""
    is_typed, is_time_of_day = isinstance(labels[0], date | pd.Period), _TIME_OF_DAY.fullmatch(str(labels[0]))
    is_date = all(date_formats(str(label)) for label in labels[:12])
    if not (is_typed or is_time_of_day or time_format or is_date):
        return None
    times = pd.Series(labels, name="time")
    read = time_of_day_clock if is_time_of_day else date_clock
    clock = read(PandasTable(times), 0, np.zeros(len(times), dtype=np.int64), time_format)
    return (times, clock.ticks) if clock else None


def _months_of_years(labels: list[str]) -> _Times | None:
    """Count the months of names such as "Okt 2023" and "Jan 24". If 24 proves to be a day, the names are only steps."""
    matches = [match for label in labels if (match := _MONTH_AND_YEAR.fullmatch(label)) and match[1].lower() in _MONTHS]
    if len(matches) < len(labels):
        return None
    months = np.array([12 * int(match[2]) + _MONTHS[match[1].lower()] for match in matches])
    is_one_way = len(set(np.sign(np.diff(months)))) <= 1
    numbers = months - months.min() if is_one_way or len(matches[0][2]) == 4 else np.arange(len(labels))
    return pd.Series(numbers + 1, name="step"), numbers


def _steps(labels: list[str]) -> _Times | None:
    numbers = np.array([int(match[1]) for label in labels if (match := _NUMBERED_STEP.fullmatch(label))])
    return (pd.Series(numbers, name="step"), numbers) if len(numbers) == len(labels) else None


def _year(label: str) -> int | None:
    """The year that a name stands for. The second part of 2019-20 must be the next year, or else it is a month."""
    match = _YEAR.fullmatch(label)
    return int(match[1]) if match and str(int(match[1]) + 1).endswith(match[2] or "") else None


def _counted_on(name: Hashable, steps: int) -> Hashable:
    """Add to each number in a name. The short second year of 1998/99 wraps round, to give 1999/00."""
    if isinstance(name, int | float | np.number):
        return name + steps

    def later(number: re.Match[str]) -> str:
        return str((int(number[0]) + steps) % (100 if number[1] else 10_000)).zfill(len(number[0]))

    return re.sub(r"(?<=\d\W)(\d\d)$|(?<![.\d])\d+", later, str(name))
