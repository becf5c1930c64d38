from dataclasses import replace

import numpy as np
import pytest
from panels import linked_series, scattered

from gapweave.core.panel import Panel
from gapweave.core.power import PowerTransform
from gapweave.ensemble.layout import Layout
from gapweave.ensemble.network import Network, NetworkInputs, best_shrinkage
from gapweave.ensemble.settings import NetworkSettings
from gapweave.experts.analogues.in_gaps import analogue_fills
from gapweave.experts.autoregression import autoregressive_fill
from gapweave.experts.local_regression import locally_explained
from gapweave.experts.similar_seasons import similar_seasons


def test_the_networks_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    network = Network(*(0.4 * rng.standard_normal(shape) for shape in [(3, 5), (5, 4), (2, 5), (4,), (4, 4), (4,)]))
    cases = NetworkInputs(rng.standard_normal((30, 3)), rng.standard_normal((30, 2)), rng.integers(2, size=30))
    target, importance = network.predict(cases)[0] + rng.normal(0, 0.15, 30), rng.random(30)

    # The spreads learn the errors as they are, and do not pull on the correction.
    sides = np.maximum([[1], [-1]] * (network.predict(cases)[0] - target), 0)

    def loss(network):
        correction, *spreads = network.predict(cases)
        error, root = np.abs(correction - target), np.sqrt(spreads)
        tweedie = (2 * root + 2 * sides / root).sum(axis=0)
        return np.mean(importance * (np.where(error < 0.1, error**2 / 0.2, error - 0.05) + tweedie))

    for (name, part), gradient in zip(vars(network).items(), network.gradients(cases, target, importance), strict=True):
        step = 1e-6 * rng.standard_normal(part.shape)
        change = loss(replace(network, **{name: part + step})) - loss(replace(network, **{name: part - step}))
        assert change / 2 == pytest.approx((gradient * step).sum(), rel=1e-4)


def test_the_network_learns_which_candidate_to_take():
    rng = np.random.default_rng(0)
    inputs, candidates = rng.standard_normal((2, 6000, 2), dtype=np.float32)
    target = np.where(inputs[:, 0] > 0, candidates[:, 0], candidates[:, 1])
    cases = NetworkInputs(inputs, candidates, np.zeros(6000, int))
    settings = NetworkSettings(sizes=(16, 8), largest_batch=128, gate_rate=1e-2, hidden_rate=0.03, weight_decay=0.1)
    network = Network.fit(cases, target, np.ones_like(target), np.arange(5000), 1, settings, rng)
    assert np.abs(network.predict(cases)[0] - target)[5000:].mean() < 0.1


def test_a_correction_is_trusted_as_far_as_it_helps():
    target, noise = np.random.default_rng(0).standard_normal((2, 5000))
    assert [best_shrinkage(each, target, np.ones(5000)) for each in (target, 2 * target, 3 * noise)] == [1, 0.5, 0]


def test_analogues_recover_a_repeated_shape_on_a_trend():
    truth = np.tile(np.random.default_rng(0).standard_normal(17), 30) + np.arange(510) / 200
    panel = Panel.of_series(np.where((np.arange(510) >= 250) & (np.arange(510) < 256), np.nan, truth))
    filled, _ = analogue_fills(panel, np.nan_to_num(panel.values), ~panel.observed)
    np.testing.assert_allclose(filled[:, 0], truth, atol=0.02)


def test_similar_seasons_tell_two_kinds_of_day_apart():
    busy = np.repeat(np.random.default_rng(0).random(60) < 0.5, 24)
    truth = np.sin(2 * np.pi * np.arange(1440) / 24)[:, None] * np.where(busy, 2, -1)[:, None] * [1, 1]
    hidden = np.zeros(truth.shape, bool)
    hidden[724:740, 0] = True
    panel = Panel.of_series(truth).hiding(hidden)
    typical, _ = similar_seasons(panel, np.nan_to_num(panel.values), (24.0,), 1 - np.eye(2))
    np.testing.assert_allclose(typical[hidden], truth[hidden], atol=0.1)


def test_local_regression_follows_a_relation_that_changes():
    x = np.random.default_rng(0).standard_normal(3000)
    values = np.column_stack([x, np.where(np.arange(3000) < 1500, x, -x)])
    error = np.abs(locally_explained(values, values) - values)
    assert max(error[:1000].mean(), error[2000:].mean()) < 0.2


def test_the_transform_takes_roots_of_multiplicative_columns_only_and_undoes_them():
    level = linked_series(2000, 2)
    values = np.column_stack([np.exp(level[:, 0] / 2), np.random.default_rng(1).standard_normal(2000)])
    transform = PowerTransform.fit(Panel.of_series(values))
    assert transform.power[0] < 1
    assert transform.power[1] == 1
    np.testing.assert_allclose(transform.inverse(transform.apply(Panel.of_series(values)).values, np.arange(2)), values)
    np.testing.assert_allclose(transform.inverse(transform.forward(100 * values), np.arange(2)), 100 * values)
    far = transform.inverse(np.array([20.0, 30, 40]), np.zeros(3, int))
    assert far[1] == pytest.approx(far.mean())


def test_wide_data_is_cut_into_clusters_of_related_columns():
    order = np.random.default_rng(0).permutation(80)
    values = np.hstack([linked_series(300, 40, seed) for seed in (0, 1)])[:, order]
    layout, _ = Layout.fit(Panel.of_series(values).hiding(scattered(values.shape)))
    assert sorted(sorted(order[cluster]) for cluster in layout.clusters) == [list(range(40)), list(range(40, 80))]


def test_the_autoregression_continues_each_columns_own_waves_through_a_gap():
    time = np.arange(800)[:, None]
    truth = np.sin(time / [5, 9]) + 0.5 * np.cos(time / [2.3, 3.1])
    hidden = np.zeros(truth.shape, bool)
    hidden[300:312], hidden[500:503, 0] = True, True
    panel = Panel.of_series(truth + np.random.default_rng(0).normal(0, 1e-5, truth.shape)).hiding(hidden)
    np.testing.assert_allclose(autoregressive_fill(panel, np.nan_to_num(panel.values))[0], truth, atol=0.03)


def test_repeated_analogues_beat_one_pass_on_a_chaotic_series():
    truth = [0.3]
    for _ in range(3000):
        truth.append(3.7 * truth[-1] * (1 - truth[-1]))
    truth = np.array(truth)[:, None] * 5
    panel = Panel.of_series(truth).hiding(scattered(truth.shape))
    guess = np.nan_to_num(panel.values, nan=truth.mean())
    once, thrice = (
        np.abs(analogue_fills(panel, guess, ~panel.observed, passes)[0] - truth).mean() for passes in (1, 3)
    )
    assert thrice < 0.7 * once
