"""Take one series from its own times to the periods of another step: sample it, average it, sum it or split it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gapweave.core.between import InterpolationError, interpolated, reach
from gapweave.core.panel import Floats, Indices, Mask
from gapweave.tables.kinds import Kind


@dataclass(frozen=True)
class Knots:
    """The readings and the filled gaps of one series, in order of time.

    Attributes:
        readings: NaN for a gap.
        rows: The row of the working panel from which a gap takes its value.
    """

    times: Floats
    readings: Floats
    rows: Indices

    @property
    def is_gap(self) -> Mask:
        return np.isnan(self.readings)

    def values(self, column: Floats) -> Floats:
        """Return the values, given a filled column of the working panel."""
        return np.where(self.is_gap, column[self.rows], self.readings)


@dataclass(frozen=True)
class Resampler(ABC):
    """One series on its way to the periods that lie between successive ``edges``.

    Attributes:
        fill: The filled column of the working panel, on which the error of interpolating is measured.
    """

    knots: Knots
    edges: Floats
    kind: Kind
    fill: Floats

    @abstractmethod
    def values(self, column: Floats, rng: np.random.Generator | None = None) -> Floats:
        """Return a value for each period. With a generator, a draw of the error of interpolating is added."""

    @property
    @abstractmethod
    def filled_share(self) -> Floats:
        """How much of each period's value comes from gaps."""

    @property
    @abstractmethod
    def is_interpolated(self) -> Mask:
        """The periods whose value takes more than adding up knots."""

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the greatest possible value."""
        return 0.0 if self.kind.lower >= 0 else -np.inf, np.inf

    def margin(self, level: float) -> Floats | float:
        """Return the half width of an interval for the error of interpolating, or NaN if only draws can give it."""
        return np.nan

    def _periods_of(self, times: Floats) -> Indices:
        return (np.searchsorted(self.edges, times, "right") - 1).clip(0, len(self.edges) - 2)

    def _totals(self, periods: Indices, values: Floats | Mask | None = None) -> Floats:
        return np.bincount(periods, values, len(self.edges) - 1).astype(float, copy=False)


@dataclass(frozen=True)
class Level(Resampler):
    """A level, which is averaged over the ``slots`` in a period, or sampled at its start if it has none.

    States have no mean, so they give the commonest.

    Attributes:
        slots, slot_times: The times by which slots are dealt to periods, and those at which the series is read there.
        has_states: Whether its values are states or truth values.
    """

    slots: Floats
    slot_times: Floats
    has_states: bool

    def values(self, column: Floats, rng: np.random.Generator | None = None) -> Floats:
        points, period, values = self._points[0], self.kind.period, self._unwrapped(column)
        if self.has_states or (self.kind.whole and (self.kind.lower, self.kind.upper) == (0, 1)):
            held = interpolated(self.knots.times, values, points, "previous")
            return self._commonest(held) if self.has_states else self._mean(held)
        times = self.knots.times
        # Choosing the shape takes several trial interpolations, and only a point between two knots depends on it.
        needs_shape = self._reach[(points > times[0]) & (points < times[-1])].any()
        found = interpolated(times, values, points, self._error.shape if needs_shape else "linear")
        if rng and self._reach.any() and not self.kind.cumulative:
            found += self._error.drawn(len(found), rng) * self._error.scale(points, self._reach)
        if not period:
            return self._mean(np.where(self._reach > 0, found.clip(self.kind.lower, self.kind.upper), found))
        if len(self.slots):
            turn = 2 * np.pi / period
            found = np.arctan2(self._mean(np.sin(found * turn)), self._mean(np.cos(found * turn))) / turn
        return (found - self.kind.lower) % period + self.kind.lower

    @property
    def filled_share(self) -> Floats:
        return self._mean(np.interp(self._points[0], self.knots.times, self.knots.is_gap))

    @property
    def is_interpolated(self) -> Mask:
        return self._mean(self._reach > 0) > 0

    @property
    def limits(self) -> tuple[float, float]:
        return (-np.inf, np.inf) if self.kind.period else (self.kind.lower, self.kind.upper)

    def margin(self, level: float) -> Floats | float:
        if len(self.slots) and not self.has_states:
            return np.nan
        if not self._reach.any() or self.has_states:
            return 0.0
        return self._error.quantile(level) * self._error.scale(self._points[0], self._reach)

    @cached_property
    def _points(self) -> tuple[Floats, Indices]:
        """The times at which the series is read, and the period of each."""
        periods = self._periods_of(self.slots)
        empty = np.flatnonzero(self._totals(periods) == 0)
        return np.append(self.slot_times, self.edges[empty]), np.append(periods, empty)

    @cached_property
    def _reach(self) -> Floats:
        return reach(self.knots.times, self._points[0])

    @cached_property
    def _error(self) -> InterpolationError:
        values, is_reading = self._unwrapped(self.fill), ~self.knots.is_gap
        return InterpolationError.fit(
            self.knots.times, values, is_reading, "monotone" if self.kind.cumulative else "cubic"
        )

    def _unwrapped(self, column: Floats) -> Floats:
        values = self.knots.values(column)
        if self.kind.period:
            values[~np.isnan(values)] = np.unwrap(values[~np.isnan(values)], period=self.kind.period)
        return values

    def _commonest(self, at_points: Floats) -> Floats:
        """Return each period's commonest value, the earliest of any that tie, or NaN if a value is missing."""
        periods, state = self._points[1], np.unique(at_points, return_inverse=True)[1]
        _, first, counts = np.unique(periods * len(state) + state, return_index=True, return_counts=True)
        first = first[np.lexsort((first, -counts, periods[first]))]
        winners = first[np.diff(periods[first], prepend=-1) > 0]
        return np.where(self._totals(periods, np.isnan(at_points)) > 0, np.nan, at_points[winners])

    def _mean(self, at_points: Floats | Mask) -> Floats:
        return self._totals(self._points[1], at_points) / self._totals(self._points[1])


