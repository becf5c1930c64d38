"""One table of drivers, and its readings on the rows of the data."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from gapweave.core.errors import DataError
from gapweave.core.panel import Floats, Indices
from gapweave.tables.drivers.alignment import Alignment
from gapweave.tables.drivers.periods import Periods, has_whole_days
from gapweave.tables.group_keys import labels_at
from gapweave.tables.kinds import Kind
from gapweave.tables.time.ticks import DAY
from gapweave.tables.wording import listed, spelled

if TYPE_CHECKING:
    from gapweave.tables.parsing import ParsedTable

_MOST_COLUMNS_COMPARED, _FEWEST_ROWS_COMPARED = 8, 30
# In standard errors of Fisher's z.
_CLEAR_GAIN = 3


@dataclass(frozen=True)
class Join:
    """How a table of drivers is joined to the data. It is settled at the fit, and holds for later tables.

    Attributes:
        alignments: One for each driver.
        by: The names of the columns that match its groups to those of the data. Without any, all groups share it.
        in_utc: Whether times are compared in UTC, and not on the wall clock.
        early: The share of a row's step that lies before its time, when a driver is averaged over that step.
        causal: Whether a row gets only the readings at or before its time.
    """

    alignments: tuple[Alignment, ...]
    by: tuple[str, ...]
    in_utc: bool
    early: float = 0.0
    causal: bool = False


@dataclass(frozen=True)
class DriverTable:
    """A table of ``using=``, whose columns of readings are the drivers.

    Attributes:
        name: How messages refer to it.
    """

    name: str
    parsed: "ParsedTable"
    join: Join

    @classmethod
    def of(cls, name: str, own: "ParsedTable", data: "ParsedTable", kinds: list[Kind], causal: bool) -> Self:
        """Settle how the table is joined to the data. ``kinds`` are those of its own columns."""
        in_utc = _compared_in_utc(name, own, data)
        source, target = Periods.of(own, in_utc), Periods.of(data, in_utc)
        alignments = tuple(Alignment.of(own.panel, at, source, target, kind) for at, kind in enumerate(kinds))
        by = tuple(str(own.table.name(at)) for at in own.by)
        table = cls(name, own, Join(alignments, by, in_utc, causal=causal))
        grid = data.timeline.grid
        # A day or a month is what the calendar says, but an hour or a week may be named for its start or its end.
        is_settled = causal or not grid or grid.monthly or grid.step == DAY
        if is_settled or all(each.how != "averaged" for each in alignments):
            return table
        tables = [replace(table, join=replace(table.join, early=early)) for early in (0.0, 0.5, 1.0)]
        scores = [_agreement(each.values_on(data), data) for each in tables]
        return tables[int(np.argmax(scores))] if max(scores) > scores[0] + _CLEAR_GAIN else table

    def values_on(self, data: "ParsedTable") -> Floats:
        """(row, driver): the drivers on the timeline of the data, with NaN where they do not reach."""
        join, own = self.join, self.parsed.panel
        source, target = Periods.of(self.parsed, join.in_utc), Periods.of(data, join.in_utc)
        values = np.full((data.panel.rows, own.columns), np.nan)
        match = self.matching_groups(data)[data.panel.group_of_row]
        order = np.argsort(match, kind="stable")
        ends = np.searchsorted(match[order], np.arange(len(own.sizes) + 1))
        for span, start, stop in zip(own.spans(), ends[:-1], ends[1:], strict=True):
            rows = order[start:stop]
            for column, alignment in enumerate(join.alignments if len(rows) else ()):
                readings = own.values[span, column]
                values[rows, column] = alignment.applied(source[span], readings, target[rows], join.early, join.causal)
        return values

    def matching_groups(self, data: "ParsedTable") -> Indices:
        """For each group of the data, the group of this table that serves it, or -1."""
        if not self.join.by:
            return np.zeros(len(data.panel.sizes), dtype=np.int64)
        position = {str(data.table.name(at)): at for at in data.by}
        labels = labels_at(data.table, [position[name] for name in self.join.by], data.first_rows)
        number = {label: at for at, label in enumerate(self.parsed.labels)}
        return np.array([number.get(label, -1) for label in labels])

    def refuse_if_unrelated(self, data: "ParsedTable") -> None:
        """Raise an error if the table shares no group or no time with the data."""
        if (self.matching_groups(data) < 0).all():
            own, wanted = (listed("/".join(label) for label in each.labels) for each in (self.parsed, data))
            raise DataError(
                f"{self.name} has none of the data's groups. It has {own}, and the data has {wanted}. Spell them alike."
            )
        source, target = Periods.of(self.parsed, self.join.in_utc), Periods.of(data, self.join.in_utc)
        if source.starts.min() >= target.stops.max() or source.stops.max() <= target.starts.min():
            raise DataError(
                f"{self.name} runs from {_span_text(self.parsed)}, and the data from {_span_text(data)}, so they do "
                "not overlap. It must cover the data's own times, also for a forecast."
            )


def _span_text(parsed: "ParsedTable") -> str:
    clock = parsed.clock
    return " to ".join(clock.text(int(end(clock.ticks))) for end in (np.nanargmin, np.nanargmax))


def _compared_in_utc(name: str, own: "ParsedTable", data: "ParsedTable") -> bool:
    """Whether both tables name their zones. If neither does, they are taken to keep the same clock."""
    if own.clock.kind != data.clock.kind or own.clock.kind == "row":
        raise DataError(
            f"{name} goes by {own.clock.source}, and the data by {data.clock.source}. They are aligned by time, so "
            f"both need dates, or both the same kind of number. See {spelled('time')}."
        )
    own_zone, data_zone = (each.clock.offset is not None and not each.clock.zone_is_guess for each in (own, data))
    # A plan for whole days needs no zone, since its dates are those of the data's own clock.
    if own_zone != data_zone and (own_zone or not has_whole_days(own)):
        raise DataError(
            f"{name} has times {'with' if own_zone else 'without'} a zone, and the data has times "
            f"{'with' if data_zone else 'without'} one, so they may be hours apart. Name the zone of those without "
            f"one, as in {spelled('timezone', 'Europe/Berlin')}."
        )
    return own_zone


def _agreement(drivers: Floats, data: "ParsedTable") -> float:
    """Return the strongest correlation between the changes of a driver and of a column, as a z-score."""
    columns, best = data.panel.values[:, data.asked], 0.0
    for driver in np.diff(drivers[:, :_MOST_COLUMNS_COMPARED], axis=0).T:
        for column in np.diff(columns[:, :_MOST_COLUMNS_COMPARED], axis=0).T:
            both = ~np.isnan(driver + column)
            if both.sum() >= _FEWEST_ROWS_COMPARED and driver[both].std() and column[both].std():
                correlation = min(abs(np.corrcoef(driver[both], column[both])[0, 1]), 0.9999)
                best = max(best, np.arctanh(correlation) * np.sqrt(both.sum()))
    return best
