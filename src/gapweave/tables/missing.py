"""Settle which readings are to be treated as missing: masked cells, invalid readings and codes."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from gapweave.core.errors import DataError
from gapweave.core.panel import Indices, Mask
from gapweave.tables import codes
from gapweave.tables.codes import CodeStatus, FittedRange, Outlier
from gapweave.tables.labels import without_missing_labels
from gapweave.tables.masks import conditions_of, masks_of
from gapweave.tables.options import Options, as_list, limits, says_none
from gapweave.tables.suspects import Suspects
from gapweave.tables.table import Table, as_stored
from gapweave.tables.values import ValueColumn
from gapweave.tables.wording import counted, listed, spelled

# A long table's variables have their own ranges, so codes are sought in each group, if the groups are long enough.
_MOST_GROUPS_EXAMINED, _FEWEST_ROWS_EXAMINED = 200, 20
# The fill values of scientific formats begin here.
_LEAST_IMPLAUSIBLE = 1e20


@dataclass(frozen=True)
class _PossibleCode:
    """A value that may be a code, and the cells of one column in which it was judged alike."""

    position: int
    outlier: Outlier
    rows: Indices


def with_missing_marked(
    table: Table,
    value_columns: Sequence[ValueColumn],
    group: Indices,
    options: Options,
    fitted_ranges: Sequence[FittedRange] = (),
    causal: bool = False,
) -> tuple[list[ValueColumn], list[str]]:
    """Return the columns with NaN in their masked cells and in place of their codes, and notes on what was decided.

    Args:
        fitted_ranges: For each column, what a fit saw of it. Empty if this table is the one being fitted.
        causal: Whether the reading of a row must not depend on the other rows.

    Raises:
        DataError: If some values may be either codes or readings. The message names them all.
    """
    masks = masks_of(table, options.mask)
    stated = {at: as_list(setting) for at, setting in table.by_column(options.na, "na").items()}
    valid = {at: limits(pair, "valid") for at, pair in table.by_column(options.valid, "valid").items()}
    value_columns = [
        _without_stated(table, each, masks.get(each.position), stated.get(each.position, []), valid.get(each.position))
        for each in value_columns
    ]
    groups = table.excerpt.groups if table.excerpt else int(group.max()) + 1
    by_group = not causal and 1 < groups <= min(_MOST_GROUPS_EXAMINED, table.rows / _FEWEST_ROWS_EXAMINED)
    members = list(pd.Series(group).groupby(group).indices.values()) if by_group else []
    examined = [
        (value_column, fitted_range)
        for value_column, fitted_range in zip_longest(value_columns, fitted_ranges)
        if value_column.labels is None and not any(map(says_none, stated.get(value_column.position, [])))
    ]
    findings = [each for column, known in examined for each in _findings(column, group, members, known, causal)]
    # A state is apart from the others and often repeated by its nature.
    states = table.stated(options.categorical, "categorical")
    findings = [each for each in findings if each.position not in states or _is_code_among_states(each.outlier)]
    if table.time_columns:
        # A row that never changes is a fixed amount, as a budget's rent is, whatever its sign.
        findings = [each for each in findings if not _is_level_of_groups(each, value_columns[0], group, any_sign=True)]
    findings += [each for column, _ in examined for each in _invalid_codes(column)]
    if not fitted_ranges:
        findings = _corroborated(findings, [code for each in stated.values() for code in _numbers_among(each)])
    if any(finding.outlier.status is CodeStatus.DOUBTFUL for finding in findings):
        raise DataError(_question(table, findings, value_columns))

    marked = {value_column.position: value_column for value_column in value_columns}
    for finding in findings:
        marked[finding.position] = _without_code(marked[finding.position], finding)
    for at, condition in conditions_of(table, options.mask):
        if condition.source in marked and condition.source != at:
            marked[condition.source] = marked[condition.source].withholding(condition.holds(table))
    return list(marked.values()), [*_code_notes(table, findings), *_word_notes(table, value_columns)]


def _is_code_among_states(outlier: Outlier) -> bool:
    """Whether a value is a code even in a column of states, where 99 may be a thunderstorm."""
    return outlier.status is CodeStatus.CODE and (outlier.value < 0 or outlier.value >= 999)


def _numbers_among(stated: Sequence[Any]) -> list[float]:
    numbers = []
    for code in stated:
        with suppress(ValueError):
            numbers.append(float(str(code).replace(",", ".")))
    return numbers


def _without_stated(
    table: Table, value_column: ValueColumn, mask: Mask | None, stated: Sequence[Any], valid: tuple[float, float] | None
) -> ValueColumn:
    """Return the column with gaps where the ``mask``, the ``stated`` codes or the ``valid`` limits say so."""
    missing = np.zeros(table.rows, dtype=bool)
    if value_column.labels is not None:
        value_column, stated = without_missing_labels(value_column, stated), ()
    for code in _numbers_among(stated):
        missing |= codes.matches(value_column.values, code)
    if mask is not None:
        value_column = replace(value_column, masked=np.flatnonzero(mask & ~missing & ~np.isnan(value_column.values)))
        missing |= mask
    if valid and not value_column.labels:
        lower, upper = (as_stored(limit, table.columns[value_column.position]) for limit in valid)
        if len(rows := np.flatnonzero(((value_column.values < lower) | (value_column.values > upper)) & ~missing)):
            value_column = replace(value_column, suspects=Suspects.invalid(rows, value_column.values[rows]))
            missing[rows] = True
    _refuse_infinities(table, value_column, missing)
    if value_column.kept is not None:
        cells = table.columns[value_column.position][value_column.kept].astype(str).str.strip().str.lower()
        missing[value_column.kept] |= cells.isin([str(word).lower() for word in stated]).to_numpy()
        kept = value_column.kept & ~missing
        value_column = replace(value_column, kept=kept if kept.any() else None)
    return (
        replace(value_column, values=np.where(missing, np.nan, value_column.values)) if missing.any() else value_column
    )


def _refuse_infinities(table: Table, value_column: ValueColumn, missing: Mask) -> None:
    if (infinite := np.isinf(value_column.values) & ~missing).any():
        row = int(infinite.argmax())
        raise DataError(
            f"{table.label(value_column.position)} holds {counted(infinite.sum(), 'infinite value')}, the first in row "
            f"{row + 1:,}. To fill them as gaps, use {spelled('na', str(value_column.values[row]))}."
        )


def _findings(
    value_column: ValueColumn,
    group: Indices,
    members: Sequence[Indices],
    fitted_range: FittedRange | None,
    causal: bool,
) -> list[_PossibleCode]:
    """Examine one column: as a whole, or within each group if ``members`` lists the rows of the groups."""

    def examined(rows: Indices | None) -> Iterator[_PossibleCode]:
        values = value_column.values if rows is None else value_column.values[rows]
        outliers = (
            codes.reexamine(values, fitted_range, rows is not None, causal) if fitted_range else codes.examine(values)
        )
        for outlier in outliers:
            found = np.flatnonzero(values == outlier.value)
            yield _PossibleCode(value_column.position, outlier, found if rows is None else rows[found])

    if not members:
        # A group that holds nothing but a possible code is kept, as it is where the groups are examined one by one.
        return [
            _with_status(each, CodeStatus.ALONE) if is_level else each
            for each in examined(None)
            if not (is_level := _is_level_of_groups(each, value_column, group))
            or each.outlier.status is CodeStatus.CODE
        ]
    findings = [finding for rows in members for finding in examined(rows)]
    if all(finding.outlier.status is not CodeStatus.ALONE for finding in findings):
        return findings
    # A group that holds nothing but a possible code is judged by the other groups.
    known = {each.outlier.value for each in findings if each.outlier.status in (CodeStatus.CODE, CodeStatus.DOUBTFUL)}
    far = {each.outlier.value for each in examined(None) if each.outlier.status in (CodeStatus.CODE, CodeStatus.ALONE)}
    return [
        _with_status(each, CodeStatus.CODE)
        if each.outlier.status is CodeStatus.ALONE and each.outlier.value in known
        else each
        for each in findings
        if each.outlier.status is not CodeStatus.ALONE or each.outlier.value in known | far
    ]


def _invalid_codes(value_column: ValueColumn) -> Iterator[_PossibleCode]:
    """Yield the standard codes that lie outside the ``valid`` limits. These are codes, and not faulty readings."""
    if invalid := value_column.suspects:
        distinct = np.unique(invalid.readings)
        for code in distinct[codes.standard_among(distinct)].tolist():
            rows = invalid.rows[invalid.readings == code]
            yield _PossibleCode(value_column.position, Outlier(code, CodeStatus.CODE), rows)


def _is_level_of_groups(
    finding: _PossibleCode, value_column: ValueColumn, group: Indices, *, any_sign: bool = False
) -> bool:
    """Whether a plausible value is all that its groups ever read, as the price of one product among others may be."""
    is_doubtful = finding.outlier.status in (CodeStatus.DOUBTFUL, CodeStatus.ODD)
    if not (0 < finding.outlier.value < _LEAST_IMPLAUSIBLE or (any_sign and is_doubtful)) or not group.any():
        return False
    values = value_column.values[np.isin(group, group[finding.rows])]
    return bool(((values == finding.outlier.value) | np.isnan(values)).all())


def _with_status(finding: _PossibleCode, status: CodeStatus) -> _PossibleCode:
    return replace(finding, outlier=replace(finding.outlier, status=status))


def _corroborated(findings: Sequence[_PossibleCode], stated: Sequence[float]) -> list[_PossibleCode]:
    """Settle the columns that hold only 99, 999 or the like: such a value is a code if the table has others like it.

    Otherwise a constant 99 is a reading, as of a full battery, and a longer run of nines stays undecided.
    """
    in_use = [each.outlier.value for each in findings if each.outlier.status is CodeStatus.CODE]
    is_convention = any(map(codes.is_nines, [*in_use, *stated]))
    settled = []
    for finding in findings:
        if finding.outlier.status is CodeStatus.ALONE and is_convention and codes.is_nines(finding.outlier.value):
            settled.append(_with_status(finding, CodeStatus.CODE))
        elif finding.outlier.status is not CodeStatus.ALONE or abs(finding.outlier.value) >= 999:
            settled.append(finding)
    return settled


def _without_code(value_column: ValueColumn, finding: _PossibleCode) -> ValueColumn:
    """Return the column without a value that is no reading. One that is undecided is kept out of use, not replaced."""
    if finding.outlier.status is CodeStatus.ODD:
        return value_column
    cells = np.zeros(len(value_column.values), dtype=bool)
    cells[finding.rows] = True
    if finding.outlier.status is not CodeStatus.CODE:
        return value_column.withholding(cells)
    values = np.where(cells, np.nan, value_column.values)
    known_codes = tuple(sorted({*value_column.codes, finding.outlier.value}))
    suspects = value_column.suspects and value_column.suspects.without(finding.rows)
    return replace(value_column, values=values, codes=known_codes, suspects=suspects)


def _counts(findings: Sequence[_PossibleCode], status: CodeStatus) -> dict[tuple[int, float], int]:
    """Return the number of cells with that status, by the position of their column and their value."""
    counts: dict[tuple[int, float], int] = {}
    for finding in findings:
        if finding.outlier.status is status:
            key = finding.position, finding.outlier.value
            counts[key] = counts.get(key, 0) + len(finding.rows)
    return counts


def _question(table: Table, findings: Sequence[_PossibleCode], value_columns: Sequence[ValueColumn]) -> str:
    """Return the message that names every doubtful value, and the options that settle it either way."""
    doubtful = _counts(findings, CodeStatus.DOUBTFUL)
    others = {(each.position, each.outlier.value): each.outlier.others for each in findings}
    phrases = (
        f"{table.label(at)} holds {value:.7g} in {counted(cells, 'cell')} beside readings of "
        f"{others[at, value][0]:.6g} to {others[at, value][1]:.6g}"
        for (at, value), cells in doubtful.items()
    )
    message = (
        f"Some values may be codes for a missing reading: {listed(phrases, len(doubtful))}. If they are, add "
        f"{_na_option(table, list(doubtful))}. {_as_reading(table, findings, *next(iter(doubtful)))}"
    )
    values = {value_column.position: value_column.values for value_column in value_columns}
    if shared := [at for (at, value), cells in doubtful.items() if (values[at] == value).sum() > cells]:
        message += (
            f" In other groups the same value of {table.labels(shared)} looks like a reading. To spare those, mark "
            f"the missing cells with {spelled('mask')} instead."
        )
    return message


def _as_reading(table: Table, findings: Sequence[_PossibleCode], position: int, value: float) -> str:
    """Return the advice for keeping a value. It names the column's other codes, which would turn into readings too."""
    others = [key for key in _counts(findings, CodeStatus.CODE) if key[0] == position and key[1] != value]
    return f"To keep a column's numbers as readings, give it none: {_na_option(table, [(position, 'none'), *others])}."


