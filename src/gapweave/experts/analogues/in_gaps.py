"""Finding the stretches that look like a gap's surroundings, and mixing what they hold in its place."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gapweave.core.geometry import Runs
from gapweave.core.panel import Floats, Indices, Mask, Panel

_DONORS = 36
_LEAST_CONTEXT = 12
_RIDGE = 0.1
# A guessed cell of the context counts this much, and the first pass takes only donors that are this far observed.
_WORTH_OF_A_GUESS, _LEAST_SHARE_SEEN = 3e-4, 0.75
_FIRST_RIDGE = 0.3
_WINDOWS = (8, 24, 64, 128)
_MOST_CANDIDATES = 8000
_GAPS_AT_ONCE = 48
_CANDIDATES_IN_A_SET = 16


def analogue_fills(panel: Panel, guess: Floats, wanted: Mask, passes: int = 1) -> tuple[Floats, Floats]:
    """The fill of each gap that holds wanted cells, and how far its donors were from matching.

    Donors have gaps too. Each pass but the last fills all of those, so that the next has more and truer donors.
    """
    for number in range(passes - 1):
        guess = _search(panel, guess, ~panel.observed, refined=number > 0)[0]
    return _search(panel, guess, wanted, refined=passes > 1)


def _search(panel: Panel, guess: Floats, wanted: Mask, refined: bool) -> tuple[Floats, Floats]:
    filled, mismatch = guess.copy(), np.ones_like(guess)
    observed = panel.observed
    gaps = Runs.of(~observed, panel.offsets)
    before = np.concatenate([np.zeros((1, panel.columns), int), np.cumsum(wanted, axis=0)])
    asked = before[gaps.stop, gaps.column] > before[gaps.start, gaps.column]
    window = np.searchsorted(_WINDOWS, gaps.length)
    for column in range(panel.columns):
        for place, longest in enumerate(_WINDOWS):
            chosen = asked & (gaps.column == column) & (window == place)
            if chosen.any() and panel.rows >= 4 * (longest + _DONORS):
                library = _Library(guess[:, column], observed[:, column], longest, refined)
                starts, lengths = gaps.start[chosen], gaps.length[chosen]
                for part in np.array_split(np.arange(len(starts)), -(-len(starts) // _GAPS_AT_ONCE)):
                    rows, values, distance = library.complete(starts[part], lengths[part])
                    filled[rows, column], mismatch[rows, column] = values, distance
    return filled, mismatch


class _Library:
    """Every window of one column that could hold a gap of ``longest`` rows, with context on both sides."""

    def __init__(self, values: Floats, observed: Mask, longest: int, refined: bool) -> None:
        self.ridge = _RIDGE if refined else _FIRST_RIDGE
        self.context = _LEAST_CONTEXT + longest // 4
        pad, size = (self.context, self.context + longest), 2 * self.context + longest
        self.windows = sliding_window_view(np.pad(values.astype(np.float32), pad, mode="edge"), size)
        self.seen = sliding_window_view(np.pad(observed, pad), size)
        count = np.pad(observed, (1, longest)).cumsum()
        share: Floats = (count[longest:] - count[:-longest])[: len(values)] / longest
        self.starts = np.flatnonzero(share >= (0 if refined else min(_LEAST_SHARE_SEEN, float(np.median(share)))))
        self.penalty = (2 - share[self.starts]).astype(np.float32)
        self.donors = self.windows[self.starts]
        self.squares = self.donors**2

    def complete(self, starts: Indices, lengths: Indices) -> tuple[Indices, Floats, Floats]:
        """The rows of the gaps, their values, and the distance to each gap's nearest donor."""
        position = np.arange(self.windows.shape[1]) - self.context
        outside = np.maximum(np.maximum(-position, position - lengths[:, None] + 1), 0)
        weights = (np.where(self.seen[starts], 1, _WORTH_OF_A_GUESS) * np.exp(-4 * outside / self.context)).astype(
            np.float32
        )
        weights /= weights.sum(axis=1, keepdims=True)
        level = (weights * self.windows[starts]).sum(axis=1, keepdims=True)
        query = self.windows[starts]
        middle = np.searchsorted(self.starts, starts[len(starts) // 2])
        low = max(min(middle - _MOST_CANDIDATES // 2, len(self.starts) - _MOST_CANDIDATES), 0)
        nearby = slice(low, low + _MOST_CANDIDATES)
        donors = self.donors[nearby]
        # The weighted squared distance, expanded so that two matrix products give it for all pairs.
        distance = weights @ self.squares[nearby].T
        distance -= (2 * weights * query) @ donors.T
        distance += (weights * query**2).sum(axis=1, keepdims=True)
        distance *= self.penalty[nearby]
        first, last = (np.searchsorted(self.starts[nearby], edge) for edge in (starts - lengths + 1, starts + lengths))
        for row, overlapping in enumerate(map(slice, first, last)):
            distance[row, overlapping] = 1e9
        nearest = _least(distance)
        distance = np.maximum(np.take_along_axis(distance, nearest, axis=1), 1e-6).astype(float)
        shapes = donors[nearest]
        shapes -= shapes @ weights[..., None]

        # The mix of donors that best rebuilds the context, as in locally linear embedding.
        misfit = ((shapes - (query - level)[:, None]) * np.sqrt(weights)[:, None]).astype(float)
        ridge = self.ridge * distance**2 / distance.min(axis=1, keepdims=True)
        system = misfit @ misfit.transpose(0, 2, 1) + np.eye(_DONORS) * ridge[:, None]
        mix = np.linalg.solve(system, np.ones((len(starts), _DONORS, 1)))
        estimate = (mix * shapes).sum(axis=1) / mix.sum(axis=1) + level
        gap, place = np.nonzero(outside == 0)
        return starts[gap] + position[place], estimate[gap, place], np.sqrt(distance.min(axis=1))[gap]


def _least(distance: Floats) -> Indices:
    """Find the places of each row's least distances. They all lie in the sets of places whose minima are least."""
    sets = distance.shape[1] // _CANDIDATES_IN_A_SET
    if sets <= 2 * _DONORS:
        return np.argpartition(distance, _DONORS, axis=1)[:, :_DONORS]
    whole, rows = sets * _CANDIDATES_IN_A_SET, len(distance)
    minima = distance[:, :whole].reshape(rows, -1, sets).min(axis=1)
    best = np.argpartition(minima, _DONORS, axis=1)[:, :_DONORS, None] + sets * np.arange(_CANDIDATES_IN_A_SET)
    places = np.hstack([best.reshape(rows, -1), np.tile(np.arange(whole, distance.shape[1]), (rows, 1))])
    order = np.argpartition(np.take_along_axis(distance, places, axis=1), _DONORS, axis=1)[:, :_DONORS]
    return np.take_along_axis(places, order, axis=1)
