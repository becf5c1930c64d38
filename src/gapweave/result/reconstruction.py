"""A filled table with its expected errors, pictures and report."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np
import pandas as pd

from gapweave.core.atomic import writing_whole
from gapweave.core.panel import Mask
from gapweave.core.text import printable
from gapweave.methods.forecasters.base import ForecastModel
from gapweave.methods.registry import FILLERS
from gapweave.pipeline import diagnostics
from gapweave.pipeline.output import Output
from gapweave.pipeline.uncertainty import (
    ERRORS,
    Uncertainty,
    averaged,
    check_level,
    length_label,
    over_all_groups,
)
from gapweave.report.findings import Findings
from gapweave.report.record import Band, Record
from gapweave.result.filled_rows import FilledRows
from gapweave.tables.joined import real_gaps
from gapweave.tables.wanted import with_group_columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ACCURACY = ["column", "gap_length", "cells", "checked", *ERRORS]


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
        uncertainty = self._uncertainty
        return [*measured, *diagnostics.total_cautions(uncertainty), *diagnostics.surprise_cautions(uncertainty)]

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
        """The uncertainty of the fill, without that of any forecast."""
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
        names = pd.Series(self._output.source.column_names)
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