def _na_option(table: Table, settings: Sequence[tuple[int, float | str]]) -> str:
    """Spell ``na=`` for the library and for a shell, so that it gives each value to its own column only."""
    by_name: dict[Any, list[str]] = {}
    for at, value in settings:
        by_name.setdefault(table.name(at), []).append(value if isinstance(value, str) else _code_text(value))
    in_python = {}
    for name, values in by_name.items():
        text = ", ".join(values).replace("none", "'none'")
        in_python[name] = text if len(values) == 1 else f"[{text}]"
    if None in in_python:
        return f"na={in_python[None]}"
    mapping = ", ".join(f"{name!r}: {values}" for name, values in in_python.items())
    flags = " ".join(f"--na {shlex.quote(f'{name}={value}')}" for name, values in by_name.items() for value in values)
    return f"na={{{mapping}}} ({flags})"


def _code_text(value: float) -> str:
    """Write a code so that ``na=`` matches it, without the digits that single precision has added."""
    return text if codes.matches(np.array([value]), float(text := f"{value:.7g}")).all() else repr(value)


def _code_notes(table: Table, findings: Sequence[_PossibleCode]) -> Iterator[str]:
    replaced = _counts(findings, CodeStatus.CODE)
    for code in dict.fromkeys(value for _, value in replaced):
        cells = {at: count for (at, value), count in replaced.items() if value == code}
        yield (
            f"The code {code:.7g} was read as missing in {counted(sum(cells.values()), 'cell')} of "
            f"{table.labels(list(cells))}. {_as_reading(table, findings, next(iter(cells)), code)}"
        )
    if alone := list(_counts(findings, CodeStatus.ALONE)):
        named = listed(f"{table.label(at)} ({value:.7g})" for at, value in alone)
        yield (
            f"Taken for empty and kept as it is, since a series holds only what looks like a code: {named}. "
            f"{_as_reading(table, findings, *alone[0])}"
        )
    if odd := _counts(findings, CodeStatus.ODD):
        named = listed(
            f"{value:.7g} in {counted(cells, 'cell')} of {table.label(at)}" for (at, value), cells in odd.items()
        )
        yield (
            f"Far from the other values, and kept as readings: {named}. To fill such cells, name the value, as in "
            f"{_na_option(table, [next(iter(odd))])}."
        )


def _word_notes(table: Table, value_columns: Sequence[ValueColumn]) -> Iterator[str]:
    by_words: dict[tuple[tuple[str, ...], bool], list[int]] = {}
    for value_column in value_columns:
        if value_column.kept is not None:
            example = table.columns[value_column.position].iloc[value_column.kept.argmax()]
            yield (
                f"In {table.label(value_column.position)}, text such as {example!r} "
                f"({counted(value_column.kept.sum(), 'cell')}) was kept as it is and not used. "
                f"If it stands for a missing value, name it in {spelled('na')}."
            )
        if value_column.words:
            by_words.setdefault((value_column.words, value_column.labels is not None), []).append(value_column.position)
    for (words, are_states), positions in by_words.items():
        shown = listed(map(repr, words))
        usual = "states" if are_states else "numbers"
        yield f"Words in place of {usual} ({shown}) were read as missing in {table.labels(positions)}."
