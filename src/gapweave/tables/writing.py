"""Write a filled panel back into the kind of table that the user gave."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Self

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats, Indices, Mask
from gapweave.tables.labels import cells_of
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.roles import Role
from gapweave.tables.table import Table, is_in_order, is_number, is_text
from gapweave.tables.time.ticks import NewTimes
from gapweave.tables.values import ValueColumn


@dataclass(frozen=True)
class Rows:
    """The rows of the output.

    Attributes:
        source: Where each stands in the input, or -1 if it is inserted.
        place: Where each stands in the timeline, or -1 if it has no time.
    """

    source: Indices
    place: Indices

    @classmethod
    def of(cls, parsed: ParsedTable, insert: bool) -> Self:
        """Keep the input's rows in their own order, and put each inserted row beside its neighbours in time."""
        timeline, own = parsed.timeline, np.arange(parsed.table.rows)
        new = np.flatnonzero(timeline.source < 0)
        new = new[timeline.expected[new] & (insert | timeline.future[new])] if len(new) else new
        if not len(new):
            return cls(own, parsed.place)
        real = own[~parsed.clock.skipped]
        times = np.where(parsed.place < 0, np.nan, timeline.times[parsed.place])[real]
        steps = np.diff(times)
        interleaved = np.count_nonzero(np.diff(parsed.group)) >= len(timeline.offsets) - 1
        if interleaved and ((steps >= 0).all() or (steps <= 0).all()):
            # The groups are interleaved by time, and stay so.
            direction = np.full(len(new), 1 if (steps >= 0).all() else -1)
            follows = np.append(-1, real)[
                np.searchsorted(direction[0] * times, direction * timeline.times[new], "right")
            ]
        else:
            direction, follows = _places_in_group(parsed, new, timeline.trailing[new])
            follows = _past_other_groups(parsed, new, direction, follows) if interleaved else follows
        if len(real) < len(own):
            follows = _past_skipped_rows(parsed, new, direction, follows)
        within = np.append(np.full(len(own), -np.inf), direction * timeline.times[new])
        order = np.lexsort((within, np.append(own, follows)))
        return cls(np.append(own, np.full(len(new), -1))[order], np.append(parsed.place, new)[order])

    @classmethod
    def of_future(cls, parsed: ParsedTable) -> Self:
        """Return the forecast rows alone. They come in order of time, even from a table that has its newest first."""
        rows = cls.of(parsed, False)
        place = rows.place[rows.source < 0]
        first_group = place[parsed.timeline.group[place] == 0]
        return cls(np.full(len(place), -1), place[::-1] if first_group[0] > first_group[-1] else place)


def _past_other_groups(parsed: ParsedTable, new: Indices, direction: Indices, follows: Indices) -> Indices:
    """Where a stretch of the table is sorted by time across groups, move new rows down it to their own time."""
    rank = np.unique(parsed.timeline.times, return_inverse=True)[1]
    follows = follows.copy()
    for way in 1, -1:
        # One key rises through the whole table: by time within each sorted stretch, and by a leap between them.
        times = way * rank[parsed.place]
        leaps = 2 * len(rank) * np.cumsum(np.diff(times, prepend=times[0]) < 0)
        chosen = (direction == way) & (follows >= 0)
        last_earlier = np.searchsorted(leaps + times, leaps[follows[chosen]] + way * rank[new[chosen]]) - 1
        follows[chosen] = np.maximum(follows[chosen], last_earlier)
    return follows


def _past_skipped_rows(parsed: ParsedTable, new: Indices, direction: Indices, follows: Indices) -> Indices:
    """Move new rows beyond the table's rows in a skipped hour, where their wall times lie beyond that hour."""
    timeline, clock = parsed.timeline, parsed.clock
    wall = timeline.absent_times.wall[(np.cumsum(timeline.source < 0) - 1)[new]]
    skipped_wall = np.append(np.where(clock.skipped, clock.wall, np.nan), np.nan)
    while (passes := direction * (wall - skipped_wall[follows + 1]) > 0).any():
        follows = follows + passes
    return follows


def _places_in_group(parsed: ParsedTable, new: Indices, future: Mask) -> tuple[Indices, Indices]:
    """Place new rows of the timeline among the rows of their own group.

    Returns:
        For each new row, whether time runs down (1) or up (-1) the table there, and the input row that it follows.
    """
    timeline, own = parsed.timeline, np.arange(parsed.table.rows)
    present, group = np.flatnonzero(timeline.source >= 0), timeline.group[new]
    last_copy = np.zeros(len(timeline.source) + 1, dtype=np.int64)
    np.maximum.at(last_copy, parsed.place, own)
    earlier, later = (last_copy[present.take(np.searchsorted(present, new) - side, mode="clip")] for side in (1, 0))
    forward = np.where(future, last_copy[timeline.offsets[group]] <= earlier, earlier < later)
    starts = np.searchsorted(present, timeline.offsets[:-1])
    top, bottom = (extreme.reduceat(last_copy[present], starts)[group] for extreme in (np.minimum, np.maximum))
    return np.where(forward, 1, -1), np.where(future, np.where(forward, bottom, top - 1), np.minimum(earlier, later))


