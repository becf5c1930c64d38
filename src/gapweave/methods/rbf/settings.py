"""The settings of the staged fit."""

from dataclasses import dataclass
from typing import Any, Literal, Self

from gapweave.core.settings import require, require_between, require_whole

_WIDTH_RULES = ("two-sided", "eq1", "random")
REFERENCE: dict[str, Any] = {
    "spread": 1.0,
    "narrowing": 1.0,
    "share_weights": False,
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
        bases: How many a stage adds to a group. By default a fiftieth of its rows, and at least 20.
        steps: The most steps of gradient descent in a stage.
        rate: The largest learning rate.
        plateau: Descent stops once ten steps add less than this share to what it has gained.
        tolerance: The fit stops once the residual's magnitude is this share of the data's.
        standardise: Whether to fit columns of unit deviation about each group's mean, or the raw values about 0.
    """

    widths: Literal["two-sided", "eq1", "random"] = "two-sided"
    spread: float = 8.0
    narrowing: float = 0.4
    share_weights: bool = True
    bases: int | None = None
    steps: int = 20
    rate: float = 0.02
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
        for share in "narrowing", "plateau", "tolerance":
            require_between(self, share, 0, 1)
        for switch in "share_weights", "standardise":
            require(self, switch, bool, "true or false")

    @classmethod
    def reference(cls, **changes: Any) -> Self:
        """The method as its authors ran it."""
        return cls(**(REFERENCE | changes))
