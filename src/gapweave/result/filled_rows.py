"""What fills and forecasts have in common: the new values and their uncertainty."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any, Self

import pandas as pd

from gapweave.core.panel import Indices
from gapweave.pipeline import diagnostics
from gapweave.pipeline.aggregation import aggregate
from gapweave.pipeline.fitted import Fitted
from gapweave.pipeline.fitting import completed
from gapweave.pipeline.output import Output
from gapweave.pipeline.quality import grades
from gapweave.pipeline.screening import listing
from gapweave.pipeline.uncertainty import (
    check_count,
)
from gapweave.tables import writing
from gapweave.tables.kinds import Kind, kinds_by_name


@dataclass(frozen=True, eq=False, repr=False)
class FilledRows:
    """Rows with new values in them, and their uncertainty. A forecast of the future rows alone is no more than this.

    ``Reconstruction`` describes the fields.
    """

    data: Any
    was_filled: Any
    notes: list[str]
    source_rows: Indices
    time_axis: str
    _output: Output = field(kw_only=True)

    @classmethod
    def of(cls, output: Output) -> Self:
        return cls._with(output, output.fitted.notes)

    @classmethod
    def _with(cls, output: Output, notes: Iterable[str], **more: Any) -> Self:
        (data, was_filled), parsed, forecast = output.written, output.parsed, output.forecast
        on_forecast = diagnostics.forecast_notes(forecast) if forecast else []
        on_suspects = listing.suspect_notes(parsed, listing.suspect_counts(parsed), output.fitted.options.screen)
        return cls(
            data,
            writing.as_mask(parsed, data, output.rows, was_filled),
            list(dict.fromkeys([*parsed.notes, *on_suspects, *notes, *on_forecast])),
            parsed.table.output_rows(output.rows.source),
            output.source.time_axis,
            _output=output,
            **more,
        )

    @cached_property
    def fitted(self) -> Fitted:
        """What was learned, to save or to use on other tables. Models that this result did not need are fitted now."""
        return completed(self._output.fitted, self._output.source)

    @cached_property
    def suspect(self) -> Any:
        """True where the input's reading was invalid or suspect, in the shape and type of ``data``."""
        parsed, rows = self._output.parsed, self._output.rows
        return writing.as_mask(parsed, self.data, rows, listing.suspect_rows(parsed, rows.source))

    @cached_property
    def suspect_runs(self) -> pd.DataFrame:
        """The invalid and suspect readings as a table of runs, with the columns that ``gapweave.screen`` gives."""
        return listing.suspect_runs(self._output.source)

    @property
    def kinds(self) -> dict[Any, Kind]:
        """The kind of each column, by its name: its bounds, and whether it is whole, an angle, a register or states."""
        return kinds_by_name(self._output.source, self._output.kinds)

    @property
    def time_columns(self) -> list[Any]:
        """If the times run across the header, the input's columns that are times, the earliest first."""
        return list(self._output.source.table.time_columns)

    def interval(self, level: float = 0.9) -> tuple[Any, Any]:
        """Give a prediction interval for each filled or forecast value.

        Parameters
        ----------
        level : float, default 0.9
            The share of the true values that the intervals are to hold, between 0 and 1.

        Returns
        -------
        lower, upper : table
            The two ends, each shaped like ``data``. Where a value was observed, both equal it.

        Examples
        --------
        >>> wave = np.sin(np.arange(200) / 8)
        >>> wave[100] = np.nan
        >>> lower, upper = gw.reconstruct(wave, "linear").interval(0.9)
        >>> np.flatnonzero(lower < upper)
        array([100])
        """
        lower, upper = self._output.band(level)
        return self._output.table_of(lower), self._output.table_of(upper)

    def draws(self, n: int) -> list[Any]:
        """Draw plausible completions of the table, for multiple imputation.

        Parameters
        ----------
        n : int
            How many to draw. The first ones are the same however many are asked for.

        Returns
        -------
        list of tables
            Each is shaped like ``data``. They agree in the readings, and differ in the gaps.

        Examples
        --------
        >>> wave = np.sin(np.arange(200) / 8)
        >>> wave[100] = np.nan
        >>> first, second = gw.reconstruct(wave, "linear").draws(2)
        >>> np.flatnonzero(first != second)
        array([100])
        """
        check_count(n)
        return [self._output.table_of(values) for values in islice(self._output.draws(), n)]

    @cached_property
    def quality(self) -> Any:
        """A grade for each cell, shaped like ``data``: 0 if it got no new value, and else 1 to 3, from good to poor.

        Grade 1 expects an error of at most a fifth of the series' mean absolute deviation, and grade 2 of at most
        three fifths. Grade 3 expects more, or does not know.

        Examples
        --------
        >>> wave = np.sin(np.arange(500) / 8)
        >>> wave[100] = wave[200:260] = np.nan
        >>> gw.reconstruct(wave, "linear").quality[[99, 100, 230]].tolist()
        [0, 1, 3]
        """
        output = self._output
        graded = output.end_to_end([grades(each) for each in output.uncertainties])[output.rows.place]
        return writing.as_mask(output.parsed, self.data, output.rows, list(graded.T * output.written[1]))

    def aggregate(self, period: Any = None, how: str = "sum", level: float = 0.9) -> pd.DataFrame:
        """Sum or average each column by period, without bias and with an interval.

        The gaps count with their predictive means, whichever ``estimate`` was used, and so do absent rows that were
        not inserted.

        Parameters
        ----------
        period : str or None
            ``"hour"``, ``"day"``, ``"week"``, ``"month"``, ``"quarter"``, ``"year"``, or a pandas frequency such as
            ``"MS"``, on the local clock. None takes the whole record.
        how : {"sum", "mean"}, default "sum"
            The sum of a register is its rise in the period.
        level : float, default 0.9
            The share of the true figures that the intervals are to hold.

        Returns
        -------
        pandas.DataFrame
            The ``by`` columns, then ``period``, ``column``, ``value``, ``lower``, ``upper`` and ``filled_share``, the
            share of the period's rows that were filled. A period with a cell that was left empty has no value.

        Examples
        --------
        >>> rain = pd.Series([1.0, None, 3.0, 4.0], pd.date_range("2024-01-01", periods=4, freq="12h"))
        >>> gw.reconstruct(rain, "linear").aggregate("day")["filled_share"].tolist()
        [0.5, 0.0]
        """
        return aggregate(self._output, period, how, level)
