"""What the calendar, the other columns and the column's own readings elsewhere say about the state of a cell.

Each feature is a logarithm of odds, either for each state or for a change of state, and 0 where it has
nothing to say. The chain weighs the features, so they need not be independent.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gapweave.core.geometry import Neighbours, values_at
from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.seasons import find_seasons

_MOST_COLUMNS, _BINS, _MOST_SLOTS_A_DAY, _DAYS_A_YEAR = 6, 12, 96, 365.2425
# So many readings are imagined in each bin, in the states' usual shares.
_PRIOR_READINGS = 2.0
_SEASONS_CONSULTED = (-4, -3, -2, -1, 1, 2, 3, 4)


@dataclass(frozen=True)
class StateSeries:
    """One column of a panel as numbered states.

    Attributes:
        states: For each row, the number of its state, or -1.
        count: How many states there are.
        previous: (row, column + 1) each column's latest reading before the row, and last the time of the row before.
    """

    panel: Panel
    states: Indices
    count: int
    previous: Floats

    @property
    def shares(self) -> Floats:
        counts = np.bincount(self.states[self.states >= 0], minlength=self.count) + 0.1
        return counts / counts.sum()

    @property
    def changes(self) -> Indices:
        """For each row, 1 if its state differs from that of the row before, 0 if not, and -1 if either is unknown."""
        before = np.roll(self.states, 1)
        before[self.panel.offsets[:-1]] = -1
        return np.where(np.minimum(before, self.states) < 0, -1, before != self.states)


def previous_readings(panel: Panel) -> Floats:
    """Return ``StateSeries.previous`` for a panel that continues no stream."""
    timed = panel.with_values(np.column_stack([panel.values, panel.times]))
    return values_at(timed.values, Neighbours.of(timed).earlier(panel.offsets))


@dataclass(frozen=True)
class Predictor:
    """A variable cut into bins, with how often each state, and a change of state, was seen in each bin.

    Attributes:
        source: A column's ``"level"`` or the size of its ``"jump"``, the time of ``"day"``, ``"week"`` or ``"year"``,
            or the phase of a ``"season"``.
        argument: The column, or the season's length.
        shares: (bin, state) the probability of each state.
        change_score: (bin,) the logarithm of the odds of a change, less that of the usual odds.
    """

    source: str
    argument: float
    edges: Floats
    shares: Floats
    change_score: Floats

    @classmethod
    def fit(cls, series: StateSeries, source: str, argument: float, edges: Floats) -> Self:
        unfitted, size = cls(source, argument, edges, np.empty(0), np.empty(0)), len(edges) + 1
        bins, changes = unfitted.bins(series), series.changes
        rate = ((changes == 1).sum() + 1) / ((changes >= 0).sum() + 2)
        # A bin needs the time for a change or so before its own rate counts.
        stays, moves = _shrunk(_counts(bins, size, changes, 2), np.array([1 - rate, rate]), 0.5 / rate).T
        shares = _shrunk(_counts(bins, size, series.states, series.count), series.shares, _PRIOR_READINGS)
        return replace(unfitted, shares=shares, change_score=np.log(moves / stays * (1 - rate) / rate))

    def bins(self, series: StateSeries) -> Indices:
        """Return each row's bin, or -1."""
        values = _variable(series, self.source, self.argument)
        return np.where(np.isnan(values), -1, np.searchsorted(self.edges, values))


def _variable(series: StateSeries, source: str, argument: float) -> Floats:
    panel, column = series.panel, int(argument)
    if source == "level":
        return panel.values[:, column]
    if source == "jump":
        return np.abs(panel.values[:, column] - series.previous[:, column])
    if source == "season":
        return panel.times % argument
    days = panel.calendar.days(panel.times)
    if source == "week":
        # A holiday is an eighth day of the week.
        return np.where(panel.calendar.holiday(np.floor(days).astype(int)) > 0, 7 + days % 1, days % 7)
    return days % (1 if source == "day" else _DAYS_A_YEAR)


