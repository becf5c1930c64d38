"""A vector autoregression on the rows of a regular panel with gaps, fitted by stochastic EM."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from gapweave.core import blocks
from gapweave.core.baseline import Baseline
from gapweave.core.filters import Direction
from gapweave.core.geometry import Neighbours
from gapweave.core.interpolation import Bridge
from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.threads import in_threads
from gapweave.experts.var.dynamics import Dynamics, Moments
from gapweave.experts.var.posterior import Posterior
from gapweave.experts.var.summaries import PastSummaries, SummaryOperator

_SPANS = (4, 12, 48, 300)
_RUN_IN = 2
# The change in the innovations' logarithmic size below which EM stops.
_SETTLED = 0.02
_DRAW_STEPS = 4
_CELLS_TO_HALVE, _ROWS_TO_HALVE = 100_000, 4_000
# The trailing means of the second half need so many earlier rows.
_LEAD_ROWS = 2 * _SPANS[-1]
_MEAN_STEPS = 20
# Draws keep the variances from shrinking; at full size, their noise costs more accuracy than it saves.
_DRAW_SIZE = 0.7


@dataclass(frozen=True)
class VectorAutoregression:
    """Two models of a panel's departures from its baseline.

    Attributes:
        lagged: The dynamics with lags alone.
        full: The dynamics with trailing and seasonal means too.
        usual_step: Each column's mean absolute change, against which volatility is measured.
        opening_weight: The weight of the first rows of a run-in, which have no past and so vary as the series does.
        ridge: The precision of the pull towards the baseline.
    """

    baseline: Baseline
    lagged: Dynamics
    full: Dynamics
    usual_step: Floats
    opening_weight: float
    ridge: float

    @classmethod
    def fit(
        cls, panel: Panel, baseline: Baseline, filled: Floats, explained: Floats, rounds: int, rng: np.random.Generator
    ) -> Self:
        """Start from a regression's fill and what it explains, and draw and refit at most ``rounds`` times."""
        summaries, usual = _summaries_for(panel, baseline.seasons), baseline.values(panel.times)
        usual_step = _mean_size(np.diff(panel.values, axis=0)) + 1e-9
        departures, real = _with_run_in(panel.with_values(panel.values - usual), summaries)
        known, weights = baseline.known(departures.times), _row_weights(departures, usual_step)
        completed = filled - usual + _borrowed_noise(panel, filled - explained, rng)
        completed = completed[np.searchsorted(real, np.arange(departures.rows))]
        pieces = _pieces(departures, weights)

        def first_moments(piece: _Piece) -> Moments:
            return _moments(summaries, piece.panel, completed[piece.rows], known[piece.rows], piece.weights)

        def drawn_moments(job: tuple[_Piece, np.random.Generator]) -> Moments:
            piece, generator = job
            posterior = process._posterior(piece.panel, known[piece.rows], weights[piece.rows])
            return process._drawn_moments(posterior, piece.weights, generator)

        moments = Moments.total(in_threads("Fitting", first_moments, pieces))
        process = cls(baseline, *moments.dynamics(summaries), usual_step, 1.0, 1 / panel.rows)
        process = process._with_opening_weight(moments)
        for _ in range(0 if panel.observed.all() else rounds):
            jobs = list(zip(pieces, rng.spawn(len(pieces)), strict=True))
            previous, process = process, process._improved(Moments.total(in_threads("Fitting", drawn_moments, jobs)))
            if abs(process.full.entropy - previous.full.entropy) < _SETTLED:
                break
        return process

    def complete(self, panel: Panel) -> Floats:
        """The conditional mean of the full model."""
        usual, real, _, posterior = self._set_up(panel)
        return usual + posterior.solve(self.full, posterior.solve_lagged(), _MEAN_STEPS)[real]

    def conditional_means(
        self, panel: Panel, refit: np.random.Generator | None = None
    ) -> tuple[Floats, Floats, Floats]:
        """The conditional means of the lagged and of the full model, and the readings' misfits under the latter.

        With ``refit``, both first take an EM step on this panel, to forget any cells that are now hidden.
        """
        usual, real, weights, posterior = self._set_up(panel)
        lagged, full = posterior.solve_lagged(), self.full
        if refit is not None:
            improved = self._improved(self._drawn_moments(posterior, weights, refit))
            lagged, full = posterior.solve(improved.lagged, lagged, _DRAW_STEPS), improved.full
        mean = posterior.solve(full, lagged, _MEAN_STEPS)
        return usual + lagged[real], usual + mean[real], posterior.misfits(full, mean)[real]

    def draw_errors(self, panel: Panel, noise: Floats) -> Floats:
        """Draw from the full model, less its mean. The solvers are linear, so those are the draws for data of zeros."""
        padded, real = _with_run_in(panel, self.full.summaries)
        known = np.zeros_like(self.baseline.known(padded.times))
        posterior = self._posterior(padded.with_values(0 * padded.values), known, _row_weights(padded, self.usual_step))
        draws, innovations = np.empty_like(noise), np.zeros(padded.values.shape, np.float32)
        for draw, own in zip(draws, noise, strict=True):
            innovations[real] = own
            draw[:] = posterior.solve(self.full, posterior.solve_lagged(innovations), 2 * _DRAW_STEPS, innovations)[
                real
            ]
        return draws

    def _set_up(self, panel: Panel) -> tuple[Floats, Indices, Floats, Posterior]:
        """The baseline, the panel's own rows among the posterior's, the weights of those, and the posterior."""
        padded, real = _with_run_in(panel, self.full.summaries)
        known = self.baseline.known(padded.times)
        usual = known @ self.baseline.coefficients
        departures = padded.with_values(padded.values - usual)
        weights = _row_weights(departures, self.usual_step)
        return usual[real], real, weights, self._posterior(departures, known, weights)

    def _posterior(self, departures: Panel, known: Floats, weights: Floats) -> Posterior:
        # Inside a gap the volatility is a guess, so it is trusted less there than in the fit.
        opening = Direction.both(departures)[0].room < self.lagged.summaries.lags
        tempered = np.where(opening, self.opening_weight, weights**0.6)
        return Posterior(self.lagged, departures, known, tempered, self.ridge)

    def _drawn_moments(self, posterior: Posterior, weights: Floats, rng: np.random.Generator) -> Moments:
        """The E step of stochastic EM."""
        noise = _DRAW_SIZE * rng.standard_normal(posterior.missing.shape, dtype=np.float32)
        drawn = posterior.solve(self.full, posterior.solve_lagged(noise), _DRAW_STEPS, noise)
        return _moments(self.full.summaries, posterior.panel, drawn, posterior.known, weights)

    def _improved(self, moments: Moments) -> Self:
        """The M step."""
        lagged, full = moments.dynamics(self.full.summaries, (self.lagged, self.full))
        return replace(self, lagged=lagged, full=full)._with_opening_weight(moments)

    def _with_opening_weight(self, moments: Moments) -> Self:
        spread = np.trace(np.linalg.solve(self.lagged.covariance, moments.squares / moments.all_rows))
        return replace(self, opening_weight=float(min(len(moments.squares) / (spread + 1e-30), 1)))


