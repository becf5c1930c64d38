"""A filler with a network for each column, and forecasts from a weighted set of those."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gapweave.core.geometry import Neighbours
from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.scaling import Scaler
from gapweave.core.settings import require_between, require_whole
from gapweave.core.threads import in_threads
from gapweave.methods.base import Method, Model
from gapweave.methods.forecasters.base import ForecastModel
from gapweave.methods.forecasters.perceptron import Perceptron
from gapweave.methods.thesis.base import SeriesMethod
from gapweave.methods.thesis.lags import require_window, window_for

_USUAL_CONTEXT = 500
_FEW_TARGETS = 20


@dataclass(frozen=True)
class Member:
    """A fitted filler, and the networks that read its fills.

    Attributes:
        context: How many rows before the lags the filler is shown.
        isolates_groups: Whether the filler is known to fill each group from that group alone.
    """

    filler: Model
    context: int
    isolates_groups: bool
    scaler: Scaler
    lags: int
    networks: tuple[Perceptron, ...]
    notes: tuple[str, ...]

    def predict(self, lagged: Floats) -> Floats:
        """(case, column) next values from (case, lag, column) values, the oldest first."""
        scaled = self.scaler.apply(lagged)
        outputs = [network.predict(scaled[:, :, column]) for column, network in enumerate(self.networks)]
        return self.scaler.undo(np.column_stack(outputs))

    def one_step(self, panel: Panel, rows: Indices) -> Floats:
        """(case, column) forecasts of these rows, none the first of its group, each from a fill of its own past."""
        first = panel.offsets[panel.group_of_row[rows]]
        lagged = panel.values[_lag_rows(rows, first, self.lags)]
        if len(gappy := np.flatnonzero(np.isnan(lagged).any(axis=(1, 2)))):
            pasts = self._pasts(panel, first[gappy], rows[gappy], rows[gappy])
            # The pasts overlap, so a filler that learns across groups would find one's future in the next.
            ends = [0, pasts.rows] if self.isolates_groups else pasts.offsets
            filled = np.concatenate([_filled(self.filler, pasts.stretch(slice(*span))) for span in pairwise(ends)])
            lagged[gappy] = filled[_lag_rows(pasts.offsets[1:], pasts.offsets[:-1], self.lags)]
        return self.predict(lagged)

    def latest(self, panel: Panel, trailing: Indices) -> Floats:
        """(group, lag, column) filled values, up to the (group, column) trailing rows that are to be left out."""
        stop = panel.offsets[1:]
        pasts = self._pasts(panel, panel.offsets[:-1], stop - trailing.max(axis=1), stop)
        rows = _lag_rows(pasts.offsets[1:, None] - trailing, pasts.offsets[:-1, None], self.lags)
        return _filled(self.filler, pasts)[rows.mT, np.arange(panel.columns)]

    def _pasts(self, panel: Panel, first: Indices, origin: Indices, stop: Indices) -> Panel:
        """A group for each origin: the rows that its lags need, from ``first`` at the earliest, up to ``stop``."""
        start = np.maximum(origin - self.lags - self.context, first)
        offsets = np.append(0, np.cumsum(stop - start))
        rows = np.arange(offsets[-1]) + np.repeat(start - offsets[:-1], stop - start)
        return Panel(panel.values[rows], panel.times[rows], offsets, panel.calendar)


@dataclass(frozen=True, kw_only=True)
class PerceptronSettings:
    """What the networks can be told.

    Attributes:
        lags: How many past values a network reads. By default 12, or a quarter of a shorter series.
        hidden: The units of its hidden layer.
        penalty: The weight of its squared weights, beside the mean squared error of standardised values. By default
            1e-4, and more for a short or noisy series.
        iterations: The most iterations of L-BFGS.
        sample: Train on at most this many random observed values of a column.
    """

    lags: int | None = None
    hidden: int = 10
    penalty: float | None = None
    iterations: int = 500
    sample: int = 10_000

    def __post_init__(self) -> None:
        require_window(self, "lags")
        require_whole(self, "hidden", "iterations", "sample")
        if self.penalty is not None:
            require_between(self, "penalty", 0, 1)

    def train(self, method: Method, panel: Panel, rng: np.random.Generator) -> Member:
        """Fill the panel and train on it. Inputs may be filled values, but every target was really observed."""
        filler, scaler, lags = method.fit(panel, rng), Scaler.standard(panel.values), window_for(panel, self.lags)
        scaled, first = scaler.apply(_filled(filler, panel)), panel.offsets[panel.group_of_row]
        targets, rngs = panel.observed & (np.arange(panel.rows) - first >= lags)[:, None], rng.spawn(panel.columns)

        def network(column: int) -> Perceptron:
            rows = rngs[column].permutation(np.flatnonzero(targets[:, column]))[: self.sample]
            cases = scaled[_lag_rows(rows, first[rows], lags), column], scaled[rows, column]
            return Perceptron.trained(*cases, self.hidden, self.penalty, self.iterations, rngs[column])

        networks, notes = tuple(in_threads("Training", network, range(panel.columns))), filler.notes
        if lags < (self.lags or 0):
            notes += (f"The series is too short for {self.lags} lags, so {lags} were used.",)
        if targets.sum(axis=0).min() < _FEW_TARGETS:
            notes += (f"A network had fewer than {_FEW_TARGETS} values to learn from, so do not rely on its forecast.",)
        context = method.context if isinstance(method, SeriesMethod) else _USUAL_CONTEXT
        return Member(filler, context, isinstance(method, SeriesMethod), scaler, lags, networks, notes)


@dataclass(frozen=True)
class PerceptronEnsemble(ForecastModel):
    """The weighted sum of its members' forecasts (Eq. 2.5), which is fed back to them all for each further step.

    Attributes:
        weights: For the name of each member's filler, its weight in each column.
    """

    members: tuple[Member, ...]
    weights: dict[str, Floats]

    def forecast(self, panel: Panel, horizon: int) -> Floats:
        # A trailing gap is forecast too: fillers have only one side of it, and hold still or run off in a line.
        last_row = panel.offsets[1:] - 1
        last_seen = Neighbours.of(panel).before[last_row]
        trailing = np.where(last_seen < 0, 0, last_row[:, None] - last_seen)
        lagged = [member.latest(panel, trailing) for member in self.members]
        future = np.empty((len(last_row), horizon, panel.columns))
        for step in range(trailing.max() + horizon):
            parts = zip(self.weights.values(), self.members, lagged, strict=True)
            value = np.sum([weight * member.predict(values) for weight, member, values in parts], axis=0)
            lagged = [np.concatenate([values[:, 1:], value[:, None]], axis=1) for values in lagged]
            group, column = np.nonzero((trailing <= step) & (step < trailing + horizon))
            future[group, step - trailing[group, column], column] = value[group, column]
        return future


def _lag_rows(rows: Indices, first: Indices, lags: int) -> Indices:
    """The rows before each of these, on a new last axis. Its group's first row stands in for any before that."""
    return np.maximum(rows[..., None] + np.arange(-lags, 0), first[..., None])


def _filled(filler: Model, panel: Panel) -> Floats:
    observed = panel.observed
    return panel.values if observed.all() else np.where(observed, panel.values, filler.fill(panel))
