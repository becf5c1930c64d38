"""The forecast of a table: on its own, or after the filled past."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, Self

import numpy as np

from gapweave import account
from gapweave.core.geometry import Neighbours
from gapweave.core.panel import Floats, Indices, Mask
from gapweave.forecasting.base import Forecaster, ForecastModel
from gapweave.frames import writing
from gapweave.frames.future import with_future
from gapweave.frames.kinds import Kind, kinds_by_name, learn_kinds
from gapweave.frames.options import Options
from gapweave.frames.reading import Reading, read
from gapweave.methods.registry import FORECASTERS
from gapweave.projection import forecast_doubts, forecast_panel
from gapweave.trust import Trust, check_count


@dataclass(frozen=True)
class Ahead:
    """A reading that is lengthened into the future, and its panel's ``values`` with forecasts in these ``cells``."""

    reading: Reading
    values: Floats
    cells: Mask
    models: list[ForecastModel]
    notes: list[str]
    trust: Trust

    @classmethod
    def of(cls, past: Reading, kinds: Sequence[Kind], horizon: int, method: str | Forecaster, options: Options) -> Self:
        forecaster, reading = FORECASTERS.resolve(method), with_future(past, horizon)
        wanted = (reading.timeline.future & reading.timeline.expected)[:, None] & reading.asked
        forecast = forecast_panel(reading, kinds, wanted, forecaster, options)
        notes = forecast.notes + account.forecast_notes(reading, wanted, forecast.values)
        cells = wanted & ~np.isnan(forecast.values)
        measure = partial(forecast_doubts, forecaster, forecast.fits, options.seed)
        trust = Trust(reading, kinds, forecast, measure, options.seed)
        return cls(reading, forecast.values, cells, [fit.model for fit in forecast.fits], notes, trust)

    def after(self, past: Floats, filled: Mask, kinds: Sequence[Kind]) -> tuple[Floats, Mask]:
        """The values and cells, with the past's fills too."""
        values, cells, panel = self.values.copy(), self.cells.copy(), self.reading.panel
        earlier = ~self.reading.timeline.future
        values[earlier], cells[earlier] = past, filled
        for column in (column for column, kind in enumerate(kinds) if kind.cumulative and not kind.resets):
            # A register that ends in a gap must not fall from its last fill to its first forecast.
            following = Neighbours.of(panel.with_values(self.values[:, [column]])).after[:, 0]
            rows = np.flatnonzero(cells[:, column] & (following >= 0) & ~earlier[following])
            values[rows, column] = np.minimum(values[rows, column], self.values[following[rows], column])
        return values, cells

    def draws_after(self, past: Trust) -> Iterator[tuple[Floats, Floats]]:
        """Endless draws of the past and of the future. A gap at the end of the past leads into its future."""
        fits, filled = self.trust.filling.fits, [fit.wanted for fit in past.filling.fits]
        unread = [Neighbours.of(fit.panel).after < 0 for fit in fits]
        wanted = np.concatenate([np.empty(0, bool), *(fit.wanted[own] for fit, own in zip(fits, unread, strict=True))])
        theirs, ours = _places(past, filled), _places(self.trust, unread)[~self.reading.timeline.future]
        shared = (theirs >= 0) & (ours >= 0)
        for before, after in zip(past.scores(filled), self.trust.scores(unread), strict=True):
            before[theirs[shared]] = after[ours[shared]]
            yield past.drawn(before), self.trust.drawn(after[wanted])


def _places(trust: Trust, cells: Sequence[Mask]) -> Indices:
    """For each cell of the table's encoded panel, its place among these cells of the fits, or -1."""
    starts = np.cumsum([0, *(own.sum() for own in cells)])
    numbers = [
        np.where(own, start + own.cumsum().reshape(own.shape) - 1, np.nan)
        for own, start in zip(cells, starts, strict=False)
    ]
    # Readings and constants come back too, but only the numbers move with what is put in.
    places, moved = (trust.filling.rearranged([own + step for own in numbers]) for step in (0, 1))
    return np.where((moved - places == 1) & trust.reading.timeline.on_grid[:, None], places, -1).astype(int)


@dataclass(frozen=True)
class ForecastRows:
    """The future rows alone. The attributes are those of a ``Reconstruction``."""

    data: Any
    was_filled: Any
    source_rows: Indices
    notes: list[str]
    time_axis: str
    _ahead: Ahead = field(repr=False)
    _rows: writing.Rows = field(repr=False)

    @property
    def kinds(self) -> dict[Any, Kind]:
        return kinds_by_name(self._ahead.reading, self._ahead.trust.kinds)

    @property
    def time_columns(self) -> list[Any]:
        return list(self._ahead.reading.table.time_columns)

    def interval(self, level: float = 0.9) -> tuple[Any, Any]:
        lower, upper = self._ahead.trust.band(level)
        return self._written(lower), self._written(upper)

    def draws(self, n: int) -> list[Any]:
        check_count(n)
        return [self._written(values) for values in islice(self._ahead.trust.draws(), n)]

    def _written(self, values: Floats) -> Any:
        return writing.written(self._ahead.reading, self._rows, values, self._ahead.cells)[0]


def forecast_rows(data: Any, horizon: int, method: str | Forecaster, options: Options) -> ForecastRows:
    past = read(data, options)
    kinds, kind_notes = learn_kinds(past, options)
    ahead = Ahead.of(past, kinds, horizon, method, options)
    reading, rows = ahead.reading, writing.Rows.of(ahead.reading, insert=False)
    place = rows.place[rows.source < 0]
    first_group = place[reading.timeline.group[place] == 0]
    # The next rows come in order of time, even from a table that has its newest first.
    rows = writing.Rows(np.full(len(place), -1), place[::-1] if first_group[0] > first_group[-1] else place)
    future, was_filled = writing.written(reading, rows, ahead.values, ahead.cells)
    marks = writing.as_mask(reading, future, rows, was_filled)
    notes = [*past.notes, *kind_notes, *ahead.notes]
    return ForecastRows(future, marks, past.table.output_rows(rows.source), notes, past.time_axis, ahead, rows)
