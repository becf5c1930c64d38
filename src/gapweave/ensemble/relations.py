"""Columns that are exact sums or products of others, such as a total or a rate. Such a relation determines a cell."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.power import PowerTransform

_MOST_COLUMNS, _MOST_ROWS = 32, 2000
# With fewer spare rows than the first, chance can fit within the tolerance, and only all digits will do.
_AMPLE_SPARE_ROWS, _FEWEST_SPARE_ROWS = 30, 2
_ALL_DIGITS = 1e-8
# As a share of a column's second differences, which any expert would miss by more.
_TOLERANCE = 0.02


@dataclass(frozen=True)
class ExactRelation:
    """``weights @ x + constant = 0`` over some columns, in standard deviations or in their logarithms.

    Attributes:
        slack: For each member, the mean error when it is worked out from the others; infinite if that is too large.
    """

    logarithmic: bool
    members: Indices
    weights: Floats
    constant: float
    slack: Floats

    def solve(self, values: Floats, error: Floats) -> None:
        """Fill in place the rows that lack one member alone, and note each such cell's expected error."""
        terms = _scale(values[:, self.members], self.logarithmic)
        missing = np.isnan(values[:, self.members])
        row, place = np.nonzero(missing & (np.isnan(terms).sum(axis=1, keepdims=True) == 1) & np.isfinite(self.slack))
        solved = -(np.nan_to_num(terms[row]) @ self.weights + self.constant) / self.weights[place]
        values[row, self.members[place]] = solved = np.exp(np.minimum(solved, 600)) if self.logarithmic else solved
        error[row, self.members[place]] = self.slack[place] * (solved if self.logarithmic else 1) + 1e-7


@dataclass(frozen=True)
class ExactRelations:
    """The exact relations of a table. They are sought only among few enough columns to form one cluster."""

    found: tuple[ExactRelation, ...]

    @classmethod
    def fit(cls, sample: Panel, transform: PowerTransform) -> Self:
        if not 1 < len(transform.unit) <= _MOST_COLUMNS:
            return cls(())
        values = transform.inverse(sample.values, np.arange(sample.columns)) / transform.unit
        sums = _search(values, logarithmic=False)
        # Proportional columns satisfy both kinds.
        known = [set(each.members) for each in sums]
        return cls((*sums, *(each for each in _search(values, logarithmic=True) if set(each.members) not in known)))

    def solved(self, panel: Panel, transform: PowerTransform) -> tuple[Panel, Floats]:
        """Fill the cells of a transformed panel that follow from others. Also return their errors in raw units."""
        error = np.zeros(panel.values.shape)
        if not self.found:
            return panel, error
        values = transform.inverse(panel.values, np.arange(panel.columns)) / transform.unit
        # The cells that one relation solves may let an earlier one solve more.
        for relation in self.found * min(len(self.found), 2):
            relation.solve(values, error)
        solved = np.where(error > 0, transform.forward(values * transform.unit), panel.values)
        return panel.with_values(solved), error * transform.unit

    def worked_out(self, panel: Panel, transform: PowerTransform) -> Panel:
        """Fill the cells that follow from others, in a panel in its own units."""
        if not self.found:
            return panel
        solved, error = self.solved(transform.apply(panel), transform)
        raw = transform.inverse(solved.values, np.arange(panel.columns))
        return panel.with_values(np.where((error > 0) & ~panel.observed, raw, panel.values))


def _scale(values: Floats, logarithmic: bool) -> Floats:
    return np.log(np.where(values > 0, values, np.nan)) if logarithmic else values


def _search(values: Floats, logarithmic: bool) -> list[ExactRelation]:
    """Each column on all the others; if that is exact, on as few of them as keep it so."""
    terms, seen = _scale(values, logarithmic), (~np.isnan(values)).sum(axis=0)
    bends = np.abs(np.diff(terms, 2, axis=0))
    allowed = _TOLERANCE * np.nansum(bends, axis=0) / np.maximum((~np.isnan(bends)).sum(axis=0), 1)
    usable = np.flatnonzero((~np.isnan(terms)).sum(axis=0) > 0.9 * seen)
    complete = terms[~np.isnan(terms[:, usable]).any(axis=1)]
    complete = complete[:: 1 + len(complete) // _MOST_ROWS]
    # A column that stands still in these rows would fit any relation, and repeated rows are no further proof.
    usable = usable[np.ptp(complete[:, usable], axis=0) > 0] if len(complete) else usable[:0]
    spare = len(np.unique(complete[:, usable], axis=0)) - len(usable)
    if len(usable) < 2 or spare < _FEWEST_SPARE_ROWS:
        return []
    allowed = np.maximum(allowed * (spare >= len(usable) + _AMPLE_SPARE_ROWS), _ALL_DIGITS)
    # Most tables are ruled out at once: no direction is anywhere near as thin as an exact relation needs.
    scaled = (complete - complete.mean(axis=0))[:, usable] / allowed[usable]
    if np.linalg.svd(scaled, compute_uv=False)[-1] > 5 * len(complete) ** 0.5:
        return []
    relations, free = [], usable.tolist()
    for column in usable.tolist():
        others = [each for each in free if each != column]
        if not others or _regress(complete, column, others)[2] > allowed[column]:
            continue
        for other in others[::-1]:
            fewer = [each for each in others if each != other]
            if fewer and _regress(complete, column, fewer)[2] <= allowed[column]:
                others = fewer
        members = np.array([column, *others])
        slopes, constant, miss = _regress(terms[~np.isnan(terms[:, members]).any(axis=1)], column, others)
        if miss <= allowed[column]:
            weights = np.append(-1, slopes)
            slack = miss / np.maximum(np.abs(weights), 1e-300)
            relations.append(
                ExactRelation(
                    logarithmic, members, weights, constant, np.where(slack <= allowed[members], slack, np.inf)
                )
            )
            free.remove(column)
    return relations


def _regress(rows: Floats, column: int, others: list[int]) -> tuple[Floats, float, float]:
    """The slopes, the constant and the mean absolute residual."""
    centre = rows.mean(axis=0)
    inputs, target = rows[:, others] - centre[others], rows[:, column] - centre[column]
    slopes = np.linalg.lstsq(inputs, target, rcond=None)[0]
    return slopes, float(centre[column] - centre[others] @ slopes), float(np.abs(target - inputs @ slopes).mean())
