"""What a fill or a forecast returns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np
import pandas as pd

from gapweave.core.atomic import writing_whole
from gapweave.core.errors import OptionError
from gapweave.core.panel import Indices, Mask
from gapweave.core.text import printable
from gapweave.methods.forecasters.base import ForecastModel
from gapweave.methods.registry import FILLERS
from gapweave.pipeline import diagnostics
from gapweave.pipeline.aggregation import aggregate
from gapweave.pipeline.fitted import Fitted
from gapweave.pipeline.fitting import completed
from gapweave.pipeline.output import Output
from gapweave.pipeline.quality import grades
from gapweave.pipeline.resampling.output import ResampledOutput
from gapweave.pipeline.screening import listing
from gapweave.pipeline.uncertainty import (
    ERRORS,
    Uncertainty,
    averaged,
    check_count,
    check_level,
    length_label,
    over_all_groups,
)
from gapweave.report.findings import Findings
from gapweave.report.record import Band, Record
from gapweave.tables import writing
from gapweave.tables.joined import real_gaps
from gapweave.tables.kinds import Kind, kinds_by_name
from gapweave.tables.wanted import with_group_columns
from gapweave.tables.wording import spelled

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ACCURACY = ["column", "gap_length", "cells", "checked", *ERRORS]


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


@dataclass(frozen=True, eq=False, repr=False)
class Reconstruction(FilledRows):
    """A filled table, and what is known about the fill. ``gapweave.reconstruct`` returns one.

    The errors are measured when they are first asked for. For a method other than ``weave`` that takes further fits.

    Attributes
    ----------
    data : table
        The filled table, in the type of the input.
    was_filled : table
        True in the cells that got a new value, in the shape and type of ``data``.
    notes : list of str
        What was guessed, and what was left empty and why, as sentences.
    source_rows : numpy.ndarray
        For each row of ``data``, its position in the input, or -1 if it was inserted.
    time_axis : str
        The time that was found, in words: its columns, format and step.
    left : dict
        The number of cells that were left empty, by reason.
    is_future : numpy.ndarray
        For each row of ``data``, whether it is a forecast; for each column, if the times run across the header. The
        counts and expected errors leave the forecasts out.
    forecast_models : list
        What the forecast method learned: one model, or one for each separately fitted group.
    method : str
        The name of the fill method.
    settings : dict
        The method's settings and the keywords that were given, as JSON values.

    Examples
    --------
    >>> table = pd.DataFrame({"level": np.sin(np.arange(200) / 8)})
    >>> table.iloc[100:103] = np.nan
    >>> result = gw.reconstruct(table, "linear")
    >>> result.by_column[["filled", "left"]]
           filled  left
    level       3     0
    >>> result.accuracy[["column", "gap_length", "cells", "checked"]]
      column gap_length  cells  checked
    0  level        3-4      3     True
    >>> result.expected_mae < 0.1
    True
    """

    left: dict[str, int]
    is_future: Mask
    forecast_models: list[ForecastModel]
    method: str
    settings: dict[str, Any]
    _counts: pd.DataFrame = field(kw_only=True)

    @classmethod
    def of(cls, output: Output) -> Self:
        counts, left, notes = diagnostics.fill_summary(output)
        return cls._with(
            output,
            notes,
            left=left,
            is_future=output.parsed.table.future_marks(output.written[0], output.is_future),
            forecast_models=[part.model.inner for part in output.forecast.parts] if output.forecast else [],
            method=FILLERS.name_of(output.fitted.method),
            settings=diagnostics.settings(output),
            _counts=counts,
        )

    @cached_property
    def accuracy(self) -> pd.DataFrame:
        """The error and bias (fill less truth) to expect, by group, column and gap length.

        The table starts with the ``by`` columns, and has linear interpolation's figures too.
        Where ``checked`` is false, no practice gap was as long, and the figures are extrapolated or NaN.
        """
        return self._grouped(self._uncertainty.accuracy, _ACCURACY)

    @cached_property
    def pooled_accuracy(self) -> pd.DataFrame:
        """The ``accuracy`` by column and gap length alone, averaged over the groups."""
        return self._named(over_all_groups(self._uncertainty.accuracy))[_ACCURACY]

    @cached_property
    def by_group(self) -> pd.DataFrame:
        """The errors to expect, with a row for each group and column that has fills.

        The table has the ``by`` columns, the ``column``, the number of cells ``filled``, and their ``expected_mae``,
        ``expected_bias``, ``linear_mae`` and ``linear_bias``.
        """
        table = averaged(self._uncertainty.accuracy, ["group", "column"]).rename(columns={"cells": "filled"})
        return self._grouped(table, ["column", "filled", *ERRORS])

    @cached_property
    def practice(self) -> pd.DataFrame:
        """The readings that were hidden for practice: their ``truth``, the method's ``fill`` and the ``linear`` one."""
        return self._grouped(self._uncertainty.practice, ["column", "row", "gap_length", "truth", "fill", "linear"])

    @cached_property
    def by_column(self) -> pd.DataFrame:
        """The counts and the errors to expect, with a row for each column.

        The table has the numbers of cells ``filled`` and ``left``, the ``expected_mae``, the ``linear_mae`` and the
        ``total_bias``. That is the share by which the column's total is expected to be too high. It is NaN where a
        total means nothing: for angles, registers, and columns with negative values.
        """
        errors = self._uncertainty.by_column[self._output.source.asked]
        return self._counts.assign(
            **{name: np.where(self._counts["filled"] > 0, errors[name], np.nan) for name in errors}
        )

    @property
    def cautions(self) -> list[str]:
        """The reasons to distrust the fills or their stated errors, as sentences."""
        labels = list(map(self._output.source.label, np.flatnonzero(self._output.source.asked).tolist()))
        measured = diagnostics.cautions(self.accuracy, self.by_column["total_bias"].to_numpy(), labels)
        return [*measured, *diagnostics.surprise_cautions(self._uncertainty)]

    @property
    def expected_mae(self) -> float:
        """The mean absolute error to expect over the filled cells, in the data's units; NaN if it is unknown."""
        return self._overall("expected_mae")

    @property
    def linear_mae(self) -> float:
        """The mean absolute error that linear interpolation would be expected to have on the same cells."""
        return self._overall("linear_mae")

    def plot(
        self,
        columns: Any = None,
        *,
        groups: Any = None,
        start: Any = None,
        end: Any = None,
        level: float | None = 0.9,
        ax: Any = None,
    ) -> "Figure":
        """Draw the readings, fills, forecasts and intervals, in a panel for each column and group.

        Parameters
        ----------
        columns, groups : name or list of names, optional
            Which to draw. The default is all or, if that makes over 12 panels, those that show the fill best.
        start, end : time or number, optional
            The first and last time to draw. In data without times they are row numbers.
        level : float or None, default 0.9
            The level of the intervals, or None to draw none.
        ax : matplotlib Axes or a list of them, optional
            The axes to draw on, one for each panel. By default a new figure is made.

        Returns
        -------
        matplotlib.figure.Figure
            The figure that holds the panels.

        Examples
        --------
        >>> wave = np.sin(np.arange(200) / 8)
        >>> wave[100] = np.nan
        >>> gw.reconstruct(wave, "linear").plot(start=80, end=120).savefig("wave.png")
        """
        from gapweave.report.figure import draw

        return draw(self._record(level), columns, groups, start, end, ax)

    @overload
    def to_html(self, *, title: str | None = ..., groups: Any = ..., level: float | None = ...) -> str: ...

    @overload
    def to_html(
        self, path: str | PathLike[str], *, title: str | None = ..., groups: Any = ..., level: float | None = ...
    ) -> None: ...

    def to_html(
        self,
        path: str | PathLike[str] | None = None,
        *,
        title: str | None = None,
        groups: Any = None,
        level: float | None = 0.9,
    ) -> str | None:
        """Write a report on the gaps and their fills, as one page that works offline.

        The page holds the readings that it shows, so share it only with those who may see the data.

        Parameters
        ----------
        path : str or path, optional
            The file, which appears whole or not at all.
        title : str, optional
            The heading of the page.
        groups : name or list of names, optional
            The groups to chart and to list. The default is all, or the least trustworthy if they do not fit.
        level : float or None, default 0.9
            The level of the intervals, or None to show none.

        Returns
        -------
        str or None
            The page, if no ``path`` is given.

        Examples
        --------
        >>> wave = np.sin(np.arange(200) / 8)
        >>> wave[100] = np.nan
        >>> gw.reconstruct(wave, "linear").to_html("report.html", title="Wave")
        """
        if path is None:
            return self._page(title, groups, level)
        with writing_whole(Path(path).expanduser()) as stream:
            stream.write(self._page(title, groups, level).encode())
        return None

    @property
    def _uncertainty(self) -> Uncertainty:
        """That of the fill."""
        return self._output.uncertainties[0]

    def _record(self, level: float | None) -> Record:
        output, band = self._output, None
        if level is not None:
            check_level(level)
            band = Band(level, *output.band(level)) if output.filled.any() else None
        return Record.of_fill(output.parsed, output.values, output.filled, output.kinds, band)

    def _page(self, title: str | None, groups: Any, level: float | None, file_notes: Sequence[str] = ()) -> str:
        from gapweave.report.page import page

        record, by_column = self._record(level), self.by_column.set_axis(np.flatnonzero(self._output.source.asked))
        tables = by_column, self._uncertainty.accuracy, self._uncertainty.practice
        findings = Findings(self.method, self.settings, self.notes, self.cautions, self.left, *tables)
        return page(self._output, record, findings, title, groups, file_notes)

    def _overall(self, error: str) -> float:
        known = self.by_column[error].notna().to_numpy()
        cells = self.by_column["filled"].to_numpy()
        if (parsed := self._output.source).timeline.column_steps:
            # The errors of a joined table are those of its real gaps.
            cells = real_gaps(parsed.panel, parsed.timeline.column_steps).sum(axis=0)[parsed.asked]
        return float(np.average(self.by_column[error][known], weights=cells[known])) if cells[known].any() else np.nan

    def _named(self, table: pd.DataFrame) -> pd.DataFrame:
        parsed = self._output.source
        names = pd.Series([parsed.table.name(value_column.position) for value_column in parsed.value_columns])
        table = table.assign(column=names.to_numpy()[table["column"]])
        return table.assign(gap_length=table["length_bin"].map(length_label)) if "length_bin" in table else table

    def _grouped(self, table: pd.DataFrame, shown: list[str]) -> pd.DataFrame:
        """Put the ``by`` columns before those ``shown``. They are empty for a group that only the fit has seen."""
        table = self._named(table.sort_values("group", kind="stable", ignore_index=True))
        named = with_group_columns(self._output.source, table["group"].to_numpy(), dict(table[shown].items()))
        keys = named.columns[: -len(shown)]
        named[keys] = named[keys].mask(table["group"] < 0, axis=0)
        return named

    def _headline(self) -> str:
        filled, left = self._counts.sum()
        unit = "columns" if self.time_columns else "rows"
        ahead = f", {self.is_future.sum():,} {unit} forecast" if self.is_future.any() else ""
        return (
            f"Reconstruction: {filled:,} cells filled with {self.method}, {left:,} left{ahead}; time: {self.time_axis}"
        )

    def __repr__(self) -> str:
        return printable("\n".join([self._headline(), *self.notes]))

    def _repr_html_(self) -> str:
        from gapweave.report.summary import notebook_summary

        # Merely showing a result must not start further fits.
        if self._uncertainty.is_measured:
            return notebook_summary(self._headline(), self.by_column, [*self.cautions, *self.notes])
        return notebook_summary(self._headline(), self._counts, self.notes)


