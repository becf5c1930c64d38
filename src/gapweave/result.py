"""What a fill returns."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from gapweave.core.panel import Indices


@dataclass(frozen=True)
class Reconstruction:
    """A filled table, and what is known about the fill."""

    data: Any
    was_filled: Any
    notes: list[str]
    expected_mae: float
    linear_mae: float
    by_column: pd.DataFrame
    left: dict[str, int]
    source_rows: Indices
    time_axis: str
