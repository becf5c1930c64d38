"""The features of the cells to predict: the experts' estimates, and all else that the stacker may learn from."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gapweave.core.panel import Floats, Indices

KINDS = ("estimates", "references", "contrasts", "spreads", "context")

UNFAMILIAR = "unfamiliar"
"""The name of the context that is 1 for cells unlike any in validation. The stacker leaves their blend uncorrected."""


@dataclass(frozen=True)
class Features:
    """Named arrays with one entry for each cell. Values are in the transformed units of the cell's column.

    Attributes:
        gap_class: The class of each cell's gap, as ``core.practice.class_of_gap`` numbers them.
        estimates: Predictions of the cell. Only these are blended.
        references: Values that the cell may resemble, such as its neighbours in time.
        contrasts: Differences that may tell on which side of the blend the truth lies.
        spreads: Positive sizes that may tell how uncertain the cell is.
        context: Numbers without units that describe the cell's situation.
    """

    row: Indices
    column: Indices
    gap_class: Indices
    estimates: dict[str, Floats]
    references: dict[str, Floats]
    contrasts: dict[str, Floats]
    spreads: dict[str, Floats]
    context: dict[str, Floats]

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """Return the cells of all the parts, which must have the same features."""

        def join(arrays: list[Any]) -> Any:
            if isinstance(arrays[0], dict):
                return {name: np.concatenate([each[name] for each in arrays]) for name in arrays[0]}
            return np.concatenate(arrays)

        return cls(*(join([vars(part)[name] for part in parts]) for name in vars(parts[0])))

    @property
    def names(self) -> dict[str, tuple[str, ...]]:
        """The names of the features of each kind."""
        return {kind: tuple(getattr(self, kind)) for kind in KINDS}

    def only(self, names: dict[str, tuple[str, ...]]) -> Self:
        """Keep just the named features of each kind that is given, in that order."""
        kept: dict[str, Any] = {kind: {name: getattr(self, kind)[name] for name in names[kind]} for kind in names}
        return replace(self, **kept)

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, cells: slice | Indices) -> "Features":
        parts = ({name: values[cells] for name, values in getattr(self, kind).items()} for kind in KINDS)
        return Features(self.row[cells], self.column[cells], self.gap_class[cells], *parts)
