"""How far the fills of a table can be trusted. Nothing is measured until it is asked for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from statistics import NormalDist

import numpy as np
import pandas as pd

from gapweave.core.calibration import Doubt
from gapweave.core.errors import OptionError
from gapweave.core.geometry import gap_lengths
from gapweave.core.panel import Floats, Mask
from gapweave.core.practice import longest_checked
from gapweave.evaluation.estimates import calibration_of, doubt_of
from gapweave.filling import Filling, Fit
from gapweave.frames import kinds
from gapweave.frames.kinds import Kind
from gapweave.frames.reading import Reading
from gapweave.methods.base import Method, Model

ERRORS = ["expected_mae", "expected_bias", "linear_mae", "linear_bias"]


def fill_doubts(method: Method, fits: Sequence[Fit[Model]], seed: int) -> list[Doubt]:
    rng = np.random.default_rng([seed, 1])
    return [
        doubt_of(calibration_of(method, fit.model, fit.panel, rng), fit.panel, fit.assessment, fit.wanted)
        for fit in fits
    ]


def check_level(level: object) -> None:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise OptionError(f"The level of an interval must be between 0 and 1, such as 0.9, not {level!r}.")


def check_count(n: object) -> None:
    if not isinstance(n, Integral) or int(n) < 1:
        raise OptionError(f"The number of draws must be a whole number from 1 up, not {n!r}.")


@dataclass(frozen=True)
class Trust:
    """Its arrays are shaped like the reading's panel, and its tables number the columns as that does.

    Attributes:
        measure: Gives the doubt about the wanted cells of each of the filling's fits.
    """

    reading: Reading
    kinds: Sequence[Kind]
    filling: Filling
    measure: Callable[[], list[Doubt]]
    seed: int

    @cached_property
    def doubts(self) -> list[Doubt]:
        return self.measure()

    def band(self, level: float) -> tuple[Floats, Floats]:
        """The lower and upper ends of the intervals. Those of an angle are not wrapped, and so stay in order."""
        check_level(level)
        score, values = NormalDist().inv_cdf(0.5 + level / 2), self.filling.values
        lower, upper = (self._encoded([doubt.at(side * score) for doubt in self.doubts]) for side in (-1, 1))
        widths = upper - lower
        lower, upper = self._decoded(lower), self._decoded(upper)
        for cosine, column in list(enumerate(kinds.origins(self.kinds)))[len(self.kinds) :]:
            kind = self.kinds[column]
            chord = np.hypot(widths[:, column], widths[:, cosine]) / 2
            reach = np.minimum(_arc(chord) / np.pi, level) * kind.period / 2
            reach = reach.round(0 if kind.whole else 9)
            lower[:, column], upper[:, column] = values[:, column] - reach, values[:, column] + reach
        return np.minimum(lower, values), np.maximum(upper, values)

    def draws(self) -> Iterator[Floats]:
        """Endless completions, the same ones at each call."""
        return map(self.drawn, self.scores([fit.wanted for fit in self.filling.fits]))

    def scores(self, cells: Sequence[Mask]) -> Iterator[Floats]:
        """Endless standard normal scores for these missing cells of each fit, laid end to end."""
        from gapweave.evaluation.surprises import normal_scores

        generators = np.random.default_rng([self.seed, 2]).spawn(len(cells))
        sources = [
            normal_scores(fit.panel, own, doubt.calibration.examples, rng)
            for fit, own, doubt, rng in zip(self.filling.fits, cells, self.doubts, generators, strict=True)
        ]
        while True:
            yield np.concatenate([np.empty(0), *map(next, sources)])

    def drawn(self, scores: Floats) -> Floats:
        """The completion at the scores of all fits' wanted cells."""
        parts = np.split(scores, np.cumsum([len(doubt.median) for doubt in self.doubts], dtype=int))
        return self._decoded(self._encoded([doubt.drawn(own) for doubt, own in zip(self.doubts, parts, strict=False)]))

    @cached_property
    def accuracy(self) -> pd.DataFrame:
        """One row for each column, rung of gap length, and whether practice reached it. Errors are means."""
        parts = [self._cells(fit, doubt) for fit, doubt in zip(self.filling.fits, self.doubts, strict=True)]
        keys = ["column", "rung", "checked"]
        cells = pd.concat(parts) if parts else pd.DataFrame(columns=[*keys, "cells", *ERRORS], dtype=float)
        table = cells.groupby(keys, as_index=False).sum(min_count=1)
        table[ERRORS] = table[ERRORS].div(table["cells"], axis=0)
        table = table.astype({"column": int, "rung": int, "checked": bool})
        return _with_angles(table, self.kinds).sort_values(keys, ascending=[True, True, False], ignore_index=True)

    @cached_property
    def practice(self) -> pd.DataFrame:
        """The practice cells of the columns that a method sees as they are: not angles, and not registers."""
        plain = np.array([not (kind.period or kind.cumulative) for kind in self.kinds])
        origins, parts = np.array(kinds.origins(self.kinds)), []
        for fit, doubt in zip(self.filling.fits, self.doubts, strict=True):
            if cells := doubt.calibration.practice:
                column = origins[fit.origin[cells.column]]
                fields = column, cells.row, cells.gap_class // 2, cells.truth, cells.fill, cells.linear
                parts.append(np.stack(fields, axis=1)[plain[column]])
        names = ["column", "row", "rung", "truth", "fill", "linear"]
        table = pd.DataFrame(np.concatenate([np.empty((0, len(names))), *parts]), columns=names)
        table = table.astype(dict.fromkeys(names[:3], int))
        lower, upper = np.array([(kind.lower, kind.upper) for kind in self.kinds])[table["column"]].T
        return table.assign(fill=table["fill"].clip(lower, upper))

    def _cells(self, fit: Fit, doubt: Doubt) -> pd.DataFrame:
        errors = doubt.errors(of_mean=fit.assessment.median is not None)
        errors[:, np.isin(fit.origin[doubt.column], self.filling.as_rates)] = np.nan
        checked = gap_lengths(fit.panel)[fit.wanted] <= longest_checked(doubt.calibration.longest, fit.panel.rows)
        keys = {"column": fit.origin[doubt.column], "rung": doubt.gap_class // 2}
        cells = pd.DataFrame(keys | {"checked": checked & ~np.isnan(errors[0]), "cells": 1})
        cells[ERRORS] = errors.T
        return cells.groupby(["column", "rung", "checked"], as_index=False).sum(min_count=1)

    def _encoded(self, cells: Sequence[Floats]) -> Floats:
        return self.filling.rearranged([_put(fit, own) for fit, own in zip(self.filling.fits, cells, strict=True)])

    def _decoded(self, encoded: Floats) -> Floats:
        return self.filling.decoded(encoded, [replace(kind, keeps_total=False) for kind in self.kinds])


def _put(fit: Fit, cells: Floats) -> Floats:
    values = np.where(fit.panel.observed, fit.panel.values, fit.assessment.values)
    values[fit.wanted] = cells
    return values


def _arc(chord: Floats) -> Floats:
    """Radians of error, from the error of sine and cosine. Right for small errors and for a wholly unknown angle."""
    return chord * (1 + 0.55 * chord**3)


def _with_angles(table: pd.DataFrame, column_kinds: Sequence[Kind]) -> pd.DataFrame:
    """The rows of each sine and cosine, as rows of their angle."""
    origins = np.array(kinds.origins(column_kinds), dtype=int)
    column = origins[table["column"]]
    period = np.array([kind.period for kind in column_kinds])[column]
    circular: Mask = period > 0
    errors = table[ERRORS].to_numpy(copy=True)
    errors[circular] *= [1, 0, 1, 0]
    # A small error of the angle moves its sine, or its cosine, by 2 / pi times as much, averaged round the circle.
    errors[circular] = np.minimum(_arc(errors[circular] * np.pi / 2), np.pi / 2) * period[circular, None] / (2 * np.pi)
    table = table.assign(column=column, **dict(zip(ERRORS, errors.T, strict=True)))
    means = table.groupby(["column", "rung", "checked"], as_index=False).mean()
    return means.astype({"cells": int})


def rung_label(rung: int) -> str:
    """The lengths of gap, in rows, that share a rung."""
    return str(2**rung) if rung < 2 else f"{2 ** (rung - 1) + 1}-{2**rung}"
