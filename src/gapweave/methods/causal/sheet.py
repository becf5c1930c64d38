"""Evidence on all the cells of a batch, while it is being gathered."""

from dataclasses import dataclass, field, replace

import numpy as np

from gapweave.core.panel import Floats, Mask
from gapweave.core.practice import class_of_gap
from gapweave.methods.causal.past import Past
from gapweave.methods.weave.evidence import Evidence


@dataclass(frozen=True)
class Sheet:
    """The kinds of ``Evidence``, as (row, column) arrays. Context may also be (row,).

    Attributes:
        own_guides: Series, from the column's past alone, that it may follow at an offset.
        shared_guides: The same, from the rest of its row.
    """

    experts: dict[str, Floats] = field(default_factory=dict)
    hints: dict[str, Floats] = field(default_factory=dict)
    contrasts: dict[str, Floats] = field(default_factory=dict)
    spreads: dict[str, Floats] = field(default_factory=dict)
    context: dict[str, Floats | Mask] = field(default_factory=dict)
    own_guides: dict[str, Floats] = field(default_factory=dict)
    shared_guides: dict[str, Floats] = field(default_factory=dict)

    def at(self, past: Past, chosen: Mask) -> Evidence:
        """A cell's class goes by the length of its gap so far."""
        cell = np.flatnonzero(chosen)
        row, column = np.divmod(cell, past.panel.columns)
        gap_class = class_of_gap(np.rint(past.since.take(cell)).astype(int), ~np.any(past.observed, axis=1)[row])
        kinds = self.experts, self.hints, self.contrasts, self.spreads
        read = ({name: part.take(cell) for name, part in kind.items()} for kind in kinds)
        context = {
            name: part.take(row if part.ndim == 1 else cell).astype(float) for name, part in self.context.items()
        }
        return replace(Evidence(row, column, gap_class, *read), context=context)
