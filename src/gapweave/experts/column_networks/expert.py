"""Networks that correct linear interpolation from a column's other readings and the rest of the row.

Many short records, such as patients' stays, have no seasons and little dynamics to fit, but they hold a great many
examples of each column. Each column's network learns from all of those, by leaving out each reading in turn.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from gapweave.core import blocks
from gapweave.core.correlation import correlations
from gapweave.core.panel import Floats, Indices
from gapweave.core.practice import Practice, class_of_gap
from gapweave.core.threads import in_threads
from gapweave.ensemble.expert import StandaloneExpert, Training
from gapweave.ensemble.filling import FillQuery
from gapweave.ensemble.network import Network, best_shrinkage
from gapweave.ensemble.selection import trial_rows
from gapweave.ensemble.settings import NetworkSettings
from gapweave.experts.column_networks.inputs import CellsBetweenReadings, ColumnReadings, RowSummaries

_MOST_CELLS, _CELLS_AT_ONCE = 8_000_000, 3000
_FEWEST_READINGS = 200
# It is checked on one group in twelve, which must be enough to calibrate on.
_GROUPS_PER_HELD_OUT, _FEWEST_GROUPS = 12, 200
_PARTNERS = 5
# In standard deviations: as if nothing were known of the value.
_UNVALIDATED_SPREAD = 0.4
_NETWORK = NetworkSettings(
    sizes=(48, 32), largest_batch=512, most_cases=120_000, gate_rate=1e-2, hidden_rate=0.03, weight_decay=0.15
)
# A reading that is left out loses its neighbours too this often, so that long gaps and absent columns are learned.
_SHARE_IN_LONG_GAPS = 0.15


@dataclass(frozen=True)
class ColumnNetwork:
    """The network of one column.

    Attributes:
        partners: The columns whose movements it reads.
        size: The mean error of linear interpolation, which is the unit of its output.
        shrinkage: The share of its correction that is applied.
    """

    partners: Indices
    network: Network
    size: float
    shrinkage: float

    def predict(self, cells: CellsBetweenReadings) -> Floats:
        """(3, cell) the fills and their spreads."""
        predicted = self.size * self.network.predict(cells.inputs(self.partners))
        predicted[0] = cells.line + self.shrinkage * predicted[0]
        return predicted


@dataclass(frozen=True)
class ColumnNetworks(StandaloneExpert):
    """A column with too few readings to learn from has no network, and keeps linear interpolation."""

    name = "networks"

    networks: tuple[ColumnNetwork | None, ...]
    held_out: Practice | None = field(default=None, metadata={"saved": False})

    @classmethod
    def fit(cls, training: Training) -> Self | None:
        """Its advantage is that it learns from the whole table, so it is tried where the sample leaves rows out."""
        table = training.table
        has_short_groups = len(table.sizes) >= _FEWEST_GROUPS and np.median(table.sizes) <= blocks.LEAST_CONTEXT
        if not has_short_groups or table.rows <= training.panel.rows or len(training.columns) == 1:
            return None
        panel = training.layout.transform.apply(blocks.sample(table, cls.sample_size(training)))
        rows = RowSummaries(panel.with_values(panel.values[:, training.columns]))
        strength = np.abs(correlations(rows.by_column[:, 0, :: 1 + panel.rows // 50_000].T))
        partners = np.argsort(2 * np.eye(len(strength)) - strength)[:, : min(_PARTNERS, len(strength) - 1)]

        def fit_column(job: tuple[int, np.random.Generator]) -> tuple[ColumnNetwork, Practice] | None:
            return _fit_column(ColumnReadings(rows, job[0]), partners[job[0]], training, job[1])

        fitted = in_threads("Learning", fit_column, list(enumerate(training.rng.spawn(len(partners)))))
        practices = [practice for _, practice in filter(None, fitted)]
        networks = tuple(each and each[0] for each in fitted)
        return cls(networks, Practice.joined(practices)) if practices else None

    @classmethod
    def sample_size(cls, training: Training) -> int:
        return _MOST_CELLS // training.table.columns

    def practice(self, training: Training) -> Practice | None:
        return self.held_out

    def fill(self, query: FillQuery) -> None:
        rows, predicted = RowSummaries(query.panel), np.full((3, len(query.rows)), _UNVALIDATED_SPREAD)
        predicted[0] = query.estimates["linear"]
        for column, network in enumerate(self.networks):
            if network and len(cells := np.flatnonzero(query.columns == column)):
                readings = ColumnReadings(rows, column)
                for part in np.array_split(cells, len(cells) // _CELLS_AT_ONCE + 1):
                    predicted[:, part] = network.predict(readings.around(query.rows[part]))
        self.answer(query, predicted)


def _fit_column(
    readings: ColumnReadings, partners: Indices, training: Training, rng: np.random.Generator
) -> tuple[ColumnNetwork, Practice] | None:
    """Train on the readings, each left out in turn, and check on groups that were not trained on."""
    place = rng.permutation(len(readings.row))[: _NETWORK.most_cases]
    row, panel = readings.row[place], readings.rows.panel
    transform = training.layout.transform.of_columns(training.columns)
    group = readings.rows.group[row]
    # The rows of the trial must be new to it too.
    in_trial = row < trial_rows(training.settings.trial_cells, panel.columns)
    held_out = (np.unique(group, return_inverse=True)[1] % _GROUPS_PER_HELD_OUT == 1) | in_trial
    if len(row) < _FEWEST_READINGS or not 0 < held_out.mean() < 0.5:
        return None
    in_group = np.diff(readings.bounds)[group]
    skipped = (rng.random(len(row)) < _SHARE_IN_LONG_GAPS) * ((2 * in_group) ** rng.random((2, len(row)))).astype(int)
    cells = CellsBetweenReadings(readings, row, place - 1 - skipped[0], place + 1 + skipped[1])
    inputs, line = cells.inputs(partners), cells.line
    truth, column = readings.value[place], np.full(len(row), readings.column)
    importance = transform.importance(line, column)
    importance = np.minimum(importance / importance.mean(), 10).astype(np.float32)
    size = np.abs(truth - line).mean() + 1e-6
    network = Network.fit(inputs, (truth - line) / size, importance, np.flatnonzero(~held_out), 1, _NETWORK, rng)

    predicted = size * network.predict(inputs[np.flatnonzero(held_out)])
    truth, line, column = truth[held_out], line[held_out], column[held_out]
    shrinkage = best_shrinkage(predicted[0], truth - line, importance[held_out])
    predicted[0] = line + shrinkage * predicted[0]
    start = np.where(cells.left < cells.first, panel.offsets[group], readings.row.take(cells.left, mode="clip") + 1)
    stop = np.where(cells.right >= cells.last, panel.offsets[group + 1], readings.row.take(cells.right, mode="clip"))
    alone = (~np.isnan(panel.values[row[held_out]])).sum(axis=1) == 1
    raw = transform.inverse_with_spreads(predicted.astype(float), column)
    raw_truth, raw_line = (transform.inverse(each, column) for each in (truth, line))
    kind = class_of_gap((stop - start)[held_out], alone)
    practice = Practice(row[held_out], column, kind, raw_truth, raw[0], raw_line, raw[1:])
    return ColumnNetwork(partners, network, float(size), shrinkage), practice
