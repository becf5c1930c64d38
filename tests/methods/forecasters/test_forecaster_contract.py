"""What every registered forecaster promises."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gapweave as gw
from gapweave.methods.registry import FORECAST_METHODS

_ = np.nan
every_method = pytest.mark.parametrize("method", FORECAST_METHODS)


def waves(rows):
    noise = np.random.default_rng(0).normal(0, 0.05, (rows, 2))
    angle = 2 * np.pi * np.arange(rows) / 12
    return np.column_stack([5 + np.sin(angle), np.cos(angle)]) + noise


@every_method
def test_a_gappy_wave_is_continued_reproducibly_and_in_any_units(method):
    truth = waves(192)
    past = np.where(np.random.default_rng(1).random((180, 2)) < 0.15, _, truth[:180])
    past[-2:] = _
    before = past.copy()
    future = gw.forecast(past, 12, method)
    assert np.abs(future - truth[180:]).mean() < 0.2
    np.testing.assert_array_equal(past, before)
    np.testing.assert_allclose(gw.forecast(past * [1024, 1], 12, method), future * [1024, 1], rtol=1e-9)


@every_method
@pytest.mark.parametrize("values", [[1, 2, _, 4], [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, _, _, _], [1, 2]])
def test_forecast_despite_gaps(method, values):
    future = gw.forecast(np.array(values, dtype=float), 3, method)
    assert future.shape == (3,)
    assert ((future >= 0) & (future < 20)).all()


@every_method
def test_ragged_groups_keep_their_levels(method):
    frame = pd.DataFrame({"id": ["a"] * 60 + ["b"] * 3 + ["c"], "x": [*waves(60)[:, 0], 100, _, 101, 50]})
    future = gw.forecast(frame, 2, method, by="id")
    assert future["id"].tolist() == list("aabbcc")
    np.testing.assert_allclose(future["x"], [5, 5, 101, 101, 50, 50], atol=2)


@given(
    st.lists(st.one_of(st.just(_), st.integers(-50, 50)), min_size=2, max_size=80),
    st.integers(1, 2),
    st.integers(1, 40),
)
def test_any_small_table_gets_a_forecast_of_a_sane_size(cells, columns, horizon):
    past = np.array(cells[: len(cells) // columns * columns], dtype=float).reshape(-1, columns)
    future = gw.forecast(past, horizon, na="none")
    known = ~np.isnan(past).all(axis=0)
    assert (np.abs(future[:, known]) < 1000).all()
    assert np.isnan(future[:, ~known]).all()


@given(st.lists(st.one_of(st.just(_), st.floats(-9, 9)), max_size=20), st.integers(1, 6), st.integers(1, 9))
def test_seasonal_naive_agrees_with_a_loop(cells, season, horizon):
    past = np.array([1.0, 2.0, *cells])
    expected = []
    for row in range(len(past), len(past) + horizon):
        same_phase = [value for value in past[row % season :: season] if not np.isnan(value)]
        expected.append(same_phase[-1] if same_phase else past[~np.isnan(past)][-1])
    method = gw.methods.SeasonalNaive(season=season)
    assert gw.forecast(past, horizon, method, cumulative="none").tolist() == expected
