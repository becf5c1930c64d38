"""Decide which columns of a table hold readings, and which of those are to be filled."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gapweave.core.errors import DataError, OptionError
from gapweave.core.panel import Indices, Mask
from gapweave.tables.labels import labelled_column
from gapweave.tables.masks import mask_sources
from gapweave.tables.missing import with_missing_marked
from gapweave.tables.options import Options, names_registers, says_none
from gapweave.tables.roles import Role, presence_marks, roles_of
from gapweave.tables.table import Table, is_number, is_text, spread_sample
from gapweave.tables.time.ticks import Clock
from gapweave.tables.values import ValueColumn, empty_value_column, value_column_of
from gapweave.tables.wording import spelled

_TO_FILL = f" To fill such a column, name it in {spelled('columns')}."
_AS_STATES = f" To fill text as states, name it in {spelled('categorical')}."


@dataclass(frozen=True)
class Selection:
    """The columns of a table that are neither its time nor its groups, sorted by what they hold.

    Attributes:
        roles: The role of each column that holds no measurements, although it may hold numbers.
        value_columns: The columns of readings.
        asked: For each of those, whether it is to be filled.
    """

    roles: dict[int, Role]
    value_columns: list[ValueColumn]
    asked: Mask
    notes: list[str]


def select_columns(table: Table, positions: Sequence[int], group: Indices, clock: Clock, options: Options) -> Selection:
    """Sort the columns at these positions. One that an option names is always taken for a column of readings."""
    chosen = table.find(options.columns, "columns")
    states = _named_by(table, options, "categorical")
    if clash := [at for at in states if at not in positions]:
        raise OptionError(
            f"{spelled('categorical')} names {table.labels(clash)}, which is the time, a group or ignored."
        )
    named = {*chosen, *states, *_named_by(table, options, "circular"), *_named_by(table, options, "cumulative")}
    if names_registers(options.totals):
        named.update(table.find([*options.totals, *options.totals.values()], "totals"))
    roles = roles_of(table, [at for at in positions if at not in named], group, clock)
    # A model that has seen only the cells that passed a filter would extrapolate along the column that filtered them.
    sources = [at for at in mask_sources(table, options.mask) if at in positions and at not in {*roles, *named}]
    found, notes = _value_columns(
        table, [at for at in positions if at not in roles and at not in sources], chosen, states, roles
    )
    if numeric := [at for at in sources if is_number(table.columns[at])]:
        notes.append(f"Used for the mask, and so neither filled nor used for any fill: {table.labels(numeric)}.")
    found, code_notes = with_missing_marked(table, found, group, options)
    if options.columns is not None:
        return Selection(roles, found, np.array([each.position in chosen for each in found]), notes + code_notes)
    if marks := [at for at in presence_marks(found) if at not in states]:
        notes.append(f"Taken for marks of presence, 1 or blank, and not filled: {table.labels(marks)}.{_TO_FILL}")
    return Selection(roles, found, np.array([each.position not in marks for each in found]), notes + code_notes)


def _named_by(table: Table, options: Options, option: str) -> list[int]:
    names = getattr(options, option)
    return [] if says_none(names) or names is True else table.find(names, option)


def _value_columns(
    table: Table, positions: Sequence[int], chosen: Sequence[int], states: Sequence[int], roles: dict[int, Role]
) -> tuple[list[ValueColumn], list[str]]:
    """Read as numbers those of these columns that hold readings, and return notes on the others."""
    labelled = [at for at in states if table.columns[at].dtype.kind not in "iufb"]
    candidates = {
        at: labelled_column(table.columns[at], at)
        if at in labelled
        else value_column_of(table.columns[at], at, at in [*chosen, *states])
        for at in positions
    }
    missing_words = {word for value_column in candidates.values() if value_column for word in value_column.words}
    for at in positions:
        candidates[at] = candidates[at] or empty_value_column(table.columns[at], at, missing_words)
    if text := [at for at in chosen if candidates.get(at) is None]:
        raise OptionError(
            f"{spelled('columns')} names {table.labels(text)}, which holds no numbers to fill.{_AS_STATES}"
        )
    found = [value_column for value_column in candidates.values() if value_column]
    notes = _skipped_column_notes(table, roles, [at for at, value_column in candidates.items() if not value_column])
    if not found:
        own = table.labels(range(table.width))
        raise DataError(" ".join([f"There is no numeric column to fill. The columns are: {own}.", *notes]))
    return found, notes


def _skipped_column_notes(table: Table, roles: dict[int, Role], text: Sequence[int]) -> list[str]:
    """Return notes on the columns that someone might expect to be filled, and that are not."""
    notes = []
    for role in Role:
        if numeric := [at for at in roles if roles[at] is role and is_number(table.columns[at])]:
            hint = _TO_FILL if any(table.columns[at].hasnans for at in numeric) else ""
            if role is Role.IDENTIFIER and any(1 < table.columns[at].nunique() <= table.rows / 2 for at in numeric):
                hint += f" If one tells series apart, name it in {spelled('by')}."
            notes.append(f"Taken for {role.value} and not filled: {table.labels(numeric)}.{hint}")
    if mixed := [at for at in text if _partly_numbers(table.columns[at])]:
        notes.append(f"Taken for text and not filled, although some cells hold numbers: {table.labels(mixed)}.")
    if gappy := [at for at in text if at not in mixed and 0 < table.columns[at].isna().mean() <= 0.5]:
        notes.append(f"Only numbers are filled, so the gaps stay in {table.labels(gappy)}.{_AS_STATES}")
    return notes


def _partly_numbers(column: pd.Series) -> bool:
    if not (is_text(column) or isinstance(column.dtype, pd.CategoricalDtype)):
        return False
    sample = spread_sample(column).astype(str)
    begins_as_number = sample.str.fullmatch(r"[-+<>$€£]? ?(0|[1-9][\d,. ]*|0[.,]\d+) ?[^\d\s]{0,5}")
    return bool(len(sample)) and begins_as_number.mean() > 0.2 and (column.hasnans or not begins_as_number.all())
