"""Make a column's estimates add up to the totals that a register or a table of bills gives."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gapweave.core import interpolation
from gapweave.core.geometry import gap_lengths
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.reconciliation import covariances_with_total, reconciled
from gapweave.core.rounding import rounded
from gapweave.tables.interval_columns import IntervalColumn

_LONGEST_LINE = 8
_STRONGEST_CORRELATION = 0.98


@dataclass(frozen=True)
class TermLimits:
    """The bounds and the decimals of the terms of a total, and the ``slack`` by which the total may be missed."""

    lower: float
    upper: float
    decimals: int | None = None
    slack: Floats | float = 0.0

    def shared_out(
        self, terms: Floats, weights: Floats, span: Indices, totals: Floats, rows: Floats | int = 1
    ) -> Floats:
        """Make terms, which each stand for so many rows, add up to the totals of their spans."""
        totals = np.clip(np.bincount(span, terms, len(totals)), totals - self.slack, totals + self.slack)
        if self.decimals is not None:
            totals = totals.round(self.decimals)
        lower, upper = (np.where(np.equal(rows, 0), 0, bound) * rows for bound in (self.lower, self.upper))
        terms = reconciled(terms, weights, span, totals, lower, upper)
        # A remainder that is carried into a span is carried out of it again, so that its total is kept.
        return terms if self.decimals is None else rounded(terms, self.decimals, -np.inf, np.inf, keeping_total=True)


@dataclass(frozen=True, kw_only=True)
class Totals:
    """Spans of the rows of one encoded column, and what each adds up to. Arrays have an entry for each row.

    Attributes:
        known: A panel of the terms that are read, with NaN for the others.
        span: The number of each row's span, or -1.
        total: (span,) NaN where it is unknown.
        incomplete: The rows beside which the timeline lacks a part of their span. Such a span's total is not used.
        steps: What to multiply an encoded value by to get its term.
        stated: Whether the user gave the totals, so that readings which contradict them are an error.
        weights: (2, free row) each term's share of a move down and of a move up.
    """

    column: int
    known: Panel
    span: Indices
    total: Floats
    incomplete: Mask
    steps: Floats
    limits: TermLimits
    stated: bool = False
    weights: Floats | None = None

    @cached_property
    def free(self) -> Indices:
        """The rows in a span whose terms are to be estimated."""
        return np.flatnonzero(~self.known.observed[:, 0] & (self.span >= 0))

    def sums(self, terms: Floats | Indices | Mask) -> Floats:
        """Add up a term for each row by span, with NaN as nothing."""
        return np.bincount(self.span + 1, np.nan_to_num(terms), len(self.total) + 1)[1:].astype(float)

    @cached_property
    def counts(self) -> Indices:
        """(span,) the number of free rows."""
        return np.bincount(self.span[self.free], minlength=len(self.total))

    @cached_property
    def remainder(self) -> Floats:
        """(span,) what the free rows add up to."""
        return np.where(self.sums(self.incomplete) > 0, np.nan, self.total - self.sums(self.known.values[:, 0]))

    def beside(self, rows: Mask) -> Mask:
        """Return the free rows that share a span with any of these."""
        return np.append(self.sums(rows) > 0, False)[self.span] & ~self.known.observed[:, 0]

    def worked_out(self) -> Floats:
        """Return the encoded values that follow from a total, as the only free row of their span; else NaN."""
        exact = np.where((self.counts == 1) & (self.limits.slack == 0), self.remainder, np.nan)
        exact = np.clip(np.append(exact, np.nan)[self.span], self.limits.lower, self.limits.upper) / self.steps
        return np.where(self.known.observed[:, 0], np.nan, exact)

    def terms(self, estimates: Floats) -> Floats:
        """Return the free rows' terms, from (row, encoded column) estimates and before any total is met."""
        return (self._completed(estimates[:, self.column]) * self.steps)[self.free]

    def weighted(self, estimates: Floats, spread: Floats) -> Self:
        """Add the weights, from (2, row) predictive spreads. Where those are NaN, larger values are the less sure."""
        if not len(free := self.free):
            return self
        size = np.abs(self.terms(estimates)) * (self.limits.lower >= 0)
        guess = size + 0.05 * (size.mean() or 1) * self.steps[free] / self.steps[free].mean()
        spread = np.where(np.isnan(spread[:, free]), guess, spread[:, free] * self.steps[free])
        spread = np.maximum(spread / (spread.mean() or 1), 1e-6)
        return replace(self, weights=covariances_with_total(spread, free, self.span[free], self._correlation()))

    def met(self, estimates: Floats) -> Floats:
        """Return the column of the estimates, changed so that each span adds up to its total."""
        values, free = estimates[:, self.column].copy(), self.free
        if len(free):
            terms = self.terms(estimates)
            terms = self.limits.shared_out(terms, self._weights_of(terms), self.span[free], self.remainder)
            values[free] = np.where(self._stays_empty(values)[free], np.nan, terms / self.steps[free])
        return np.where(self.known.observed[:, 0], self.known.values[:, 0] / self.steps, values)

    def _weights_of(self, terms: Floats) -> Floats:
        assert self.weights is not None
        return self.weights

    def _stays_empty(self, values: Floats) -> Mask:
        return np.isnan(values) & np.isnan(np.append(self.remainder, np.nan)[self.span])

    def _completed(self, values: Floats) -> Floats:
        """Fill the rows that no model estimates, as a forecast's past: short runs by a line, long ones by the mean."""
        if not np.isnan(values[self.free]).any():
            return values
        panel = self.known.with_values(values[:, None])
        sums, counts = (
            np.add.reduceat(part, panel.offsets[:-1], dtype=float)
            for part in (np.nan_to_num(values), panel.observed[:, 0])
        )
        mean = (sums / np.maximum(counts, 1))[panel.group_of_row]
        return np.where(gap_lengths(panel)[:, 0] > _LONGEST_LINE, mean, interpolation.linear(panel)[:, 0])

    def _correlation(self) -> float:
        """Return the correlation of neighbouring readings, which stands in for that of the errors in a gap."""
        values = self.known.values[:, 0] / self.steps
        changes = np.diff(values)
        if np.isfinite(changes).sum() < 10 or not np.nanvar(values):
            return 0.5
        return float(np.clip(1 - np.nanmean(changes**2) / (2 * np.nanvar(values)), 0, _STRONGEST_CORRELATION))


