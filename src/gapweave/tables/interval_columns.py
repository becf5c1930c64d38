"""Find the column that holds, row by row, what a register counts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gapweave.core.errors import OptionError
from gapweave.core.panel import Floats, Indices, Mask
from gapweave.tables.options import names_registers
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.register_spans import Spans
from gapweave.tables.wording import spelled

_MOST_SPANS, _FEWEST_SPANS, _AGREEMENT = 2000, 5, 0.9
# Within its rounding a coarse register agrees with anything, unless it is compared over many units of its last digit.
_UNITS_IN_A_BLOCK = 30


@dataclass(frozen=True)
class IntervalColumn:
    """The column whose values add up to a register.

    Attributes:
        factor: What the register counts for each unit of the column, such as 0.001 from Wh to kWh.
        lag: 1 if each interval is stamped with its start, so that the register shows it in the next row; else 0.
        slack: How far, in the column's units, a register with fewer decimals leaves a total in doubt.
        stated: Whether the user named the pair.
    """

    column: int
    factor: float = 1.0
    lag: int = 0
    slack: float = 0.0
    stated: bool = False


def stated_pairs(parsed: ParsedTable, totals: object) -> dict[int, int]:
    """Return, for each register that ``totals=`` names, its interval column. Both are columns of the panel."""
    if not names_registers(totals):
        return {}
    assert isinstance(totals, Mapping)
    pairs = {column_named(parsed, register): column_named(parsed, intervals) for intervals, register in totals.items()}
    if len({*pairs, *pairs.values()}) < 2 * len(totals):
        raise OptionError(f"{spelled('totals')} names a column twice. Pair each column with a register of its own.")
    return pairs


def column_named(parsed: ParsedTable, name: object) -> int:
    """Return the column of the panel that ``totals=`` names."""
    found, positions = parsed.table.find([name], "totals"), [each.position for each in parsed.value_columns]
    if len(found) > 1 or found[0] not in positions:
        raise OptionError(
            f"{spelled('totals')} names {parsed.table.labels(found)}, which is not a single column of measurements."
        )
    return positions.index(found[0])


def amounts(parsed: ParsedTable) -> Floats:
    """Return the panel's values as terms of a total.

    A closed hour, or a kept word like "trace", adds nothing. A suspect reading is unknown, like a gap.
    """
    values = np.where(parsed.timeline.expected[:, None], parsed.panel.values, 0)
    for column, value_column in enumerate(parsed.value_columns):
        if value_column.kept is not None:
            is_word = np.append(value_column.kept, False)
            if value_column.suspects:
                is_word[value_column.suspects.rows] = False
            values[is_word[parsed.timeline.source], column] = 0
    return values


def last_digit(parsed: ParsedTable, column: int) -> float:
    """Return the unit of a column's last decimal, or 0 if it has full precision."""
    decimals = parsed.decimals_shown(parsed.value_columns[column])
    return 0.0 if decimals is None or np.isnan(parsed.panel.values[:, column]).all() else 10.0**-decimals


