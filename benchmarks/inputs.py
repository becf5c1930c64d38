"""Generated tables, on which no default was chosen: hourly readings that share slow factors and a daily cycle."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import lfilter

_LONGEST_RUN = 8


@dataclass(frozen=True)
class Shape:
    """The size of a table and of its gaps.

    Attributes:
        rows: In each group.
        missing: The share of the cells that is hidden, in runs of 1 to 8 that may merge.
        half_gap: Hide the middle half of the first column as well.
    """

    rows: int
    columns: int
    groups: int = 1
    missing: float = 0.15
    half_gap: bool = False

    def __str__(self) -> str:
        groups = f"{self.groups:,} groups of " * (self.groups > 1)
        gap = ", and the middle half of one column" * self.half_gap
        return f"{groups}{self.rows:,} x {self.columns}, {self.missing:.0%} missing{gap}"

    def truth(self, seed: int) -> pd.DataFrame:
        """Indexed by time. With groups, a column ``station`` comes first."""
        rng, rows = np.random.default_rng([seed, 0]), self.groups * self.rows
        shocks = rng.standard_normal((rows, 3)) @ rng.standard_normal((3, self.columns))
        shocks += rng.standard_normal(shocks.shape)
        hour = np.tile(np.arange(self.rows), self.groups)
        cycle = 5 * np.sin(2 * np.pi * (hour[:, None] / 24 + rng.random(self.columns)))
        values = 100 + lfilter([1], [1, -0.95], shocks, axis=0) + cycle
        times = pd.date_range("2001", periods=self.rows, freq="h", name="time")[hour]
        table = pd.DataFrame(values, times).add_prefix("sensor_")
        if self.groups > 1:
            table.insert(0, "station", np.repeat([f"s{group}" for group in range(self.groups)], self.rows))
        return table

    def gappy(self, seed: int) -> pd.DataFrame:
        rng, size = np.random.default_rng([seed, 1]), (self.groups * self.rows, self.columns)
        starts = rng.random(size) < 1 - (1 - self.missing) ** (2 / (1 + _LONGEST_RUN))
        lengths = starts * rng.integers(1, _LONGEST_RUN + 1, size, dtype=np.int8)
        hidden = np.any([np.roll(lengths > step, step, axis=0) for step in range(_LONGEST_RUN)], axis=0)
        hidden[self.rows // 4 : self.rows * 3 // 4, 0] |= self.half_gap
        return self.truth(seed).mask(np.pad(hidden, [(0, 0), (int(self.groups > 1), 0)]))


SHAPES = {
    "tiny": Shape(50, 3),
    "usual": Shape(5000, 6),
    "tenfold": Shape(50_000, 6),
    "single": Shape(5000, 1),
    "wide": Shape(500, 200),
    "groups": Shape(24, 3, groups=2000),
    "1%": Shape(5000, 6, missing=0.01),
    "90%": Shape(5000, 6, missing=0.9),
    "half-gap": Shape(5000, 6, half_gap=True),
    "million": Shape(1_000_000, 10),
    "widest": Shape(5000, 500),
    "broad": Shape(200, 5000),
}
