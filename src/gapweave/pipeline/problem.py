"""A table as the models see it, and the way back from their estimates to the table's own values."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from gapweave.core import interpolation
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.pipeline.constraints import constrained
from gapweave.pipeline.grouping import Series
from gapweave.pipeline.known_totals import KnownTotals
from gapweave.pipeline.transforms import Transforms
from gapweave.tables.joined import carried_to_grid
from gapweave.tables.kinds import Kind
from gapweave.tables.parsing import ParsedTable


@dataclass(frozen=True)
class Problem:
    """The cells that a task is to estimate, and the encoded rows from which the models estimate them.

    Attributes:
        wanted: The cells of the parsed table's panel to estimate.
        skipped: By reason, the missing cells that are to stay empty.
        encoded: The transformed panel.
        rows: Which rows of the parsed table's panel the models see.
        series: Those rows, transformed.
        needed: The cells of the series that the models must estimate.
        totals: What runs of encoded cells must add up to.
        assumed: The parsed table's panel with a reading assumed for each register that lacks one, if any does.
    """

    parsed: ParsedTable
    transforms: Transforms
    wanted: Mask
    skipped: dict[str, Mask]
    encoded: Panel
    rows: Mask
    series: Series
    needed: Mask
    totals: KnownTotals = field(default_factory=KnownTotals, kw_only=True)
    assumed: Panel | None = field(default=None, kw_only=True)

    @classmethod
    def of(
        cls,
        parsed: ParsedTable,
        kinds: Sequence[Kind],
        wanted: Mask,
        skipped: dict[str, Mask],
        totals: Any,
        ahead: bool = False,
    ) -> Self:
        """Pose the problem to models that see the rows on the grid, on both sides of each gap.

        Args:
            totals: The option of that name.
            ahead: Whether it is a forecast, whose models can estimate no rows but the wanted ones.
        """
        transforms, on_grid = Transforms.of(kinds), parsed.timeline.on_grid
        known = KnownTotals.of(parsed, kinds, totals)
        encoded = known.worked_out(transforms.forward(parsed.panel))
        needed = known.needed(transforms.needed(wanted), encoded)
        if ahead:
            needed = needed & wanted.any(axis=1, keepdims=True)
        series = rows_on_grid(parsed, _with_joined_columns_on_grid(parsed, encoded, transforms.origins), transforms)
        if not on_grid.all():
            # A gap off the grid is interpolated from its neighbours on it, and shares their error.
            needed = (needed[on_grid] | needed[~on_grid].any(axis=0)) & ~series.panel.observed
        return cls(parsed, transforms, wanted, skipped, encoded, on_grid, series, needed, totals=known)

    @property
    def baseline_name(self) -> str:
        return "linear interpolation"

    @property
    def decoded_rows(self) -> tuple[Panel, Indices]:
        """The readings that the transforms work on, and the row of the parsed table's panel for each of their rows."""
        return self.parsed.panel, np.arange(self.parsed.panel.rows)

    def baseline(self, columns: Indices) -> Floats:
        """Fill these columns of the series from their own readings in each group. That serves where no model does."""
        panel = self.series.panel
        return interpolation.linear(panel.with_values(panel.values[:, columns]), np.nan)

    def on_timeline(self, estimates: Floats) -> Floats:
        """Extend estimates of the series to all rows of the parsed table's panel."""
        if self.rows.all():
            return estimates
        every_row = self.encoded.values.copy()
        # A value that was only carried to the grid may be a mean over the step, and is no estimate for its cell.
        every_row[self.rows] = np.where(self.series.panel.observed, every_row[self.rows], estimates)
        return interpolation.linear(self.encoded.with_values(every_row), np.nan)

    def decoded(self, estimates: Floats, keep_totals: bool = True) -> Floats:
        """Turn encoded estimates on the timeline into possible values of the table's columns.

        Draws and the ends of intervals are rounded one by one, so they do not ``keep_totals``.
        """
        panel, estimates = self.parsed.panel, self.totals.met(estimates)
        values = self.transforms.inverse(estimates, self.assumed or panel)
        return constrained(values, panel, self.constraints(keep_totals))

    def constraints(self, keep_totals: bool) -> Sequence[Kind]:
        kinds = self.transforms.kinds
        return kinds if keep_totals else [replace(kind, keeps_total=False) for kind in kinds]


def _with_joined_columns_on_grid(parsed: ParsedTable, encoded: Panel, origins: Indices) -> Panel:
    if not (own := parsed.timeline.column_steps):
        return encoded
    steps = np.pad(own, (0, parsed.panel.columns - len(own)))
    return carried_to_grid(encoded, parsed.timeline.on_grid, steps[origins])


def rows_on_grid(parsed: ParsedTable, encoded: Panel, transforms: Transforms) -> Series:
    shared = np.flatnonzero(parsed.is_shared[transforms.origins]).tolist()
    return Series(encoded, parsed.timeline.stretches, parsed.labels, shared=shared).only(parsed.timeline.on_grid)
