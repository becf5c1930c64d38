from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from panels import ragged_panels

from gapweave.core import blocks, interpolation
from gapweave.core.filters import Direction, local_mean
from gapweave.core.geometry import Neighbours, gap_lengths
from gapweave.core.lapack import factor_band, solve_band
from gapweave.core.panel import Panel


@given(ragged_panels())
def test_gap_lengths_match_a_loop(panel):
    for rows in panel.spans():
        for seen, lengths in zip(panel.observed[rows].T, gap_lengths(panel)[rows].T, strict=True):
            runs = [(observed, len(list(run))) for observed, run in groupby(seen)]
            assert lengths.tolist() == [0 if observed else size for observed, size in runs for _ in range(size)]


@given(ragged_panels(regular=False))
def test_linear_interpolation_matches_numpy_within_each_group(panel):
    filled = interpolation.linear(panel, default=7.0)
    for rows in panel.spans():
        for values, fill in zip(panel.values[rows].T, filled[rows].T, strict=True):
            seen, times = ~np.isnan(values), panel.times[rows]
            np.testing.assert_allclose(fill, np.interp(times, times[seen], values[seen]) if seen.any() else 7.0)


def test_the_local_cubic_recovers_a_parabola_on_irregular_times():
    times = np.array([0, 1.5, 2, 3.7, 4, 6, 6.5])
    panel = Panel.of_series(np.where([0, 0, 1, 1, 1, 0, 0], np.nan, times**2), times)
    row, column = np.nonzero(~panel.observed)
    fill = interpolation.linear(panel)[row, column] + interpolation.curvature(panel, Neighbours.of(panel), row, column)
    np.testing.assert_allclose(fill, times[row] ** 2)


def test_the_bridge_is_the_conditional_mean_of_a_first_order_process():
    values = 0.8 ** np.arange(30.0)
    values[10:14] = np.nan
    panel = Panel.of_series(values)
    filled = interpolation.Bridge(panel, Neighbours.of(panel)).complete(np.zeros((30, 1)))[:, 0]
    # Each cell of such a mean is the same multiple, below a half, of the sum of its two neighbours.
    ratios = filled[10:14] / (filled[9:13] + filled[11:15])
    np.testing.assert_allclose(ratios, ratios[0])
    assert 0.45 < ratios[0] < 0.5


@given(ragged_panels(regular=False, longest=8))
def test_the_local_mean_is_a_kernel_in_real_time(panel):
    same_group = panel.group_of_row[:, None] == panel.group_of_row
    kernel = 0.9 ** np.abs(panel.times[:, None] - panel.times) * same_group
    expected = (kernel @ np.nan_to_num(panel.values) + 0.1 * 2) / (kernel @ panel.observed + 0.1)
    np.testing.assert_allclose(local_mean(panel, 0.9, prior=2.0, prior_weight=0.1), expected, atol=1e-5)


@given(ragged_panels(longest=40), st.integers(1, 5))
def test_looking_ahead_is_the_transpose_of_looking_back(panel, stride):
    back, ahead = (way.sum_beyond(np.eye(panel.rows), 0.6, stride) for way in Direction.both(panel))
    np.testing.assert_allclose(ahead, back.T)
    assert not np.triu(back).any()


@given(ragged_panels(longest=40), st.integers(1, 30), st.integers(0, 10))
def test_blocks_cover_every_row_once(panel, rows, context):
    cuts = blocks.blocks(panel, rows, context)
    assert [row for own, _ in cuts for row in range(own.start, own.stop)] == list(range(panel.rows))
    assert all(wider.start <= own.start and own.stop <= wider.stop for own, wider in cuts)


def test_a_sample_is_bounded_and_holds_a_column_seen_only_briefly():
    values = np.ones((10_000, 2))
    values[:, 1] = np.nan
    values[2000:2040, 1] = 1
    sample = blocks.sample(Panel.of_series(values), 400)
    assert sample.rows <= 510
    assert sample.observed[:, 1].sum() == 40


def test_the_band_solver_matches_a_dense_one():
    rng = np.random.default_rng(0)
    band = rng.random((20, 4)) + np.array([8, 0, 0, 0])
    upper = sum(np.diag(band[: 20 - k, k], k) for k in range(4))
    right = rng.random(20)
    factor_band(band)
    np.testing.assert_allclose(solve_band(band, right), np.linalg.solve(upper + np.triu(upper, 1).T, right))
    with pytest.raises(np.linalg.LinAlgError):
        factor_band(-np.ones((3, 1)))
