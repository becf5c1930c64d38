"""Each shortcut for a long table or a single row gives what the long way gives."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gapweave.core.panel import down_columns
from gapweave.core.past import Past
from gapweave.core.stream import Stream
from gapweave.tables import codes


@pytest.mark.parametrize("shape", [(5, 3), (5000, 1), (5001, 7), (9, 3000)])
def test_columns_are_reduced_as_numpy_reduces_them(shape):
    values = np.random.default_rng(0).normal(size=shape)
    values[values > 1] = np.nan
    for operation, cells in [(np.fmin, values), (np.add, np.isnan(values)), (np.logical_or, values < -3.5)]:
        np.testing.assert_array_equal(down_columns(operation, cells), operation.reduce(cells))


@given(
    st.integers(0, 1000),
    st.sampled_from([0, 5, 50, 990, -95]),
    st.lists(st.sampled_from([-9999, -99, -9, -1, 0, 12, 60, 88, 999]), max_size=2),
)
def test_no_code_is_overlooked_in_a_sample(seed, level, planted):
    rng = np.random.default_rng(seed)
    values = rng.normal(level, 1, 3000).round(2)
    for code in planted:
        values[rng.choice(len(values), rng.choice([1, 2, 12]))] = code
    expected = codes._outliers(*np.unique(values, return_counts=True))
    assert [each.value for each in codes.examine(values)] == [each.value for each in expected]


@pytest.mark.parametrize("running", [Past.latest, Past.total, Past.fading, lambda *given: Past.latest(*given, True)])
def test_running_values_are_the_same_one_step_at_a_time(running):
    values = np.random.default_rng(0).normal(size=(2, 9, 3))
    if running not in (Past.total, Past.fading):
        values[values > 0] = np.nan
    slots, stream = np.array([2, 0]), Stream()
    at_once = running(Past(np.array([0, 9, 18]), Stream(), slots), "name", values.reshape(18, 3))
    by_step = [running(Past(np.arange(3), stream, slots), "name", values[:, step]) for step in range(9)]
    np.testing.assert_allclose(np.stack(by_step, axis=1).reshape(18, 3), at_once)
