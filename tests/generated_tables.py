"""Tables of many shapes, scales and patterns of gaps, each made from one seed."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

SEASONS = {"h": 24, "D": 7, "MS": 12}


def _noise(rng, rows, memory):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.standard_normal(rows + 200))[200:]


def _wave(rng, rows, season):
    return np.sin(2 * np.pi * np.arange(rows) / season + rng.uniform(0, 7))


SHAPES = {
    "noise": lambda rng, rows, season: _noise(rng, rows, rng.choice([0, 0.5, 0.9, 0.99])),
    "walk": lambda rng, rows, season: rng.standard_normal(rows).cumsum(),
    "smooth": lambda rng, rows, season: _noise(rng, rows, 0.9).cumsum().cumsum(),
    "season": lambda rng, rows, season: _wave(rng, rows, season) + rng.choice([0.03, 0.5]) * _noise(rng, rows, 0.8),
    "profile": lambda rng, rows, season: np.resize(rng.random(season), rows) + 0.03 * _noise(rng, rows, 0.5),
    "trend": lambda rng, rows, season: (
        9 * np.arange(rows) / rows + _wave(rng, rows, season) + _noise(rng, rows, 0.5) / 3
    ),
    "growth": lambda rng, rows, season: np.exp(12 * np.arange(rows) / rows + 0.05 * _noise(rng, rows, 0.5)),
    "lognormal": lambda rng, rows, season: np.exp(rng.choice([0.5, 2]) * _noise(rng, rows, 0.95)),
    "steps": lambda rng, rows, season: (
        (rng.normal(0, 5, rows) * (rng.random(rows) < 0.02)).cumsum() + _noise(rng, rows, 0) / 9
    ),
    "rain": lambda rng, rows, season: np.maximum(_noise(rng, rows, 0.8) - 1, 0).round(1),
    "sun": lambda rng, rows, season: np.maximum(_wave(rng, rows, season), 0) * np.exp(0.3 * _noise(rng, rows, 0.9)),
    "spikes": lambda rng, rows, season: _noise(rng, rows, 0.9) + 0.2 * rng.standard_t(2, rows),
    "counts": lambda rng, rows, season: rng.poisson(np.exp(1 + _wave(rng, rows, season))).astype(float),
}


def _runs(rng, rows, longest, share):
    hidden = np.zeros(rows, bool)
    while hidden.mean() < share:
        start = rng.integers(rows)
        hidden[start : start + rng.integers(1, longest + 1)] = True
    return hidden


def _one_gap(rows, start, stop):
    return (np.arange(rows) >= start * rows) & (np.arange(rows) < stop * rows)


GAPS = {
    "points": lambda rng, rows: rng.random(rows) < rng.choice([0.1, 0.5]),
    "runs": lambda rng, rows: _runs(rng, rows, 8, 0.2),
    "outages": lambda rng, rows: _runs(rng, rows, rows // 6, 0.2),
    "one long gap": lambda rng, rows: _one_gap(rows, 0.1, rng.uniform(0.4, 0.7)),
    "ends": lambda rng, rows: ~_one_gap(rows, rng.choice([0, 0.1]), 0.85) | (rng.random(rows) < 0.05),
}


class GeneratedTable(NamedTuple):
    """True values, indexed by group and time, and the cells to hide."""

    truth: pd.DataFrame
    hidden: np.ndarray
    season: int
    description: str

    @property
    def gappy(self):
        return self.truth.mask(self.hidden)


def generated_table(seed):
    rng = np.random.default_rng(seed)
    step, gaps = rng.choice(list(SEASONS)), rng.choice(list(GAPS))
    groups, columns = rng.choice([1, 1, 1, 3, 12]), rng.choice([1, 1, 2, 3])
    rows = int(np.exp(rng.uniform(np.log(30), np.log(900 / np.sqrt(groups * columns)))))
    shapes, together = rng.choice(list(SHAPES), columns), rng.random() < 0.3
    units, levels = 10.0 ** rng.integers(-6, 7, columns), rng.choice([0, 0, 50], columns)
    sizes = 10.0 ** rng.uniform(0, rng.choice([0, 4]), groups)
    values = [
        size * units * (levels + np.column_stack([SHAPES[shape](rng, rows, SEASONS[step]) for shape in shapes]))
        for size in sizes
    ]
    hidden = [np.column_stack([GAPS[gaps](rng, rows) for _ in range(1 if together else columns)]) for _ in sizes]
    times = pd.date_range("1950-01-01", periods=rows, freq=step)
    truth = pd.DataFrame(np.vstack(values), pd.MultiIndex.from_product([range(groups), times]), [*"abc"][:columns])
    description = f"{groups} x {rows} rows every {step} of {', '.join(shapes)} at {levels}, with {gaps}"
    return GeneratedTable(truth, np.broadcast_to(np.vstack(hidden), truth.shape), SEASONS[step], description)