def inserted_times(parsed: ParsedTable, rows: Rows) -> dict[int, Any]:
    """Return the inserted rows' cells in each column that holds the time, written like the table's own."""
    timeline, inserted = parsed.timeline, rows.source < 0
    if not inserted.any():
        return {}
    absent = (np.cumsum(timeline.source < 0) - 1)[rows.place[inserted]]
    moments = NewTimes(*(part[absent] for part in vars(timeline.absent_times).values()))
    return {at: write(moments) for at, write in parsed.clock.writers.items()}


def written(
    parsed: ParsedTable, rows: Rows, times: dict[int, Any], values: Floats, gaps: Mask
) -> tuple[Any, list[Mask]]:
    """Return the data with the panel's ``values`` in its ``gaps``, and each column's mask of filled output rows.

    ``times`` are the ``inserted_times`` of the rows.
    """
    table, inserts = parsed.table, (rows.source < 0).any()
    # The columns of drivers come last, and are not written.
    own = [each for each in parsed.value_columns if each.position < table.width]
    lacking = np.array([each.missing for each in parsed.value_columns])
    lacking = _of_rows(lacking, rows.source, True) & (parsed.asked & ~parsed.is_driver)[:, None]
    # A blank duplicate row takes the reading of the row that it repeats, which is no gap in the panel.
    was_filled = lacking & _of_rows((gaps | parsed.panel.observed).T, rows.place, False)
    # A code that stays unfilled must not go on passing for a reading.
    unfilled = lacking ^ was_filled
    if not inserts and all(each.labels is None for each in own) and (block := table.float_block()) is not None:
        # One index into the flattened block is several times quicker than a row and a column.
        flat, (down, across) = block.ravel("K"), np.array(block.strides) // block.itemsize
        starts = across * np.array([each.position for each in own])
        column, row = _true_cells(was_filled)
        flat[starts[column] + down * row] = values.take(rows.place[row] * values.shape[1] + column)
        if unfilled.any():
            column, row = _true_cells(unfilled)
            flat[starts[column] + down * row] = np.nan
        return table.from_block(block), list(was_filled)

    changed = with_inserted_rows(parsed, rows, times) if inserts else {}
    for number in np.flatnonzero(lacking.any(axis=1)):
        value_column, filled, left = own[number], was_filled[number], unfilled[number]
        at, fills = value_column.position, values[:, number][rows.place[filled]]
        cells = changed[at] if at in changed else table.columns[at]
        if left.any() and is_number(cells) and (codes := left & cells.notna().to_numpy()).any():
            changed[at] = cells = nullable(cells).mask(codes)
        if filled.any() and value_column.labels is not None:
            # A batch with no reading of the column may have given it a type that holds no text.
            cells = cells if is_text(cells) or cells.dtype == "category" else cells.astype(object)
            changed[at] = _with_values(cells, filled, cells_of(fills, table.columns[at], value_column))
        elif filled.any():
            changed[at] = _with_values(cells, filled, _in_column_type(fills, table.columns[at], value_column))
    return table.rebuilt(in_own_types(table, changed)), list(was_filled)


def _true_cells(cells: Mask) -> tuple[Indices, Indices]:
    """Do as ``np.nonzero`` does, which is several times slower on two axes than on one."""
    flat = np.flatnonzero(cells)
    first = flat // cells.shape[1]
    return first, flat - first * cells.shape[1]


def _of_rows(cells: Mask, rows: Indices, absent: bool) -> Mask:
    """Take these rows of a (column, row) mask. The row -1 is ``absent``."""
    if is_in_order(rows, cells.shape[1]):
        return cells
    taken = cells[:, rows]
    taken[:, rows < 0] = absent
    return taken


def in_own_types(table: Table, changed: dict[int, pd.Series]) -> dict[int, pd.Series]:
    """Give columns of integers and truth values their plain type again, where they have no gap left."""
    for at, cells in changed.items():
        own = table.columns[at].dtype
        changed[at] = cells.astype(own) if own.kind in "iub" and cells.dtype != own and not cells.hasnans else cells
    return changed


