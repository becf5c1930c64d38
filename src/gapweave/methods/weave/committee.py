"""The experts of one cluster of columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core import interpolation
from gapweave.core.correlation import comovement
from gapweave.core.filters import local_mean
from gapweave.core.panel import Floats, Mask, Panel
from gapweave.core.practice import gap_class
from gapweave.methods.gaussian.process import Process
from gapweave.methods.gaussian.regression import RowRegression
from gapweave.methods.weave import surroundings
from gapweave.methods.weave.analogues import analogues
from gapweave.methods.weave.evidence import UNFAMILIAR, Cells, Evidence
from gapweave.methods.weave.local import locally_explained
from gapweave.methods.weave.seasonal import similar_seasons
from gapweave.methods.weave.solo import solo

_KERNEL_WIDTHS = (100, 24, 3)
_MOST_EM_ROUNDS = 8
_ANALOGUE_PASSES = 3
_POOR_MATCH, _NO_MATCH = 0.4, 1000
_MOST_COLUMNS_TO_READ, _ROWS_PER_COLUMN_READ = 12, 300

ANALOGUES, REPEATED_ANALOGUES, SOLO = "analogues", "repeated analogues", "solo"


@dataclass(frozen=True)
class Committee:
    """
    Attributes:
        process: The Gaussian expert. It counts rows, so irregular time has none.
        correlation: Between the columns' departures from their baseline: the mean of that of levels and of changes.
        reads_row: Whether the columns are few enough, and the rows many enough, to learn from each value of a row.
        guests: The slow experts that take part, since they helped in an audition.
    """

    regression: RowRegression
    process: Process | None
    correlation: Floats
    reads_row: bool
    guests: tuple[str, ...] = ()

    @classmethod
    def fit(cls, panel: Panel, seasons: tuple[float, ...], rng: np.random.Generator) -> Self:
        regression, filled, explained = RowRegression.fit(panel, seasons)
        process = (
            Process.fit(panel, regression.baseline, filled, explained, _MOST_EM_ROUNDS, rng) if panel.regular else None
        )
        filled = filled - regression.baseline.values(panel.times)
        reads_row = 1 < panel.columns <= min(_MOST_COLUMNS_TO_READ, panel.rows / _ROWS_PER_COLUMN_READ)
        return cls(regression, process, comovement(filled), reads_row)

    @property
    def coefficients_per_column(self) -> int:
        earlier = self.process.full.memory.size if self.process else 1
        return earlier * len(self.correlation) + len(self.regression.baseline.coefficients)

    def evidence(self, panel: Panel, chosen: Mask, refit: np.random.Generator | None = None) -> Evidence:
        """All that the experts and the surroundings say about the chosen missing cells.

        With ``refit``, the fitted experts learn from this panel again, to forget any cells that are now hidden.
        """
        cells = Cells(panel, chosen)
        evidence = Evidence(cells.row, cells.column, gap_class(panel)[chosen])
        level = _add_smoothers(evidence, cells)
        guess = self._add_models(evidence, cells, refit)
        seasons = self.regression.baseline.seasons
        affinity = self.correlation**2 * (1 - np.eye(panel.columns))
        surprise = guess - level
        if seasons and self.process:
            typical, mismatch = similar_seasons(panel, guess, seasons, affinity)
            surprise = guess - typical
            evidence.experts["similar seasons"] = cells.at(cells.bridge.complete(typical))
            evidence.hints["similar seasons"] = cells.at(typical)
            # Practice has nothing like a cell with no other season to look at, as in a short table to transform.
            unmatched = cells.at(mismatch) > _NO_MATCH
            unfamiliar = unmatched | (np.repeat(panel.sizes, panel.sizes)[cells.row] < 2 * seasons[0])
            evidence.context[UNFAMILIAR] = unfamiliar.astype(np.float32)
            evidence.spreads["similar seasons"] = np.where(unmatched, _POOR_MATCH, cells.at(mismatch))
            evidence.contrasts["surprise before"] = cells.at(surprise, cells.before)
            evidence.contrasts["surprise after"] = cells.at(surprise, cells.after)
            surroundings.add_same_phase(evidence, cells, guess, level, seasons)
        for guest in self.guests:
            passes = _ANALOGUE_PASSES if guest == REPEATED_ANALOGUES else 1
            fill, spread = solo(panel, guess) if guest == SOLO else analogues(panel, guess, chosen, passes)
            evidence.experts[guest], evidence.spreads[guest] = cells.at(fill), cells.at(spread)
        if self.reads_row:
            surroundings.add_row(evidence, cells, guess)
        surroundings.add_gap_ends(evidence, cells, guess)
        surroundings.add_phases(evidence, cells, seasons)
        surroundings.add_volatility(evidence, cells, affinity)
        if panel.columns > 1:
            _add_local_regressions(evidence, cells, guess)
            surroundings.add_other_columns(evidence, cells, guess, surprise, self.correlation)
            surroundings.add_factors(evidence, cells, guess, self.correlation)
        return evidence

    def _add_models(self, evidence: Evidence, cells: Cells, refit: np.random.Generator | None) -> Floats:
        """Consult the fitted experts, and return the best one's complete values."""
        if refit is None:
            guess, explained = self.regression.complete(cells.panel, cells.bridge)
        elif cells.panel.columns > len(self.regression.baseline.coefficients):
            # Beside so many columns, the few terms of the baseline are not worth refitting.
            _, guess, explained = RowRegression.fit_about(self.regression.baseline, cells.panel, cells.bridge)
        else:
            _, guess, explained = RowRegression.fit(cells.panel, self.regression.baseline.seasons)
        evidence.experts["regression"], evidence.hints["regression"] = cells.at(guess), cells.at(explained)
        if self.process:
            lagged, guess, misfits = self.process.consult(cells.panel, refit)
            surroundings.add_misfits(evidence, cells, misfits)
            evidence.experts["lagged"], evidence.experts["gaussian"] = cells.at(lagged), cells.at(guess)
        return guess


def _add_smoothers(evidence: Evidence, cells: Cells) -> Floats:
    """Consult the experts that need no fit and work in real time, and return the local level."""
    panel = cells.panel
    evidence.experts["linear"] = cells.at(interpolation.linear(panel, near=cells.near))
    evidence.experts["cubic"] = evidence.experts["linear"] + interpolation.curvature(
        panel, cells.near, cells.row, cells.column
    ).astype(np.float32)
    means: list[Floats] = []
    for width in _KERNEL_WIDTHS:
        means.append(local_mean(panel, 1 - 1 / width, prior=means[-1] if means else 0.0, doubt=0.02))
        evidence.experts[f"kernel {width}"] = cells.at(means[-1])
    return means[1]


def _add_local_regressions(evidence: Evidence, cells: Cells, guess: Floats) -> None:
    changes = np.diff(guess, axis=0, prepend=guess[:1])
    changes[cells.panel.offsets[:-1]] = 0
    for name, examples in (("local levels", guess), ("local changes", changes)):
        evidence.experts[name] = cells.at(cells.bridge.complete(locally_explained(guess, examples)))
