"""Features of what the most closely related columns do. It gives no estimate."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from gapweave.core.correlation import partner_weights
from gapweave.core.filters import local_mean
from gapweave.core.panel import Floats, Indices
from gapweave.ensemble.expert import Expert, Training
from gapweave.ensemble.filling import FillQuery
from gapweave.ensemble.forecasting import ForecastQuery
from gapweave.experts.row_regression import first_fill

if TYPE_CHECKING:
    from gapweave.ensemble.causal import CausalQuery

_PARTNERS, _COMPONENTS = 3, 3
_MOST_COLUMNS_TO_READ, _ROWS_PER_COLUMN_READ = 12, 300


@dataclass(frozen=True)
class RelatedColumns(Expert):
    """A column's partners are those that it is most correlated with, and its composites are weighted means of them.

    Attributes:
        reads_row: Whether the columns are few enough, and the rows many enough, to learn from each value of a row.
    """

    correlation: Floats
    reads_row: bool = False

    @classmethod
    def fit(cls, training: Training) -> Self | None:
        rows, columns = training.panel.values.shape
        reads_row = columns <= min(_MOST_COLUMNS_TO_READ, rows / _ROWS_PER_COLUMN_READ)
        return cls(training.shared(first_fill).correlation, reads_row) if columns > 1 else None

    def fill(self, query: FillQuery) -> None:
        observed, guess = query.panel.observed, query.guess
        share_seen = observed.mean(axis=1)
        query.context["row seen"] = share_seen[query.rows]
        query.context["next rows seen"] = share_seen[query.moved(-1)] + share_seen[query.moved(1)]
        query.context["partners seen"] = query.at(observed @ self._affinity)
        own_bulge, unusual = query.bulge(guess), guess - query.usual
        for rank, partners in enumerate(self._partners):
            partner = partners[query.columns]
            tie = self.correlation[query.columns, partner].astype(np.float32)
            query.contrasts[f"partner {rank} bulge"] = query.bulge(guess, partner) * np.sign(tie) - own_bulge
            query.contrasts[f"partner {rank} surprise"] = query.at(unusual, columns=partner) * tie
            query.references[f"partner {rank}"] = query.at(guess, columns=partner) * np.sign(tie)
            query.context[f"partner {rank} seen"] = query.at(observed, columns=partner)
        for name, weights in self._composites.items():
            _add_composite(query, name, weights)
        # The leading principal components describe the state of the whole row.
        for rank, loading in enumerate(np.linalg.eigh(self.correlation)[1].T[::-1][:_COMPONENTS]):
            query.context[f"factor {rank}"] = score = (guess @ loading)[query.rows]
            query.context[f"factor {rank} part"] = score * loading[query.columns]
        if self.reads_row:
            query.context.update({f"column {column}": values[query.rows] for column, values in enumerate(guess.T)})

    def fill_causally(self, query: "CausalQuery") -> None:
        observed, guess = query.observed, query.guess
        query.context["row seen"] = share_seen = observed.mean(axis=1, keepdims=True)
        query.context["rows seen"] = query.means("rows seen", share_seen, (3,))[0]
        query.context["partners seen"] = observed @ self._affinity
        query.context.update({f"partner {rank} seen": observed[:, each] for rank, each in enumerate(self._partners)})
        moves = {"surprise": guess - query.predicted, "rise": guess - query.levels[1]}
        moves |= {f"step {lag}": guess - query.earlier[lag] for lag in (1, 3)}
        for name, weights in self._composites.items():
            query.shared_guides[name] = composite = guess @ weights
            query.spreads[name] = np.sqrt(np.maximum(guess**2 @ np.abs(weights) - composite**2, 0) + 1e-6)
            query.contrasts.update({f"{name} {move}": part @ weights for move, part in moves.items()})

    def forecast(self, query: ForecastQuery) -> None:
        last, weights = query.last, self._signed_weights(3).astype(np.float32)
        for name in ("mean 6", "mean 24", "analogues", "typical analogue"):
            if name in query.estimates:
                query.references[f"others' {name}"] = last + (query.estimates[name] - last) @ weights
        query.contrasts["others' level"] = (last - query.latest_means(query.guess, (200,))[200]) @ weights
        query.regressors.extend([query.changes[:, ::2] @ weights, last @ weights - last])

    @cached_property
    def _affinity(self) -> Floats:
        return partner_weights(self.correlation, 2)

    @cached_property
    def _composites(self) -> dict[str, Floats]:
        return {"all": self._signed_weights(1), "closest": self._signed_weights(16)}

    def _signed_weights(self, sharpness: int) -> Floats:
        return np.sign(self.correlation) * partner_weights(self.correlation, sharpness)

    @cached_property
    def _partners(self) -> Indices:
        """(rank, column) the closest partners."""
        itself = np.eye(len(self.correlation))
        return np.argsort(itself - np.abs(self.correlation) * (1 - itself))[:, :-1].T[:_PARTNERS]


def _add_composite(query: FillQuery, name: str, weights: Floats) -> None:
    """Add how a weighted mean of the other columns moves through the gap, and how far the column stands from it."""
    composite = query.guess @ weights
    here, offset = query.at(composite), query.guess - composite
    own_offset = query.at(offset)
    query.references[name], query.contrasts[f"{name} bulge"] = here, query.bulge(composite)
    for side, end, steps in (("before", query.before, -1), ("after", query.after, 1)):
        query.contrasts[f"{name} step {side}"] = query.at(composite, query.moved(steps)) - here
        query.contrasts[f"{name} offset {side}"] = query.at(offset, end) - own_offset
    usual_offset = local_mean(query.panel.with_values(query.panel.values - composite), 0.97)
    query.contrasts[f"{name} usual offset"] = query.at(usual_offset) - own_offset
    query.spreads[name] = np.sqrt(np.maximum(query.at(query.guess**2 @ np.abs(weights)) - here**2, 0))
