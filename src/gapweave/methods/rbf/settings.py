"""The settings of the staged fit."""

from dataclasses import dataclass
from typing import Any, Literal, Self

from gapweave.core.errors import OptionError

_WIDTH_RULES = ("two-sided", "eq1", "random")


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
        for name, valid, allowed in (
            ("widths", self.widths in _WIDTH_RULES, f"one of {', '.join(_WIDTH_RULES)}"),
            ("spread", 0 < self.spread <= 1000, "above 0 and at most 1000"),
            ("narrowing", 0 < self.narrowing <= 1, "above 0 and at most 1"),
            ("bases", self.bases is None or self.bases >= 1, "at least 1"),
            ("steps", self.steps >= 0, "at least 0"),
            ("rate", 0 < self.rate <= 1, "above 0 and at most 1"),
            ("plateau", self.plateau >= 0, "at least 0"),
            ("tolerance", self.tolerance >= 0, "at least 0"),
        ):
            if not valid:
                raise OptionError(f"The setting {name} must be {allowed}, not {getattr(self, name)!r}.")

    @classmethod
    def reference(cls, **changes: Any) -> Self:
        """The method as its authors ran it: raw values, their starting bases, and 20 bases a stage for 3000 steps."""
        published = {"spread": 1.0, "narrowing": 1.0, "share_weights": False, "standardise": False}
        return cls(**(published | {"bases": 20, "steps": 3000, "rate": 1e-3} | changes))
