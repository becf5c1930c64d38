"""The one view of a user's data that all other code works with: a list of columns."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from difflib import get_close_matches
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd

from gapweave.core.errors import DataError, OptionError
from gapweave.core.panel import Floats, Indices, Mask
from gapweave.tables.column_list import ColumnList
from gapweave.tables.excerpt import Excerpt
from gapweave.tables.options import as_list, says_none
from gapweave.tables.wording import listed, quoted, spelled


class Table(ABC):
    """The columns of a user's data, addressed by position because names may repeat.

    Attributes:
        columns: The data's own columns, then the levels of its index. Each has the default index.
        width: How many of the columns are the data's own.
        levels: The positions of the index's levels.
        original: A copy of the container. Intervals are made on demand, after the user may have changed theirs.
        excerpt: If the rows are a sample of a partitioned table, what is known of the whole.
        time_columns: If the user's times run across the header, the names of those columns, the earliest first.
        notes: What was guessed about the layout, as sentences.
        unmeasured: By column, the empty cells that are no gaps, such as the sea's temperature over land.
    """

    excerpt: Excerpt | None = None
    time_columns: Sequence[Hashable] = ()
    notes: Sequence[str] = ()
    unmeasured: Mapping[int, Mask] = MappingProxyType({})

    def __init__(
        self, original: Any, own: list[pd.Series] | ColumnList, levels: Sequence[pd.Series] = (), rows: int = 0
    ) -> None:
        """A ``ColumnList`` comes with the number of ``rows``, so that no Series is made to count them."""
        if isinstance(own, list):
            rows, given, own = len(own[0]) if own else 0, own, ColumnList()
            own.append(*given)
        if not own or not rows:
            raise DataError(f"The data has no {'rows' if own else 'columns'}, so there is nothing to fill.")
        self.original, self.columns, self.width, self.rows = original, own, len(own), rows
        self.columns.append(*levels)
        self.levels = range(self.width, len(self.columns))

    @abstractmethod
    def rebuilt(self, changed: Mapping[int, pd.Series]) -> Any:
        """Return the original kind of container with these columns replaced. To add rows, replace them all."""

    @abstractmethod
    def marks_like(self, data: Any, marks: np.ndarray) -> Any:
        """Wrap (row, column) marks or grades in the container and labels of ``data``, which ``rebuilt`` returned."""

    def output_rows(self, source: Indices) -> Indices:
        """Turn the input position of each row that goes into ``rebuilt`` into that of each row that comes out."""
        return source

    def future_marks(self, data: Any, is_future: Mask) -> Mask:
        """Turn the marks of the forecast rows that went into ``rebuilt`` into marks along the time axis of ``data``."""
        return is_future

    def float_columns(self, positions: Sequence[int]) -> Floats | None:
        """Return these columns as one (column, row) array, if all are float64 and that is quick. It is not a copy."""
        return None

    def float_block(self) -> Floats | None:
        """Copy the data to a (row, column) array if all of it is float64. That is far quicker to edit than columns."""
        columns = self.float_columns(range(self.width))
        return None if columns is None else columns.T.copy("K")

    def from_block(self, block: Floats) -> Any:
        """Return the original kind of container with the values of an edited ``float_block``."""
        raise NotImplementedError

    def add_times(self, times: Any) -> str:
        """Append an array of times that was given as ``time=`` as a last column, and return its name."""
        if isinstance(self.original, np.ndarray) and self.original.shape[1:-1] == np.shape(times):
            times = pd.concat([pd.Series(times)] * len(self.original))
        if np.shape(times) != (self.rows,):
            raise OptionError(f"time= has the shape {np.shape(times)}, but the data has {self.rows:,} rows.")
        self.columns.append(pd.Series(times, name=(name := "the given times")).reset_index(drop=True))
        return name

    def name(self, position: int) -> Hashable:
        return self.columns.names[position]

    def label(self, position: int) -> str:
        """Return the words by which messages refer to a column."""
        if self.name(position) is None:
            return "the series" if position < self.width else "the index"
        return quoted(self.name(position))

    def labels(self, positions: Sequence[int]) -> str:
        return listed(map(self.label, positions))

    def find(self, names: Any, option: str) -> list[int]:
        """Find the columns that an option names. A top-level name of a MultiIndex stands for all columns under it."""
        known = self.columns.names
        found: list[int] = []
        for name in [names] if isinstance(names, tuple) and names in known else as_list(names):
            if not isinstance(name, Hashable):
                raise OptionError(f"{spelled(option)} takes the names of columns, not a {type(name).__name__}.")
            matches = [at for at, other in enumerate(known) if other == name]
            matches = matches or [at for at, other in enumerate(known) if _matches_loosely(other, name)]
            if not matches:
                raise self._unknown_column(name, option)
            found += matches
        return list(dict.fromkeys(found))

    def stated(self, setting: Any, option: str) -> dict[int, Any]:
        """Map positions to what an option such as ``circular=`` says: True for a name, or its value in a mapping."""
        if says_none(setting):
            return {}
        if isinstance(setting, dict) or setting is True:
            return self.by_column(setting, option)
        return dict.fromkeys(self.find(setting, option), True)

    def by_column(self, setting: Any, option: str) -> dict[int, Any]:
        """Map positions to the values of a setting, which is given once for all columns or as a mapping from names."""
        if isinstance(setting, Mapping):
            return {at: value for name, value in setting.items() for at in self.find([name], option)}
        return {} if setting is None else dict.fromkeys(range(self.width), setting)

    def _unknown_column(self, name: Hashable, option: str) -> OptionError:
        names = [str(other) for other in self.columns.names if other is not None]
        close = get_close_matches(str(name), names, n=1) or [
            other for other in names if other.lower() == str(name).lower()
        ]
        hint = f" Did you mean {close[0]!r}?" if close else ""
        return OptionError(
            f"{spelled(option)} names {name!r}, but there is no such column.{hint} "
            f"The columns are: {listed(map(quoted, names)) or 'unnamed'}."
        )


def _matches_loosely(name: Hashable, given: Hashable) -> bool:
    """Whether ``given`` is the top level of a column's name, or is the name as text, as "7" is for 7."""
    return (isinstance(name, tuple) and name[0] == given) or (name is not None and str(name) == str(given))


