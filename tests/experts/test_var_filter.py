"""The filter against a dense Gaussian conditional, and against plain loops for its trailing and seasonal means."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from panels import linked_series, ragged_panels, scattered

from gapweave.core.panel import Panel
from gapweave.core.past import Past
from gapweave.experts.var.dynamics import Dynamics
from gapweave.experts.var.filter import Filter
from gapweave.experts.var.summaries import PastSummaries


def random_filter(summaries, columns, seed, size=0.25, reach=1e9):
    rng = np.random.default_rng(seed)

    def covariance(side):
        root = rng.standard_normal((side, side + 2))
        return root @ root.T / side

    coefficients, forcing = (
        size * rng.standard_normal((summaries.size, columns, columns)),
        rng.standard_normal((1, columns)),
    )
    dynamics = Dynamics(summaries, coefficients, forcing, covariance(columns), np.zeros(0))
    return Filter(dynamics, covariance(summaries.lags * columns), 0.0, np.full(columns, reach))


def filtered(model, panel):
    return model.advance(panel, Past.fresh(panel), np.ones((panel.rows, 1)))


def joint_distribution(model, rows):
    """The mean and covariance of all cells, from writing each row as a linear function of the start and the shocks."""
    dynamics, columns, start = model.dynamics, len(model.reach), len(model.opening)
    sources = np.eye(start + rows * columns).reshape(-1, columns, start + rows * columns)
    loadings, means = list(sources[: dynamics.summaries.lags]), [np.zeros(columns)] * dynamics.summaries.lags
    for shock in sources[dynamics.summaries.lags :]:
        taps = list(enumerate(dynamics.coefficients, 1))
        loadings.append(shock + sum(matrix.T @ loadings[-lag] for lag, matrix in taps))
        means.append(dynamics.forcing[0] + sum(means[-lag] @ matrix for lag, matrix in taps))
    noise = np.zeros((start + rows * columns,) * 2)
    noise[:start, :start], noise[start:, start:] = model.opening, np.kron(np.eye(rows), dynamics.covariance)
    loading = np.concatenate(loadings)[start:]
    return np.concatenate(means)[start:], loading @ noise @ loading.T


def conditional(mean, covariance, values, given):
    gain = np.linalg.solve(covariance[np.ix_(given, given)], covariance[given]).T
    return mean + gain @ (values[given] - mean[given]), np.diag(covariance - gain @ covariance[given])


@given(ragged_panels(), st.integers(1, 3))
def test_it_gives_the_exact_conditionals_of_a_model_with_lags(panel, lags):
    model = random_filter(PastSummaries(lags), panel.columns, seed=panel.rows)
    result = filtered(model, panel)
    for span in panel.spans():
        values = panel.values[span].ravel()
        joint, row_of = joint_distribution(model, span.stop - span.start), np.arange(len(values)) // panel.columns
        for row in range(span.stop - span.start):
            mean, variance = conditional(*joint, values, ~np.isnan(values) & (row_of <= row))
            predicted = conditional(*joint, values, ~np.isnan(values) & (row_of < row))[0]
            expected = np.stack([mean, variance, predicted])[:, row_of == row]
            np.testing.assert_allclose(result[:, span.start + row], expected, rtol=1e-6, atol=1e-7)


def test_once_the_start_is_forgotten_it_predicts_from_plain_trailing_and_seasonal_means():
    model, values = random_filter(PastSummaries(2, (4, 12), (5,)), 2, seed=0), linked_series(700, 2)
    fast, slow, season = (np.zeros_like(values) for _ in range(3))
    for row in range(5, len(values)):
        fast[row] = fast[row - 1] + (values[row - 1] - fast[row - 1]) / 4
        slow[row] = slow[row - 1] + (values[row - 1] - slow[row - 1]) / 12
        season[row] = 0.8 * season[row - 5] + 0.2 * (values[row - 5] - fast[row - 5])
    summaries = np.roll(values, 1, 0), np.roll(values, 2, 0), fast, slow, season, np.roll(season, 1, 0)
    expected = model.dynamics.forcing + sum(map(np.matmul, summaries, model.dynamics.coefficients))
    # Half-way times must not share a phase.
    panel = Panel.of_series(values, np.arange(len(values)) + 0.5)
    np.testing.assert_allclose(filtered(model, panel)[2, -50:], expected[-50:], atol=1e-8)


@pytest.mark.parametrize("summaries", [PastSummaries(2), PastSummaries(2, (4, 12), (5,))])
def test_explosive_dynamics_stay_within_reach(summaries):
    values = np.where(scattered((2000, 2)), np.nan, linked_series(2000, 2))
    values[100:] = np.nan
    model = random_filter(summaries, 2, seed=1, size=2.0, reach=3.0)
    mean = filtered(Filter(model.dynamics, model.opening, 1e-3, model.reach), Panel.of_series(values))[0]
    assert np.abs(mean).max() <= 3 + np.nanmax(np.abs(values))
