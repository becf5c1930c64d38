"""The forward-backward algorithm against a list of all paths."""

from itertools import product

import numpy as np

from gapweave.core.states.lattice import Lattice


def test_probabilities_and_draws_agree_with_all_paths():
    rng = np.random.default_rng(0)
    transitions, initial = rng.dirichlet(np.ones(3), 3), rng.dirichlet(np.ones(3), 3)
    lattice = Lattice(transitions, np.array([0, 2, 6]), initial, rng.random((7, 3)), 2 * rng.random(7))
    draws = np.array([lattice.drawn(rng) for _ in range(2000)])
    for first, cells in zip(initial, np.split(np.arange(7), [2, 6]), strict=True):
        paths = np.array(list(product(range(3), repeat=len(cells) + 1)))
        before, states = paths[:, :-1], paths[:, 1:]
        odds = np.where(before != states, lattice.change_odds[cells], 1)
        weights = first[paths[:, 0]] * (transitions[before, states] * odds * lattice.emission[cells, states]).prod(1)
        assert np.isclose(lattice.filtered[1][cells].prod(), weights.sum())
        assert np.allclose(lattice.smoothed[cells], np.average(np.eye(3)[states], 0, weights))
        assert np.allclose(lattice.change_probabilities()[cells], np.average(before != states, 0, weights))
        ends = [np.eye(9)[3 * each[:, 0] + each[:, -1]] for each in (draws[:, cells], states)]
        assert np.allclose(ends[0].mean(axis=0), np.average(ends[1], 0, weights), atol=0.04)
