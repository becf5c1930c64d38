"""Varied-window clustering. The chapter only names it, so this is our reconstruction, not the published algorithm."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from gapweave.core import interpolation
from gapweave.core.geometry import Runs
from gapweave.core.panel import Floats, Mask, Panel
from gapweave.core.settings import require, require_whole
from gapweave.methods.thesis.base import SeriesMethod, SeriesModel

_SHORT_REACH = 32
_NO_DONOR = "Some gaps had no similar stretch to borrow from, and were filled by linear interpolation."


@dataclass(frozen=True)
class WdcModel(SeriesModel):
    """Nothing is learned: the donors of a gap come from its own group, in the panel to fill."""

    method: "Wdc"

    def fill_series(self, series: Panel) -> Floats:
        borrowed = self.method.borrow(series, ~series.observed)
        return np.where(np.isnan(borrowed), interpolation.linear(series)[:, 0], borrowed)


@dataclass(frozen=True, kw_only=True)
class Wdc(SeriesMethod):
    """Each gap from the stretches that best match its surroundings. Our reconstruction of WDC, for cyclic series.

    The thesis chapter names WDC clustering without describing it, so this is not the published algorithm. The best
    matching stretches, called donors, are shifted to the level around the gap and averaged.

    Parameters
    ----------
    margins : tuple of int, default (2, 4, 8, 16)
        The numbers of rows to match on each side of a gap. Each gives an estimate, and the fill is their mean.
    donors : int, default 3
        The number of best matches to average.
    reach : int, default 1000
        The number of rows to search in each direction.
    """

    takes_irregular_time: ClassVar[bool] = False

    margins: tuple[int, ...] = (2, 4, 8, 16)
    donors: int = 3
    reach: int = 1000

    def __post_init__(self) -> None:
        def whole(margins: tuple[int, ...]) -> bool:
            return bool(margins) and all(isinstance(margin, int) and margin > 0 for margin in margins)

        require(self, "margins", tuple, "a tuple of whole numbers of at least 1", whole)
        require_whole(self, "donors", "reach")

    @property
    def context(self) -> int:
        return self.reach + max(self.margins)

    def fit_series(self, series: Panel, rng: np.random.Generator) -> WdcModel:
        # Nearly every gap has some donor close by, so only the remaining gaps need the full search.
        unsure = np.isnan(replace(self, reach=min(self.reach, _SHORT_REACH)).borrow(series, ~series.observed))
        lacking = np.isnan(self.borrow(series, unsure[:, None])[unsure]).any()
        return WdcModel(self, notes=(_NO_DONOR,) if lacking else ())

    def borrow(self, series: Panel, wanted: Mask) -> Floats:
        """Return the (row,) values with the gaps that hold a wanted cell filled. A cell without a donor stays NaN."""
        from gapweave.methods.thesis.donors import borrow

        gaps, count = Runs.of(~series.observed, series.offsets), np.append(0, np.cumsum(wanted))
        group = series.group_of_row[gaps.start]
        bounds = np.column_stack([gaps.start, gaps.stop, series.offsets[group], series.offsets[group + 1]])
        chosen = bounds[count[gaps.stop] > count[gaps.start]]
        reach = min(self.reach, int(series.sizes.max()))
        return borrow(series.values[:, 0].copy(), chosen, np.sort(self.margins), min(self.donors, 2 * reach), reach)
