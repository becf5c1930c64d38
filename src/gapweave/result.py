"""What a fill returns."""

import pickle
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice, repeat
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import pandas as pd

from gapweave.ahead import Ahead
from gapweave.core.atomic import writing_whole
from gapweave.core.panel import Floats, Indices, Mask
from gapweave.core.text import printable
from gapweave.fitted import Fitted
from gapweave.forecasting.base import ForecastModel
from gapweave.frames import writing
from gapweave.frames.kinds import Kind, kinds_by_name
from gapweave.frames.wording import listed, spelled
from gapweave.report.findings import Findings
from gapweave.report.record import Band, Record
from gapweave.trust import ERRORS, Trust, check_count, check_level, rung_label

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MATERIAL_BIAS = 0.01


@dataclass(frozen=True, eq=False, repr=False)
class Reconstruction:
    """A filled table, and what is known about the fill.

    The errors are measured when first asked for. For a method other than ``weave`` that takes further fits.

    Attributes:
        data: The input with its gaps filled, of the same type.
        was_filled: True in the cells that were filled, in the same shape and type.
        notes: What was guessed, and what was left empty and why, as sentences.
        left: The number of cells that were left empty, by reason.
        source_rows: For each row of ``data``, its position in the input, or -1 if it was inserted.
        time_axis: The time that was found: its columns, format and step.
        is_future: For each row of ``data``, whether it is a forecast. The counts and errors are of the other rows.
        forecast_models: What the forecast method learned: one model, or one for each separately fitted group.
        method: The name of the fill method.
        settings: Its settings and the keywords that were given, as JSON values.
    """

    data: Any
    was_filled: Any
    notes: list[str]
    left: dict[str, int]
    source_rows: Indices
    time_axis: str
    is_future: Mask
    forecast_models: list[ForecastModel]
    method: str
    settings: dict[str, Any]
    _counts: pd.DataFrame = field(kw_only=True)
    _trust: Trust = field(kw_only=True)
    _filled: Mask = field(kw_only=True)
    _rows: writing.Rows = field(kw_only=True)
    _ahead: Ahead | None = field(kw_only=True)
    _fitted: Fitted = field(kw_only=True)

    @cached_property
    def fitted(self) -> Fitted:
        """What was learned, to save or to fill other tables with. Models that this fill did not need are fitted now."""
        return self._fitted.completed()

    @property
    def kinds(self) -> dict[Any, Kind]:
        """The values that were taken to be possible, by the column's name."""
        return kinds_by_name(self._trust.reading, self._trust.kinds)

    @property
    def time_columns(self) -> list[Any]:
        """If the times run across the header, the input's columns that are times, the earliest first."""
        return list(self._trust.reading.table.time_columns)

    def interval(self, level: float = 0.9) -> tuple[Any, Any]:
        """The lower and upper ends of intervals that hold this share of the true values, each shaped like ``data``.

        Both equal the value where it was observed.
        """
        lower, upper = self._band(level)
        return self._written(*lower), self._written(*upper)

    def draws(self, n: int) -> list[Any]:
        """``n`` plausible completions, each shaped like ``data``, for multiple imputation."""
        check_count(n)
        paths = self._ahead.draws_after(self._trust) if self._ahead else zip(self._trust.draws(), repeat(None))
        return [self._written(*self._joined(past, future)) for past, future in islice(paths, n)]

    @cached_property
    def accuracy(self) -> pd.DataFrame:
        """The error and bias (fill less truth) to expect, by column and gap length, beside linear interpolation's.

        Where ``checked`` is false, no practice gap was as long, and the figures are extrapolated or NaN.
        """
        return self._named(self._trust.accuracy)[["column", "gap_length", "cells", "checked", *ERRORS]]

    @cached_property
    def practice(self) -> pd.DataFrame:
        """The readings that were hidden for practice: their ``truth``, the method's ``fill`` and the ``linear`` one."""
        return self._named(self._trust.practice)[["column", "row", "gap_length", "truth", "fill", "linear"]]

    @cached_property
    def by_column(self) -> pd.DataFrame:
        """For each column: the cells ``filled`` and ``left``, the ``expected_mae`` and the ``linear_mae``, and the
        ``total_bias``, by which share the column's total is expected to be too high. That is NaN if a total means
        nothing: for angles, registers, and columns with negative values.
        """
        trust, table = self._trust, self._trust.accuracy.dropna()
        sums = table[ERRORS].mul(table["cells"], axis=0).assign(cells=table["cells"]).groupby(table["column"]).sum()
        sums = sums.reindex(range(len(trust.kinds)))
        values = np.where(self._filled, trust.filling.values, trust.reading.panel.values)
        adds_up = np.array([not (kind.period or kind.cumulative) for kind in trust.kinds]) & ~(values < 0).any(axis=0)
        total = np.nansum(values, axis=0) - sums["expected_bias"]
        errors = sums[["expected_mae", "linear_mae"]].div(sums["cells"], axis=0)
        errors["total_bias"] = sums["expected_bias"] / total.where(adds_up & (total > 0))
        errors = errors[trust.reading.asked].set_axis(self._counts.index)
        return self._counts.assign(
            **{name: np.where(self._counts["filled"] > 0, errors[name], np.nan) for name in errors}
        )

    @property
    def cautions(self) -> list[str]:
        """What the measured errors give reason to be wary of, as sentences."""
        columns, bias = np.flatnonzero(self._trust.reading.asked), self.by_column["total_bias"].to_numpy()
        biased = listed(
            f"{self._trust.reading.label(columns[at])} {abs(bias[at]):.0%} too {'high' if bias[at] > 0 else 'low'}"
            for at in np.argsort(-np.abs(bias))[: (np.abs(bias) >= _MATERIAL_BIAS).sum()]
        )
        advice = f"For unbiased totals use {spelled('estimate', 'mean')}."
        return [f"These fills are expected to leave the total of {biased}. {advice}"] if biased else []

    @property
    def expected_mae(self) -> float:
        """The mean absolute error to expect over the filled cells, in the data's units; NaN if it is unknown."""
        return self._overall("expected_mae")

    @property
    def linear_mae(self) -> float:
        """The same for linear interpolation."""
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
        """Draw the observed values, the fills and forecasts, and their band, in a panel for each column and group.

        Args:
            columns, groups: A name or a list of them. Of many that are left open, those that show the fill best.
            start, end: The first and last time to draw, or the numbers of those rows in data without times.
            level: That of the band, or None for no band.
            ax: Matplotlib axes to draw on, one for each panel. By default a new figure is made.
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
        """Write a report on the gaps and their fills, as one page that works offline. It holds the data it shows.

        Args:
            path: The file, which appears whole or not at all. Without one, the page is returned.
            groups: Those to chart. By default all, or an even spread of them if they do not fit.
            level: That of the band, or None for no band.
        """
        from gapweave.report.page import page

        if path is None:
            return page(self._record(level), self._findings(), title, groups)
        with writing_whole(Path(path).expanduser()) as stream:
            stream.write(self.to_html(title=title, groups=groups, level=level).encode())
        return None

    def _record(self, level: float | None) -> Record:
        trust, ahead, band = self._trust, self._ahead, None
        values, made = self._joined(trust.filling.values, ahead.values if ahead else None)
        if level is not None:
            check_level(level)
            band = Band(level, *(end for end, _ in self._band(level))) if made.any() else None
        return Record.of_fill((ahead or trust).reading, values, made, [kind.period for kind in trust.kinds], band)

    def _findings(self) -> Findings:
        trust = self._trust
        accuracy = trust.accuracy.assign(gap_length=trust.accuracy["rung"].map(rung_label))
        by_column = self.by_column.set_axis(np.flatnonzero(trust.reading.asked))
        return Findings(
            self.method, self.settings, self.notes, self.cautions, self.left, by_column, accuracy, trust.practice
        )

    def _overall(self, error: str) -> float:
        known = self.by_column.dropna(subset=error)
        return float(np.average(known[error], weights=known["filled"])) if len(known) else np.nan

    def _band(self, level: float) -> list[tuple[Floats, Mask]]:
        futures = self._ahead.trust.band(level) if self._ahead else (None, None)
        return [self._joined(past, future) for past, future in zip(self._trust.band(level), futures, strict=True)]

    def _joined(self, past: Floats, future: Floats | None) -> tuple[Floats, Mask]:
        """The values of the whole panel, future rows included, and its filled cells."""
        if self._ahead is None or future is None:
            return past, self._filled
        return replace(self._ahead, values=future).after(past, self._filled, self._trust.kinds)

    def _written(self, values: Floats, cells: Mask) -> Any:
        return writing.written((self._ahead or self._trust).reading, self._rows, values, cells)[0]

    def _named(self, table: pd.DataFrame) -> pd.DataFrame:
        reading = self._trust.reading
        names = pd.Series([reading.table.name(measure.position) for measure in reading.measures])
        return table.assign(column=names.to_numpy()[table["column"]], gap_length=table["rung"].map(rung_label))

    def _headline(self) -> str:
        filled, left = self._counts.sum()
        ahead = f", {self.is_future.sum():,} rows forecast" if self.is_future.any() else ""
        return (
            f"Reconstruction: {filled:,} cells filled with {self.method}, {left:,} left{ahead}; time: {self.time_axis}"
        )

    def __getstate__(self) -> bytes:
        """What is measured on demand is held as closures, which ``pickle`` alone cannot send to another process."""
        import cloudpickle

        return cloudpickle.dumps(vars(self))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))

    def __repr__(self) -> str:
        return printable("\n".join([self._headline(), *self.notes]))

    def _repr_html_(self) -> str:
        from gapweave.report.summary import notebook_summary

        # Merely showing a result must not start further fits.
        if "doubts" in vars(self._trust) or all(fit.model.calibration for fit in self._trust.filling.fits):
            return notebook_summary(self._headline(), self.by_column, [*self.cautions, *self.notes])
        return notebook_summary(self._headline(), self._counts, self.notes)
