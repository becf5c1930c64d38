"""The page's table of means and totals, for the whole record and by calendar period."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np
import pandas as pd

from gapweave.pipeline.aggregation import period_tables
from gapweave.pipeline.output import Output
from gapweave.report.listings import Row, named_rows
from gapweave.report.ranking import SERIES
from gapweave.report.record import Record
from gapweave.tables.time.ticks import DAY

_PERIODS = {"day": (DAY, "%Y-%m-%d"), "month": (30.4 * DAY, "%Y-%m"), "year": (365.25 * DAY, "%Y")}
_MOST_PERIODS_A_SERIES, _MOST_PERIODS_LISTED = 62, 4000
# Intervals need well over a hundred draws of the whole table, which take some seconds at this size.
_MOST_CELLS_DRAWN, _MOST_FIGURES_DRAWN = 100_000, 50_000


@dataclass(frozen=True)
class TotalsListing:
    """A row for the whole record of each listed series, with the rows of its periods as details.

    Attributes:
        period: "day", "month" or "year", or None if none of them suits the data.
        figures: Those of "mean" and "sum" that have a meaning for some column.
        is_partial: Whether some series, or their periods, are left out for lack of room.
    """

    rows: list[Row]
    period: str | None
    figures: list[str]
    has_intervals: bool
    is_partial: bool

    @classmethod
    def of(cls, output: Output, record: Record, series: pd.DataFrame, most: int) -> Self | None:
        """List the first ``most`` of these ranked series. Return None if no column has a mean or a total."""
        meaningful = _meaningful_figures(record)
        figures = [how for how in meaningful if meaningful[how].any()]
        has_figures = meaningful.any(axis=1).to_numpy()[series.index.get_level_values("column")]
        if not len(offered := series.index[has_figures & (series["score"] >= 0)]):
            return None
        period, periods = _suitable_period(record)
        drawn_figures = record.groups * len(record.kinds) * periods
        is_small = record.state.size <= _MOST_CELLS_DRAWN and drawn_figures <= _MOST_FIGURES_DRAWN
        level = record.band.level if record.band and is_small else None
        requests = list(product([None, period] if period else [None], figures))
        past = replace(output, forecast=None) if output.forecast else output
        tables = dict(zip(requests, period_tables(past, requests, level), strict=True))

        def side_by_side(period: str | None, chosen: pd.MultiIndex) -> pd.DataFrame:
            table = tables[period, figures[0]][[*SERIES, "period", "filled_share"]].copy()
            for how in figures:
                own = tables[period, how][["value", "lower", "upper"]].to_numpy()
                shown = meaningful[how].to_numpy()[table["column"], None]
                table[[how, f"{how}_lower", f"{how}_upper"]] = np.where(shown, own, np.nan)
            return chosen.to_frame(index=False).merge(table)

        listed, details = offered[:most], None
        detailed = listed[: _MOST_PERIODS_LISTED // periods]
        if period:
            details = side_by_side(period, detailed)
            details["period"] = details["period"].dt.strftime(_PERIODS[period][1])
        rows = named_rows(record, side_by_side(None, listed), details)
        return cls(rows, period, figures, level is not None, len(detailed) < len(offered))


def _meaningful_figures(record: Record) -> pd.DataFrame:
    """Say for each column whether its mean, and its sum, mean anything. A sum of values of both signs does not."""
    is_number = record.parsed.asked & [not kind.labelled and len(kind.states or ()) <= 2 for kind in record.kinds]
    register, angle = np.array([(kind.cumulative, bool(kind.period)) for kind in record.kinds]).T
    adds_up = register | (~angle & ~(record.values < 0).any(axis=0))
    return pd.DataFrame({"mean": is_number & ~register, "sum": is_number & adds_up})


def _suitable_period(record: Record) -> tuple[str | None, int]:
    """Return the shortest period that holds several rows and is not too many to read, and how many a series has."""
    by_group = pd.Series(record.times[record.past]).groupby(record.group_of(np.flatnonzero(record.past)))
    span = (by_group.max() - by_group.min()).max()
    for name, (length, _) in _PERIODS.items():
        if record.axis.dated and 2 * record.step <= length < span <= _MOST_PERIODS_A_SERIES * length:
            return name, int(span / length) + 2
    return None, 1
