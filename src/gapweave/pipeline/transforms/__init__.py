"""How each kind of column is shown to the models, and how their estimates are turned back into its values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.past import Past
from gapweave.pipeline.transforms.angles import Angle
from gapweave.pipeline.transforms.base import Transform
from gapweave.pipeline.transforms.register_levels import RegisterLevel
from gapweave.pipeline.transforms.registers import CausalIncrements, Increments
from gapweave.pipeline.transforms.states import States
from gapweave.tables.kinds import Kind, KindLimits


@dataclass(frozen=True)
class Transforms:
    """The transforms of a table's columns.

    In the encoded panel each column keeps its position, and any further columns of a transform come at the end.

    Attributes:
        each: Those that are not the identity.
    """

    kinds: Sequence[Kind]
    each: list[Transform]

    @classmethod
    def of(cls, kinds: Sequence[Kind], causal_floors: Sequence[float] | None = None) -> Self:
        """Choose a transform for each kind. A causal task gives each column's least reading at the fit."""
        each: list[Transform] = []
        for column, kind in enumerate(kinds):
            if kind.states is not None:
                each.append(States(column, kind))
            elif kind.period:
                each.append(Angle(column, kind))
            elif kind.cumulative and causal_floors is not None:
                each.append(CausalIncrements(column, kind, causal_floors[column]))
            elif kind.by_increments and causal_floors is None:
                each.append(Increments(column, kind))
            elif kind.cumulative:
                each.append(RegisterLevel(column, kind))
        return cls(kinds, each)

    @cached_property
    def origins(self) -> Indices:
        """For each encoded column, the table's column that it comes from."""
        further = [transform.column for transform in self.each for _ in range(transform.width - 1)]
        return np.array([*range(len(self.kinds)), *further], dtype=int)

    @cached_property
    def limits(self) -> KindLimits:
        return KindLimits.of(self.kinds)

    @property
    def unchanged(self) -> Mask:
        """For each of the table's columns, whether the models see it as it is."""
        return ~np.isin(np.arange(len(self.kinds)), [transform.column for transform in self.each])

    def needed(self, wanted: Mask) -> Mask:
        """Return the encoded cells that the models must estimate for these cells of the table."""
        if not self.each:
            return wanted
        return wanted[:, self.origins] & ~np.isin(
            self.origins, [each.column for each in self.each if not each.needs_estimates]
        )

    @property
    def scalable(self) -> Mask:
        """For each encoded column, whether groups may differ in its units. Angles, states and shares do not."""
        kinds = self.kinds
        is_share = np.array([kind.upper == 1 or (kind.upper < np.inf and not kind.stated_bounds) for kind in kinds])
        return ((self.unchanged | [kind.cumulative for kind in kinds]) & ~is_share)[self.origins]

    def forward(self, panel: Panel, past: Past | None = None) -> Panel:
        if not self.each:
            return panel
        values = panel.values.take(self.origins, axis=1)
        for transform in self.each:
            values[:, self.origins == transform.column] = transform.forward(panel, past)
        return panel.with_values(values)

    def inverse(self, encoded: Floats, panel: Panel, past: Past | None = None) -> Floats:
        if not self.each:
            return encoded
        values = encoded[:, : len(self.kinds)].copy()
        for transform in self.each:
            values[:, transform.column] = transform.inverse(encoded[:, self.origins == transform.column], panel, past)
        return values
