"""What a fill did and how large its errors are expected to be, as plain data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gapweave.pipeline import diagnostics


@dataclass(frozen=True)
class Findings:
    """The tables of a ``Reconstruction``, with its columns and groups given by number, since names may repeat.

    Attributes:
        left: The number of cells that were left empty, by reason.
        by_column: The counts and errors of each column, indexed by its number.
        accuracy: The errors by group, column and bin of gap length.
        practice: The readings that were hidden for practice, with their groups, columns and fills.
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
        """The number of filled cells in gaps that are longer than any practice gap."""
        return diagnostics.unchecked_cells(self.accuracy)

    @property
    def beside_linear(self) -> float:
        """The expected error as a share of linear interpolation's, or NaN. The terminal gives the same figure."""
        return np.nan if self.method == "linear" else diagnostics.beside_linear(self.accuracy)
