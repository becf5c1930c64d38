"""The expert that keeps learning: simple rules for each column, weighted by how well they have lately done.

A rule is a guide, such as related columns or earlier seasons, plus the column's recent offset from it. Each reading
tests every rule, with offsets as stale as they would be in a short, a middling and a long gap.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gapweave.ensemble.expert import Expert

if TYPE_CHECKING:
    from gapweave.ensemble.causal import CausalQuery


@dataclass(frozen=True)
class AdaptiveRules(Expert):
    def fill_causally(self, query: "CausalQuery") -> None:
        # The compiled loop is imported only here, so that other tasks do not wait for Numba to load.
        from gapweave.experts.adaptive.rules import adaptive_mix

        guides, flat = query.own_guides | query.shared_guides, np.zeros(query.cells.shape)
        departures = [query.panel.values - guide for guide in guides.values()]
        offsets = query.past.at_last_reading("offsets", departures, query.observed)
        for (name, guide), offset in zip(guides.items(), offsets, strict=True):
            query.estimates[f"following {name}"] = guide + offset
        support = np.asarray(query.context.get("partners seen", flat), float)
        mix = adaptive_mix(query, [flat, *query.own_guides.values()], [*query.shared_guides.values()], support)
        query.estimates["adaptive"], query.spreads["adaptive"], query.spreads["adaptive dissent"] = mix
        share = query.error**3 / (query.error**3 + mix.error**3 + 1e-30)
        query.estimates["adaptive gaussian"] = query.guess + share * (mix.estimate - query.guess)
