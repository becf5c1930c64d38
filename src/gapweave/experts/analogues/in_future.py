"""Finding the moments that looked like an origin, and mixing what came after them."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gapweave.core.panel import Floats, Indices
from gapweave.core.seasons import harmonics
from gapweave.ensemble.forecasting import ForecastQuery

_DONORS = 20
_LIBRARY_CELLS, _SMALLEST_LIBRARY, _LARGEST_LIBRARY = 60_000, 1000, 10_000
_WEIGHT_OF_LEVEL = 2.0
_HANDICAP_OF_FILLS = 0.3
_RIDGE = 0.6
_STEPS_TO_FADE = 24
_QUERIES_AT_ONCE = 128
_FAR = 1e9


def analogue_paths(query: ForecastQuery) -> Floats:
    """Return the donors' futures as mixed to rebuild the origin's pattern, their middle, and their spread."""
    horizon, observed, columns = query.horizon, query.panel.observed, query.panel.columns
    rows = np.flatnonzero((query.back.room > 0) & (query.ahead.room >= 2 * horizon - 1))
    size = min(len(rows), np.clip(_LIBRARY_CELLS // columns, _SMALLEST_LIBRARY, _LARGEST_LIBRARY))
    paths = np.zeros((3, *query.future.shape, columns), np.float32)
    paths[:2] = query.last
    if size < _DONORS:
        return paths
    rows = rows[-(size - size % _DONORS) :]
    patterns, library = _patterns(query), _patterns(query.from_origins(rows))
    seen = np.cumsum(observed, axis=0)
    invented = np.maximum(1 - (seen[rows + horizon - 1] - seen[rows - 1]) / horizon, ~observed[rows - 1])
    # A donor must not hold the rows to forecast, in its future or in its latest past.
    barred = np.searchsorted(rows, query.origins[:, None] + np.array([1 - horizon, 2 * horizon]))
    fading = np.exp(-np.arange(horizon, dtype=np.float32) / _STEPS_TO_FADE)
    third = _DONORS // 3
    for column, values in enumerate(np.ascontiguousarray(query.guess.T)):
        nearest, distance = _nearest(patterns[column], library[column], invented[:, column], barred)
        last, usable = query.last[..., column, None], distance[..., None] < _FAR / 2
        futures = np.where(usable, sliding_window_view(values, horizon)[rows[nearest]], last)
        mix = _mix(library[column, nearest] - patterns[column, :, None], distance)
        shift = (last - values[rows[nearest] - 1, None]) * usable
        ranked = np.sort((futures + shift * fading).transpose(0, 2, 1), axis=2)
        middle = ranked[..., third:-third]
        paths[..., column] = (mix @ futures)[:, 0], middle.mean(axis=2), middle[..., -1] - middle[..., 0]
    return paths


def _patterns(query: ForecastQuery) -> Floats:
    """(column, origin, feature) the shape of the latest rows, their level, and the phase of the season."""
    window = query.window(max(2 * query.horizon, 24))
    level = window.mean(axis=1, keepdims=True)
    parts = [window - level, _WEIGHT_OF_LEVEL * level]
    for period in query.seasons[:1]:
        waves = harmonics(query.panel.times[query.origins], period, 1)
        parts.append(np.broadcast_to(waves[..., None], (*waves.shape, window.shape[2])))
    return np.ascontiguousarray(np.concatenate(parts, axis=1, dtype=np.float32).transpose(2, 0, 1))


def _nearest(patterns: Floats, library: Floats, invented: Floats, barred: Indices) -> tuple[Indices, Floats]:
    """The best match in each stretch of the library, so that no two are the same moment, and its squared distance."""
    handicap = (library**2).sum(axis=1) + _HANDICAP_OF_FILLS * library.var(axis=0).sum() * invented
    left = np.column_stack([-2 * patterns, np.ones(len(patterns), np.float32)])
    right = np.vstack([library.T, handicap.astype(np.float32)])
    nearest, distance = np.empty((len(patterns), _DONORS), int), np.empty((len(patterns), _DONORS), np.float32)
    stretch = len(library) // _DONORS
    for start in range(0, len(patterns), _QUERIES_AT_ONCE):
        part = slice(start, start + _QUERIES_AT_ONCE)
        scores = left[part] @ right
        for line, (first, stop) in zip(scores, barred[part].tolist(), strict=True):
            line[first:stop] = _FAR
        nearest[part] = scores.reshape(-1, _DONORS, stretch).argmin(axis=2) + stretch * np.arange(_DONORS)
        distance[part] = np.take_along_axis(scores, nearest[part], axis=1)
    return nearest, np.maximum(distance + (patterns**2).sum(axis=1, keepdims=True), 1e-4)


def _mix(misfit: Floats, distance: Floats) -> Floats:
    """(origin, 1, donor) weights summing to 1 under which the misfits cancel, as in locally linear embedding."""
    ridge = _RIDGE * distance**2 / distance.min(axis=1, keepdims=True)
    system = misfit @ misfit.transpose(0, 2, 1) + np.eye(_DONORS, dtype=np.float32) * ridge[:, None]
    mix = np.linalg.solve(system, np.ones((len(system), _DONORS, 1), np.float32)).transpose(0, 2, 1)
    return mix / mix.sum(axis=2, keepdims=True)
