"""A table's columns as pandas Series, each of which is made only when it is first asked for."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, overload

import pandas as pd


class ColumnList(Sequence[pd.Series]):
    """Making a Series takes far longer than filling one cell, and most columns of plain numbers never need one.

    Args:
        names: Those of the columns that are made on demand. Any that are appended follow them.
        make: Returns the Series at one of those positions.
    """

    def __init__(self, names: Iterable[Hashable] = (), make: Callable[[int], pd.Series] | None = None) -> None:
        self.names, self._make = list(names), make
        self._made: list[pd.Series | None] = [None] * len(self.names)

    def append(self, *columns: pd.Series) -> None:
        self.names += [column.name for column in columns]
        self._made += columns

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[pd.Series]:
        return map(self.__getitem__, range(len(self)))

    @overload
    def __getitem__(self, at: int) -> pd.Series: ...
    @overload
    def __getitem__(self, at: slice) -> list[pd.Series]: ...
    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return [self[each] for each in range(len(self))[at]]
        if self._made[at] is None:
            assert self._make
            self._made[at] = self._make(int(at) % len(self))
        return self._made[at]
