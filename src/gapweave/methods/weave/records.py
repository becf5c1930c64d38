"""The default method for many short, sparse records, such as patients' stays.

Such a panel has no seasons and little dynamics to fit, but a great many examples of each column. So each column
gets its own network, which corrects linear interpolation from that column's other readings and the rest of the row.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gapweave.core import blocks
from gapweave.core.correlation import correlations
from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.practice import Practice, class_of_gap
from gapweave.core.threads import in_threads
from gapweave.methods.base import Model
from gapweave.methods.gaussian.warp import Warp
from gapweave.methods.weave.network import Network, Regimen, trusted_share
from gapweave.methods.weave.readings import Gaps, Readings, Rows

_FEWEST_GROUPS, _LONGEST_GROUP, _MOST_COLUMNS = 200, 200, 64
_FEWEST_CELLS = 400_000
_PIECE_CELLS = 8_000_000
_CELLS_AT_ONCE = 8192
_FEWEST_READINGS = 200
_PARTNERS = 5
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
    trust: float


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
        return cls(warp, models, practice=Practice.joined(practices) if practices else None)

    def fill(self, panel: Panel) -> Floats:
        filled = np.empty_like(panel.values)
        for own, wider in blocks.blocks(panel, _PIECE_CELLS // panel.columns, int(panel.sizes.max())):
            filled[own] = self._fill_piece(panel.stretch(wider))[own.start - wider.start : own.stop - wider.start]
        return filled

    def _fill_piece(self, panel: Panel) -> Floats:
        rows = Rows(self.warp.apply(panel))

        def fill_column(column: int) -> Floats:
            values, model = rows.by_column[column, 0].astype(float), self.columns[column]
            if model:
                readings = Readings(rows, column)
                missing = np.flatnonzero(np.isnan(panel.values[:, column]))
                for part in np.array_split(missing, len(missing) // _CELLS_AT_ONCE + 1):
                    values[part] += model.trust * model.network.predict(readings.around(part).cases(model.partners))
            return self.warp.undo(values, np.array(column))

        return np.stack(in_threads("Filling", fill_column, range(panel.columns)), axis=1)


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
    network = replace(network, gates=network.gates * size, gate_bias=network.gate_bias * size)
    correction = network.predict(cases[np.flatnonzero(held_out)])
    truth, line, column = truth[held_out], line[held_out], column[held_out]
    trust = trusted_share(correction, truth - line, importance[held_out])

    start = np.where(gaps.left < gaps.first, panel.offsets[group], readings.row.take(gaps.left, mode="clip") + 1)
    stop = np.where(gaps.right >= gaps.last, panel.offsets[group + 1], readings.row.take(gaps.right, mode="clip"))
    alone = (~np.isnan(panel.values[row[held_out]])).sum(axis=1) == 1
    errors = (warp.undo(fill, column) - warp.undo(truth, column) for fill in (line + trust * correction, line))
    return ColumnModel(partners, network, trust), Practice(
        column, class_of_gap((stop - start)[held_out], alone), *errors
    )