def as_mask(parsed: ParsedTable, data: Any, rows: Rows, was_filled: list[Mask]) -> Any:
    """Return the mask of filled cells, or their grades, in the same kind of container as the filled ``data``."""
    cells = np.zeros((len(parsed.table.columns), len(rows.source)), dtype=was_filled[0].dtype)
    cells[[value_column.position for value_column in parsed.value_columns]] = was_filled
    return parsed.table.marks_like(data, cells[: parsed.table.width].T)


def _with_values(column: pd.Series, where: Mask, values: Any) -> pd.Series:
    if isinstance(column.dtype, pd.SparseDtype):
        return _with_values(column.sparse.to_dense(), where, values).astype(column.dtype)
    cells = column.array.copy() if not isinstance(column.dtype, np.dtype) else column.to_numpy(copy=True)
    if cells.dtype.kind in "iu" and np.asarray(values).dtype.kind == "f":
        limits = np.iinfo(getattr(cells.dtype, "numpy_dtype", cells.dtype))
        values = np.round(values).clip(limits.min, np.nextafter(limits.max + 1.0, 0) // 1)
    if isinstance(cells, pd.Categorical):
        cells = cells.add_categories(pd.Index(values).dropna().unique().difference(cells.categories))
    cells[where] = values if isinstance(cells, np.ndarray) else pd.Series(values).astype(cells.dtype).array
    return pd.Series(cells, name=column.name, dtype=cells.dtype, copy=False)


def nullable(column: pd.Series) -> pd.Series:
    return column.convert_dtypes() if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iub" else column


def _in_column_type(fills: Floats, column: pd.Series, value_column: ValueColumn) -> Any:
    """Convert the fills to what the column holds: numbers, truth values, decimals or text."""
    if is_number(column):
        return fills
    if column.dtype.kind == "b":
        return fills.astype(bool)
    # With no reading to go by, a column that held text at the fit, or can hold nothing else, gets text.
    unseen = "" if value_column.notation or column.dtype != object else 0.0
    example = next(iter(column[~np.isnan(value_column.values)]), unseen)
    if str(example) in ("True", "False"):
        return fills.astype(bool).astype(str if isinstance(example, str) else bool)
    if not isinstance(example, str | Decimal):
        return fills.astype(np.int64) if value_column.whole else fills
    cells = [f"{value:z{value_column.notation or '.6g'}}" for value in fills]
    return [type(example)(cell.replace(".", value_column.decimal_mark)) for cell in cells]


def with_inserted_rows(parsed: ParsedTable, rows: Rows, times: dict[int, Any]) -> dict[int, pd.Series]:
    """Return every column with the inserted rows, in which times are derived, constants copied and all else empty."""
    table, timeline = parsed.table, parsed.timeline
    inserted = rows.source < 0
    group = parsed.group[parsed.first_rows][timeline.group[rows.place[inserted]]]
    # A column that holds nothing but a word for missing gets that word, like any other constant.
    to_fill = {
        value_column.position
        for value_column, asked in zip(parsed.value_columns, parsed.asked, strict=True)
        if asked and not (value_column.words and value_column.missing.all())
    }
    longer = {}
    for at, column in enumerate(table.columns):
        source = rows.source.copy()
        if at in times:
            cells = pd.Series(column.array.take(source.clip(0)), name=column.name, dtype=column.dtype)
            longer[at] = _with_values(cells, inserted, times[at])
            continue
        numbers_rows = at in table.levels and at not in parsed.by and column.dtype.kind in "iu"
        if at not in to_fill and not numbers_rows and parsed.roles.get(at) not in (Role.FLAG, Role.RECORD, Role.CLOCK):
            source[inserted] = constant_rows(column, parsed.group)[group]
        column = nullable(column)
        longer[at] = pd.Series(column.array.take(source, allow_fill=True), name=column.name, dtype=column.dtype)
    return longer


def constant_rows(column: pd.Series, group: Indices) -> Indices:
    """Return, for each group in which the column is constant and nearly complete, a row with its value; else -1."""
    try:
        labels = pd.factorize(column)[0]
    except (TypeError, NotImplementedError):
        # Lists and the like cannot be compared in bulk.
        return np.full(group.max() + 1, -1)
    frame = pd.DataFrame({"label": labels, "row": np.arange(len(labels))})[labels >= 0]
    found = frame.groupby(group[labels >= 0]).agg(least=("label", "min"), most=("label", "max"), row=("row", "first"))
    found = found.reindex(range(group.max() + 1))
    nearly_all = np.bincount(group, labels >= 0) >= 0.9 * np.bincount(group)
    return np.where((found.least == found.most) & nearly_all, found.row, -1).astype(np.int64)