@dataclass(frozen=True)
class IntervalSearch:
    """Compares registers with the sums of other columns between their readings."""

    parsed: ParsedTable

    def found(self, register: int, spans: Spans, candidates: Sequence[int], stated: bool) -> IntervalColumn | None:
        """Return the candidate that adds up to the register, to within the rounding of both, or else a stated one."""
        lacks_rows = np.isin(np.arange(len(spans.starts)), spans.of_row[self.parsed.timeline.stretches[:-1]])
        usable = np.flatnonzero(np.isfinite(spans.rise) & ~lacks_rows)
        if len(usable) > _MOST_SPANS:
            # Runs of neighbouring spans are kept, since the errors of rounding cancel along them.
            usable = usable[np.arange(len(usable)) // 100 % (len(usable) // _MOST_SPANS + 1) == 0]
        rise = spans.rise[usable]
        sums = np.stack([self._sums(spans.starts[usable] - lag, spans.sizes[usable], candidates) for lag in (0, 1)])
        lag, best = np.unravel_index(np.argmin(_mismatch(rise, sums)), (2, len(candidates)))
        complete, column = np.isfinite(sums[lag, :, best]), candidates[int(best)]
        units = last_digit(self.parsed, register), last_digit(self.parsed, column)
        compared = _Comparison(usable[complete], spans, sums[lag, complete, best], *units)
        factor = next(filter(compared.agrees, compared.factors()), None)
        if factor is None and not stated:
            return None
        factor = factor or next(compared.factors(), 1.0)
        is_coarse = units[0] > 1.5 * factor * units[1] and not compared.is_exact(factor)
        return IntervalColumn(column, factor, int(lag), units[0] / factor / 2 * is_coarse, stated)

    def _sums(self, starts: Indices, sizes: Indices, columns: Sequence[int]) -> Floats:
        """Return the (span, column) sums, which are NaN where a row is missing."""
        total, missing = (part[starts + sizes][:, columns] - part[starts][:, columns] for part in self._running)
        return np.where(missing > 0, np.nan, total)

    @cached_property
    def _running(self) -> list[Floats]:
        values = np.pad(amounts(self.parsed), ((1, 0), (0, 0)))
        return [np.nancumsum(values, axis=0), np.cumsum(np.isnan(values), axis=0)]


def _mismatch(rise: Floats, sums: Floats) -> Floats:
    """(lag, column) how far the sums are from being proportional to the rises; infinite if few can be compared."""
    rises, sums = np.where(np.isnan(sums), 0, rise[:, None]), np.nan_to_num(sums)
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = [part / part.sum(axis=1, keepdims=True) for part in (rises, sums)]
        mismatch = np.abs(shares[0] - shares[1]).sum(axis=1).round(9)
    return np.where(((rises > 0).sum(axis=1) >= _FEWEST_SPANS) & np.isfinite(mismatch), mismatch, np.inf)


@dataclass(frozen=True)
class _Comparison:
    """Some of a register's spans, a column's sums in them, and the last digits of the two."""

    numbers: Indices
    spans: Spans
    sums: Floats
    register_digit: float
    column_digit: float

    @property
    def rise(self) -> Floats:
        return self.spans.rise[self.numbers]

    def factors(self) -> Iterator[float]:
        """Yield the factors that fit to within 3%, the roundest first: a change of unit is mostly a round number."""
        if (self.rise > 0).sum() < _FEWEST_SPANS:
            return
        rise, sums = self._in_blocks(self.rise), self._in_blocks(self.sums)
        if (both := (rise > 0) & (sums > 0)).any():
            ratio = float(np.median(rise[both] / sums[both]))
            round_ones = float(f"{ratio:.1g}"), 1 / float(f"{1 / ratio:.2g}"), float(f"{ratio:.3g}"), ratio
            yield from (factor for factor in round_ones if abs(factor / ratio - 1) < 0.03)

    def is_exact(self, factor: float) -> bool:
        return self._nearly_all(np.isclose(self.rise, factor * self.sums, rtol=1e-5, atol=0), self.rise, self.sums)

    def agrees(self, factor: float) -> bool:
        """Whether the sums explain the rises, where the mere passing of time does not."""
        durations = self.spans.durations[self.numbers]
        steady = durations * self.rise.sum() / durations.sum()
        if self.is_exact(factor):
            return not np.allclose(self.rise, steady)
        return self._within_rounding(factor * self.sums, factor) and not self._within_rounding(steady, 2 * factor)

    def _within_rounding(self, expected: Floats, factor: float) -> bool:
        runs = self._in_blocks(np.diff(self.numbers, prepend=-2) > 1)
        rows = self._in_blocks(self.spans.sizes[self.numbers])
        rise, expected = self._in_blocks(self.rise), self._in_blocks(expected)
        rounding = self.register_digit * np.sqrt(runs + 1.1) + 0.6 * factor * self.column_digit * np.sqrt(rows)
        return len(rise) >= _FEWEST_SPANS and self._nearly_all(np.abs(rise - expected) <= rounding, rise, expected)

    def _in_blocks(self, terms: Floats | Mask | Indices) -> Floats:
        size = _UNITS_IN_A_BLOCK * self.register_digit
        if not size:
            return terms.astype(float)
        return np.bincount(np.unique((np.cumsum(self.rise) - self.rise) // size, return_inverse=True)[1], terms).astype(
            float
        )

    @staticmethod
    def _nearly_all(agree: Mask, rise: Floats, sums: Floats) -> bool:
        moved = (rise != 0) | (sums != 0)
        return bool(agree[moved].sum() >= _AGREEMENT * moved.sum())
