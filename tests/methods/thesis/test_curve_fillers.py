"""The spline and the principal curve."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline, make_smoothing_spline

from gapweave.core.panel import Panel
from gapweave.methods.thesis import segments
from gapweave.methods.thesis.k_segments import KSegments
from gapweave.methods.thesis.spline import Spline

seeds = st.integers(0, 10_000)


def fill(method, values, times=None):
    panel = Panel.of_series(np.array(values), times)
    return method.fit(panel, np.random.default_rng(0)).fill(panel)[:, 0]


def scattered(seed, rows=60):
    """Irregular times, and a walk that lacks its two first and last values among others."""
    rng = np.random.default_rng(seed)
    values = np.cumsum(rng.normal(size=rows))
    values[rng.random(rows) < 0.3] = values[:2] = values[-2:] = np.nan
    return np.cumsum(rng.uniform(0.2, 2, rows)), values, ~np.isnan(values)


def test_the_spline_gives_the_known_values():
    assert fill(Spline(), [0, 1, 0, np.nan, 2, 1, np.nan, 3])[[3, 6]] == pytest.approx([0.98276586, 1.44235524])


@given(seeds, st.sampled_from([0.01, 0.5, 0.99, 1]))
def test_the_spline_is_scipys_inside_and_its_tangent_outside(seed, smooth):
    times, values, known = scattered(seed)
    if smooth == 1:
        oracle = CubicSpline(times[known], values[known], bc_type="natural")
    else:
        oracle = make_smoothing_spline(times[known], values[known], lam=(1 - smooth) / smooth)
    inside = times.clip(times[known][0], times[known][-1])
    expected = oracle(inside) + oracle(inside, 1) * (times - inside)
    np.testing.assert_allclose(fill(Spline(smooth=smooth), values, times)[~known], expected[~known], atol=1e-7)


def test_the_stiffest_spline_is_the_least_squares_line():
    times, values, known = scattered(1)
    line = np.polyval(np.polyfit(times[known], values[known], 1), times)
    np.testing.assert_allclose(fill(Spline(smooth=0), values, times)[~known], line[~known])


@pytest.mark.parametrize("method", [Spline(), Spline(smooth=0), KSegments()])
def test_two_points_give_a_line_one_a_constant_and_none_the_mean(method):
    groups = [np.nan, np.nan], [1, np.nan, 3], [np.nan, 8, np.nan], [np.nan]
    panel = Panel.joined([Panel.of_series(np.array(group)) for group in groups])
    assert method.fit(panel, np.random.default_rng(0)).fill(panel)[:, 0] == pytest.approx([4, 4, 1, 2, 3, 8, 8, 8, 4])


def test_times_that_nearly_coincide_leave_the_spline_sound():
    times, values, known = scattered(2)
    first, second = np.flatnonzero(known[1:] & known[:-1])[5] + np.arange(2)
    near, nearer = times.copy(), times.copy()
    near[second], nearer[second] = times[first] + 1e-3, times[first] + 1e-11
    np.testing.assert_allclose(fill(Spline(), values, nearer), fill(Spline(), values, near), atol=0.05)


def cloud(seed):
    times, values, known = scattered(seed)
    return np.column_stack([times[known], 2 * values[known]])


def distances_to(points, ends):
    start, along = ends[:, :2], ends[:, 2:] - ends[:, :2]
    share = (((points[:, None] - start) * along).sum(axis=2) / (along**2).sum(axis=1)).clip(0, 1)
    return ((points[:, None] - start - share[..., None] * along) ** 2).sum(axis=2).min(axis=1)


@given(seeds)
def test_one_segment_is_the_first_principal_axis(seed):
    points, segment = cloud(seed), np.empty(4)
    segments.fit_segment(points, np.arange(len(points)), segment)
    mean = points.mean(axis=0)
    _, size, axes = np.linalg.svd(points - mean)
    reach = 1.5 * size[0] / np.sqrt(len(points)) * axes[0] * np.sign(axes[0, 0])
    np.testing.assert_allclose(segment, [*(mean - reach), *(mean + reach)], atol=1e-9)


@given(seeds)
def test_gains_match_a_double_loop_and_distances_never_rise(seed):
    points = cloud(seed)
    ends, owner, distances = np.empty((8, 4)), np.zeros(len(points), dtype=int), np.empty(len(points))
    won, total = np.arange(len(points)), np.inf
    for count in range(1, 9):
        segments.fit_segment(points, won, ends[count - 1])
        inserted = distances_to(points, ends[:count]).sum()
        segments.settle(points, ends[:count], owner, distances)
        np.testing.assert_allclose(distances, distances_to(points, ends[:count]), atol=1e-9)
        assert distances.sum() <= inserted + 1e-9 <= total + 2e-9
        total = distances.sum()
        saved = np.maximum(distances - ((points[:, None] - points) ** 2).sum(axis=2), 0)
        expected = saved.sum(axis=1) * ((saved > 0).sum(axis=1) >= 3)
        np.testing.assert_allclose(segments.gains(points, distances), expected, atol=1e-9)
        if not expected.any():
            break
        won = np.flatnonzero(saved[expected.argmax()])


@pytest.mark.parametrize("rows", [20, 257, 258, 1500])
def test_the_principal_curve_recovers_a_straight_line_across_its_blocks(rows):
    line = 3 - 0.7 * np.arange(rows)
    values = line.copy()
    values[1:-1:5] = values[rows // 2 : rows // 2 + 4] = np.nan
    np.testing.assert_allclose(fill(KSegments(), values), line, atol=1e-8)
