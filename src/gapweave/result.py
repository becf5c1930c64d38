"""What a fill returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats, Indices, Mask
from gapweave.forecasting.base import ForecastModel


@dataclass(frozen=True, eq=False, repr=False)
class Reconstruction:
    """A filled table, and what is known about the fill.

    The expected errors are measured when first asked for. For a method other than ``weave`` that takes a second fit.

    Attributes:
        data: The input with its gaps filled, of the same type.
        was_filled: True in the cells that were filled, in the same shape and type.
        notes: What was guessed, and what was left empty and why, as sentences.
        left: The number of cells that were left empty, by reason.
        source_rows: For each row of ``data``, its position in the input, or -1 if it was inserted.
        time_axis: The time that was found: its columns, format and step.
        is_future: For each row of ``data``, whether it is a forecast. The counts and errors are of the other rows.
        forecast_models: What the forecast method learned: one model, or one for each separately fitted group.
    """

    data: Any
    was_filled: Any
    notes: list[str]
    left: dict[str, int]
    source_rows: Indices
    time_axis: str
    is_future: Mask
    forecast_models: list[ForecastModel]
    _counts: pd.DataFrame = field(kw_only=True)
    _measure_errors: Callable[[], Floats] = field(kw_only=True)

    @cached_property
    def by_column(self) -> pd.DataFrame:
        """For each column: the cells ``filled`` and ``left``, the ``expected_mae`` and the ``linear_mae``."""
        expected, linear = np.where(self._counts["filled"] > 0, self._measure_errors(), np.nan)
        return self._counts.assign(expected_mae=expected, linear_mae=linear)

    @property
    def expected_mae(self) -> float:
        """The mean absolute error to expect over the filled cells, in the data's units; NaN if it is unknown."""
        return self._overall("expected_mae")

    @property
    def linear_mae(self) -> float:
        """The same for linear interpolation."""
        return self._overall("linear_mae")

    def _overall(self, error: str) -> float:
        known = self.by_column.dropna(subset=error)
        return float(np.average(known[error], weights=known["filled"])) if len(known) else np.nan

    def __repr__(self) -> str:
        filled, left = self._counts.sum()
        ahead = f", {self.is_future.sum():,} rows forecast" if self.is_future.any() else ""
        return "\n".join(
            [f"Reconstruction: {filled:,} cells filled, {left:,} left{ahead}; time: {self.time_axis}", *self.notes]
        )