@dataclass(frozen=True)
class SummedAmount(Resampler):
    """An amount whose rows each fall wholly in the period of their time."""

    def values(self, column: Floats, rng: np.random.Generator | None = None) -> Floats:
        return self._totals(self._periods_of(self.knots.times), self.knots.values(column))

    @property
    def filled_share(self) -> Floats:
        periods = self._periods_of(self.knots.times)
        return self._totals(periods, self.knots.is_gap) / np.maximum(self._totals(periods), 1)

    @property
    def is_interpolated(self) -> Mask:
        return np.zeros(len(self.edges) - 1, dtype=bool)


@dataclass(frozen=True)
class SplitAmount(Resampler):
    """An amount that is split along a monotone curve through its running total, which keeps the total of each row.

    Attributes:
        ends: When the amount that begins at each knot is complete.
    """

    ends: Floats

    def values(self, column: Floats, rng: np.random.Generator | None = None) -> Floats:
        amounts, bounds = self.knots.values(column), self._bounds
        totals = self._running(np.nan_to_num(amounts))
        at_edges = interpolated(bounds, totals, self.edges, "monotone")
        if rng:
            walk = np.append(0, np.cumsum(self._error.drawn(len(self._scale), rng) * self._scale))
            # Tying the noise down at the ends of each row keeps that row's total.
            at_edges += (walk - np.interp(self.edges, bounds, np.interp(bounds, self.edges, walk))) * self._cuts
            if self.kind.lower >= 0:
                after = np.searchsorted(bounds, self.edges).clip(1, len(bounds) - 1)
                at_edges = np.maximum.accumulate(at_edges.clip(totals[after - 1], totals[after]))
        return np.where(self._spread(np.isnan(amounts)) > 0, np.nan, np.diff(at_edges).clip(self.limits[0]))

    @property
    def filled_share(self) -> Floats:
        return self._spread(self.knots.is_gap) / np.maximum(self._spread(np.ones(len(self.ends))), 1e-12)

    @property
    def is_interpolated(self) -> Mask:
        return self._cuts[:-1] | self._cuts[1:]

    @cached_property
    def _cuts(self) -> Mask:
        """The edges that lie inside a row."""
        return reach(self._bounds, self.edges.clip(*self._bounds[[0, -1]])) > 0

    def margin(self, level: float) -> Floats:
        return self._error.quantile(level) * self._scale

    @cached_property
    def _bounds(self) -> Floats:
        return np.union1d(self.knots.times, self.ends)

    @cached_property
    def _error(self) -> InterpolationError:
        """That of the amount per unit of time."""
        rates = self.knots.values(self.fill) / (self.ends - self.knots.times)
        return InterpolationError.fit((self.knots.times + self.ends) / 2, rates, ~self.knots.is_gap, "cubic")

    @cached_property
    def _scale(self) -> Floats:
        lengths = np.diff(self.edges)
        middles = self.edges[:-1] + lengths / 2
        own = np.interp(middles, self.knots.times, self.ends - self.knots.times)
        lengths = np.minimum(lengths, own)
        # The noise of a rate grows as the period shrinks, unless the rate is smooth.
        roughness = np.maximum(own / lengths - 1, 1) ** max((1 - self._error.power) / 2, 0)
        return self._error.scale(middles, self.is_interpolated * own / 4) * lengths * roughness

    def _running(self, amounts: Floats | Mask) -> Floats:
        return np.cumsum(np.bincount(np.searchsorted(self._bounds, self.ends), amounts, len(self._bounds)))

    def _spread(self, amounts: Floats | Mask) -> Floats:
        return np.diff(np.interp(self.edges, self._bounds, self._running(amounts)))
