"""The forecasters mlp and fi-gem."""

from dataclasses import astuple, dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime, minimize
from scipy.signal import lfilter

import gapweave as gw
from gapweave.core.gem import unconstrained_weights
from gapweave.core.panel import Panel
from gapweave.methods.base import Method, Model
from gapweave.methods.forecasters.fi_gem import CHAPTER_MEMBERS, FiGem
from gapweave.methods.forecasters.mlp import Mlp
from gapweave.methods.forecasters.perceptron import Perceptron
from gapweave.methods.thesis.spline import Spline


def generator():
    return np.random.default_rng(0)


def wave(rows, missing=0.0, noise=0.0):
    rng = generator()
    truth = 10 + 3 * np.sin(np.arange(rows) / 3)
    return truth, np.where(rng.random(rows) < missing, np.nan, truth + rng.normal(0, noise, rows))


def test_the_copied_weights_minimise_the_stated_loss():
    inputs = generator().normal(size=(60, 3))
    targets = np.sin(inputs).sum(axis=1) + 2
    network = Perceptron.trained(inputs, targets, 4, 0.01, 2000, generator())

    def loss(parameters):
        first, biases, second, (bias,) = np.split(parameters, [12, 16, 20])
        errors = Perceptron(first.reshape(3, 4), biases, second, bias).predict(inputs) - targets
        return np.mean(errors**2) + 0.01 * (first @ first + second @ second)

    assert np.abs(approx_fprime(np.concatenate(astuple(network), axis=None), loss)).max() < 1e-3


@pytest.mark.filterwarnings("error")
def test_reaching_the_iteration_limit_raises_no_warning():
    panel = Panel.of_series(generator().normal(size=(60, 3)))
    assert np.isfinite(Mlp(iterations=2).fit(panel, 1, generator()).forecast(panel, 1)).all()


def test_a_sinusoid_is_continued_through_each_groups_and_columns_trailing_gap():
    truth = np.column_stack([wave(412)[0], -2 * wave(412)[0]])
    long, short = truth[:400].copy(), truth[:50].copy()
    long[-15:, 0] = short[-4:, 1] = np.nan
    panel = Panel.joined([Panel.of_series(long), Panel.of_series(short)])
    future = Mlp().fit(panel, 12, generator()).forecast(panel, 12)
    np.testing.assert_allclose(future, [truth[400:], truth[50:62]], atol=0.1)


@pytest.mark.parametrize("rows", [150, 1000])
def test_on_a_noisy_autoregression_the_error_is_near_that_of_least_squares(rows):
    values = lfilter([1], [1, -1.2, 0.5], generator().normal(size=rows + 1000))
    (member,) = Mlp().fit(Panel.of_series(values[:rows]), 1, generator()).members
    ours = member.one_step(Panel.of_series(values), np.arange(rows, len(values)))[:, 0]
    lagged = np.column_stack([np.roll(values, 1), np.roll(values, 2)])
    peer = lagged[rows:] @ np.linalg.lstsq(lagged[2:rows], values[2:rows])[0]
    assert np.std(ours - values[rows:]) < 1.1 * np.std(peer - values[rows:])


class PeekingModel(Model):
    def fill(self, panel):
        return np.full(panel.values.shape, np.nansum(panel.values) / panel.rows)


@dataclass(frozen=True, kw_only=True)
class Peeking(Method):
    """Every fill depends on every value of every group."""

    def fit(self, panel, rng):
        return PeekingModel()


@pytest.mark.parametrize("filler", [*CHAPTER_MEMBERS, "ocsfcm", "wdc", "linear", Peeking()])
def test_a_one_step_forecast_is_blind_to_its_target_and_all_later_values(filler):
    values, rows = wave(200, missing=0.3, noise=0.3)[1], np.arange(150, 200)
    (member,) = Mlp(filler=filler, iterations=10).fit(Panel.of_series(values[:150]), 1, generator()).members
    changed = values + 50 * (np.arange(200) >= 170)
    usual, other = (member.one_step(Panel.of_series(series), rows)[:, 0] for series in (values, changed))
    np.testing.assert_allclose(usual[rows <= 170], other[rows <= 170], atol=1e-10)
    assert not np.allclose(usual, other)