class FrameTable(Table):
    """A table whose columns have names and types of their own, so that some can be added or dropped."""

    @abstractmethod
    def rearranged(self, changed: Mapping[int, pd.Series], columns: Sequence[int | pd.Series]) -> Any:
        """Like ``rebuilt``, but with only these columns, each given by its position or as a new one."""


def is_in_order(rows: Indices, count: int) -> bool:
    """Whether these are all of so many rows, each once and in order, so that taking them changes nothing."""
    return len(rows) == count and bool((rows == np.arange(count)).all())


def is_text(column: pd.Series) -> bool:
    """Whether the column holds strings or other Python objects."""
    return pd.api.types.is_string_dtype(column.dtype)


def is_number(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def floats(column: pd.Series) -> np.ndarray:
    """Convert a numeric column to float64, with NaN for every kind of missing."""
    is_plain = isinstance(column.dtype, np.dtype) and is_number(column)
    return column.to_numpy(float) if is_plain else column.to_numpy(float, na_value=np.nan)


def spread_sample(column: pd.Series, size: int = 300) -> pd.Series:
    """Pick up to ``size`` cells that are not empty, evenly spread over the column."""
    present = column.dropna()
    return present.iloc[np.unique(np.linspace(0, len(present) - 1, min(size, len(present))).astype(int))]


def as_stored(limit: float, column: pd.Series) -> float:
    """Round a limit as the column's numbers are rounded, so that 0.3 in single precision is not more than 0.3."""
    with np.errstate(over="ignore"):
        return float(np.float32(limit)) if getattr(column.dtype, "numpy_dtype", column.dtype) == np.float32 else limit
