"""The fill and the forecast of a table at the step of ``step=``, with their intervals and draws."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, repeat

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats, Indices, Mask
from gapweave.pipeline.output import Output
from gapweave.pipeline.quality import GREATEST_ERRORS
from gapweave.pipeline.resampling.own_rows import in_own_rows
from gapweave.pipeline.resampling.table import Resampling
from gapweave.pipeline.screening.listing import SuspectCells
from gapweave.pipeline.uncertainty import check_level
from gapweave.tables.long_table import as_given
from gapweave.tables.new_rows import NewRows
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.time.ticks import NewTimes

_DRAWS = 200
# The interval of a normal error whose half width is the mean absolute error.
_LEVEL_OF_MEAN_ERROR = 0.575


@dataclass(frozen=True)
class ResampledOutput:
    """Its arrays have a row for each of the ``rows``, and the table's own columns of readings.

    Attributes:
        fill: The fill on the working grid.
        forecast: The forecast of the table at the new step, if there is one.
    """

    fill: Output
    forecast: Output | None

    @cached_property
    def resampling(self) -> Resampling:
        fill = self.fill
        return Resampling.of(fill.source, fill.fitted.options, fill.kinds, self._working(fill.values))

    @cached_property
    def rows(self) -> NewRows:
        past = self.resampling.rows
        if not self.forecast:
            return past
        timeline = self._ahead.timeline
        ahead = (part[self._future[timeline.source < 0]] for part in vars(timeline.absent_times).values())
        times = (np.append(*parts)[self._order] for parts in zip(vars(past.times).values(), ahead, strict=True))
        group, twin = (
            np.append(past.group, timeline.group[self._future]),
            np.append(past.twin, [-1] * self._future.sum()),
        )
        return NewRows(past.parsed, group[self._order], NewTimes(*times), twin[self._order])

    @property
    def is_future(self) -> Mask:
        return self._order >= len(self._past)

    @cached_property
    def values(self) -> Floats:
        return self._joined(self._past, self.forecast.values if self.forecast else None)

    @cached_property
    def filled(self) -> Mask:
        """The cells that are estimates: all but readings, and sums and means of readings."""
        is_estimate = self.resampling.gathered(lambda each, _: each.is_interpolated) | (
            self.resampling.filled_share > 0
        )
        return (self._joined(is_estimate, self.forecast.filled if self.forecast else None) > 0) & ~np.isnan(self.values)

    def band(self, level: float) -> tuple[Floats, Floats]:
        """Return the ends of the intervals.

        A sampled or split value adds the errors of filling and of interpolating as if they were independent. For a sum
        or a mean the errors of its rows are correlated, so its interval comes from draws.
        """
        check_level(level)
        resampling, values = self.resampling, self._past
        margins = resampling.gathered(lambda each, _: each.margin(level))
        reach = [
            np.hypot(np.maximum(side * self._errors(resampling.values(self._working(end))), 0), margins)
            for side, end in zip((-1, 1), self.fill.band(level), strict=True)
        ]
        is_estimate = self.filled[~self.is_future]
        if (drawn := is_estimate & np.isnan(margins)).any():
            errors = [self._errors(draw)[drawn] for draw in islice(self._past_draws(), _DRAWS)]
            below, above = np.quantile(errors, [0.5 - level / 2, 0.5 + level / 2], axis=0, method="weibull")
            reach[0][drawn], reach[1][drawn] = np.maximum(-below, 0), np.maximum(above, 0)
        least, greatest = (resampling.gathered(lambda each, _, end=end: each.limits[end]) for end in (0, 1))
        lower = np.where(is_estimate, np.minimum(np.maximum(values - reach[0], least), values), values)
        upper = np.where(is_estimate, np.maximum(np.minimum(values + reach[1], greatest), values), values)
        ahead = self.forecast.band(level) if self.forecast else (None, None)
        return self._joined(lower, ahead[0]), self._joined(upper, ahead[1])

    def grades(self) -> Indices:
        """Grade the estimates as fills are graded, by their expected error beside the spread of their series."""
        lower, upper = self.band(_LEVEL_OF_MEAN_ERROR)
        by_group = pd.DataFrame(self.values).groupby(self.rows.group)
        spread = (by_group.transform("mean") - self.values).abs().groupby(self.rows.group).transform("mean").to_numpy()
        passed = [(upper - lower) / 2 > share * spread for share in GREATEST_ERRORS]
        return ((1 + np.sum(passed, axis=0)) * self.filled).astype(np.int8)

    def holds_suspects(self) -> Mask:
        """Mark the cells whose period holds a suspect reading."""
        source, rows, marks = self.fill.source, self.rows, np.zeros(self.values.shape, dtype=bool)
        cells, is_suspect = SuspectCells.of(source, ~source.is_driver), np.zeros(source.panel.values.shape)
        # No reading is infinite, so the mark cannot be mistaken for one.
        is_suspect[cells.row, cells.column] = np.inf
        parsed, (row, column) = rows.parsed, np.nonzero(np.isinf(in_own_rows(source, is_suspect)))
        ticks, groups = parsed.clock.ticks[parsed.timeline.source[row]], parsed.timeline.group[row]
        for group in np.unique(groups):
            own = np.flatnonzero(rows.group == group)
            at = np.searchsorted((rows.times.wall - rows.times.offset)[own], ticks[groups == group], "right") - 1
            marks[own[at.clip(0)], column[groups == group]] = True
        return marks

    def draws(self) -> Iterator[Floats]:
        return map(self._joined, self._past_draws(), self.forecast.draws() if self.forecast else repeat(None))

    @cached_property
    def _past(self) -> Floats:
        return self.resampling.values(self._working(self.fill.values))

    @cached_property
    def _periods(self) -> Floats:
        return self.resampling.gathered(lambda each, _: each.kind.period)

    @property
    def _ahead(self) -> ParsedTable:
        """The table at the new step, with the rows of its forecast."""
        assert self.forecast
        return as_given(self.forecast.parsed)

    @cached_property
    def _future(self) -> Mask:
        return self._ahead.timeline.future & self._ahead.timeline.expected

    @cached_property
    def _order(self) -> Indices:
        """The order that puts each group's forecasts after its past."""
        ahead = self._ahead.timeline.group[self._future] if self.forecast else np.empty(0, dtype=int)
        return np.argsort(np.append(self.resampling.rows.group, ahead), kind="stable")

    def _past_draws(self) -> Iterator[Floats]:
        rng = np.random.default_rng([self.fill.fitted.options.seed, 4])
        return (self.resampling.values(self._working(draw), rng) for draw in self.fill.draws())

    def _working(self, values: Floats) -> Floats:
        return np.where(self.fill.filled, values, self.fill.source.panel.values)

    def _errors(self, other: Floats) -> Floats:
        """Return how far other values lie from those of the past. Angles go the short way."""
        errors, periods = other - self._past, self._periods
        return errors - periods * np.round(errors / np.where(periods > 0, periods, np.inf))

    def _joined(self, past: Floats | Mask, future: Floats | Mask | None) -> Floats:
        if not self.forecast or future is None:
            return past.astype(float)
        known = {each.position: at for at, each in enumerate(self._ahead.value_columns)}
        columns = [known.get(each.position, -1) for each in as_given(self.fill.source).value_columns[: past.shape[1]]]
        future = in_own_rows(self.forecast.parsed, np.where(self.forecast.filled, future, np.nan))[self._future]
        future = np.column_stack([future, np.full(len(future), np.nan)])[:, columns]
        return np.vstack([past, future], dtype=float)[self._order]
