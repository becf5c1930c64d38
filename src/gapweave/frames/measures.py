"""A column of measurements as numbers, with every kind of missing value settled into NaN."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from gapweave.core.errors import DataError, OptionError
from gapweave.core.panel import Floats, Indices, Mask
from gapweave.frames import codes
from gapweave.frames.options import Options, as_list, says_none
from gapweave.frames.table import Table, floats, is_number, is_text, spread_sample
from gapweave.frames.wording import counted, listed, spelled

_MOST_WORDS = 12
_THOUSANDS = r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"
# A long table's variables have their own ranges, so codes are sought in each, if each has rows enough.
_MOST_GROUPS_EXAMINED, _FEWEST_ROWS_EXAMINED = 200, 20


@dataclass(frozen=True)
class Measure:
    """One column's readings.

    Attributes:
        position: Where the column stands in its table.
        values: NaN where there is no usable reading.
        whole: Whether the column can hold only whole numbers.
        kept: Cells such as "<0.5", which say something but are no number. They are neither used nor replaced.
        words: The words that stand in a column of text in place of numbers.
        notation: How a column of text writes its numbers, as a format such as ".2f"; empty for any other column.
        codes: The standard codes that were found in it.
    """

    position: int
    values: Floats
    whole: bool = False
    kept: Mask | None = None
    words: tuple[str, ...] = ()
    decimal_mark: str = "."
    notation: str = ""
    codes: tuple[float, ...] = ()

    @property
    def decimals(self) -> int | None:
        """How many the column can hold, if it is limited."""
        return 0 if self.whole else int(self.notation[1:-1]) if self.notation.endswith("f") else None


@dataclass(frozen=True)
class Template:
    """What a fit saw of a measure, by which the same column of another table is read."""

    position: int
    asked: bool
    precedent: codes.Precedent
    decimal_mark: str
    notation: str


def measure_of(column: pd.Series, position: int, asked: bool, known: Template | None = None) -> Measure | None:
    """The column as numbers, if it holds any.

    Unless it was ``asked`` for, text must be mostly numbers. A ``known`` measure may show only a few words for now.
    """
    if is_number(column) or column.dtype.kind == "b":
        return Measure(position, floats(column), column.dtype.kind != "f")
    if not (is_text(column) or str(column.dtype).startswith("decimal")):
        return None
    sample = spread_sample(column, 1000)
    mark, notation = (known.decimal_mark, known.notation) if known and known.notation else ("", "")
    if not len(sample):
        empty = Measure(position, np.full(len(column), np.nan), decimal_mark=mark or ".", notation=notation)
        return empty if asked or column.dtype == object else None
    texts = _cells(sample)
    is_numeral = ~np.isnan(_numbers(texts, mark or _decimal_mark(texts)))
    if is_numeral.mean() < (0.001 if asked else 0.05) and not (known and texts.nunique() <= _MOST_WORDS):
        return None

    which, distinct = pd.factorize(column.astype(object))
    cells = _cells(pd.Series(distinct))
    mark = mark or _decimal_mark(cells)
    numbers, counts = _numbers(cells, mark), np.bincount(which[which >= 0])
    parsed = ~np.isnan(numbers)
    is_kept = ~parsed & cells.str.contains(r"^[^A-Za-z#]*\d").to_numpy(bool)
    is_word = ~parsed & ~is_kept & (cells != "").to_numpy(bool)
    if not asked:
        share = counts[parsed].sum() / counts[parsed | is_kept | is_word].sum()
        few_words = is_word.sum() <= _MOST_WORDS and (share > 0.5 or parsed.sum() > 3 * (~parsed).sum())
        # Leading zeros mark an identifier.
        if not (few_words or share > 0.9) or cells.str.contains(r"^0\d+$").any():
            return None
    whole = (
        bool((numbers[parsed].round() == numbers[parsed]).all())
        and not cells[parsed].str.contains(mark, regex=False).any()
    )
    kept = np.append(is_kept, False)[which] if is_kept.any() else None
    if not notation and is_numeral.any() and isinstance(sample.iloc[is_numeral.argmax()], str | Decimal):
        notation = _notation(texts[is_numeral], mark)
    return Measure(position, np.append(numbers, np.nan)[which], whole, kept, tuple(cells[is_word]), mark, notation)


def _notation(numerals: pd.Series, mark: str) -> str:
    if numerals.str.contains(r"\d[eE]").any():
        return ".6g"
    digits = numerals.str.extract(rf"\{mark}(\d+)$", expand=False).str.len().fillna(0).max()
    return f".{int(digits)}f"


def _cells(column: pd.Series) -> pd.Series:
    return column.astype(object).map(str).astype("string[pyarrow]").str.strip()


def _decimal_mark(cells: pd.Series) -> str:
    """A comma, if some number has one that cannot be a mark of thousands, or if every number has one."""
    commas = cells.str.fullmatch(r"[-+]?\d*,\d+")
    every = commas.any() and not cells.str.fullmatch(r"[-+]?[\d.,]+")[~commas].any()
    return "," if every or (commas & ~cells.str.fullmatch(_THOUSANDS)).any() else "."


def _numbers(cells: pd.Series, mark: str) -> Floats:
    if cells.isin(["True", "False"]).all():
        return floats(cells == "True")
    if mark == ",":
        cells = cells.str.replace(",", ".")
    else:
        cells = cells.mask(cells.str.fullmatch(_THOUSANDS), cells.str.replace(",", ""))
    plain = cells.str.fullmatch(r"(?i)[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)")
    return floats(cells.where(plain).astype("float64[pyarrow]"))


def masks_of(table: Table, mask: Any) -> dict[int, Mask]:
    """The cells that ``mask=`` marks, by column."""
    if mask is None:
        return {}
    if isinstance(mask, pd.DataFrame | pd.Series) and isinstance(table.original, pd.DataFrame | pd.Series):
        index = table.original.index
        if not mask.index.equals(index) and mask.index.is_unique and mask.index.isin(index).all():
            mask = mask.reindex(index, fill_value=False)
    if isinstance(mask, pd.DataFrame) and mask.columns.is_unique:
        mask = dict(mask.items())
    if isinstance(mask, Mapping):
        cells = {at: np.asarray(pd.Series(marks).fillna(False)) for at, marks in table.by_column(mask, "mask").items()}
    else:
        marks = np.asarray(mask)
        marks = marks.reshape(table.rows, -1) if marks.shape == table.original.shape else marks
        cells = dict(enumerate(marks.T if marks.shape == (table.rows, table.width) else [marks] * table.width))
    for marks in cells.values():
        if marks.shape != (table.rows,) or not np.isin(marks, (0, 1)).all():
            raise OptionError(
                f"mask= must be True or False for each cell or for each of the {counted(table.rows, 'row')}. It has "
                f"the shape {marks.shape} and the type {marks.dtype}."
            )
    return {at: marks.astype(bool) for at, marks in cells.items()}


def cleaned(
    table: Table,
    measures: Sequence[Measure],
    group: Indices,
    options: Options,
    precedents: Sequence[codes.Precedent] = (),
    causal: bool = False,
) -> tuple[list[Measure], list[str]]:
    """The measures without their masked cells and their codes, and notes on what was taken for missing."""
    masks, given = masks_of(table, options.mask), table.by_column(options.na, "na")
    groups = table.excerpt.groups if table.excerpt else int(group.max()) + 1
    by_group = not causal and 1 < groups <= min(_MOST_GROUPS_EXAMINED, table.rows / _FEWEST_ROWS_EXAMINED)
    stretches: list[Any] = list(pd.Series(group).groupby(group).indices.values()) if by_group else [slice(None)]
    found: dict[str, list[int]] = {}
    clean = []
    for column, measure in enumerate(measures):
        at = measure.position
        stated = as_list(given.get(at))
        missing = masks.get(at, np.zeros(table.rows, dtype=bool)).copy()
        for code in _stated_codes(stated):
            missing |= codes.matches(measure.values, code)
        _refuse_infinities(table, measure, missing)
        findings = []
        standard: set[float] = set()
        if not any(map(says_none, stated)):
            for rows in stretches:
                readings = np.where(missing[rows], np.nan, measure.values[rows])
                if precedents:
                    examined = codes.reexamine(readings, precedents[column], by_group, causal)
                else:
                    examined = codes.examine(readings)
                if len(examined.standard):
                    missing[rows] |= np.isin(readings, examined.standard)
                    standard.update(examined.standard.tolist())
                findings += [f"The code {code:.7g} was read as missing in {{}}." for code in examined.standard]
                findings += _suspicion(table, at, examined, readings, group[rows])
        if measure.words:
            shown = listed(map(repr, measure.words)).replace("{", "{{").replace("}", "}}")
            findings.append(f"Words in place of numbers ({shown}) were read as missing in {{}}.")
        for finding in dict.fromkeys(findings):
            found.setdefault(finding, []).append(at)
        if missing.any():
            measure = replace(measure, values=np.where(missing, np.nan, measure.values), codes=tuple(sorted(standard)))
        clean.append(measure)
    return clean, [finding.format(table.labels(positions)) for finding, positions in found.items()]


def _stated_codes(stated: Sequence[Any]) -> list[float]:
    """The numbers among what ``na=`` lists. Words are missing in any case."""
    numbers = []
    for code in stated:
        with suppress(ValueError):
            numbers.append(float(str(code).replace(",", ".")))
    return numbers


def _refuse_infinities(table: Table, measure: Measure, missing: Mask) -> None:
    if (infinite := np.isinf(measure.values) & ~missing).any():
        row = int(infinite.argmax())
        raise DataError(
            f"{table.label(measure.position)} holds {counted(infinite.sum(), 'infinite value')}, the first in row "
            f"{row + 1:,}. To fill them as gaps, use {spelled('na', str(measure.values[row]))}."
        )


def _suspicion(table: Table, position: int, examined: codes.Findings, readings: Floats, group: Indices) -> list[str]:
    if examined.suspect is None:
        return []
    if examined.suspect == 0:
        return [f"The zeros in {{}} are far from its other values, and were kept. To fill them: {spelled('na', '0')}."]
    cells = readings == examined.suspect
    # A group may simply have a level of its own.
    if (
        group.min() < group.max()
        and examined.suspect > 0
        and (cells | np.isnan(readings))[np.isin(group, group[cells])].all()
    ):
        return []
    code = f"{examined.suspect:.7g}"
    raise DataError(
        f"{table.label(position)} holds {code} in {counted(cells.sum(), 'cell')}, far from its other values "
        f"({examined.rest[0]:.6g} to {examined.rest[1]:.6g}). If it stands for a missing value, use "
        f"{spelled('na', code)}. If it is a reading, use {spelled('na', 'none')}."
    )
