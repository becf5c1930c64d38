"""Read a column of any type as numbers, and tell which of its other cells are gaps."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Self

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats, Indices, Mask
from gapweave.core.rounding import LARGEST_EXACT
from gapweave.tables.codes import FittedRange
from gapweave.tables.suspects import Suspects
from gapweave.tables.table import floats, is_number, is_text, spread_sample

_MOST_WORDS = 12
_THOUSANDS = r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"
# Words for a result that no number can express, most of them for one beyond the instrument's range.
_CENSORED = "|".join(
    [
        r"(too )?(lo|low|hi|high)|l{3,4}|h{3,4}|niedrig|hoch",
        r"[<>≤≥][^>]*|(below|above|less than|greater than|more than)\b.*",
        r"(over|under|out of|off)[-_ ]?(range|scale|flow|load|limit)|over|under|ovr|ovf|oor|-?o\.?l\.?|sat|saturated",
        r"[lu]?lo[dq]|mdl|bdl|b[dq]l|blo?[dq]|alo?q|n\.?d\.?|n\.n\.|(not|non|un)[-_ ]?detect(ed|able)?|tntc",
        r"t|tr\.?|traces?|spur(en)?|calm|vrb|variable|dry|unlimited",
    ]
)
# The digits in these, as in "#DIV/0!" or "Err 3", are no reading.
_ERROR_MESSAGE = r"#|.*(\berr|fault|fail|alarm)|[ef]-?0\d"


@dataclass(frozen=True)
class ValueColumn:
    """One column's readings as numbers.

    Attributes:
        position: Where the column stands in its table.
        values: The readings, with NaN where there is no usable one.
        whole: Whether the column can hold only whole numbers.
        kept: The cells such as "<0.5" or "Low", which hold a result but no number. They are neither used nor replaced.
        words: The words that stand for a missing value in a column of text.
        notation: How a column of text writes its numbers, as a format such as ".2f"; empty for any other column.
        codes: The numbers that were recognised in it as codes for a missing value.
        boolean: Whether the column holds True and False.
        masked: The rows of the table whose readings ``mask=`` took out of the ``values``.
        suspects: The readings that were taken out of the ``values`` as invalid or suspect.
        labels: For text or categories that are read as states, the label that each of the ``values`` stands for.
    """

    position: int
    values: Floats
    whole: bool = False
    kept: Mask | None = None
    words: tuple[str, ...] = ()
    decimal_mark: str = "."
    notation: str = ""
    codes: tuple[float, ...] = ()
    boolean: bool = False
    suspects: Suspects | None = None
    labels: Mapping[float, str] | None = None
    masked: Indices | None = None

    @property
    def missing(self) -> Mask:
        """The cells that are gaps."""
        return np.isnan(self.values) if self.kept is None else np.isnan(self.values) & ~self.kept

    @property
    def lacking(self) -> Mask:
        """The cells with no number to keep: the gaps, and results such as "<0.5", but no suspect reading that stays."""
        lacking = np.isnan(self.values)
        if self.suspects:
            lacking[self.suspects.rows] = self.missing[self.suspects.rows]
        return lacking

    def withholding(self, cells: Mask) -> Self:
        """Return the column with the readings in these cells kept for the output, but hidden from all methods."""
        kept = (cells & ~np.isnan(self.values)) | (False if self.kept is None else self.kept)
        return replace(self, values=np.where(cells, np.nan, self.values), kept=kept)

    @property
    def decimals(self) -> int | None:
        """The number of decimals that the column can hold, or None if there is no limit."""
        return 0 if self.whole else int(self.notation[1:-1]) if self.notation.endswith("f") else None


@dataclass(frozen=True)
class Template:
    """What a fit learned of a column of readings, so that the same column of another table is read alike."""

    position: int
    asked: bool
    fitted_range: FittedRange
    decimal_mark: str
    notation: str
    labels: tuple[str, ...] | None = None


def value_column_of(column: pd.Series, position: int, asked: bool, known: Template | None = None) -> ValueColumn | None:
    """Return the column as numbers, or None if it is not a column of readings.

    A column of text must be mostly numbers, unless the user ``asked`` for it. One that is ``known`` from a fit may hold
    nothing but a few words in these rows.
    """
    if not asked and _is_long_identifier(column):
        return None
    if is_number(column) or column.dtype.kind == "b":
        # A column of a table that is stored by rows is scattered in memory, and would be slow in each of many scans.
        values = np.ascontiguousarray(floats(column))
        return ValueColumn(position, values, column.dtype.kind != "f", boolean=column.dtype.kind == "b")
    if not (is_text(column) or str(column.dtype).startswith("decimal")):
        return None
    sample = spread_sample(column, 1000)
    mark, notation = (known.decimal_mark, known.notation) if known and known.notation else ("", "")
    if not len(sample):
        empty = ValueColumn(position, np.full(len(column), np.nan), decimal_mark=mark or ".", notation=notation)
        return empty if asked or column.dtype == object else None
    texts = _stripped_text(sample)
    is_numeral = ~np.isnan(_numbers(texts, mark or _decimal_mark(texts)))
    if is_numeral.mean() < (0.001 if asked else 0.05) and not (known and texts.nunique() <= _MOST_WORDS):
        return None

    which, distinct = pd.factorize(column.astype(object))
    cells = _stripped_text(pd.Series(distinct))
    mark = mark or _decimal_mark(cells)
    numbers, counts = _numbers(cells, mark), np.bincount(which[which >= 0])
    parsed = ~np.isnan(numbers)
    is_censored = cells.str.fullmatch(f"({_CENSORED})", case=False).to_numpy(bool)
    has_number = cells.str.contains(r"\d") & ~cells.str.match(f"({_ERROR_MESSAGE})", case=False)
    is_kept = ~parsed & (is_censored | has_number.to_numpy(bool))
    is_word = ~parsed & ~is_kept & (cells != "").to_numpy(bool)
    if not asked:
        # Many different cells such as "B12" mark a column of names.
        names = (~parsed & ~is_censored & cells.str.match(r"\D*[A-Za-z#]").to_numpy(bool)).sum()
        # Most of a laboratory's results may be below its limit, but "Low", "High" and a stray 3 are categories.
        is_result = parsed | (is_censored & (parsed.sum() >= 3))
        share = counts[is_result].sum() / counts[parsed | is_kept | is_word].sum()
        few_words = max(names, is_word.sum()) <= _MOST_WORDS and (share > 0.5 or parsed.sum() > 3 * (~parsed).sum())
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
    values, boolean = np.append(numbers, np.nan)[which], bool(cells.isin(["True", "False"]).all())
    return ValueColumn(position, values, whole, kept, tuple(cells[is_word]), mark, notation, boolean=boolean)


def empty_value_column(column: pd.Series, position: int, missing_words: Collection[str]) -> ValueColumn | None:
    """Return a column without readings if the column holds nothing but words that mean missing in other columns."""
    if not (missing_words and is_text(column) and _stripped_text(spread_sample(column, 20)).isin(missing_words).all()):
        return None
    found = tuple(_stripped_text(pd.Series(column.dropna().astype(object).unique())))
    is_empty = found and set(found) <= {*missing_words, ""}
    return ValueColumn(position, np.full(len(column), np.nan), words=tuple(filter(None, found))) if is_empty else None


def _is_long_identifier(column: pd.Series) -> bool:
    """Whether the column has integers with more digits than a float can hold, which a fill could not get right."""
    return column.dtype.kind in "iu" and bool((np.abs(floats(column)) > LARGEST_EXACT).any())


def _notation(numerals: pd.Series, mark: str) -> str:
    """Return the format that writes a number as these are written."""
    if numerals.str.contains(r"\d[eE]").any():
        return ".6g"
    digits = numerals.str.extract(rf"\{mark}(\d+)$", expand=False).str.len().fillna(0).max()
    return f".{int(digits)}f"


def _stripped_text(column: pd.Series) -> pd.Series:
    return column.astype(object).map(str).astype("string[pyarrow]").str.strip()


def _decimal_mark(cells: pd.Series) -> str:
    """Return a comma if every number has one, or if one of them cannot mark thousands. Otherwise return a point."""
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
