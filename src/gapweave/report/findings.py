"""What a fill did and what practice says of it, as plain data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Findings:
    """The tables are those of a ``Reconstruction``, but number the columns as the record does, since names may repeat.

    Attributes:
        by_column: Indexed by those numbers.
        left: The cells that were left empty, by reason.
    """

    method: str
    settings: dict[str, Any]
    notes: list[str]
    cautions: list[str]
    left: dict[str, int]
    by_column: pd.DataFrame
    accuracy: pd.DataFrame
    practice: pd.DataFrame

    @property
    def filled(self) -> int:
        return int(self.by_column["filled"].sum())

    @property
    def measured(self) -> pd.DataFrame:
        """The rows of ``by_column`` that have an expected error."""
        return self.by_column.dropna(subset="expected_mae")

    @property
    def unchecked(self) -> int:
        """The filled cells in gaps longer than any that was practised."""
        return int(self.accuracy["cells"][~self.accuracy["checked"]].sum())

    @property
    def beside_linear(self) -> float:
        """The expected error in the checked gaps as a share of linear interpolation's, or NaN.

        It is taken column by column, since their units differ, and each counts by its cells.
        """
        checked = self.accuracy[self.accuracy["checked"] & (self.accuracy["linear_mae"] > 0)]
        if checked.empty or self.method == "linear":
            return np.nan
        own, linear, cells = (
            np.bincount(checked["column"], checked["cells"] * factor)[np.unique(checked["column"])]
            for factor in (checked["expected_mae"], checked["linear_mae"], 1)
        )
        return float(np.average(own / linear, weights=cells))
