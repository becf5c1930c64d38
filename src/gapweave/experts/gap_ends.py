"""Features of a cell's distance from its column's readings, and of how the column moved there. It gives no estimate."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gapweave.ensemble.expert import Expert
from gapweave.ensemble.filling import FillQuery
from gapweave.ensemble.forecasting import ForecastQuery
from gapweave.experts.var.filter import ERROR_SPANS

if TYPE_CHECKING:
    from gapweave.ensemble.causal import CausalQuery


@dataclass(frozen=True)
class GapEnds(Expert):
    def fill(self, query: FillQuery) -> None:
        open_ended = np.stack([query.near.before[query.cells], query.near.after[query.cells]]) < 0
        # With no reading on one side, a cell lies as if early in a far longer gap.
        since, until = np.where(open_ended, 4 * query.distances.sum(axis=0) + 4, query.distances)
        query.context.update(
            opens_group=open_ended[0],
            closes_group=open_ended[1],
            since=np.log(since + 0.2),
            until=np.log(until + 0.2),
            progress=query.progress,
            nearness=1 / (0.2 + np.minimum(since, until)),
        )
        for side, end, outward in (("before", query.before, -1), ("after", query.after, 1)):
            query.references[side] = query.at(query.guess, end)
            for steps in (1, 2):
                beyond = query.at(query.guess, query.moved(outward * steps, end))
                query.contrasts[f"slope {steps} {side}"] = beyond - query.references[side]
                query.references[f"{steps} {side}"] = query.at(query.guess, query.moved(outward * steps))

    def fill_causally(self, query: "CausalQuery") -> None:
        query.references["predicted"] = query.predicted
        query.references.update({f"{lag} before": guess for lag, guess in query.earlier.items()})
        biases = query.means("biases", query.panel.values - query.predicted, ERROR_SPANS, prior_weight=0.1)
        query.contrasts["bias"], query.contrasts["slow bias"] = biases
        befores = [query.predicted, query.levels[0], *(query.earlier[lag] for lag in (1, 2, 3))]
        for number, before in enumerate(query.past.at_last_reading("gap start", befores, query.observed)):
            query.contrasts[f"slope {number}"] = before - query.last
        since = query.since + 0.2
        query.context.update(since=np.log(since), nearness=1 / since, opens_group=1 - query.seen)

    def forecast(self, query: ForecastQuery) -> None:
        query.contrasts.update({f"change {lag}": query.changes[:, [lag - 1]] for lag in (1, 2, 4)})
        steps = np.arange(1, query.horizon + 1, dtype=np.float32)[:, None]
        query.context.update(since=np.log(steps), last=query.last)
