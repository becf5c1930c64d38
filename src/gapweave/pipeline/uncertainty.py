"""Intervals, draws and expected errors of a prediction. Nothing is measured until it is asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, islice
from numbers import Integral, Real
from statistics import NormalDist

import numpy as np
import pandas as pd

from gapweave.core.calibration import PredictiveDistribution
from gapweave.core.errors import OptionError
from gapweave.core.geometry import gap_lengths
from gapweave.core.panel import Floats, Mask
from gapweave.core.practice import longest_checked
from gapweave.pipeline.fitted import Fitted
from gapweave.pipeline.group_practice import GroupPractice
from gapweave.pipeline.prediction import PartPrediction, Prediction
from gapweave.pipeline.state_uncertainty import StateUncertainty
from gapweave.pipeline.summed_uncertainty import SummedCells
from gapweave.tables.joined import real_gaps

ERRORS = ["expected_mae", "expected_bias", "linear_mae", "linear_bias"]
_KEYS = ["group", "column", "length_bin", "checked"]
# They settle the standard deviation of a total to about a tenth.
_DRAWS_TO_RECOMBINE = 48


@dataclass(frozen=True)
class Uncertainty:
    """The uncertainty of one prediction.

    Its arrays are shaped like the parsed table's panel, and its tables number the columns as that panel does.
    """

    fitted: Fitted
    prediction: Prediction

    @cached_property
    def distributions(self) -> list[PredictiveDistribution]:
        """The predictive distribution of the wanted cells of each part."""
        parts = self.prediction.parts
        return list(map(PartPrediction.in_own_units, parts, self.prediction.task.distributions(self.fitted, parts)))

    @cached_property
    def states(self) -> list[StateUncertainty]:
        """That of each column of states, which takes the place of the method's own."""
        return StateUncertainty.of(self.fitted, self.prediction)

    @cached_property
    def summed(self) -> SummedCells | None:
        """The fills of registers and of columns with known totals, whose uncertainty is read from draws."""
        return SummedCells.of(self.prediction)

    @cached_property
    def summed_errors(self) -> Floats:
        """(4, cell) the ``ERRORS`` of those."""
        assert self.summed
        return self.summed.errors(self.quick_draws())

    @property
    def is_measured(self) -> bool:
        """Whether the errors can be given without any further fit."""
        if self.summed:
            return "summed_errors" in vars(self)
        return "distributions" in vars(self) or all(part.model.calibration for part in self.prediction.parts)

    def band(self, level: float) -> tuple[Floats, Floats]:
        """Return the lower and the upper ends of the intervals."""
        check_level(level)
        prediction, score = self.prediction, NormalDist().inv_cdf(0.5 + level / 2)
        problem, values = prediction.problem, prediction.values
        encoded = [prediction.with_estimates([each.at(end) for each in self.distributions]) for end in (-score, score)]
        ends = np.stack([problem.decoded(end, keep_totals=False) for end in encoded])
        for transform in problem.transforms.each:
            column, own = transform.column, problem.transforms.origins == transform.column
            widths = encoded[1][:, own] - encoded[0][:, own]
            ends[..., column] = transform.interval(ends[..., column], values[:, column], widths, level)
        for each in self.states:
            ends[:, each.rows, each.column] = each.quantile(0.5 - level / 2), each.quantile(0.5 + level / 2)
        if self.summed:
            ends[:, *self.summed.cells] = self.summed.band(self.quick_draws(), level)
        return np.minimum(ends[0], values), np.maximum(ends[1], values)

    def means(self) -> Floats:
        """Return the completion whose totals are unbiased: the predictive means, which are not rounded."""
        prediction = self.prediction
        if self.fitted.options.estimate == "mean":
            return prediction.values
        unrounded = [replace(kind, whole=False, decimals=None) for kind in prediction.kinds]
        problem = replace(prediction.problem, transforms=replace(prediction.problem.transforms, kinds=unrounded))
        means = problem.decoded(prediction.with_estimates([each.mean() for each in self.distributions]))
        for each in self.states:
            means[each.rows, each.column] = each.inferred.mean()
        return means

    def draws(self) -> Iterator[Floats]:
        """Yield endless completions, the same ones at each call."""
        return map(self.drawn, self.scores([part.wanted for part in self.prediction.parts]), count())

    def quick_draws(self) -> Iterator[Floats]:
        """Yield completions from which to read quantiles and means. All are recombined from a few draws' scores."""
        from gapweave.pipeline.copula import recombined

        rng = np.random.default_rng([self.fitted.options.seed, 7])
        return map(self.drawn, recombined(self._first_scores, rng), count())

    def scores(self, cells: Sequence[Mask]) -> Iterator[Floats]:
        """Yield endless standard normal scores for these missing cells of each part, laid end to end."""
        from gapweave.pipeline.copula import normal_scores

        generators = np.random.default_rng([self.fitted.options.seed, 2]).spawn(len(cells))
        sources = [
            normal_scores(part.panel, part.estimates.values, own, distribution.calibration, rng)
            for (part, distribution), own, rng in zip(self._parts, cells, generators, strict=True)
        ]
        while True:
            yield np.concatenate([np.empty(0), *map(next, sources)])

    def drawn(self, scores: Floats, number: int) -> Floats:
        """Return the completion at these scores of all parts' wanted cells. Its ``number`` seeds its states."""
        pieces = np.split(scores, np.cumsum([len(each.median) for each in self.distributions], dtype=int))
        values = [each.drawn(own) for each, own in zip(self.distributions, pieces, strict=False)]
        completion = self.prediction.problem.decoded(self.prediction.with_estimates(values), keep_totals=False)
        for each in self.states:
            completion[each.rows, each.column] = each.drawn(
                np.random.default_rng([self.fitted.options.seed, 5, each.column, number])
            )
        return completion

    @cached_property
    def accuracy(self) -> pd.DataFrame:
        """The mean errors by group, by column, by bin of gap length, and by whether practice gaps were as long."""
        parts = [self._summed_errors(*each) for each in self._parts]
        sums = pd.concat(parts) if parts else pd.DataFrame(columns=[*_KEYS, "cells", *ERRORS], dtype=float)
        table = sums.groupby(_KEYS, as_index=False).sum(min_count=1)
        table = table.astype({"group": int, "column": int, "length_bin": int, "checked": bool})
        transforms = self.prediction.problem.transforms
        column = transforms.origins[table["column"]]
        errors = table[ERRORS].div(table["cells"], axis=0).to_numpy(copy=True)
        for transform in transforms.each:
            errors[column == transform.column] = transform.errors(errors[column == transform.column])
        table = table.assign(column=column, **dict(zip(ERRORS, errors.T, strict=True)))
        table = table.groupby(_KEYS, as_index=False).mean().astype({"cells": int})
        group = self.prediction.parsed.panel.group_of_row
        for each in self.states:
            rows = each.rows[each.filled]
            own = each.errors().assign(group=group[rows])[self._in_real_gap[rows, each.column]]
            own = own.groupby(_KEYS, as_index=False).agg({"cells": "sum"} | dict.fromkeys(ERRORS, "mean"))
            table = pd.concat([table[table["column"] != each.column], own])
        if self.summed:
            own = self.summed.described().assign(**dict(zip(ERRORS, self.summed_errors, strict=True)))
            own = own.assign(group=group[self.summed.cells[0]])[self._in_real_gap[self.summed.cells]]
            own = own.groupby(_KEYS, as_index=False).agg({"cells": "sum"} | dict.fromkeys(ERRORS, "mean"))
            table = pd.concat(
                [table[~table["column"].isin([each.column for each in self.prediction.problem.totals.each])], own]
            )
        return table.sort_values(_KEYS, ascending=[True, True, True, False], ignore_index=True)

    @cached_property
    def by_column(self) -> pd.DataFrame:
        """The mean absolute errors of every column, and the share by which its total is expected to be too high."""
        prediction, table = self.prediction, self.accuracy.dropna()
        sums = table[ERRORS].mul(table["cells"], axis=0).assign(cells=table["cells"]).groupby(table["column"]).sum()
        sums = sums.reindex(range(len(prediction.kinds)))
        values = np.where(prediction.filled, prediction.values, prediction.parsed.panel.values)
        adds_up = prediction.problem.transforms.unchanged & ~(values < 0).any(axis=0)
        total = np.nansum(values, axis=0) - sums["expected_bias"]
        errors = sums[["expected_mae", "linear_mae"]].div(sums["cells"], axis=0)
        return errors.assign(total_bias=sums["expected_bias"] / total.where(adds_up & (total > 0)))

    @cached_property
    def practice(self) -> pd.DataFrame:
        """The practice cells of the columns that the models see untransformed.

        Their ``group`` is -1 if it was in the fitted table and is not in this one.
        """
        problem, transforms, pieces = self.prediction.problem, self.prediction.problem.transforms, []
        place = {label: at for at, label in enumerate(problem.parsed.labels)}
        for part, distribution in self._parts:
            if measured := distribution.calibration.practice:
                found = part.practice or GroupPractice.of(measured, problem.series, part.source, part.slot, part.units)
                cells, column = found.cells, transforms.origins[part.origin[measured.column]]
                keys = found.numbers_in(place), column, cells.row, cells.gap_class // 2
                fields = *keys, cells.truth, cells.fill, cells.linear
                pieces.append(np.stack(fields, axis=1)[(transforms.unchanged & ~problem.parsed.is_driver)[column]])
        names = ["group", "column", "row", "length_bin", "truth", "fill", "linear"]
        table = pd.DataFrame(np.concatenate([np.empty((0, len(names))), *pieces]), columns=names)
        table = table.astype(dict.fromkeys(names[:4], int))
        lower, upper = np.array([(kind.lower, kind.upper) for kind in transforms.kinds])[table["column"]].T
        return table.assign(fill=table["fill"].clip(lower, upper))

    @cached_property
    def _first_scores(self) -> Floats:
        scores = self.scores([part.wanted for part in self.prediction.parts])
        return np.stack([each.astype(np.float32) for each in islice(scores, _DRAWS_TO_RECOMBINE)])

    @cached_property
    def _in_real_gap(self) -> Mask:
        parsed = self.prediction.parsed
        return real_gaps(parsed.panel, parsed.timeline.column_steps)

    @property
    def _parts(self) -> list[tuple[PartPrediction, PredictiveDistribution]]:
        return list(zip(self.prediction.parts, self.distributions, strict=True))

    def _summed_errors(self, part: PartPrediction, distribution: PredictiveDistribution) -> pd.DataFrame:
        errors = distribution.errors(of_mean=part.estimates.median is not None)
        column, length_bin = part.origin[distribution.column], distribution.gap_class // 2
        unknown = [each.column for each in self.prediction.problem.transforms.each if not each.has_errors]
        errors[:, np.isin(column, unknown)] = np.nan
        longest = longest_checked(distribution.calibration.longest, part.panel.rows)
        checked = (gap_lengths(part.panel)[part.wanted] <= longest) & ~np.isnan(errors[0])
        cells = pd.DataFrame({"column": column, "length_bin": length_bin, "checked": checked, "cells": 1})
        problem = self.prediction.problem
        cells["group"] = problem.parsed.panel.group_of_row[problem.rows][part.locate(part.wanted)[0]]
        cells[ERRORS] = errors.T
        return cells.groupby(_KEYS, as_index=False).sum(min_count=1)


