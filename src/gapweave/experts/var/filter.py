"""The vector autoregression as a Kalman filter: the distribution of each cell, given the rows up to its own."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from gapweave.core.baseline import Baseline
from gapweave.core.panel import Floats, Panel
from gapweave.core.past import Past
from gapweave.ensemble.expert import Expert, Training
from gapweave.experts.row_regression import first_fill
from gapweave.experts.var.dynamics import Dynamics
from gapweave.experts.var.model import VectorAutoregression
from gapweave.experts.var.summaries import SEASONAL_DECAY, PastSummaries, SummaryOperator

if TYPE_CHECKING:
    from gapweave.ensemble.causal import CausalQuery
    from gapweave.experts.var.kalman import FilterTerms

ERROR_SPANS = (4, 50)
# In deviations, for a column that has had no errors yet.
_LEAST_ERROR = 0.05
_OPENING_NOISE = 0.02
_ROWS_TO_COMPARE = 30
# The full filter's recent errors over the lagged one's, where it starts to give way and where it has wholly.
_ASTRAY = (1.15, 1.6)


@dataclass(frozen=True)
class Filter:
    """Exact for dynamics with lags alone. Trailing and seasonal means take the fills older than the lags as known.

    Attributes:
        opening: The covariance of as many rows as there are lags, oldest first, with which a group starts.
        ridge: The precision of a weak pull towards 0.
        reach: How far a fill may lie from 0, beyond the latest readings. It matters only for unstable dynamics.
    """

    dynamics: Dynamics
    opening: Floats
    ridge: float
    reach: Floats

    def advance(self, panel: Panel, past: Past, known: Floats) -> Floats:
        """(3, row, column) the mean and variance given the rows up to a cell's own; the mean given earlier ones."""
        # The compiled loop is imported only here, so that other tasks do not wait for Numba to load.
        from gapweave.experts.var.kalman import FilterState, run_filter

        terms, window = self._terms, len(self.opening)
        state = FilterState(
            past.remembered("started"),
            past.remembered("inputs", len(terms.taps)),
            past.remembered("uncertain", window, initial=1.0),
            past.remembered("precision", window, window),
            past.remembered("weights", len(terms.decays)),
            past.remembered("phases", sum(self.dynamics.summaries.seasons), panel.columns + 1),
            past.remembered("last", panel.columns),
        )
        forcing = _product(known, self.dynamics.forcing)
        return run_filter(terms, state, panel.values, forcing, panel.times, panel.offsets, past.slots)

    @cached_property
    def _terms(self) -> "FilterTerms":
        from gapweave.experts.var.kalman import FilterTerms

        summaries, coefficients = self.dynamics.summaries, self.dynamics.coefficients
        lags, spans, columns = summaries.lags, len(summaries.spans), len(self.reach)
        decays = 1 - 1 / np.array(summaries.spans, dtype=float)
        # A trailing mean is part window and part older rows, and only the latter can be taken as known.
        in_window = (1 - decays) * decays ** np.arange(lags)[:, None]
        recent, trailing, seasonal = np.split(coefficients, [lags, lags + spans])
        recent = (recent + np.tensordot(in_window, trailing, 1))[::-1].reshape(-1, columns)
        older = (trailing * decays[:, None, None] ** lags).reshape(-1, columns)
        innovation = np.concatenate([-recent, np.eye(columns)])
        pull = innovation @ np.linalg.inv(self.dynamics.covariance)
        return FilterTerms(
            np.ascontiguousarray(np.concatenate([recent, older, seasonal.reshape(-1, columns)])),
            pull,
            pull @ innovation.T,
            np.linalg.inv(self.opening),
            decays,
            np.array(summaries.seasons, dtype=np.intp),
            np.array(summaries.references, dtype=np.intp),
            SEASONAL_DECAY,
            float(self.ridge),
            np.array(self.reach, dtype=float),
        )


@dataclass(frozen=True)
class KalmanFilters(Expert):
    """The vector autoregression as two filters of the departures from a baseline.

    The full one feeds on its own fills, which can lead it astray on very smooth data. Whenever it has lately
    predicted clearly worse than the exact one with lags alone, that one takes over.
    """

    baseline: Baseline
    lagged: Filter
    full: Filter

    @classmethod
    def fit(cls, training: Training) -> Self:
        panel, first, rounds = training.panel, training.shared(first_fill), training.em_rounds()
        baseline, departures = first.regression.baseline, first.departures
        if panel.regular:
            model = VectorAutoregression.fit(panel, baseline, first.filled, first.explained, rounds, training.rng)
        else:
            # The baseline goes by real time, and the departures from it are taken as evenly spaced.
            usual, flat = first.filled - departures, Baseline((), (0.0, 0.0), np.zeros((2, panel.columns)))
            counted = replace(panel, values=panel.values - usual, times=np.arange(panel.rows, dtype=float))
            model = VectorAutoregression.fit(counted, flat, departures, first.explained - usual, rounds, training.rng)
        lags = SummaryOperator(PastSummaries(model.full.summaries.lags), panel)
        window = np.concatenate(lags.apply(departures)[::-1], axis=1)
        opening = window.T @ window / panel.rows
        opening += np.diag(_OPENING_NOISE * np.diag(opening) + 1e-9)
        shared = opening, model.ridge, np.abs(departures).max(axis=0)
        return cls(baseline, Filter(model.lagged, *shared), Filter(model.full, *shared))

    def fill_causally(self, query: "CausalQuery") -> None:
        known = self.baseline.known(query.panel.times)
        usual = _product(known, self.baseline.coefficients)
        departures = query.panel.values - usual
        panel = query.panel.with_values(departures)
        lagged = self.lagged.advance(panel, query.past.within("lagged "), known)
        full = self.full.advance(panel, query.past.within("full "), known)
        errors = [np.abs(each[0] - each[2]).sum(axis=1, where=query.observed) for each in (lagged, full)]
        recent = query.means("filter errors", np.column_stack(errors), (_ROWS_TO_COMPARE,))[0] + 1e-30
        mean, variance, predicted = full + np.interp(recent[:, 1:] / recent[:, :1], _ASTRAY, (0, 1)) * (lagged - full)
        query.guess, query.predicted = usual + mean, usual + predicted
        query.recent_errors = query.means("surprises", np.abs(departures - predicted), ERROR_SPANS, prior_weight=1e-9)
        # The filter's own deviation is scaled by its recent errors, which may differ from those at the fit.
        deviation, step = np.sqrt(variance), np.sqrt(np.diag(self.full.dynamics.covariance))
        query.error = deviation * (query.recent_errors[1] / step + _LEAST_ERROR)
        query.estimates.update(gaussian=query.guess, regression=usual + lagged[0])
        query.spreads.update({"filter lately": query.error, "filter": deviation})


def _product(known: Floats, coefficients: Floats) -> Floats:
    # Unlike BLAS, einsum rounds a row alike in any batch, and smooth dynamics would magnify the difference.
    return np.einsum("rk,kc->rc", known[:, : len(coefficients)], coefficients)
