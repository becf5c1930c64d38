"""The lag matrix, the selections, and the three methods that complete such a matrix."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.stats import multivariate_normal
from sklearn.datasets import load_iris

from gapweave.core.panel import Panel
from gapweave.methods.thesis import ocsfcm, regem
from gapweave.methods.thesis.em import EmAverage, Normal
from gapweave.methods.thesis.lags import Lags, average_selection, random_selection
from gapweave.methods.thesis.ocsfcm import Ocsfcm, membership_weights
from gapweave.methods.thesis.regem import RegemAverage, Regressions

seeds = st.integers(0, 10_000)


def generator():
    return np.random.default_rng(0)


def correlated(seed, rows=40, missing=0.25):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(rows, 1)) + 0.6 * rng.normal(size=(rows, 4)) + np.arange(4)
    return np.where(rng.random(matrix.shape) < missing, np.nan, matrix)


def test_the_lag_matrix_stays_within_groups_and_pads_short_ones():
    series = Panel.joined([Panel.of_series(np.array(group)) for group in ([1, 2, 3, 4], [5, 6], [7, 8, 9])])
    expected = [[1, 2, 3], [2, 3, 4], [5, 6, np.nan], [7, 8, 9]]
    np.testing.assert_array_equal(Lags.of(series, 3).matrix(series.values), expected)


@given(st.integers(2, 30), st.integers(2, 12))
def test_embedding_then_selecting_returns_the_series(rows, window):
    series = Panel.of_series(generator().normal(size=rows))
    lags = Lags.of(series, window)
    real = lags.places() >= 0
    cells = lags.places()[real], lags.matrix(series.values)[real], rows
    np.testing.assert_allclose(average_selection(*cells), series.values[:, 0])
    np.testing.assert_array_equal(random_selection(*cells, generator()), series.values[:, 0])


def test_random_selections_are_single_estimates_whose_mean_is_the_average_selection():
    rng, places, estimates = generator(), np.array([0, 1, 1, 2, 2, 2]), np.array([5.0, 0, 1, 0, 1, 5])
    drawn = np.array([random_selection(places, estimates, 3, rng) for _ in range(3000)])
    assert set(drawn[:, 2]) == {0, 1, 5}
    assert drawn.mean(axis=0) == pytest.approx([5, 0.5, 2], abs=0.12)


@given(seeds)
def test_the_e_step_is_the_textbook_conditioning(seed):
    matrix, covariance = correlated(seed, missing=0.5), np.cov(correlated(seed, missing=0).T)
    mean, expected, unexplained = np.arange(4.0), matrix.copy(), np.zeros((4, 4))
    for row in expected:
        m, o = np.isnan(row), ~np.isnan(row)
        slopes = np.linalg.solve(covariance[np.ix_(o, o)], covariance[np.ix_(o, m)])
        row[m] = mean[m] + (row[o] - mean[o]) @ slopes
        unexplained[np.ix_(m, m)] += covariance[np.ix_(m, m)] - covariance[np.ix_(m, o)] @ slopes
    for ours, oracle in zip(Normal(mean, covariance).condition(matrix), (expected, unexplained), strict=True):
        np.testing.assert_allclose(ours, oracle, atol=1e-9)


def test_em_never_lowers_the_likelihood():
    matrix, normal, scores = correlated(1), Normal(np.zeros(4), np.eye(4)), []
    for _ in range(8):
        normal = normal.improved(matrix, 0)
        parts = ((row[o], normal.mean[o], normal.covariance[np.ix_(o, o)]) for row in matrix if (o := row == row).any())
        scores.append(sum(multivariate_normal.logpdf(*part) for part in parts))
    assert (np.diff(scores) > 0).all()


def test_em_on_complete_data_gives_the_sample_moments():
    matrix = correlated(2, missing=0)
    normal = Normal(np.zeros(4), np.eye(4)).improved(matrix, 0)
    np.testing.assert_allclose(normal.mean, matrix.mean(axis=0))
    np.testing.assert_allclose(normal.covariance, np.cov(matrix.T, bias=True))


@pytest.mark.parametrize(("start", "variance", "covariance"), [(0.3, 8 / 3, 4 / 3), (0, 5 / 2, 0)])
def test_murrays_example(start, variance, covariance):
    halves = [[2, np.nan], [-2, np.nan], [np.nan, 2], [np.nan, -2]]
    matrix = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1], *halves, *halves])
    normal = Normal(np.zeros(2), np.array([[1, start], [start, 1.0]]))
    for _ in range(300 if start else 40):
        normal = normal.improved(matrix, 0)
    np.testing.assert_allclose(normal.covariance, [[variance, covariance], [covariance, variance]], atol=1e-6)


def test_drawn_cells_have_the_conditional_law():
    normal, rows = Normal(np.arange(4.0), np.cov(correlated(3, missing=0).T)), 20_000
    matrix = np.tile([np.nan, 2, np.nan, np.nan], (rows, 1))
    (means, unexplained), drawn = normal.condition(matrix), normal.condition(matrix, generator())[0]
    np.testing.assert_allclose(drawn.mean(axis=0), means[0], atol=0.03)
    np.testing.assert_allclose(np.cov(drawn.T), unexplained / rows, atol=0.03)


def test_drawn_laws_have_the_posteriors_moments():
    matrix, rng = correlated(4, rows=20, missing=0), generator()
    drawn = [Normal(np.zeros(4), np.eye(4)).augmented(matrix, 0, rng) for _ in range(2000)]
    expected = 19 * np.cov(matrix.T) / (19 - 4 - 1)
    np.testing.assert_allclose(np.mean([law.covariance for law in drawn], axis=0), expected, rtol=0.05)
    np.testing.assert_allclose(np.cov([law.mean for law in drawn], rowvar=False), expected / 20, rtol=0.15)


@given(seeds, st.floats(0, 3))
def test_regem_with_a_fixed_parameter_is_ridge_regression(seed, ridge):
    correlation, m = np.corrcoef(correlated(seed, missing=0).T), np.array([False, True, False, True])
    regressions = Regressions.of(correlation, m[None], 39)
    slopes = np.linalg.solve(correlation[np.ix_(~m, ~m)] + ridge**2 * np.eye(2), correlation[np.ix_(~m, m)])
    np.testing.assert_allclose(regressions.coefficients(np.array([ridge]))[0][np.ix_(~m, m)], slopes, atol=1e-10)
    residual = np.eye(4)[:, m] - np.eye(4)[:, ~m] @ slopes
    ours = regressions.residual_covariance(np.array([ridge]))[0][np.ix_(m, m)]
    np.testing.assert_allclose(ours, residual.T @ correlation @ residual, atol=1e-10)


@pytest.mark.parametrize("seed", range(5))
def test_regem_chooses_the_minimum_of_gcv_by_the_hat_matrix(seed):
    matrix = correlated(seed, missing=0)
    matrix = (matrix - matrix.mean(axis=0)) / matrix.std(axis=0, ddof=1)
    inputs, target, freedom = matrix[:, :3], matrix[:, 3], len(matrix) - 1

    def gcv(ridge):
        hat = inputs @ np.linalg.solve(inputs.T @ inputs + freedom * ridge**2 * np.eye(3), inputs.T)
        return np.square(target - hat @ target).sum() / freedom / (freedom - np.trace(hat)) ** 2

    regressions = Regressions.of(np.cov(matrix.T), (np.arange(4) == 3)[None], freedom)
    assert regressions.best_ridge(0.05)[0] == pytest.approx(minimize_scalar(gcv, bounds=(0, 30)).x, abs=2e-3)


def test_regem_without_a_ridge_is_ems_step_empty_rows_and_blocks_included(monkeypatch):
    monkeypatch.setattr(Regressions, "best_ridge", lambda self, _: np.zeros(len(self.kept)))
    monkeypatch.setattr(regem, "_BLOCK_CELLS", 50)
    matrix, mean, covariance = correlated(5), np.arange(4.0), np.cov(correlated(5, missing=0).T)
    matrix[7] = np.nan
    ours = regem.RidgeMatrixModel(True, mean, covariance, 39, 0.05).regress(matrix)
    for part, oracle in zip(ours, Normal(mean, covariance).condition(matrix), strict=True):
        np.testing.assert_allclose(part, oracle, atol=1e-9)


def test_regem_says_when_its_floor_smooths_a_clean_series_too_much():
    wave = np.sin(np.arange(300) / 3)
    panel = Panel.of_series(np.where(np.arange(300) % 7 == 3, np.nan, wave))
    usual, free = (RegemAverage(least_residual=share).fit(panel, generator()) for share in (0.05, 0))
    assert np.abs(free.fill(panel)[:, 0] - wave).max() < 0.02 < np.abs(usual.fill(panel)[:, 0] - wave).max()
    assert ["least_residual" in " ".join(model.notes) for model in (usual, free)] == [True, False]


def objective(rows, centres):
    return (membership_weights(rows, centres, 2) * ((centres[:, None] - rows) ** 2).sum(axis=2)).sum()


def test_fuzzy_c_means_finds_the_known_clusters_of_the_irises():
    iris = load_iris().data
    centres = Ocsfcm(clusters=3).learn(iris, iris, generator()).centres
    assert objective(iris, centres) == pytest.approx(60.5057, abs=1e-4)
    assert centres[centres[:, 0].argmin()] == pytest.approx([5.004, 3.414, 1.483, 0.254], abs=1e-3)


def test_the_fuzzy_objective_never_rises(monkeypatch):
    def recording(rows, centres, fuzziness):
        scores.append(objective(rows, centres))
        return membership_weights(rows, centres, fuzziness)

    matrix, scores = correlated(6), []
    monkeypatch.setattr(ocsfcm, "membership_weights", recording)
    Ocsfcm(clusters=3).learn(matrix, np.nan_to_num(matrix), generator())
    assert len(scores) > 10
    assert (np.diff(scores) < 1e-12).all()


def test_one_cluster_gives_the_column_means():
    matrix = correlated(7)
    clusters = Ocsfcm(clusters=1).learn(matrix, np.nan_to_num(matrix), generator())
    expected = np.where(np.isnan(matrix), np.nanmean(matrix, axis=0), matrix)
    np.testing.assert_allclose(clusters.complete(matrix, np.nan_to_num(matrix), generator()), expected, atol=1e-4)


def test_a_row_on_two_centres_is_shared_between_them():
    assert membership_weights(np.ones((1, 2)), np.array([[1.0, 1], [1, 1], [3, 0]]), 2)[:, 0] == pytest.approx(
        [0.25, 0.25, 0]
    )


def test_the_middle_of_a_long_gap_gets_the_mean_and_a_note():
    values = np.sin(np.arange(600) / 3) + 5
    values[300:323] = np.nan
    model = EmAverage(draws=0).fit(panel := Panel.of_series(values), generator())
    assert model.fill(panel)[311, 0] == pytest.approx(5, abs=0.02)
    assert any("gap of 23 or more" in note for note in model.notes)
