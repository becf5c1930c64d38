"""The files that a job reads beside its table: those of ``--using``, ``--holidays`` and ``--totals``."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from gapweave.core.errors import DataError
from gapweave.io import formats
from gapweave.io.options import ReadOptions
from gapweave.tables.containers import table_of
from gapweave.tables.options import as_list, says_none
from gapweave.tables.time.columns import date_clock
from gapweave.tables.time.ticks import datetimes


@dataclass(frozen=True)
class SideFiles:
    """The values of three keywords in which the name of a file may stand for a table or for dates."""

    using: Any = None
    holidays: Any = None
    totals: Any = None

    @property
    def paths(self) -> dict[str, Path]:
        """The files, by the words with which a message refers to each."""
        named = [each for each in self._tables if isinstance(each, str | PathLike)]
        named += filter(_names_file, as_list(self.holidays))
        named += [self.totals] * self._has_file_of_totals
        return {f"the input {name}": Path(name).expanduser() for name in named}

    def keywords(self, by: Sequence[str]) -> dict[str, Any]:
        """Return those of the keywords that were given, with the files read. Each file's style is guessed anew."""
        keywords: dict[str, Any] = {}
        if self._tables:
            keywords["using"] = [
                _table(each, by) if isinstance(each, str | PathLike) else each for each in self._tables
            ]
        if any(map(_names_file, entries := as_list(self.holidays))):
            keywords["holidays"] = [day for each in entries for day in (_dates(each) if _names_file(each) else [each])]
        elif self.holidays is not None:
            keywords["holidays"] = self.holidays
        if self.totals is not None:
            keywords["totals"] = _table(self.totals, by) if self._has_file_of_totals else self.totals
        return keywords

    @property
    def _has_file_of_totals(self) -> bool:
        return isinstance(self.totals, str | PathLike) and not says_none(self.totals)

    @property
    def _tables(self) -> list[Any]:
        return list(self.using) if isinstance(self.using, list | tuple) else [self.using] * (self.using is not None)


def _names_file(entry: object) -> bool:
    return isinstance(entry, PathLike) or (isinstance(entry, str) and ("." in entry or Path(entry).is_file()))


def _table(name: str | PathLike[str], by: Sequence[str] = ()) -> Any:
    return formats.read(Path(name).expanduser(), ReadOptions(text_columns=tuple(by))).frame


def _dates(name: str | PathLike[str]) -> list[Any]:
    """Return the dates in a file's first column of dates."""
    table = table_of(_table(name))
    for at in range(table.width):
        if clock := date_clock(table, at, np.zeros(table.rows, dtype=np.int64)):
            return list(datetimes(clock.wall).dropna())
    raise DataError(f"{name} has no column of dates to take for holidays. Write one date a line, such as 2024-12-24.")
