import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from panels import linked_series, ragged_panels, scattered
from scipy.optimize import minimize

from gapweave.core.calendar import Calendar
from gapweave.core.gem import gem_weights, least_absolute_weights
from gapweave.core.geometry import Runs
from gapweave.core.panel import Panel
from gapweave.core.practice import class_of_gap, practice_gaps
from gapweave.core.seasons import find_seasons

TIME = np.arange(3000)


def seasons_of(signal, calendar=()):
    values = linked_series(len(TIME), 3) / 4 + signal[:, None]
    return find_seasons(Panel.of_series(values, calendar=Calendar(calendar)).hiding(scattered(values.shape, 0.3)))


@pytest.mark.parametrize("period", [5, 24, 97])
def test_a_season_is_found_without_a_calendar(period):
    assert seasons_of(2 * np.sin(2 * np.pi * TIME / period))[0] == pytest.approx(period, rel=0.02)


def test_the_week_is_found_among_the_days():
    assert seasons_of(2 * np.sin(2 * np.pi * TIME / 24) * (0.2 + (TIME % 168 < 120))) == (24, 168)


def test_the_calendar_is_tried_and_not_assumed():
    assert seasons_of(0 * TIME, calendar=(24, 168)) == ()
    assert seasons_of(0.4 * np.sin(2 * np.pi * TIME / 24), calendar=(24, 168)) == (24,)


@given(ragged_panels(longest=60), st.integers(0, 99))
def test_practice_hides_only_observations_and_at_most_half_of_them(panel, seed):
    hidden = practice_gaps(panel, np.random.default_rng(seed), share=0.5)
    assert not (hidden & ~panel.observed).any()
    assert (hidden.sum(axis=0) <= panel.observed.sum(axis=0) / 2).all()


def test_practice_gaps_have_the_shape_of_the_real_ones():
    values = np.ones((20_000, 4))
    values[np.arange(20_000) % 1000 < 20] = np.nan
    panel = Panel.of_series(values)
    hidden = practice_gaps(panel, np.random.default_rng(0), share=0.1)
    assert hidden.mean() == pytest.approx(0.1, abs=0.02)
    outages = Runs.of(hidden.all(axis=1, keepdims=True), panel.offsets)
    assert outages.length[outages.length == 20].sum() * 4 > 0.6 * hidden.sum()


def test_complete_data_is_practised_on_a_ladder_of_lengths():
    panel = Panel.of_series(np.ones((20_000, 2)))
    lengths = Runs.of(practice_gaps(panel, np.random.default_rng(0)), panel.offsets).length
    assert {1, 2, 4, 8, 16, 32, 64} <= set(lengths.tolist())


def test_gap_classes_double_in_length():
    assert class_of_gap(np.array([1, 2, 3, 4, 5]), np.array([0, 0, 0, 1, 0], bool)).tolist() == [0, 2, 4, 5, 6]


@given(st.integers(0, 999), st.integers(1, 6))
def test_non_negative_gem_weights_match_a_general_optimiser(seed, members):
    rng = np.random.default_rng(seed)
    errors = rng.standard_normal((40, members)) * rng.uniform(0.2, 2, members) + rng.standard_normal((40, 1))
    products = errors.T @ errors / 40
    best = minimize(
        lambda a: a @ products @ a,
        np.full(members, 1 / members),
        bounds=[(0, 1)] * members,
        constraints={"type": "eq", "fun": lambda a: a.sum() - 1},
        tol=1e-12,
    )
    np.testing.assert_allclose(gem_weights(products), best.x, atol=1e-4)


def test_absolute_error_prefers_the_member_that_is_usually_right():
    errors = np.random.default_rng(0).standard_normal((1000, 2)) * [0.01, 1]
    errors[::100, 0] = 30
    assert least_absolute_weights(errors, np.ones(1000))[0] > 0.9
