"""Find the columns that tell a table's groups apart, and number and label the groups."""

from collections.abc import Sequence
from unicodedata import normalize

import numpy as np
import pandas as pd

from gapweave.core.panel import Indices
from gapweave.tables.containers import ArrayTable
from gapweave.tables.options import Options, says_none
from gapweave.tables.table import Table, is_number
from gapweave.tables.time.finding import may_hold_time
from gapweave.tables.wording import listed, quoted

Label = tuple[str, ...]
"""What the ``by`` columns say of a group, as text."""


def find_groups(table: Table, options: Options) -> tuple[list[int], Indices]:
    """Return the columns that tell groups apart, and the number of each row's group.

    They are the columns that ``by=`` names, or else the levels of the index that are not the time.
    """
    if options.by is not None:
        by = table.find(options.by, "by")
        return by, group_numbers(table, by)
    levels = list(table.levels)
    if len(levels) > 1:
        named = [] if says_none(options.time) else table.find(options.time, "time")
        by = [at for at in levels if at not in named and not may_hold_time(table, at)]
        if len(by) < len(levels):
            # Times that never repeat need no groups, whatever else the index holds.
            times = group_numbers(table, [at for at in levels if at not in by])
            by = by if times.max() < table.rows - 1 or group_numbers(table, by).max() < table.rows / 2 else []
        elif group_numbers(table, by).max() == table.rows - 1:
            # With no time in sight, the innermost level counts the steps.
            by = by[:-1]
        return by, group_numbers(table, by)
    return [], group_numbers(table, [])


def group_numbers(table: Table, by: Sequence[int]) -> Indices:
    """Number the groups in the order of their labels, so that the order of the rows changes no fill."""
    group = np.zeros(table.rows, dtype=np.int64)
    for at in by:
        labels, distinct = pd.factorize(table.columns[at], sort=True)
        group = pd.factorize(group * (len(distinct) + 1) + labels + 1, sort=True)[0]
    return group


def group_labels(table: Table, by: Sequence[int], group: Indices) -> list[Label]:
    """Return the label of each group, in the order of their numbers."""
    return labels_at(table, by, np.unique(group, return_index=True)[1]) if by else [()]


def labels_at(table: Table, by: Sequence[int], rows: Indices) -> list[Label]:
    """Return the label of the group of each of these rows."""
    if isinstance(table, ArrayTable) and table.levels and list(by) == [table.levels[0]]:
        # Only in an array with as many groups does a group's number name the same series.
        return [(f"{number} of {len(table.original)}",) for number in table.columns[by[0]].iloc[rows]]
    texts = [map(_cell_text, table.columns[at].iloc[rows]) for at in by]
    return list(zip(*texts, strict=True)) if by else [()]


def label_text(label: Label) -> str:
    """Return the words by which messages refer to a group."""
    return quoted("/".join(label))


def _cell_text(label: object) -> str:
    """Write a label so that station 7 is the same whether a table holds it as an integer, a float or text."""
    if isinstance(label, float | np.floating) and label.is_integer():
        return str(int(label))
    return "" if pd.isna(label) is True else str(label)


def label_notes(table: Table, by: Sequence[int]) -> list[str]:
    """Return a note for each ``by`` column with labels that differ only in how they are typed, and may be one group."""
    notes = []
    for at in (at for at in by if not is_number(table.columns[at])):
        spellings: dict[str, list[str]] = {}
        for label in table.columns[at].unique():
            if isinstance(label, str):
                spellings.setdefault("".join(normalize("NFKC", label).casefold().split()), []).append(label)
        if alike := [" and ".join(map(quoted, each)) for each in spellings.values() if len(each) > 1]:
            notes.append(
                f"Labels of {table.label(at)} that differ only in case or spaces, or in the coding of a letter, were "
                f"taken for different groups: {listed(alike)}. If they name one series, spell them alike."
            )
    return notes
