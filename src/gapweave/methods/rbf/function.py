"""The fitted continuous function of time."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gapweave.core.panel import Floats, Indices, Mask


@dataclass(frozen=True)
class GaussianSum:
    """For each group, ``level + sum_k weights_k * exp(-((t - centre_k) / width_k) ** 2)``.

    Attributes:
        levels: (group, column) the value that the function tends to far from every centre.
        bases: (basis, 2 + column) the centre, width and weights of each basis, sorted by group and then by stage.
        offsets: (group + 1,) the first basis of each group, then the number of bases.
        stages: (basis,) the stage that added each basis, counting from 1.
        converged: (group,) whether the fit met its tolerance.
    """

    levels: Floats
    bases: Floats
    offsets: Indices
    stages: Indices
    converged: Mask

    def at(self, times: Floats, offsets: Indices) -> Floats:
        """Return the (time, column) values. ``offsets`` divides the times into groups, within which they are sorted."""
        from gapweave.methods.rbf.kernels import evaluate

        total = np.repeat(self.levels, np.diff(offsets), axis=0)
        evaluate(times.astype(float), offsets.astype(np.int64), self.bases, self.offsets, total)
        return total

    def after(self, stage: int) -> Self:
        """Return the function as it stood at the end of that stage."""
        kept = self.stages <= stage
        offsets = np.append(0, np.cumsum(kept))[self.offsets]
        return replace(self, bases=self.bases[kept], offsets=offsets, stages=self.stages[kept])
