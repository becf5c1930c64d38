"""The interface of the transform of one column."""

from dataclasses import dataclass
from typing import ClassVar

from gapweave.core.panel import Floats, Panel
from gapweave.core.past import Past
from gapweave.tables.kinds import Kind


@dataclass(frozen=True)
class Transform:
    """The identity, and the base of the transforms of one column.

    A causal task passes its ``past``, and the transform must then read no later row. Other tasks pass None.
    """

    width: ClassVar[int] = 1
    """The number of encoded columns that stand for this one."""

    has_errors: ClassVar[bool] = True
    """False if the errors of the encoded columns do not tell those of the column itself."""

    needs_estimates: ClassVar[bool] = True
    """False if the inverse fills the column by itself, so that the encoded columns only inform the others."""

    column: int
    kind: Kind

    def forward(self, panel: Panel, past: Past | None) -> Floats:
        """Return the (row, width) encoded values of the panel's column."""
        return panel.values[:, [self.column]]

    def inverse(self, encoded: Floats, panel: Panel, past: Past | None) -> Floats:
        """Return the column's (row,) values from (row, width) estimates. The panel holds the readings."""
        return encoded[:, 0]

    def interval(self, ends: Floats, values: Floats, encoded_widths: Floats, level: float) -> Floats:
        """Return the (2, row) ends of the intervals, given the inverses of the encoded columns' own ends."""
        return ends

    def errors(self, encoded_errors: Floats) -> Floats:
        """Convert (n, 4) pairs of absolute error and bias from the units of an encoded column to this one's.

        A transform that changes the units must override this, or set ``has_errors`` to False.
        """
        return encoded_errors