@dataclass(frozen=True)
class StateFeatures:
    """The feature functions of one column's conditional random field.

    Attributes:
        shares: The usual share of each state.
        seasons: The periods, in steps, at whose multiples the column's own readings are consulted.
        by_group: Whether each group's own habits count, and the states of the other groups at the same time.
    """

    shares: Floats
    predictors: tuple[Predictor, ...]
    seasons: tuple[float, ...]
    by_group: bool

    @classmethod
    def fit(cls, series: StateSeries, column: int, causal: bool) -> Self:
        """Choose the features. A causal fill consults no other readings of the column, which a stream does not keep."""
        panel, states = series.panel, series.states
        commonest = np.where(states < 0, np.nan, states == series.shares.argmax())
        seasons = panel.calendar.periods[:2] or find_seasons(panel.with_values(commonest[:, None]))
        binned = [*_calendar_bins(panel, seasons), *_column_bins(series, column)]
        predictors = tuple(Predictor.fit(series, *each) for each in binned)
        return cls(series.shares, predictors, () if causal else seasons, len(panel.sizes) > 1 and not causal)

    def refitted(self, series: StateSeries) -> Self:
        """Return the same features with their tables counted from other readings."""
        predictors = (Predictor.fit(series, each.source, each.argument, each.edges) for each in self.predictors)
        return replace(self, predictors=tuple(predictors))

    def of_states(self, series: StateSeries, rows: Indices) -> Iterator[Floats]:
        """Yield each (row, state) feature."""
        panel = series.panel
        for predictor in self.predictors:
            bins = predictor.bins(series)
            shares = np.vstack([predictor.shares, self.shares])[bins[rows]]
            scores = np.log(shares / self.shares)
            # The tables know nothing of new values, and so must not count against them.
            scores[:, -1] = scores.max(axis=1)
            yield scores
            if self.by_group:
                keys = np.where(bins < 0, np.nan, panel.group_of_row * len(predictor.shares) + bins)
                yield _score(_counts_sharing(keys, series, rows), shares)
        if self.by_group:
            yield _score(_counts_sharing(panel.group_of_row * 1.0, series, rows), self.shares)
            yield _score(_counts_sharing(panel.times, series, rows), self.shares)
        for period in self.seasons:
            yield _score(_counts_in_other_seasons(series, rows, period), self.shares)

    def of_change(self, series: StateSeries, rows: Indices) -> Iterator[Floats]:
        """Yield each (row,) feature of a change of state at the row. The first is a constant."""
        yield np.ones(len(rows))
        for predictor in self.predictors:
            yield np.append(predictor.change_score, 0)[predictor.bins(series)[rows]]


def _calendar_bins(panel: Panel, seasons: tuple[float, ...]) -> Iterator[tuple[str, float, Floats]]:
    def edges(length: float, bins: int) -> Floats:
        # A time on the edge of a bin belongs to the later one, whatever its rounding.
        return (np.arange(1, bins) - 1e-3) * length / bins

    if not panel.calendar.dated:
        yield from (("season", period, edges(period, min(round(period), 7 * _MOST_SLOTS_A_DAY))) for period in seasons)
        return
    days = panel.calendar.days(panel.times)
    steps_a_day = np.ptp(panel.times) / max(float(np.ptp(days)), 1e-9)
    slots = int(np.clip(round(steps_a_day), 1, _MOST_SLOTS_A_DAY))
    if slots > 1 and np.ptp(days) > 2:
        yield "day", 0, edges(1, slots)
    if steps_a_day > 0.5 and np.ptp(days) > 10:
        yield "week", 0, edges(8, 8 * slots)
    if np.ptp(days) > 1.5 * _DAYS_A_YEAR:
        yield "year", 0, edges(_DAYS_A_YEAR, 12) - 2