def averaged(accuracy: pd.DataFrame, keys: list[str], figures: list[str] = ERRORS) -> pd.DataFrame:
    """Average the known errors over the cells that share these keys, in the order in which those first occur."""
    errors, by = accuracy[figures], [accuracy[key] for key in keys]

    def summed(table: pd.DataFrame) -> pd.DataFrame:
        return table.mul(accuracy["cells"], axis=0).groupby(by, sort=False).sum()

    cells = accuracy["cells"].groupby(by, sort=False).sum()
    return pd.concat([cells, summed(errors) / summed(errors.notna())], axis=1).reset_index()


def over_all_groups(accuracy: pd.DataFrame) -> pd.DataFrame:
    """Average an ``Uncertainty``'s accuracy table over its groups."""
    return averaged(accuracy.sort_values(_KEYS[1:], ascending=[True, True, False]), _KEYS[1:])


def length_label(length_bin: int) -> str:
    """Name the lengths of gap, in rows, that share a bin."""
    return str(2**length_bin) if length_bin < 2 else f"{2 ** (length_bin - 1) + 1}-{2**length_bin}"


def check_level(level: object) -> None:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise OptionError(f"The level of an interval must be between 0 and 1, such as 0.9, not {level!r}.")


def check_count(n: object) -> None:
    if not isinstance(n, Integral) or int(n) < 1:
        raise OptionError(f"The number of draws must be a whole number from 1 up, not {n!r}.")