@dataclass(frozen=True, kw_only=True)
class RegisterTotals(Totals):
    """The increments of a register, which add up to the difference of its readings.

    Attributes:
        intervals: The column from which its increments follow, if there is one.
        steady: For a register that is seldom read, its mean rate in each span that has one.
    """

    intervals: IntervalColumn | None
    steady: Floats | None

    def worked_out(self) -> Floats:
        """Its transform shows the models all that is known."""
        return np.full(self.known.rows, np.nan)

    def terms(self, estimates: Floats) -> Floats:
        rates = estimates[:, self.column]
        if self.intervals:
            rates = (
                np.roll(estimates[:, self.intervals.column], self.intervals.lag) * self.intervals.factor / self.steps
            )
            rates[self.known.offsets[:-1]] *= np.nan if self.intervals.lag else 1
        elif self.steady is not None:
            rates = np.where(np.isnan(self.steady), rates, self.steady)
        return (self._completed(rates) * self.steps)[self.free]

    def _weights_of(self, terms: Floats) -> Floats:
        """What a register's rise differs from the sum of its intervals by is shared in proportion to them."""
        if not self.intervals:
            return super()._weights_of(terms)
        return np.tile(np.abs(terms) + 1e-9 * (np.abs(terms).mean() or 1), (2, 1))

    def _stays_empty(self, values: Floats) -> Mask:
        return np.zeros(len(values), dtype=bool)
