"""The settings of the staged fit."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from gapweave.core.panel import Indices
from gapweave.core.settings import require, require_between, require_whole

_WIDTH_RULES = ("two-sided", "eq1", "random")
REFERENCE: dict[str, Any] = {
    "spread": 1.0,
    "narrowing": 1.0,
    "share_weights": False,
    "damping": 0.0,
    "bases": 20,
    "steps": 3000,
    "rate": 1e-3,
    "standardise": False,
}


@dataclass(frozen=True, kw_only=True)
class RbfSettings:
    """What MIM-RBFNN and MIS-RBFNN can be told.

    Attributes:
        widths: The rule for a basis's starting width: the gap on both sides of its row, the time since the last
            observation (the paper's Eq. 1), or the magnitude of a normal draw.
        spread: The first basis on a row starts this many times wider than the rule says.
        narrowing: Each further basis on that row starts at this share of the previous one's starting width.
        share_weights: Whether bases that overlap divide their starting weights among them.
        damping: How strongly a missing cell holds a stage to zero, where an observed cell pulls with 1. It keeps
            the slope at the edge of a long gap from swinging the function far inside it.
        bases: How many a stage adds to a group. By default a fiftieth of its rows, and at least 20.
        steps: The most steps of gradient descent in a stage.
        rate: The largest learning rate.
        plateau: Descent stops once ten steps add less than this share to what it has gained.
        tolerance: The fit stops once the residual's magnitude is this share of the data's.
        standardise: Whether to fit columns of unit deviation about each group's mean, or the raw values about 0.
    """

    widths: Literal["two-sided", "eq1", "random"] = "two-sided"
    spread: float = 12.0
    narrowing: float = 0.3
    share_weights: bool = True
    damping: float = 0.5
    bases: int | None = None
    steps: int = 20
    rate: float = 0.05
    plateau: float = 1e-4
    tolerance: float = 0.05
    standardise: bool = True

    def __post_init__(self) -> None:
        require(self, "widths", str, f"one of {', '.join(_WIDTH_RULES)}", _WIDTH_RULES.__contains__)
        require_whole(self, "steps")
        if self.bases is not None:
            require_whole(self, "bases")
        require_between(self, "spread", 0.01, 1000)
        require_between(self, "rate", 1e-12, 1)
        for share in "narrowing", "damping", "plateau", "tolerance":
            require_between(self, share, 0, 1)
        for switch in "share_weights", "standardise":
            require(self, switch, bool, "true or false")

    def bases_a_stage(self, rows: Indices) -> Indices:
        """For groups of those sizes."""
        return np.minimum(self.bases or np.maximum(20, -(-rows // 50)), rows)

    @classmethod
    def reference(cls, **changes: Any) -> Self:
        """The method as its authors ran it."""
        return cls(**(REFERENCE | changes))
