import numpy as np
import pytest
from scipy import optimize, stats

from gapweave.core.calibration import Calibration, PredictiveDistribution
from gapweave.core.practice import Practice
from gapweave.core.sizes import fit_log_size

CELLS = 40_000


def practised(shortfall, column, kind):
    zero = np.zeros(CELLS)
    spread = np.ones((2, CELLS))
    return Calibration.fit(
        Practice(np.arange(CELLS), column, kind, shortfall, zero, -shortfall, spread), column.max() + 1
    )


def one_cell(calibration, column, kind):
    return PredictiveDistribution(calibration, np.array([column]), np.array([kind]), np.zeros(1), np.ones((2, 1)))


def test_each_column_gets_the_quantiles_mean_and_error_of_its_own_distribution():
    laws = stats.norm(0, 3), stats.expon(-np.log(2))
    column = np.arange(CELLS) % 2
    shortfall = np.choose(column, [law.rvs(CELLS, random_state=0) for law in laws])
    calibration = practised(shortfall, column, 0 * column)
    for number, law in enumerate(laws):
        distribution, size = one_cell(calibration, number, 0), law.expect(abs)
        for level in (0.05, 0.3, 0.8, 0.99):
            assert distribution.at(stats.norm.ppf(level))[0] == pytest.approx(law.ppf(level), rel=0.08)
        assert distribution.mean()[0] == pytest.approx(law.mean(), abs=0.04)
        exact = [size, -law.mean(), 2 * size, -2 * law.mean()]
        np.testing.assert_allclose(distribution.errors(of_mean=False)[:, 0], exact, rtol=0.03, atol=0.08)


def test_longer_gaps_than_practised_take_the_longest_class():
    kind = np.arange(CELLS) % 2 * 4
    calibration = practised(np.random.default_rng(0).normal(0, 1 + kind), 0 * kind, kind)
    assert calibration.longest == 4
    widths = [one_cell(calibration, 0, each).at(1.0)[0] for each in (0, 4, 10)]
    assert widths == pytest.approx([1, 5, 5], rel=0.05)


def test_the_size_regression_finds_the_minimum_of_its_loss():
    rng = np.random.default_rng(0)
    features = np.vstack([rng.normal(1, 1, (2, 2000)), np.ones(2000)])
    size = np.maximum(rng.standard_normal(2000), 0) * np.exp([0.7, -0.3, -1] @ features)

    def loss(coefficients):
        root = np.exp(coefficients @ features / 2)
        return np.mean(root + size / root)

    best = optimize.minimize(loss, np.zeros(3), tol=1e-10).x
    np.testing.assert_allclose(fit_log_size(features, size, np.zeros(3), 0), best, atol=1e-3)
