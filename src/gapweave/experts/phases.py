"""Features of where a cell lies in each season. It gives no estimate, and is the same for every task."""

from dataclasses import dataclass

from gapweave.core.seasons import harmonics
from gapweave.ensemble.expert import Expert
from gapweave.ensemble.query import Query


@dataclass(frozen=True)
class Phases(Expert):
    def fill(self, query: Query) -> None:
        for place, period in enumerate(query.seasons):
            for number, wave in enumerate(harmonics(query.panel.times, period, 1 if place else 2).T):
                query.context[f"season {place} wave {number}"] = wave[query.rows]

    fill_causally = forecast = fill
