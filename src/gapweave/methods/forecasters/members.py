"""The members of the thesis's ensemble, each a fill method with a network per column, and their combined forecast."""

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
from gapweave.methods.forecasters.perceptron import Perceptron, no_convergence_warning
from gapweave.methods.thesis.base import SeriesMethod
from gapweave.methods.thesis.lags import require_window, window_for

_USUAL_CONTEXT = 500
_FEW_TARGETS = 20


@dataclass(frozen=True)
class Member:
    """A fitted fill method, and the networks that forecast from the series as it fills them.

    Attributes:
        context: The number of rows before the lagged values that the fill method is given.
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
        """Predict the next (case, column) values from (case, lag, column) values, with the oldest lag first."""
        scaled = self.scaler.apply(lagged)
        outputs = [network.predict(scaled[:, :, column]) for column, network in enumerate(self.networks)]
        return self.scaler.undo(np.column_stack(outputs))

    def one_step(self, panel: Panel, rows: Indices) -> Floats:
        """Forecast each of these rows from the rows before it, filled without it. No row may be a group's first."""
        first = panel.offsets[panel.group_of_row[rows]]
        lagged = panel.values[_lag_rows(rows, first, self.lags)]
        if len(gappy := np.flatnonzero(np.isnan(lagged).any(axis=(1, 2)))):
            histories = self._histories(panel, first[gappy], rows[gappy], rows[gappy])
            # The histories overlap. A fill method that reads across groups would see one's future in the next.
            ends = [0, histories.rows] if self.isolates_groups else histories.offsets
            filled = np.concatenate([_filled(self.filler, histories.stretch(slice(*span))) for span in pairwise(ends)])
            lagged[gappy] = filled[_lag_rows(histories.offsets[1:], histories.offsets[:-1], self.lags)]
        return self.predict(lagged)

    def latest(self, panel: Panel, trailing: Indices) -> Floats:
        """Return the last (group, lag, column) filled values before each column's ``trailing`` missing rows."""
        stop = panel.offsets[1:]
        histories = self._histories(panel, panel.offsets[:-1], stop - trailing.max(axis=1), stop)
        rows = _lag_rows(histories.offsets[1:, None] - trailing, histories.offsets[:-1, None], self.lags)
        return _filled(self.filler, histories)[rows.mT, np.arange(panel.columns)]

    def _histories(self, panel: Panel, first: Indices, origin: Indices, stop: Indices) -> Panel:
        """Return a group per forecast origin, with the rows from ``first`` to ``stop`` that filling its lags needs."""
        start = np.maximum(origin - self.lags - self.context, first)
        offsets = np.append(0, np.cumsum(stop - start))
        rows = np.arange(offsets[-1]) + np.repeat(start - offsets[:-1], stop - start)
        return Panel(panel.values[rows], panel.times[rows], offsets, panel.calendar)


@dataclass(frozen=True, kw_only=True)
class PerceptronSettings:
    """The settings of the networks of ``Mlp`` and ``FiGem``. The docstring of ``Mlp`` describes each."""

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

        with no_convergence_warning():
            networks = tuple(in_threads("Training", network, range(panel.columns)))
        notes = filler.notes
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
        weights: Each member's weight in each column, by the name of its fill method.
    """

    members: tuple[Member, ...]
    weights: dict[str, Floats]

    def forecast(self, panel: Panel, horizon: int) -> Floats:
        # A gap at the end is forecast too, because a fill method sees only one side of it and extrapolates poorly.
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
    """Return the ``lags`` rows before each row, on a new last axis. Any before the group's start are its first row."""
    return np.maximum(rows[..., None] + np.arange(-lags, 0), first[..., None])


def _filled(filler: Model, panel: Panel) -> Floats:
    observed = panel.observed
    return panel.values if observed.all() else np.where(observed, panel.values, filler.fill(panel))