@dataclass(frozen=True, eq=False, repr=False)
class Resampled(Reconstruction):
    """A table at the step that ``step=`` names.

    Its data, intervals and draws have the new rows. Its errors and pictures describe the fill that came first, at the
    spacing of the readings.
    """

    _resampled: ResampledOutput = field(kw_only=True)

    @classmethod
    def at_step(cls, output: ResampledOutput) -> Self:
        fill, rows, forecast = Reconstruction.of(output.fill), output.rows, output.forecast
        data, table = rows.table_of(output.values), rows.parsed.table
        notes = [note for note in fill.notes if not note.startswith(("The time grid has", "More fills than"))]
        notes += [*output.resampling.notes(), *(FilledRows.of(forecast).notes if forecast else ())]
        own = {
            "data": data,
            "was_filled": rows.marks_like(data, output.filled),
            "notes": list(dict.fromkeys(notes)),
            "source_rows": table.output_rows(np.full(len(rows.group), -1)),
            "time_axis": (rows.parsed.unsnapped or rows.parsed).time_axis,
            "is_future": table.future_marks(data, output.is_future),
            "forecast_models": [part.model.inner for part in forecast.forecast.parts]
            if forecast and forecast.forecast
            else [],
        }
        return cls(**{each.name: getattr(fill, each.name) for each in fields(fill)} | own, _resampled=output)

    @cached_property
    def suspect(self) -> Any:
        return self._resampled.rows.marks_like(self.data, self._resampled.holds_suspects())

    @cached_property
    def quality(self) -> Any:
        return self._resampled.rows.marks_like(self.data, self._resampled.grades())

    def interval(self, level: float = 0.9) -> tuple[Any, Any]:
        lower, upper = map(self._resampled.rows.table_of, self._resampled.band(level))
        return lower, upper

    def draws(self, n: int) -> list[Any]:
        check_count(n)
        return list(map(self._resampled.rows.table_of, islice(self._resampled.draws(), n)))

    def aggregate(self, period: Any = None, how: str = "sum", level: float = 0.9) -> pd.DataFrame:
        raise OptionError(
            f"A result at another step has no sums by period. Give that period as {spelled('step')}, with the amounts "
            f"in {spelled('sums')}, or aggregate a result without a step."
        )
