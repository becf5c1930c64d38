"""Hide known values, and require the fill to beat a baseline on data that suits each part of the method."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from panels import error_of, linked_series, scattered

import gapweave as gw
from gapweave.core import interpolation
from gapweave.core.panel import Panel
from gapweave.methods import Gaussian, Linear, Weave

both = pytest.mark.parametrize("method", [Weave(), Gaussian()], ids=["weave", "gaussian"])


@both
@pytest.mark.parametrize(("rows", "columns"), [(600, 3), (80, 70)])
def test_linked_columns_inform_each_other(method, rows, columns):
    truth = linked_series(rows, columns)
    hidden = scattered(truth.shape)
    assert error_of(method, truth, hidden) < 0.55 * error_of(Linear(), truth, hidden)


@both
def test_nine_tenths_missing(method):
    truth = linked_series(1200, 5)
    hidden = scattered(truth.shape, 0.9)
    assert error_of(method, truth, hidden) < error_of(Linear(), truth, hidden)


def test_a_long_gap_after_explosive_growth_stays_bounded():
    values = np.append(1.2 ** np.arange(40.0) + np.sin(np.arange(40)), np.full(2000, np.nan))
    assert np.abs(gw.fill(values, method="gaussian", cumulative="none")).max() < 1e4 * np.nanmax(values)


def test_filling_in_blocks_agrees_with_filling_at_once():
    truth = linked_series(6000, 2)
    gappy = Panel.of_series(truth).hiding(scattered(truth.shape))
    model = Gaussian().fit(gappy, np.random.default_rng(0))
    in_blocks = replace(model, layout=replace(model.layout, piece_rows=1600))
    np.testing.assert_allclose(in_blocks.fill(gappy), model.fill(gappy), atol=0.1)


def test_a_chaotic_series_is_filled_far_better_than_by_a_linear_model():
    truth = np.full(3000, 0.3)
    for row in range(2, 3000):
        truth[row] = 1 - 1.4 * truth[row - 1] ** 2 + 0.3 * truth[row - 2]
    hidden = scattered(truth.shape, 0.1)
    assert error_of(Weave(), truth, hidden) < 0.4 * error_of(Gaussian(), truth, hidden)


def test_the_corrector_learns_a_nonlinear_relation():
    x = linked_series(2500, 1)[:, 0] + np.random.default_rng(3).standard_normal(2500)
    truth = np.column_stack([x, np.abs(x) - 2])
    hidden = scattered(truth.shape) & [False, True]
    gappy = Panel.of_series(truth).hiding(hidden)
    model = Weave().fit(gappy, np.random.default_rng(0))
    error = np.abs(model.fill(gappy) - truth)[hidden].mean()
    assert model.ensemble.stacker.corrector.shrinkage > 0.5
    assert error < 0.6 * error_of(Gaussian(), truth, hidden)


def test_irregular_times_use_distances_and_other_columns():
    times = np.cumsum(np.random.default_rng(0).exponential(1, 500))
    truth = np.column_stack([np.sin(times / 2), np.cos(times / 3), np.sin(times / 2) + np.cos(times / 3)])
    hidden = scattered(truth.shape)
    assert error_of(Weave(), truth, hidden, times=times) < 0.4 * error_of(Linear(), truth, hidden, times=times)


def test_many_sparse_records_are_pooled():
    rng = np.random.default_rng(0)
    groups, rows = 4200, 24
    level = np.repeat(rng.normal(0, 3, (groups, 1)), rows, axis=0)
    truth = level + rng.standard_normal((groups * rows, 1)) + 0.1 * rng.standard_normal((groups * rows, 4))
    hidden = scattered(truth.shape, 0.6)
    layout = {"times": np.tile(np.arange(rows, dtype=float), groups), "offsets": np.arange(groups + 1) * rows}
    gappy = Panel(np.where(hidden, np.nan, truth), **layout)
    model = Weave(experts=["column-networks"]).fit(gappy, rng)
    assert list(model.ensemble.experts[0]) == ["column-networks"]
    practice = model.calibration.practice
    np.testing.assert_allclose(practice.truth, truth[practice.row, practice.column], atol=1e-3)
    assert np.abs(model.fill(gappy) - truth)[hidden].mean() < 0.45 * error_of(Linear(), truth, hidden, **layout)


@pytest.mark.parametrize("method", ["weave", "gaussian", "linear"])
def test_the_expected_error_is_near_the_true_one(method):
    truth = linked_series(1500, 3)
    hidden = scattered(truth.shape)
    result = gw.reconstruct(np.where(hidden, np.nan, truth), method=method)
    assert result.expected_mae == pytest.approx(np.abs(result.data - truth)[hidden].mean(), rel=0.25)
    assert result.linear_mae == pytest.approx(error_of(Linear(), truth, hidden), rel=0.25)


@pytest.mark.parametrize("method", ["weave", "gaussian"])
def test_too_little_data_gets_straight_lines_and_a_note(method):
    result = gw.reconstruct(np.array([1, 4, np.nan, 2, 5.5]), method=method)
    assert result.data[2] == 3
    assert any("too little data" in note for note in result.notes)


@pytest.mark.parametrize("rows", [8, 24, 60])
def test_a_fitted_model_fills_tables_shorter_than_its_season(rows):
    model, truth = fitted_to_long_season()
    hidden = scattered(truth.shape, seed=2)
    short = Panel(
        np.where(hidden, np.nan, truth), np.arange(len(truth), dtype=float), np.arange(0, len(truth) + 1, rows)
    )
    ours, line = (np.abs(fill - truth)[hidden].mean() for fill in (model.fill(short), interpolation.linear(short)))
    assert ours < 1.05 * line


@cache
def fitted_to_long_season():
    truth = linked_series(4800, 1) + 6 * np.sin(np.arange(4800)[:, None] * 2 * np.pi / 48) ** 3
    model = Weave().fit(Panel.of_series(truth).hiding(scattered(truth.shape)), np.random.default_rng(0))
    assert model.ensemble.layout.seasons
    assert model.ensemble.stacker.corrector.networks
    return model, linked_series(4800, 1, seed=3) + 6 * np.sin(np.arange(4800)[:, None] * 2 * np.pi / 48) ** 3
