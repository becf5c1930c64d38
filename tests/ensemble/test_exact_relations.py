import numpy as np
import pytest
from panels import linked_series, scattered

import gapweave as gw
from gapweave.core.panel import Panel
from gapweave.ensemble.layout import Layout
from gapweave.ensemble.relations import ExactRelations


def identities_of(values):
    layout, (sample,) = Layout.fit(Panel.of_series(values))
    return [(each.logarithmic, sorted(each.members)) for each in ExactRelations.fit(sample, layout.transform).found]


def meters(rows=500):
    """Three loads, the rounded total of the first two, and the ratio of the last two."""
    loads = 100 * np.exp(linked_series(rows, 3) / 4 + np.random.default_rng(5).normal(0, 0.2, (rows, 3)))
    return np.column_stack([loads, (loads[:, 0] + loads[:, 1]).round(1), 7 * loads[:, 1] / loads[:, 2]])


def test_a_rounded_total_and_a_ratio_are_found_with_just_their_own_columns():
    values = meters()
    values[scattered(values.shape)] = np.nan
    assert identities_of(values) == [(False, [0, 1, 3]), (True, [1, 2, 4])]


def test_close_and_mostly_dry_columns_are_not_identities():
    rng = np.random.default_rng(0)
    assert identities_of(linked_series(500, 6)) == []
    assert identities_of(rng.exponential(1, (2000, 2)) * (rng.random((2000, 1)) < 0.01)) == []
    time = np.arange(500)[:, None]
    assert identities_of(np.sin(time / 40) + 1e-3 * np.cos(time / [30, 50])) == []


def test_a_cell_that_follows_from_its_row_is_worked_out_and_reported_as_sure():
    truth = meters()
    hidden = scattered(truth.shape)
    result = gw.reconstruct(np.where(hidden, np.nan, truth))
    alone = hidden & (hidden.sum(axis=1, keepdims=True) == 1)
    np.testing.assert_allclose(result.data[alone], truth[alone], atol=0.06)
    lower, upper = result.interval(0.9)
    assert (upper - lower)[alone].max() < 1
    assert ((lower <= truth) & (truth <= upper))[hidden].mean() > 0.85
    linear = gw.fill(np.where(hidden, np.nan, truth), "linear")
    assert result.linear_mae == pytest.approx(np.abs(linear - truth)[hidden].mean(), rel=0.4)
    assert any("worked out" in note for note in result.notes)


def test_a_failed_reading_is_not_passed_on_through_an_identity():
    truth = meters()
    values = truth.copy()
    values[200, 0], values[200, 3] = 1e6, np.nan
    assert gw.fill(values)[200, 3] < 2 * truth[:, 3].max()


@pytest.mark.parametrize("x", [[1, 3, 4, 7], range(10), range(40)])
def test_a_few_exact_rows_are_enough(x):
    x = np.array(x, dtype=float)
    imputer = gw.Imputer().fit(np.column_stack([x, 2 * x]))
    assert imputer.transform(np.array([[33, np.nan]]))[0, 1] == pytest.approx(66)


def test_identities_hold_far_beyond_the_fitted_levels():
    first, second = np.random.default_rng(0).normal(0.3, 1, (2, 900)).cumsum(axis=1) + 50
    truth = np.column_stack([first, second, first + second, first * second])
    later = truth[600:].copy()
    later[10:14, 0] = later[50:120, 2] = later[200:240, 3] = np.nan
    np.testing.assert_allclose(gw.Imputer().fit(truth[:300]).transform(later), truth[600:], rtol=1e-6)
