"""The Gaussian expert's dynamics as filters: the distribution of each cell, given the rows up to its own."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from gapweave.core.panel import Floats, Mask, Panel
from gapweave.methods.causal.kalman import FilterState, FilterTerms, run_filter
from gapweave.methods.causal.past import Past
from gapweave.methods.causal.sheet import Sheet
from gapweave.methods.causal.stream import Batch
from gapweave.methods.gaussian.baseline import Baseline
from gapweave.methods.gaussian.dynamics import Dynamics
from gapweave.methods.gaussian.memory import SEASONAL_DECAY, Memory, Recall
from gapweave.methods.gaussian.process import Process
from gapweave.methods.gaussian.regression import RowRegression
from gapweave.methods.weave.evidence import Evidence

# More rounds of EM fit the sample closer, and later rows no better.
EM_ROUNDS = 2
SURPRISE_SPANS = (4, 50)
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

    def advance(self, batch: Batch, known: Floats) -> Floats:
        """(3, row, column) the mean and variance given the rows up to a cell's own; the mean given earlier ones."""
        panel, terms, window = batch.panel, self._terms, len(self.opening)
        state = FilterState(
            batch.remembered("started"),
            batch.remembered("inputs", len(terms.taps)),
            batch.remembered("uncertain", window, initial=1.0),
            batch.remembered("precision", window, window),
            batch.remembered("weights", len(terms.decays)),
            batch.remembered("phases", sum(self.dynamics.memory.seasons), panel.columns + 1),
            batch.remembered("last", panel.columns),
        )
        forcing = _product(known, self.dynamics.forcing)
        return run_filter(terms, state, panel.values, forcing, panel.times, panel.offsets, batch.slots)

    @cached_property
    def _terms(self) -> FilterTerms:
        memory, coefficients = self.dynamics.memory, self.dynamics.coefficients
        lags, spans, columns = memory.lags, len(memory.spans), len(self.reach)
        decays = 1 - 1 / np.array(memory.spans, dtype=float)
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
            np.array(memory.seasons, dtype=np.intp),
            np.array(memory.references, dtype=np.intp),
            SEASONAL_DECAY,
            float(self.ridge),
            np.array(self.reach, dtype=float),
        )


class Tracked(NamedTuple):
    """(row, column) arrays. The means hold the observed cells too.

    Attributes:
        predicted: The mean given earlier rows alone.
        lagged: The mean by the dynamics with lags alone.
        surprises: (2, row, column) the mean size of the last few, and of the last many, errors of prediction.
        error: That to expect of the mean: its deviation, in proportion to those errors and not to the fit's.
    """

    mean: Floats
    deviation: Floats
    predicted: Floats
    lagged: Floats
    surprises: Floats
    error: Floats

    def sheet(self, past: Past) -> Sheet:
        # With nothing after a gap, linear interpolation carries the last reading forward.
        experts = {"gaussian": self.mean, "regression": self.lagged, "linear": past.last}
        return Sheet(experts, spreads={"filter lately": self.error})


@dataclass(frozen=True)
class Tracker:
    """Two filters of the departures from a baseline.

    The full one feeds on its own fills, which can lead it astray on very smooth data. Whenever it has lately
    predicted clearly worse than the exact, lagged one, that one takes over.
    """

    baseline: Baseline
    lagged: Filter
    full: Filter

    @classmethod
    def fit(
        cls, panel: Panel, seasons: tuple[float, ...], rounds: int, rng: np.random.Generator
    ) -> tuple[Self, Floats]:
        """The tracker, and the panel's departures with their gaps filled."""
        regression, filled, explained = RowRegression.fit(panel, seasons)
        baseline = regression.baseline
        usual = baseline.values(panel.times)
        if panel.regular:
            process = Process.fit(panel, baseline, filled, explained, rounds, rng)
        else:
            # The baseline goes by real time, and the departures from it are taken as evenly spaced.
            counted = replace(panel, values=panel.values - usual, times=np.arange(panel.rows, dtype=float))
            flat = Baseline((), (0.0, 0.0), np.zeros((2, panel.columns)))
            process = Process.fit(counted, flat, filled - usual, explained - usual, rounds, rng)
        departures = filled - usual
        window = np.concatenate(Recall(Memory(process.full.memory.lags), panel).summaries(departures)[::-1], axis=1)
        opening = window.T @ window / panel.rows
        opening += np.diag(_OPENING_NOISE * np.diag(opening) + 1e-9)
        shared = opening, process.ridge, np.abs(departures).max(axis=0)
        return cls(baseline, Filter(process.lagged, *shared), Filter(process.full, *shared)), departures

    def advance(self, past: Past) -> Tracked:
        known = self.baseline.known(past.panel.times)
        usual = _product(known, self.baseline.coefficients)
        departures = past.panel.values - usual
        lagged = self.lagged.advance(past.batch.holding(departures, "lagged "), known)
        full = self.full.advance(past.batch.holding(departures, "full "), known)
        errors = [np.abs(each[0] - each[2]).sum(axis=1, where=past.observed) for each in (lagged, full)]
        recent = past.means("filter errors", np.column_stack(errors), (_ROWS_TO_COMPARE,))[0] + 1e-30
        mean, variance, predicted = full + np.interp(recent[:, 1:] / recent[:, :1], _ASTRAY, (0, 1)) * (lagged - full)
        surprises = past.means("surprises", np.abs(departures - predicted), SURPRISE_SPANS, doubt=1e-9)
        deviation, step = np.sqrt(variance), np.sqrt(np.diag(self.full.dynamics.covariance))
        error = deviation * (surprises[1] / step + _LEAST_ERROR)
        return Tracked(usual + mean, deviation, usual + predicted, usual + lagged[0], surprises, error)

    def evidence(self, batch: Batch, chosen: Mask) -> Evidence:
        past = Past(batch)
        return self.advance(past).sheet(past).at(past, chosen)


def _product(known: Floats, coefficients: Floats) -> Floats:
    # Unlike BLAS, einsum rounds a row alike in any batch, and smooth dynamics would magnify the difference.
    return np.einsum("rk,kc->rc", known[:, : len(coefficients)], coefficients)
