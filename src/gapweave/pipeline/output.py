"""Write a table's predictions back in the user's own kind of table: the fill, the forecast, or both in one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from gapweave.core.geometry import Neighbours
from gapweave.core.panel import Floats, Indices, Mask
from gapweave.pipeline.fitted import Fitted
from gapweave.pipeline.fitting import tasks_of
from gapweave.pipeline.prediction import Prediction
from gapweave.pipeline.uncertainty import Uncertainty
from gapweave.tables import writing
from gapweave.tables.kinds import Kind
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.writing import Rows


@dataclass(frozen=True)
class Output:
    """The predictions for one table. Its arrays are shaped like the panel of ``parsed``.

    Attributes:
        source: The parsed table, without any future rows.
    """

    fitted: Fitted
    source: ParsedTable
    fill: Prediction | None
    forecast: Prediction | None = None

    @classmethod
    def of(cls, fitted: Fitted, parsed: ParsedTable, horizon: int | None = None) -> Self:
        """Fill the table and, with a horizon, forecast it."""
        *forecast, fill = (fitted.predict(parsed, task) for task in tasks_of(fitted.causal, horizon))
        return cls(fitted, parsed, fill, *forecast)

    @cached_property
    def uncertainties(self) -> list[Uncertainty]:
        """Those of the fill and then of the forecast, as far as there are any."""
        return [Uncertainty(self.fitted, each) for each in (self.fill, self.forecast) if each]

    @property
    def parsed(self) -> ParsedTable:
        return self.forecast.parsed if self.forecast else self.source

    @property
    def kinds(self) -> Sequence[Kind]:
        return self.uncertainties[0].prediction.kinds

    @cached_property
    def rows(self) -> Rows:
        return Rows.of(self.parsed, self.fitted.options.insert_rows) if self.fill else Rows.of_future(self.parsed)

    @property
    def is_future(self) -> Mask:
        """For each of the rows, whether it is forecast."""
        return np.append(self.parsed.timeline.future, False)[self.rows.place]

    @cached_property
    def filled(self) -> Mask:
        return self.end_to_end([each.prediction.filled for each in self.uncertainties])

    @cached_property
    def values(self) -> Floats:
        return self._joined([each.prediction.values for each in self.uncertainties])

    @cached_property
    def written(self) -> tuple[Any, list[Mask]]:
        """The user's table with the values in it, and for each measured column the rows that got one."""
        return writing.written(self.parsed, self.rows, self._inserted_times, self.values, self.filled)

    def table_of(self, values: Floats) -> Any:
        """Return the user's table with other values in the filled cells."""
        return writing.written(self.parsed, self.rows, self._inserted_times, values, self.filled)[0]

    def band(self, level: float) -> tuple[Floats, Floats]:
        """Return the lower and the upper ends of the intervals."""
        lower, upper = zip(*(each.band(level) for each in self.uncertainties), strict=True)
        return self._joined(list(lower)), self._joined(list(upper))

    def means(self) -> Floats:
        """Return the values whose totals are unbiased, whichever estimate was asked for."""
        return self._joined([each.means() for each in self.uncertainties])

    def draws(self) -> Iterator[Floats]:
        """Yield endless draws. A gap at the end of the past shares its draw with the future that it leads into."""
        if not (self.fill and self.forecast):
            yield from self.uncertainties[0].draws()
            return
        past, future = self.uncertainties
        filled = [part.wanted for part in self.fill.parts]
        unread = [Neighbours.of(part.panel).after < 0 for part in self.forecast.parts]
        ahead = (part.wanted[own] for part, own in zip(self.forecast.parts, unread, strict=True))
        is_wanted = np.concatenate([np.empty(0, bool), *ahead])
        in_fill, in_forecast = _numbered(self.fill, filled), _numbered(self.forecast, unread)
        in_forecast = in_forecast[~self.parsed.timeline.future]
        shared = (in_fill >= 0) & (in_forecast >= 0)
        for number, (before, after) in enumerate(zip(past.scores(filled), future.scores(unread), strict=True)):
            before[in_fill[shared]] = after[in_forecast[shared]]
            yield self._joined([past.drawn(before, number), future.drawn(after[is_wanted], number)])

    def quick_draws(self) -> Iterator[Floats]:
        """Yield endless draws from which to read quantiles, and which need not be independent of each other."""
        return self.draws() if self.fill and self.forecast else self.uncertainties[0].quick_draws()

    @cached_property
    def _inserted_times(self) -> dict[int, Any]:
        return writing.inserted_times(self.parsed, self.rows)

    def end_to_end(self, arrays: list[Any]) -> Any:
        """Lay the fill's array into the earlier rows of the forecast's."""
        if len(arrays) == 1:
            return arrays[0]
        whole = arrays[1].copy()
        whole[~self.parsed.timeline.future] = arrays[0]
        return whole

    def _joined(self, arrays: list[Floats]) -> Floats:
        values = self.end_to_end(arrays)
        if not (self.fill and self.forecast):
            return values
        panel, is_future = self.parsed.panel, self.parsed.timeline.future
        for column in (column for column, kind in enumerate(self.kinds) if kind.cumulative and not kind.resets):
            if self.kinds[column].by_increments:
                # The forecast counts on from the last fill, which knows more of a gap at the end of the past.
                last = np.maximum.accumulate(np.where(is_future, 0, np.arange(panel.rows)))[is_future]
                values[is_future, column] += np.nan_to_num(values[last, column] - arrays[1][last, column])
                continue
            # A register that ends in a gap must not fall from its last fill to its first forecast.
            following = Neighbours.of(panel.with_values(arrays[1][:, [column]])).after[:, 0]
            rows = np.flatnonzero(self.filled[:, column] & (following >= 0) & is_future[following])
            values[rows, column] = np.minimum(values[rows, column], arrays[1][following[rows], column])
        return values


def _numbered(prediction: Prediction, cells: list[Mask]) -> Indices:
    """For each encoded cell on the timeline, return its place among these cells of the parts, or -1."""
    timeline_row = np.flatnonzero(prediction.problem.rows)
    places = np.full((prediction.parsed.panel.rows, prediction.estimates.shape[1]), -1)
    starts = np.cumsum([0, *(own.sum() for own in cells)])
    # The pooled part is the last, and yields to a group's own model.
    for part, own, start in reversed(list(zip(prediction.parts, cells, starts, strict=False))):
        rows, columns = part.locate(own)
        places[timeline_row[rows[rows >= 0]], columns[rows >= 0]] = start + np.flatnonzero(rows >= 0)
    return places
