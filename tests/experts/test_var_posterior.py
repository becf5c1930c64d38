"""The fast solvers against the whole joint Gaussian, written out densely."""

import numpy as np
from hypothesis import assume, given
from panels import ragged_panels

from gapweave.core.panel import Panel
from gapweave.experts.var.dynamics import Dynamics, estimate
from gapweave.experts.var.posterior import Posterior
from gapweave.experts.var.summaries import PastSummaries, SummaryOperator

RIDGE = 0.01


def random_dynamics(summaries, columns, seed):
    rng = np.random.default_rng(seed)
    mix = rng.standard_normal((columns, columns))
    coefficients = 0.3 * rng.standard_normal((summaries.size, columns, columns))
    return Dynamics(
        summaries, coefficients, rng.standard_normal((1, columns)), mix @ mix.T + np.eye(columns), np.ones(1)
    )


def dense_posterior(dynamics, operators, panel, weights):
    """The mean and the precision of the missing cells."""
    innovations = np.eye(panel.values.size) - sum(map(np.kron, operators, dynamics.coefficients.transpose(0, 2, 1)))
    metric = np.kron(np.diag(weights), np.linalg.inv(dynamics.covariance))
    missing = ~panel.observed.ravel()
    precision = innovations[:, missing].T @ metric @ innovations[:, missing] + RIDGE * np.eye(missing.sum())
    shortfall = np.tile(dynamics.forcing[0], panel.rows) - innovations @ np.nan_to_num(panel.values).ravel()
    return np.linalg.solve(precision, innovations[:, missing].T @ metric @ shortfall), precision


def lag_operators(panel, lags):
    same_group = panel.group_of_row[:, None] == panel.group_of_row
    return [np.eye(panel.rows, k=-lag) * same_group for lag in range(1, lags + 1)]


def posterior_of(panel):
    weights = np.random.default_rng(2).uniform(0.5, 2, panel.rows)
    return Posterior(
        random_dynamics(PastSummaries(2), panel.columns, 0), panel, np.ones((panel.rows, 1)), weights, RIDGE
    ), weights


@given(ragged_panels())
def test_the_banded_solve_is_the_conditional_mean(panel):
    assume(not panel.observed.all())
    posterior, weights = posterior_of(panel)
    mean, _ = dense_posterior(posterior.lagged, lag_operators(panel, 2), panel, weights)
    np.testing.assert_allclose(posterior.solve_lagged()[~panel.observed], mean, atol=1e-3)


@given(ragged_panels(longest=20))
def test_conjugate_gradients_reach_the_conditional_mean_with_long_memory(panel):
    assume(not panel.observed.all())
    posterior, weights = posterior_of(panel)
    full = random_dynamics(PastSummaries(2, spans=(3, 9), seasons=(4,)), panel.columns, 1)
    mean, precision = dense_posterior(
        full, SummaryOperator(full.summaries, panel).apply(np.eye(panel.rows)), panel, weights
    )
    excess = posterior.solve(full, posterior.solve_lagged(), steps=200)[~panel.observed] - mean
    assert excess @ precision @ excess < 0.1 * len(mean)


@given(ragged_panels(longest=20))
def test_summaries_look_only_at_the_past_of_their_own_group(panel):
    allowed = np.tril(panel.group_of_row[:, None] == panel.group_of_row, -1)
    for operator in SummaryOperator(PastSummaries(2, (3, 9), (4,)), panel).apply(np.eye(panel.rows)):
        assert not operator[~allowed].any()


def test_draws_have_the_posterior_covariance():
    panel = Panel.of_series(np.array([[1, 2], [np.nan, 1], [np.nan, np.nan], [0, 1], [1, 1.0]]))
    posterior, weights = posterior_of(panel)
    _, precision = dense_posterior(posterior.lagged, lag_operators(panel, 2), panel, weights)
    noise = np.random.default_rng(0).standard_normal((2000, 5, 2))
    draws = np.array([posterior.solve_lagged(each)[~panel.observed] for each in noise])
    np.testing.assert_allclose(np.cov(draws.T), np.linalg.inv(precision), atol=0.12)


def test_estimation_recovers_known_dynamics():
    rng = np.random.default_rng(0)
    coefficients, root = np.array([[0.7, 0.2], [-0.3, 0.5]]), np.array([[1, 0], [0.6, 0.5]])
    values = np.zeros((8000, 2))
    for row in range(1, 8000):
        values[row] = values[row - 1] @ coefficients + [0.5, 0] + root @ rng.standard_normal(2)
    inputs = np.column_stack([values[:-1], np.ones(7999), values[1:]])
    fitted = estimate(PastSummaries(1), inputs.T @ inputs, 7999, 2)
    np.testing.assert_allclose(fitted.coefficients[0], coefficients, atol=0.03)
    np.testing.assert_allclose(fitted.forcing[0], [0.5, 0], atol=0.05)
    np.testing.assert_allclose(fitted.covariance, root @ root.T, atol=0.04)
