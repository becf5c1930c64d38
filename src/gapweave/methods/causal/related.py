"""Evidence from the other columns of a cluster."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gapweave.core.correlation import comovement
from gapweave.core.panel import Floats, Indices
from gapweave.methods.causal.filter import Tracked
from gapweave.methods.causal.past import Past
from gapweave.methods.causal.sheet import Sheet

_PARTNERS = 3
_LOCAL_SPAN = 300
_PRIOR_ROWS = 60
# Departures from similar seasons are smaller than those from the baseline, by about this share of their variance.
_SURPRISE_SHARE = 0.3


@dataclass(frozen=True)
class Relations:
    """How the columns' departures from their baseline moved together at the fit.

    Attributes:
        levels, changes: Covariances, from which the regressions that follow the stream start.
    """

    correlation: Floats
    levels: Floats
    changes: Floats

    @classmethod
    def of(cls, departures: Floats) -> Self:
        floor = 1e-9 * np.eye(departures.shape[1])
        covariances = (part.T @ part / len(departures) + floor for part in (departures, np.diff(departures, axis=0)))
        return cls(comovement(departures), *covariances)

    @cached_property
    def affinity(self) -> Floats:
        """(other column, column) weights that sum to 1, or to 0 for a lone column."""
        return self._weights(2)

    def add_crowds(self, sheet: Sheet, past: Past, tracked: Tracked, level: Floats) -> None:
        """What the related columns do in this row, and how many of them are there."""
        guess, observed, spreads = tracked.mean, past.observed, sheet.spreads
        sheet.context["row seen"] = share = observed.mean(axis=1)
        sheet.context["rows seen"] = past.means("rows seen", share[:, None], (3,))[0, :, 0]
        sheet.context["partners seen"] = seen = observed @ self.affinity
        surprise = guess - tracked.predicted
        spreads["row"] = ((np.abs(surprise) * observed) @ self.affinity + 0.05 * spreads["slow"]) / (seen + 0.05)
        spreads["others"] = spreads["before"] @ self.affinity

        moves = {"surprise": surprise, "rise": guess - level}
        moves |= {f"step {rows}": guess - sheet.hints[f"{rows} before"] for rows in (1, 3)}
        for name, weights in self._crowds.items():
            sheet.shared_guides[name] = crowd = guess @ weights
            spreads[name] = np.sqrt(np.maximum(guess**2 @ np.abs(weights) - crowd**2, 0) + 1e-6)
            sheet.contrasts.update({f"{name} {move}": part @ weights for move, part in moves.items()})
        for rank, partner in enumerate(self._partners):
            sheet.context[f"partner {rank} seen"] = observed[:, partner]

    def add_regressions(self, sheet: Sheet, past: Past, guess: Floats) -> None:
        """Regressions on the same row that keep learning: of levels, of changes, and of surprises."""

        def explained(name: str, values: Floats, covariance: Floats) -> Floats:
            return past.explained(name, values, _PRIOR_ROWS * covariance, _LOCAL_SPAN)

        centre = past.means("centre", guess, (_LOCAL_SPAN,))[0]
        typical = sheet.own_guides.get("similar seasons", centre)
        surprise = past.panel.values - typical
        surprise = np.where(past.observed, surprise, past.means("surprise", surprise, (3,), doubt=0.02)[0])
        changes = explained("local changes", guess - sheet.hints["1 before"], self.changes)
        sheet.shared_guides["local levels"] = centre + explained("local levels", guess - centre, self.levels)
        sheet.shared_guides["local changes"] = past.running_total("local path", changes)
        sheet.shared_guides["local surprises"] = typical + explained(
            "local surprises", surprise, _SURPRISE_SHARE * self.levels
        )

    @cached_property
    def _crowds(self) -> dict[str, Floats]:
        sign = np.sign(self.correlation)
        return {"all": sign * self._weights(1), "closest": sign * self._weights(16)}

    @cached_property
    def _partners(self) -> Indices:
        return np.argsort(np.eye(len(self.affinity)) - self.affinity.T)[:, :-1].T[:_PARTNERS]

    def _weights(self, sharpness: int) -> Floats:
        strength = np.abs(self.correlation) * (1 - np.eye(len(self.correlation)))
        weights = (strength / (strength.max(axis=0) + 1e-30)) ** sharpness
        return weights / (weights.sum(axis=0) + 1e-30)