class _Piece(NamedTuple):
    """Some rows of a panel, with their weights in the fit. Those that only lead up to the others have none."""

    rows: slice
    panel: Panel
    weights: Floats


def _pieces(panel: Panel, weights: Floats) -> list[_Piece]:
    """Halve a large panel, so that two threads can draw its gaps."""
    is_large = panel.values.size > _CELLS_TO_HALVE and panel.rows > _ROWS_TO_HALVE
    pieces = []
    for block in blocks.blocks(panel, -(-panel.rows // (1 + is_large)), _LEAD_ROWS):
        rows = slice(block.wider.start, block.rows.stop)
        pieces.append(
            _Piece(rows, panel.stretch(rows), weights[rows] * (np.arange(panel.rows)[rows] >= block.rows.start))
        )
    return pieces


def _with_run_in(panel: Panel, summaries: PastSummaries) -> tuple[Panel, Indices]:
    """The panel with empty rows before each group, and where its own rows now are.

    The first rows of a group have no past. With a run-in to stand for it, every real row obeys the dynamics.
    """
    extra = _RUN_IN * summaries.lags
    offsets = panel.offsets + extra * np.arange(len(panel.offsets))
    real = np.arange(panel.rows) + extra * (panel.group_of_row + 1)
    values = np.full((offsets[-1], panel.columns), np.nan)
    values[real] = panel.values
    times = np.arange(offsets[-1]) + np.repeat(panel.times[panel.offsets[:-1]] - extra - offsets[:-1], np.diff(offsets))
    return Panel(values, times, offsets, panel.calendar), real


def _summaries_for(panel: Panel, seasons: tuple[float, ...]) -> PastSummaries:
    # The posterior's band is as wide as the lags times the columns, so wide data gets a third lag only if smooth.
    bends, twists = (_mean_size(np.diff(panel.values, order, axis=0)) for order in (2, 3))
    smooth = np.median(twists / (bends + 1e-30)) < 1.2
    lags, rows = 16 if panel.columns == 1 else 4 if panel.columns <= 12 else 3 if smooth else 2, int(panel.sizes.max())
    spans = tuple(span for span in _SPANS if span < rows / 2 or span == _SPANS[0])
    periods = tuple(round(period) for place, period in enumerate(seasons) if rows >= period * (8 if place else 3))
    return PastSummaries(max(1, min(lags, rows // 8)), spans, periods)


def _mean_size(changes: Floats) -> Floats:
    return np.nansum(np.abs(changes), axis=0) / np.maximum((~np.isnan(changes)).sum(axis=0), 1)


def _row_weights(panel: Panel, usual_step: Floats) -> Floats:
    """The inverse variance of each row, from the size of the observed changes around it."""
    changes = np.abs(np.diff(panel.values, axis=0, prepend=np.nan)) / usual_step
    changes[panel.offsets[:-1]] = np.nan
    totals = np.stack([np.nansum(changes, axis=1), (~np.isnan(changes)).sum(axis=1)], axis=1)
    volatility = np.ones(panel.rows)
    for span in (100, 12):
        size, count = np.add(*(way.decaying_sum(totals, 1 - 1 / span) for way in Direction.both(panel))).T
        volatility = (size + 4 * volatility) / (count + 4)
    weights = 1 / (volatility**2 + 0.1)
    return weights / weights.mean()


def _borrowed_noise(panel: Panel, residuals: Floats, rng: np.random.Generator) -> Floats:
    """Residuals from other times, tied to zero at the observed cells, so that EM starts with fills rough enough."""
    observed, borrowed = panel.observed, np.zeros_like(residuals)
    for column in np.flatnonzero(observed.any(axis=0)):
        seen = residuals[observed[:, column], column]
        borrowed[:, column] = np.resize(np.roll(seen, rng.integers(len(seen))), panel.rows)
    anchors = panel.with_values(np.where(observed, borrowed, np.nan))
    return borrowed - Bridge(anchors, Neighbours.of(panel)).complete(np.zeros_like(borrowed))


def _moments(summaries: PastSummaries, panel: Panel, completed: Floats, known: Floats, weights: Floats) -> Moments:
    operator = SummaryOperator(summaries, panel)
    informative = panel.observed.any(axis=1) & (weights > 0) & (operator.back.room >= (_RUN_IN + 1) * summaries.lags)
    inputs = np.concatenate([*operator.apply(completed), known, completed], axis=1)
    inputs *= np.sqrt(weights * informative)[:, None]
    return Moments(inputs.T @ inputs, int(informative.sum()), completed.T @ completed, panel.rows)