def test_members_learn_nothing_from_the_rows_that_weigh_them():
    values, method = wave(200, missing=0.2, noise=0.3)[1], FiGem(members=["spline", "em-average"], iterations=20)
    changed = values + 2 * (np.arange(200) >= 160)
    usual, other = (method.fit(Panel.of_series(series), 1, generator()) for series in (values, changed))
    for one, twin in zip(usual.members, other.members, strict=True):
        np.testing.assert_array_equal(one.networks[0].hidden_weights, twin.networks[0].hidden_weights)
    assert usual.weights["spline"] != other.weights["spline"]


def test_the_ensemble_names_its_weights_and_forecasts_their_weighted_sum():
    values = wave(400, missing=0.2, noise=0.1)[1]
    values[399] = 10
    panel = Panel.of_series(np.append(values, np.nan))
    past = panel.stretch(slice(400))
    model = FiGem(members=["mean", Spline(), Spline(smooth=0.5)], iterations=60).fit(past, 1, generator())
    assert list(model.weights) == ["mean", "spline 1", "spline 2"]
    assert f"mean {model.weights['mean'][0]:.2f}" in model.notes[0]
    weights = np.concatenate(list(model.weights.values()))
    assert weights.sum() == pytest.approx(1)
    each = [member.one_step(panel, np.array([400])).item() for member in model.members]
    assert model.forecast(past, 1).item() == pytest.approx(weights @ each)


def test_the_chapters_ensemble_continues_a_gappy_wave():
    truth, values = wave(424, missing=0.2, noise=0.3)
    panel = Panel.of_series(values[:400])
    assert np.abs(FiGem().fit(panel, 24, generator()).forecast(panel, 24).ravel() - truth[400:]).mean() < 0.4


@pytest.mark.parametrize(
    ("products", "weights"),
    [
        ([[1, 0], [0, 4]], [0.8, 0.2]),
        ([[3, 3], [3, 3]], [0.5, 0.5]),
        ([[1, 2], [2, 4]], [2, -1]),
        ([[0, 0]] * 2, [0.5] * 2),
    ],
)
def test_known_weights(products, weights):
    assert unconstrained_weights(np.array(products), 1e-8) == pytest.approx(weights, abs=1e-6)


@given(st.integers(0, 10_000), st.booleans())
def test_the_weights_are_those_of_a_general_optimiser_and_count_bias(seed, non_negative):
    rng = np.random.default_rng(seed)
    errors = rng.normal(size=(50, 4)) + rng.normal(size=(50, 1)) * rng.normal(size=4) + rng.normal(size=4)

    def cost(weights):
        return np.square(errors @ weights).mean()

    limits = {
        "constraints": {"type": "eq", "fun": lambda a: a.sum() - 1},
        "bounds": [(0 if non_negative else None, None)] * 4,
    }
    ours = FiGem(ridge=1e-8, non_negative=non_negative).weigh(errors)
    assert ours == pytest.approx(minimize(cost, np.full(4, 0.25), tol=1e-12, **limits).x, abs=1e-4)
    assert cost(ours) <= min(map(cost, [*np.eye(4), np.full(4, 0.25)])) + 1e-7


def test_centred_weights_come_from_the_covariance_matrix_and_ignore_bias():
    errors = generator().normal(size=(50, 3)) * [1, 2, 3] + [5, 0, 0]
    inverse = np.linalg.inv(np.cov(errors.T))
    assert FiGem(centred=True, ridge=1e-8).weigh(errors) == pytest.approx(inverse.sum(axis=1) / inverse.sum())
    assert FiGem().weigh(errors)[0] < 0.2


def test_members_that_are_nearly_the_same_share_the_weight_by_default():
    rng = generator()
    errors = rng.normal(size=(100, 1)) + 1e-3 * rng.normal(size=(100, 4))
    assert np.abs(FiGem(ridge=1e-8).weigh(errors)).max() > 10
    assert FiGem().weigh(errors) == pytest.approx([0.25] * 4, abs=0.05)


def test_few_errors_give_no_negative_weights_and_none_give_equal_ones():
    assert FiGem(ridge=1e-8).weigh(np.array([[1.0, 2], [-1, -2]])) == pytest.approx([1, 0])
    assert FiGem().weigh(np.empty((0, 4))) == pytest.approx([0.25] * 4)


@pytest.mark.parametrize("settings", [{"members": []}, {"members": "spline"}, {"members": ["splin"]}, {"lags": 0}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(gw.OptionError, match=r"members|lags|spline"):
        FiGem(**settings)
