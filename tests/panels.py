"""Small panels for the tests of the numerics."""

import numpy as np
from hypothesis import strategies as st
from scipy.signal import lfilter

from gapweave.core.panel import Panel


@st.composite
def ragged_panels(draw, regular=True, longest=12):
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    sizes = draw(st.lists(st.integers(1, longest), min_size=1, max_size=3))
    values = rng.standard_normal((sum(sizes), draw(st.integers(1, 3))))
    values[rng.random(values.shape) < draw(st.sampled_from([0.1, 0.4, 0.8]))] = np.nan
    steps = [np.ones(size) if regular else rng.uniform(0.2, 3, size) for size in sizes]
    return Panel(values, np.concatenate([np.cumsum(each) for each in steps]), np.append(0, np.cumsum(sizes)))


def linked_series(rows, columns, seed=0):
    """Persistent columns that share most of their shocks."""
    rng = np.random.default_rng(seed)
    shocks = rng.standard_normal((rows, 1)) + 0.3 * rng.standard_normal((rows, columns))
    return lfilter([1], [1, -0.9], shocks, axis=0)


def scattered(shape, share=0.15, seed=1):
    return np.random.default_rng(seed).random(shape) < share


def error_of(method, truth, hidden, **panel_fields):
    """The mean absolute error of a method on the hidden cells."""
    complete = Panel.of_series(truth)
    gappy = Panel(**(vars(complete.hiding(hidden.reshape(complete.values.shape))) | panel_fields))
    fill = method.fit(gappy, np.random.default_rng(0)).fill(gappy)
    return np.abs(fill - complete.values)[~gappy.observed].mean()