def _column_bins(series: StateSeries, column: int) -> Iterator[tuple[str, float, Floats]]:
    """Yield the levels and the jumps of the other columns that explain most of the states and of their changes."""
    values = series.panel.values
    jumps = np.abs(values - series.previous[:, :-1])
    explained = np.max(
        [
            _correlation_ratio(values, series.states),
            *(_correlation_ratio(jumps, by) for by in (series.states, series.changes)),
        ],
        axis=0,
    )
    explained[column] = 0
    for other in np.argsort(-explained)[: min(_MOST_COLUMNS, np.count_nonzero(explained))].tolist():
        for source, own in ("level", values[:, other]), ("jump", jumps[:, other]):
            if len(distinct := np.unique(own[~np.isnan(own)])) > 1:
                yield source, other, _edges(own[~np.isnan(own)], distinct)


def _edges(values: Floats, distinct: Floats) -> Floats:
    """Cut at quantiles, to follow the bulk, and at even distances, to part clusters. Few values get a bin each."""
    between = (distinct[1:] + distinct[:-1]) / 2
    if len(distinct) <= 3 * _BINS:
        return between
    shares = np.arange(1, _BINS) / _BINS
    low, high = np.quantile(values, [0.005, 0.995])
    cuts = np.append(np.quantile(values, shares), np.linspace(low, high, _BINS))
    return np.unique(between[np.searchsorted(between, cuts).clip(max=len(between) - 1)])


def _correlation_ratio(values: Floats, classes: Indices) -> Floats:
    """Return the share of each column's variance that lies between the classes, less what chance would put there."""
    seen = ~np.isnan(values) & (classes >= 0)[:, None]
    readings = np.maximum(seen.sum(axis=0), 1)
    centred = np.where(seen, values - np.where(seen, values, 0).sum(axis=0) / readings, 0)
    members = 1.0 * (classes == np.unique(classes)[:, None])
    counts = members @ seen
    between = ((members @ centred) ** 2 / np.maximum(counts, 1)).sum(axis=0)
    return np.maximum(
        between / ((centred**2).sum(axis=0) + 1e-300) - ((counts > 0).sum(axis=0) - 1).clip(0) / readings, 0
    )


def _counts(bins: Indices, size: int, classes: Indices, count: int) -> Floats:
    """Return the (bin, class) counts of the rows that have both."""
    known = (bins >= 0) & (classes >= 0)
    return 1.0 * np.bincount(bins[known] * count + classes[known], minlength=size * count).reshape(size, count)


def _counts_sharing(keys: Floats, series: StateSeries, rows: Indices) -> Floats:
    """Count, for each of these rows, the states of the readings with the same key."""
    wanted, which = np.unique(keys[rows], return_inverse=True)
    place = np.searchsorted(wanted, keys).clip(max=len(wanted) - 1)
    return _counts(np.where(wanted[place] == keys, place, -1), len(wanted), series.states, series.count)[which]


def _counts_in_other_seasons(series: StateSeries, rows: Indices, period: float) -> Floats:
    """Count the states at the same phase of the nearest seasons, of which the nearer weigh more."""
    panel, counts = series.panel, np.zeros((len(rows), series.count + 1))
    clock = panel.times - panel.times.min()
    clock += panel.group_of_row * (clock.max() + (max(_SEASONS_CONSULTED) + 1) * period)
    for multiple in _SEASONS_CONSULTED:
        due = clock[rows] + multiple * period
        other = np.searchsorted(clock, due - 0.5).clip(max=panel.rows - 1)
        counts[np.arange(len(rows)), series.states[other]] += (np.abs(clock[other] - due) <= 0.5) * 2 / abs(multiple)
    return counts[:, :-1]


def _shrunk(counts: Floats, usual: Floats, weight: float) -> Floats:
    return (counts + weight * usual) / (counts.sum(axis=1, keepdims=True) + weight)


def _score(counts: Floats, usual: Floats) -> Floats:
    return np.log(_shrunk(counts, usual, _PRIOR_READINGS) / usual)
