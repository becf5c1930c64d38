import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gapweave.core.panel import Panel
from gapweave.methods.neural.windows import PADDING, Examples, window_rows
from gapweave.methods.rbf.widths import time_since_observed


@given(st.lists(st.integers(1, 40), min_size=1, max_size=6), st.integers(2, 12), st.integers(1, 12), st.booleans())
def test_windows_cover_every_row_and_stay_in_their_group(sizes, window, stride, shifted):
    offsets = np.append(0, np.cumsum(sizes))
    rows = window_rows(offsets, window, min(stride, window), np.random.default_rng(0) if shifted else None)
    group_of_row = np.repeat(np.arange(len(sizes)), sizes)
    assert set(rows[rows != PADDING]) == set(range(sum(sizes)))
    assert len(set(rows[0])) == rows.shape[1]
    for one in rows.T:
        real = one[one != PADDING]
        assert len(set(group_of_row[real])) == 1
        assert list(one[: len(real)]) == list(range(one[0], one[0] + min(window, sizes[group_of_row[one[0]]])))


def test_plain_windows_are_consecutive_with_one_more_at_the_end():
    assert list(window_rows(np.array([0, 10]), 4, 4)[0]) == [0, 4, 6]


def test_time_gaps_in_both_directions():
    panel = Panel.of_series(np.array([1, np.nan, np.nan, 1, 1]), 1e9 + np.array([0, 2, 3, 7, 8]))
    forward, backward = Examples.of(panel).batch(np.arange(5)[:, None]).time_gaps[:, :, 0, 0]
    assert list(forward) == [0, 2, 3, 7, 1]
    assert list(backward) == [0, 1, 4, 5, 7]


@given(st.integers(0, 1000))
def test_time_gaps_agree_with_those_of_a_whole_series(seed):
    rng = np.random.default_rng(seed)
    panel = Panel.of_series(np.where(rng.random((15, 3)) < 0.6, np.nan, 1.0), np.cumsum(rng.uniform(0.1, 5, 15)))
    gaps = Examples.of(panel).batch(np.arange(15)[:, None]).time_gaps
    np.testing.assert_allclose(gaps[0, :, 0], time_since_observed(panel), atol=1e-4)


def test_padding_is_missing_and_never_another_groups_rows():
    panel = Panel.joined([Panel.of_series(np.array([1.0, 2.0])), Panel.of_series(np.array([3.0, 4.0, 5.0, 6.0]))])
    batch = Examples(panel, panel.values, curve=panel.values).batch(window_rows(panel.offsets, 4, 4))
    np.testing.assert_array_equal(batch.values[:, 0, 0], [1, 2, np.nan, np.nan])
    np.testing.assert_array_equal(batch.targets, batch.values)
    assert list(batch.curve[:, 0, 0]) == [1, 2, 0, 0]
    assert list(batch.times[:, 0]) == [0, 1, 2, 3]
