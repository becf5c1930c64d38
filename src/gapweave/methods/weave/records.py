"""The default method for many short, sparse records, such as patients' stays.

Such a panel has no seasons and little dynamics to fit, but a great many examples of each column. So each column
gets its own network, which corrects linear interpolation from that column's other readings and the rest of the row.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from gapweave.core import blocks
from gapweave.core.calibration import Calibration
from gapweave.core.correlation import correlations
from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.practice import Practice, class_of_gap
from gapweave.core.threads import in_threads
from gapweave.methods.base import Assessment, Model
from gapweave.methods.gaussian.warp import Warp
from gapweave.methods.weave.network import Network, Regimen, trusted_share
from gapweave.methods.weave.readings import Gaps, Readings, Rows

_FEWEST_GROUPS, _LONGEST_GROUP, _MOST_COLUMNS = 200, 200, 64
_FEWEST_CELLS = 400_000
_PIECE_CELLS = 8_000_000
_CELLS_AT_ONCE = 8192
_FEWEST_READINGS = 200
_PARTNERS = 5
# In standard deviations: as if nothing were known of the value.
_UNPRACTISED_SPREAD = 0.4
_REGIMEN = Regimen(
    sizes=(48, 32), largest_batch=512, most_cases=120_000, most_epochs=8, gate_rate=1e-2, weight_decay=0.15
)
# Practice readings lose their neighbours too this often, so that long gaps and absent columns are learned.
_SHARE_IN_LONG_GAPS = 0.15


def are_sparse_records(panel: Panel) -> bool:
    many_and_short = len(panel.sizes) >= _FEWEST_GROUPS and np.median(panel.sizes) <= _LONGEST_GROUP
    large = panel.values.size >= _FEWEST_CELLS
    return bool(many_and_short and large and 1 < panel.columns <= _MOST_COLUMNS and panel.observed.mean() < 0.5)


@dataclass(frozen=True)
class ColumnModel:
    partners: Indices
    network: Network
    size: float
    trust: float

    def assess(self, gaps: Gaps) -> Floats:
        """(3, cell) warped fills and their spreads."""
        assessed = self.size * self.network.predict(gaps.cases(self.partners))
        assessed[0] = gaps.line + self.trust * assessed[0]
        return assessed


@dataclass(frozen=True)
class RecordsModel(Model):
    """A column with too few readings to learn from has no model, and keeps linear interpolation."""

    warp: Warp
    columns: tuple[ColumnModel | None, ...]

    @classmethod
    def fit(cls, panel: Panel, rng: np.random.Generator) -> Self:
        sample = blocks.sample(panel, _PIECE_CELLS // panel.columns)
        warp = Warp.fit(sample)
        rows = Rows(warp.apply(sample))
        strength = np.abs(correlations(rows.by_column[:, 0, :: 1 + sample.rows // 50_000].T)) - 2 * np.eye(
            panel.columns
        )
        partners = np.argsort(-strength)[:, : min(_PARTNERS, panel.columns - 1)]
        generators = rng.spawn(panel.columns)
        fitted = in_threads(
            "Learning", lambda d: _fit_column(Readings(rows, d), partners[d], warp, generators[d]), range(panel.columns)
        )
        practices = [practice for _, practice in filter(None, fitted)]
        models = tuple(each and each[0] for each in fitted)
        calibration = Calibration.fit(Practice.joined(practices), panel.columns) if practices else None
        return cls(warp, models, calibration=calibration)

    def fill(self, panel: Panel) -> Floats:
        return self.assess(panel).values

    def assess(self, panel: Panel) -> Assessment:
        whole = np.empty((3, panel.columns, panel.rows))
        for block in blocks.blocks(panel, _PIECE_CELLS // panel.columns, int(panel.sizes.max())):
            piece = panel.stretch(block.wider)
            fill_column = partial(self._fill_column, piece, Rows(self.warp.apply(piece)), block, whole)
            in_threads("Filling", fill_column, range(panel.columns))
        return Assessment(whole[0].T, whole[1:].transpose(0, 2, 1))

    def _fill_column(self, piece: Panel, rows: Rows, block: blocks.Block, whole: Floats, column: int) -> None:
        assessed = np.full((3, piece.rows), _UNPRACTISED_SPREAD)
        assessed[0] = rows.by_column[column, 0]
        if model := self.columns[column]:
            readings, missing = Readings(rows, column), np.flatnonzero(np.isnan(piece.values[:, column]))
            for part in np.array_split(missing, len(missing) // _CELLS_AT_ONCE + 1):
                assessed[:, part] = model.assess(readings.around(part))
        whole[:, column, block.rows] = self.warp.undo_assessed(assessed[:, block.inner], np.array(column))


def _fit_column(
    readings: Readings, partners: Indices, warp: Warp, rng: np.random.Generator
) -> tuple[ColumnModel, Practice] | None:
    """Practise on the readings, each left out in turn, and check on groups that were not trained on."""
    if len(readings.row) < _FEWEST_READINGS:
        return None
    place = rng.permutation(len(readings.row))[: _REGIMEN.most_cases]
    row, panel = readings.row[place], readings.rows.panel
    group = readings.rows.group[row]
    in_group = np.diff(readings.bounds)[group]
    skipped = (rng.random(len(row)) < _SHARE_IN_LONG_GAPS) * ((2 * in_group) ** rng.random((2, len(row)))).astype(int)
    gaps = Gaps(readings, row, place - 1 - skipped[0], place + 1 + skipped[1])
    cases, line = gaps.cases(partners), gaps.line
    truth, column = readings.value[place], np.full(len(row), readings.column)
    importance = warp.slope(line, column)
    importance = np.minimum(importance / importance.mean(), 10).astype(np.float32)
    held_out = np.unique(group, return_inverse=True)[1] % 12 == 1
    size = np.abs(truth - line).mean() + 1e-6
    network = Network.fit(cases, (truth - line) / size, importance, np.flatnonzero(~held_out), 1, _REGIMEN, rng)
    assessed = size * network.predict(cases[np.flatnonzero(held_out)])
    truth, line, column = truth[held_out], line[held_out], column[held_out]
    trust = trusted_share(assessed[0], truth - line, importance[held_out])
    assessed[0] = line + trust * assessed[0]

    start = np.where(gaps.left < gaps.first, panel.offsets[group], readings.row.take(gaps.left, mode="clip") + 1)
    stop = np.where(gaps.right >= gaps.last, panel.offsets[group + 1], readings.row.take(gaps.right, mode="clip"))
    alone = (~np.isnan(panel.values[row[held_out]])).sum(axis=1) == 1
    raw, kind = warp.undo_assessed(assessed.astype(float), column), class_of_gap((stop - start)[held_out], alone)
    practice = Practice(row[held_out], column, kind, warp.undo(truth, column), raw[0], warp.undo(line, column), raw[1:])
    return ColumnModel(partners, network, float(size), trust), practice
