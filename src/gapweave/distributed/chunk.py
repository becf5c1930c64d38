"""A set of rows that passes between tasks, with each row's place in the whole table."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from dask.dataframe.dispatch import concat
from dask.sizeof import sizeof

from gapweave.core.errors import DataError
from gapweave.core.panel import Floats, Indices, Mask
from gapweave.tables.excerpt import Excerpt


@dataclass(frozen=True)
class Chunk:
    """Some rows of the user's table, with arrays that describe each row.

    Attributes:
        tags: Arrays with one entry for each row of the frame. They always include its ``position`` in the whole table,
            its ``group``, its ``tick``, and its ``variable``: a hash of that in a long table, and otherwise 0. During
            regrouping, ``target`` is the piece or partition that it goes to.
        groups: About how many series the whole table has.
    """

    frame: pd.DataFrame
    tags: dict[str, np.ndarray]
    groups: int = 1

    @classmethod
    def joined(cls, *chunks: Self) -> Self:
        first, *others = [chunk for chunk in chunks if len(chunk)] or chunks[:1]
        if not others:
            return first
        parts = first, *others
        tags = {name: np.concatenate([part.tags[name] for part in parts]) for name in first.tags}
        # Unlike pandas.concat, Dask's keeps a column categorical when its parts have different categories.
        return cls(concat([part.frame for part in parts], uniform=True), tags, first.groups)

    @property
    def position(self) -> Indices:
        return self.tags["position"]

    @property
    def group(self) -> Indices:
        return self.tags["group"]

    @property
    def tick(self) -> Floats:
        return self.tags["tick"]

    @property
    def variable(self) -> Indices:
        return self.tags["variable"]

    def series(self, by_group: bool = True) -> Indices:
        """Number the rows by variable and, unless told otherwise, by group."""
        variable, distinct = pd.factorize(self.variable)
        return self.group.astype(np.int64) * by_group * len(distinct) + variable

    def tagged(self, **tags: np.ndarray) -> Self:
        return replace(self, tags=self.tags | tags)

    def excerpt(self, first: Floats | float, last: Floats | float) -> Excerpt:
        """Return the rows as an excerpt that holds every row of the table from tick ``first`` to tick ``last``."""
        return Excerpt(self.frame, first - self.tick, last - self.tick, self.tick, self.groups)

    def in_order(self) -> Self:
        """Sort the rows into the table's order, and drop any second copy of a row."""
        return self if (np.diff(self.position) > 0).all() else self[np.unique(self.position, return_index=True)[1]]

    def __getitem__(self, rows: Indices | Mask | slice) -> Self:
        return replace(self, frame=self.frame.iloc[rows], tags={name: tag[rows] for name, tag in self.tags.items()})

    def __len__(self) -> int:
        return len(self.frame)

    def __sizeof__(self) -> int:
        """Return the size in bytes, which a worker uses to decide when to spill to disk."""
        return sizeof(self.frame) + sum(tag.nbytes for tag in self.tags.values())


def variable_hashes(labels: Sequence[str]) -> Indices:
    """Return numbers for the variables of a long table that are the same in every partition."""
    return pd.util.hash_array(np.array(labels, dtype=object))


@contextmanager
def numbering_rows_within(part: str) -> Iterator[None]:
    """Add to any error that names a row that the number counts within this ``part``, not the whole table."""
    try:
        yield
    except DataError as error:
        if not re.search(r"\b[Rr]ows? \d", str(error)):
            raise
        raise DataError(f"{error} (Rows are counted within {part}, not the whole table.)") from error
