"""Fitted on earlier rows, the causal models must do well on later ones."""

from functools import cache

import numpy as np
import pytest
from panels import linked_series, scattered
from scipy.signal import lfilter

from gapweave.core.calendar import Calendar
from gapweave.core.panel import Panel
from gapweave.methods.causal.locf import CausalLocf
from gapweave.methods.weave.causal import CausalGaussian, CausalWeave

ROWS = 1200
learners = pytest.mark.parametrize("method", [CausalGaussian(), CausalWeave()], ids=["gaussian", "weave"])


def fit(method, values, **fields):
    return method.fit(Panel(**(vars(Panel.of_series(values)) | fields)), np.random.default_rng(0))


def error(model, truth, hidden, **fields):
    panel = Panel(**(vars(Panel.of_series(truth).hiding(hidden)) | fields))
    return np.abs(model.fill(panel) - truth)[hidden].mean()


@cache
def linked(method):
    """Fitted with no gap in any column."""
    return fit(method, linked_series(ROWS, 4))


@learners
def test_gaps_of_kinds_never_seen_are_filled_from_the_other_columns(method):
    truth, long = linked_series(ROWS, 4, seed=1), np.zeros((ROWS, 4), bool)
    long[200:500, 0] = long[700:1000, 2] = True
    for hidden in (scattered(truth.shape), long):
        assert error(linked(method), truth, hidden) < 0.5 * error(linked(CausalLocf()), truth, hidden)


@learners
def test_a_record_peak_that_the_other_columns_show_comes_through(method):
    values = linked_series(200, 4, seed=1)
    values[150:] += np.minimum(np.arange(50), 15)[:, None] * 2.0
    truth, values[148:, 0] = values[168, 0], np.nan
    assert linked(method).fill(Panel.of_series(values))[168, 0] > 0.7 * truth


def test_weave_follows_a_relation_that_changes_after_the_fit():
    truth = linked_series(ROWS, 4, seed=1) * [-1, 1, 1, 1]
    hidden = np.zeros(truth.shape, bool)
    hidden[600:, 0] = np.arange(600) % 40 < 6
    errors = [error(linked(method), truth, hidden) for method in (CausalWeave(), CausalLocf(), CausalGaussian())]
    assert errors == sorted(errors)


def test_weave_learns_a_nonlinear_series():
    truth = np.full((4 * ROWS, 1), 0.3)
    for row in range(1, len(truth)):
        truth[row] = 3.9 * truth[row - 1] * (1 - truth[row - 1])
    (past, later), hidden = np.split(truth, 2), scattered((2 * ROWS, 1))
    gappy = np.where(hidden, np.nan, past)
    weave, gaussian = (error(fit(each, gappy), later, hidden) for each in (CausalWeave(), CausalGaussian()))
    assert weave < 0.5 * gaussian


@pytest.mark.parametrize("kind", [CausalGaussian, CausalWeave])
def test_means_keep_the_total_of_a_skewed_series(kind):
    truth = np.exp(np.random.default_rng(0).standard_normal((4 * ROWS, 1)))
    hidden = scattered(truth.shape, 0.4)
    gappy = np.where(hidden, np.nan, truth)
    fills = (fit(kind(of_mean=of_mean), gappy[:ROWS]).fill(Panel.of_series(gappy)) for of_mean in (False, True))
    median, mean = (fill[hidden].sum() / truth[hidden].sum() for fill in fills)
    assert median < 0.8
    assert mean == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("kind", [CausalGaussian, CausalWeave])
def test_means_of_rain_do_not_overrate_the_gaps_after_showers(kind):
    rng = np.random.default_rng(0)
    truth = 3 * np.maximum(lfilter([0.436], [1, -0.9], rng.normal(size=(30_000, 1)), axis=0) - 1.5, 0)
    hidden = np.repeat(rng.random((5000, 1)) < 0.3, 6, axis=0)
    gappy = np.where(hidden, np.nan, truth)
    means = fit(kind(of_mean=True), gappy).fill(Panel.of_series(gappy))[hidden]
    # The gaps are placed at random, so the readings give the mean to expect in them.
    assert means.mean() == pytest.approx(truth[~hidden].mean(), rel=0.2)
    # No worse than one constant for all.
    assert np.square(means - truth[hidden]).mean() < truth[hidden].var()


def test_a_wide_table_is_filled_cluster_by_cluster():
    truth = np.hstack([linked_series(500, 30, seed) for seed in (0, 1)])[:, np.random.default_rng(0).permutation(60)]
    model, hidden = fit(CausalGaussian(), truth[:400]), scattered((100, 60))
    assert len(model.ensemble.layout.clusters) == 2
    assert error(model, truth[400:], hidden) < 0.45 * error(fit(CausalLocf(), truth[:400]), truth[400:], hidden)


@learners
def test_new_groups_find_their_own_levels(method):
    groups = {"offsets": np.arange(0, ROWS + 1, 40), "times": np.tile(np.arange(40.0), ROWS // 40)}
    rng, hidden = np.random.default_rng(0), scattered((ROWS, 1), 0.3) & (groups["times"][:, None] > 8)
    old, new = (np.repeat(rng.normal(0, 10, (ROWS // 40, 1)), 40, 0) + rng.normal(0, 1, (ROWS, 1)) for _ in range(2))
    errors = [error(fit(each, old, **groups), new, hidden, **groups) for each in (method, CausalLocf())]
    assert errors[0] < 0.95 * errors[1]


def test_weave_goes_by_real_time_when_it_is_irregular():
    rng = np.random.default_rng(0)
    times = np.cumsum(rng.exponential(1, 2 * ROWS) + 0.01)
    truth = 3 * np.sin(2 * np.pi * times / 10)[:, None] + rng.normal(0, 0.3, (2 * ROWS, 1))
    model = fit(CausalWeave(), truth[:ROWS], times=times[:ROWS], calendar=Calendar((10.0,)))
    assert "irregular" in model.notes[0]
    assert error(model, truth[ROWS:], scattered((ROWS, 1)), times=times[ROWS:]) < 0.3


@learners
def test_noiseless_and_repeated_columns_do_not_break_the_filter(method):
    time = np.arange(2.0 * ROWS)
    wave, other = np.sin(time / 17), np.cos(time / 7)
    truth = np.column_stack([wave, wave, other, wave - 2 * other, time])
    hidden = scattered(truth.shape)
    model = fit(method, np.where(hidden, np.nan, truth)[:ROWS])
    hidden[1400:1900] = True
    errors = np.abs(model.fill(Panel.of_series(truth).hiding(hidden)) - truth) / truth.std(axis=0)
    assert errors.max() < 10
    assert errors[2000:][hidden[2000:]].mean() < 0.02
