"""Faults to inject into one column of readings, of sizes from subtle to gross.

Each function changes the values in place. Sizes and lengths are drawn evenly on a logarithmic scale.
"""

import numpy as np

_ROWS_PER_SPIKE, _ROWS_PER_RUN, _MOST_RUNS = 200, 500, 10


def between(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def spikes(values, rng):
    """One reading in 200 is off by 3 to 30 standard deviations of the steps between readings."""
    rows = rng.choice(len(values), max(len(values) // _ROWS_PER_SPIKE, 2), replace=False)
    values[rows] += rng.choice([-1, 1], len(rows)) * between(rng, 3, 30, len(rows)) * np.nanstd(np.diff(values))


def runs(values, rng, shortest, longest):
    """Yield one run in each of up to ten equal parts of the record."""
    count = int(np.clip(len(values) // _ROWS_PER_RUN, 1, _MOST_RUNS))
    part = len(values) // count
    for first in part * np.arange(count):
        length = min(round(between(rng, shortest, longest)), part // 8)
        start = first + rng.integers(1, part - length - 1)
        yield slice(start, start + length)


def stuck(values, rng):
    """The last reading is repeated for 5 to 72 rows."""
    for rows in runs(values, rng, 5, 72):
        values[rows] = values[rows.start - 1]


def dropouts(values, rng):
    """Zero, or a rail above all readings, is written for 2 to 48 rows."""
    rail = np.nanmax(values) + np.nanstd(values)
    for rows in runs(values, rng, 2, 48):
        values[rows] = rng.choice([0, rail])


def interpolated(values, rng):
    """A straight line stands for 5 to 72 rows."""
    for rows in runs(values, rng, 5, 72):
        values[rows] = np.linspace(values[rows.start - 1], values[rows.stop], rows.stop - rows.start + 2)[1:-1]


def offset(values, rng, shape):
    length = round(len(values) * between(rng, 0.05, 0.2))
    start = rng.integers(len(values) - length)
    size = rng.choice([-1, 1]) * between(rng, 0.5, 4) * np.nanstd(values)
    values[start : start + length] += size * shape(length)


def step(values, rng):
    """A twentieth to a fifth of the record is off by 0.5 to 4 standard deviations of the readings."""
    offset(values, rng, np.ones)


def drift(values, rng):
    """The same offset builds up evenly, until the sensor is put right."""
    offset(values, rng, lambda length: np.arange(1, length + 1) / length)


FAULTS = {fault.__name__: fault for fault in (spikes, stuck, dropouts, interpolated, step, drift)}


def injected(table, column, fault, rng):
    """Return the table with a fault in one column, and a mask of the rows that it changed."""
    clean = table[column].to_numpy(dtype=float)
    values = clean.copy()
    FAULTS[fault](values, rng)
    values = np.where(np.isnan(values + clean), clean, values)
    faulty = table.copy()
    faulty[column] = values
    return faulty, np.abs(values - clean) > 0
