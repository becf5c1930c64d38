import numpy as np

from gapweave.core.metrics import mae, mre


def test_a_worked_example():
    estimate, truth = np.array([2.0, -2, 3]), np.array([1.0, -2, 5])
    assert (mae(estimate, truth), mre(estimate, truth)) == (1, 0.375)


def test_undefined_errors_are_nan():
    assert np.isnan(mre(np.ones(2), np.zeros(2)))
    assert np.isnan(mae(np.empty(0), np.empty(0)))
