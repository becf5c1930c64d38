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
    """The settings that MIM-RBFNN and MIS-RBFNN share. The docstring of ``MimRbfnn`` describes each."""

    widths: Literal["two-sided", "eq1", "random"] = "two-sided"
    spread: float = 12.0
    narrowing: float = 0.3
    share_weights: bool = True
    damping: float = 0.5
    bases: int | None = None
    steps: int = 20
    rate: float = 0.05
    slow_centres: bool = False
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
        for switch in "share_weights", "slow_centres", "standardise":
            require(self, switch, bool, "true or false")

    def bases_a_stage(self, rows: Indices) -> Indices:
        """Return the number of bases that a stage adds to each group, given the groups' numbers of rows."""
        return np.minimum(self.bases or np.maximum(20, -(-rows // 50)), rows)

    @classmethod
    def reference(cls, **changes: Any) -> Self:
        """Return the method without our tuning: the paper's algorithm, with the sizes and rate of its authors' code."""
        return cls(**(REFERENCE | changes))
