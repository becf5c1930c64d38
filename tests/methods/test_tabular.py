"""knn, mf and mice against loops, closed forms and scikit-learn."""

from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer
from sklearn.linear_model import Ridge

from gapweave.core.errors import OptionError
from gapweave.core.panel import Panel
from gapweave.methods.tabular.knn import Knn
from gapweave.methods.tabular.mf import Mf, alternate
from gapweave.methods.tabular.mice import Mice, MiceModel, chain

seeds = st.integers(0, 2**32 - 1)
every_method = pytest.mark.parametrize("kind", [Knn, Mf, Mice])


def related(seed=0, rows=60, columns=4, hidden=0.25):
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=(rows, 1)) * rng.uniform(1, 2, columns) + 0.2 * rng.normal(size=(rows, columns))
    missing = rng.random(truth.shape) < hidden
    missing[:2] = False
    return truth, np.where(missing, np.nan, truth)


def fit(method, values):
    return method.fit(Panel.of_series(values), np.random.default_rng(0))


def fill(method, values):
    return fit(method, values).fill(Panel.of_series(values))


@given(seeds)
def test_knn_matches_a_loop(seed):
    _, values = related(seed, rows=20, hidden=0.4)
    filled = Knn(neighbours=3).fit_rows(values, None).fill_rows(values)
    for row, column in np.argwhere(np.isnan(values) & ~np.isnan(values).all(axis=1, keepdims=True)):
        donors = [other for other in values if not np.isnan(other[column]) and np.isfinite(other - values[row]).any()]
        nearest = sorted((max(np.nanmean((other - values[row]) ** 2), 1e-6), other[column]) for other in donors)[:3]
        distances, offers = np.transpose(nearest)
        assert filled[row, column] == pytest.approx(np.average(offers, weights=1 / distances), abs=1e-6)


@given(seeds)
def test_the_objective_of_mf_never_rises(seed):
    objectives = [objective for _, objective in islice(alternate(related(seed)[1], 2, 1.0), 15)]
    assert (np.diff(objectives) <= 1e-9).all()


def test_mf_of_complete_data_is_the_svd_with_shrunken_values():
    truth, _ = related(columns=5)
    left, sizes, right = np.linalg.svd(truth, full_matrices=False)
    model = Mf(rank=3, ridge=1.5, sweeps=2000, tolerance=0).fit_rows(truth, None)
    np.testing.assert_allclose(
        model.fill_rows(truth), left[:, :3] * np.maximum(sizes[:3] - 1.5, 0) @ right[:3], atol=1e-4
    )


def test_mf_says_when_it_ran_out_of_sweeps():
    assert "still changing" in fit(Mf(sweeps=2), related(hidden=0.1)[1]).notes[0]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_chain_without_noise_matches_scikit_learn():
    _, values = related(1)
    expected = IterativeImputer(Ridge(1e-3), max_iter=6, tol=0).fit_transform(values)
    np.testing.assert_allclose(
        next(islice(chain(values, np.full(4, 1e-3), None), 5, None))[:, :-1], expected, atol=1e-8
    )


def test_draws_have_the_predictive_mean_and_variance():
    values, _ = related(rows=12, columns=2)
    values[0] = 6, np.nan
    draws = [completed[0, 1] for completed in islice(chain(values, np.zeros(2), np.random.default_rng(0)), 3000)]
    design, point = np.column_stack([values[1:, 0], np.ones(11)]), np.array([6, 1])
    slopes, (squares,), *_ = np.linalg.lstsq(design, values[1:, 1])
    variance = squares / 11 * (1 + point @ np.linalg.solve(design.T @ design, point))
    assert np.mean(draws) == pytest.approx(point @ slopes, abs=0.1 * np.sqrt(variance))
    assert np.var(draws) == pytest.approx(variance, rel=0.1)


@given(seeds)
def test_mice_fills_with_the_conditional_mean(seed):
    truth, values = related(seed, rows=15, columns=6, hidden=0.5)
    means, covariance = truth.mean(axis=0), np.cov(truth.T)
    for row, filled in zip(values, MiceModel(means, np.linalg.inv(covariance)).fill_rows(values), strict=True):
        seen = ~np.isnan(row)
        expected = means + covariance[:, seen] @ np.linalg.solve(covariance[seen][:, seen], (row - means)[seen])
        np.testing.assert_allclose(filled, expected, atol=1e-6)


def test_mice_is_the_mean_of_its_draws_without_their_noise():
    _, values = related(rows=300)
    draws = np.mean(list(islice(chain(values, np.full(4, 1e-3), np.random.default_rng(1)), 10, 1000)), axis=0)[:, :-1]
    assert np.abs(fill(Mice(), values) - draws)[np.isnan(values)].mean() < 0.03


@every_method
def test_related_columns_fill_new_rows_far_better_than_the_mean(kind):
    truth, values = related(rows=600, columns=6)
    filled = fit(kind(sample=300), values[:400]).fill(Panel.of_series(values[400:]))
    missing = np.isnan(values[400:])
    assert np.abs(filled - truth[400:])[missing].mean() < 0.35 * np.abs(truth[400:])[missing].mean()


@every_method
def test_one_column_gets_its_mean_and_says_so(kind):
    values = np.array([1, np.nan, 2, 6])
    assert fill(kind(), values)[1, 0] == pytest.approx(3)
    assert any("column means" in note for note in fit(kind(), values).notes)


@every_method
def test_a_rare_column_survives_sampling(kind):
    truth, _ = related(rows=500, columns=2)
    values = truth.copy()
    values[30:, 1] = np.nan
    assert np.corrcoef(fill(kind(sample=5), values)[30:, 1], truth[30:, 1])[0, 1] > 0.9


@every_method
@pytest.mark.parametrize("shape", [(3, 8), (8, 8), (12, 10), (30, 25), (16, 9)])
def test_few_rows_and_repeated_columns_give_modest_fills(kind, shape):
    _, values = related(0, *shape, hidden=0.4)
    values[:, 1] = values[:, 0]
    assert np.abs(fill(kind(), values)[np.isnan(values)]).max() < 3 * np.nanmax(np.abs(values))


@pytest.mark.parametrize(("kind", "name"), [(Knn, "neighbours"), (Mf, "rank"), (Mf, "ridge"), (Mice, "sweeps")])
def test_a_bad_setting_is_named(kind, name):
    with pytest.raises(OptionError, match=name):
        kind(**{name: 0})


def test_knn_matches_scikit_learn_over_several_blocks():
    _, values = related(rows=900, columns=5)
    values = values[~np.isnan(values).all(axis=1)]
    expected = KNNImputer(n_neighbors=10, weights=lambda apart: 1 / np.maximum(apart**2 / 5, 1e-6))
    np.testing.assert_allclose(
        Knn().fit_rows(values, None).fill_rows(values), expected.fit_transform(values), atol=1e-6
    )
