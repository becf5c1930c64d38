"""MIM-RBFNN and MIS-RBFNN against dense arithmetic, and against what the staged fit promises."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gapweave.core.errors import OptionError
from gapweave.core.panel import Panel
from gapweave.methods.rbf import kernels, stages
from gapweave.methods.rbf.method import MimRbfnn, MisRbfnn
from gapweave.methods.rbf.widths import starting_widths, time_since_observed, two_sided_gap

seeds = st.integers(0, 2**32 - 1)


def fit(method, panel):
    return method.fit(panel, np.random.default_rng(0))


def waves(rows=200, seed=0, hidden=0.25):
    truth = np.sin(np.arange(rows)[:, None] / np.array([4, 7, 15]) + seed) * [1, 10, 0.1] + [0, 50, -3]
    return truth, Panel.of_series(np.where(np.random.default_rng(seed).random(truth.shape) < hidden, np.nan, truth))


def dense_heights(times, bases):
    return np.exp(-(((times[:, None] - bases[:, 0]) / bases[:, 1]) ** 2))


def dense_sum(times, bases):
    return dense_heights(times, bases) @ bases[:, 2:]


def random_problem(seed, rows=60, columns=3, count=5):
    rng = np.random.default_rng(seed)
    times = np.cumsum(rng.uniform(0.2, 2, rows))
    observed = rng.random((rows, columns)) < 0.7
    centres, widths = rng.uniform(0, times[-1], count), rng.uniform(0.5, 8, count)
    bases = np.column_stack([centres, widths, rng.normal(size=(count, columns))])
    return times, rng.normal(size=(rows, columns)) * observed, observed, bases


def loss_and_slopes(times, residual, observed, bases, damping):
    scratch = np.empty((len(bases), 2), np.int64), np.empty(len(times)), np.empty_like(residual)
    change = kernels.misfit(times, residual, observed, bases, kernels.REACH, damping, scratch)[0]
    slopes = np.empty_like(bases)
    kernels.gradient(times, bases, scratch, slopes)
    return change + np.sum(residual**2), slopes


def one_cluster(bases, observed):
    return np.array([[0, len(bases), 0, len(observed), 1]])


def test_the_gap_rules_on_a_worked_example():
    values = np.array([1, np.nan, np.nan, 1, 1])
    assert time_since_observed(Panel.of_series(values))[:, 0].tolist() == [0, 1, 2, 3, 1]
    assert two_sided_gap(Panel.of_series(values))[:, 0].tolist() == [1.5, 1.5, 1.5, 2, 0.5]
    assert time_since_observed(Panel.of_series(values, np.array([0, 2, 3, 7, 8])))[:, 0].tolist() == [0, 2, 3, 7, 1]


@given(seeds)
def test_the_gap_rules_match_a_loop_within_each_group(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 9, size=3)
    groups = [Panel.of_series(rng.choice([1, np.nan], size), np.cumsum(rng.uniform(0.5, 3, size))) for size in sizes]
    since, around = [], []
    for group in groups:
        t, seen = group.times, group.observed[:, 0]
        for n in range(group.rows):
            since.append(0 if n == 0 else t[n] - t[n - 1] + (0 if seen[n - 1] else since[-1]))
            before = max(t[:n][seen[:n]], default=t[0] - (n > 0))
            after = min(t[n + 1 :][seen[n + 1 :]], default=t[-1] + (n < group.rows - 1))
            around.append((after - before) / 2)
    np.testing.assert_allclose(time_since_observed(Panel.joined(groups))[:, 0], since)
    np.testing.assert_allclose(two_sided_gap(Panel.joined(groups))[:, 0], around)


def test_a_column_that_a_group_lacks_does_not_widen_its_bases():
    panel = Panel.of_series(np.column_stack([np.arange(9.0), np.full(9, np.nan)]))
    assert starting_widths(panel, "two-sided", None)[1:-1].tolist() == [1] * 7


def test_a_stage_starts_on_the_largest_rows_with_their_values_and_gaps():
    values = np.array([[1, 0], [-5, np.nan], [np.nan, np.nan], [2, 1], [0, -3], [0.5, 0.5]])
    begun = stages.Fit.begin(Panel.of_series(values), MimRbfnn.reference(), None)
    rows = begun.worst_rows(np.abs(begun.residual).sum(axis=1), np.array([2]))
    assert begun.starting_bases(rows).tolist() == [[1, 1.5, -5, 0], [3, 1.75, 2, 1]]


@given(seeds)
def test_local_evaluation_equals_the_dense_sum(seed):
    times, residual, _, bases = random_problem(seed)
    total = np.zeros_like(residual)
    kernels.evaluate(times, np.array([0, len(times)]), bases, np.array([0, len(bases)]), total)
    np.testing.assert_allclose(total, dense_sum(times, bases), rtol=0, atol=1e-10)


@given(seeds, st.sampled_from([0.0, 0.5]))
def test_gradients_match_finite_differences_of_the_dense_loss(seed, damping):
    times, residual, observed, bases = random_problem(seed)

    def dense_loss(bases):
        return np.sum(np.where(observed, 1, damping) * (dense_sum(times, bases) - residual) ** 2)

    loss, slopes = loss_and_slopes(times, residual, observed, bases, damping)
    nudges = 1e-5 * np.eye(bases.size).reshape(-1, *bases.shape)
    differences = [(dense_loss(bases + nudge) - dense_loss(bases - nudge)) / 2e-5 for nudge in nudges]
    assert loss == pytest.approx(dense_loss(bases))
    np.testing.assert_allclose(slopes.ravel(), differences, rtol=1e-6, atol=1e-7)


def test_with_centres_and_widths_frozen_the_weights_reach_least_squares():
    times, residual, observed, bases = random_problem(1)
    bases[:, 0], bases[:, 1] = np.linspace(5, 60, 5), 4
    for _ in range(1000):
        bases[:, 2:] -= 0.05 * loss_and_slopes(times, residual, observed, bases, 0.0)[1][:, 2:]
    for column, seen in enumerate(observed.T):
        exact = np.linalg.lstsq(dense_heights(times[seen], bases), residual[seen, column])[0]
        np.testing.assert_allclose(bases[:, 2 + column], exact, atol=1e-7)


@pytest.mark.parametrize("slow_centres", [False, True])
def test_descent_follows_appendix_a_or_the_authors_code(slow_centres):
    times, residual, observed, bases = random_problem(2)
    panel = Panel.of_series(np.where(observed, residual, np.nan), times)
    cluster = stages.Fit.begin(panel, MimRbfnn(slow_centres=slow_centres, spread=1000), None).clusters(np.arange(5))
    expected = bases.copy()
    for _ in range(20):
        slopes = loss_and_slopes(times, residual, observed, expected, 0.0)[1]
        slopes[:, 0] /= observed.sum() if slow_centres else 1
        expected -= 1e-3 * slopes
    start = bases.copy()
    kernels.descend(times, residual, observed, bases, cluster, 1e-3, 20, 0.0, 0.0)
    np.testing.assert_allclose(bases - start, expected - start, rtol=0.02, atol=1e-3)


def test_a_rate_that_would_diverge_is_reined_in():
    times, residual, observed, bases = random_problem(3)
    before = loss_and_slopes(times, residual, observed, bases, 0.0)[0]
    kernels.descend(times, residual, observed, bases, one_cluster(bases, observed), 1.0, 50, 0.0, 0.0)
    assert loss_and_slopes(times, residual, observed, bases, 0.0)[0] < before


@pytest.mark.parametrize("widths", ["two-sided", "eq1", "random"])
def test_every_stage_lowers_the_residual_until_the_tolerance_is_met(widths):
    _, panel = waves()
    model = fit(MimRbfnn(widths=widths), panel)
    function, scaled = model.function, model.scaler.apply(panel.values)
    counts = [0, *np.unique(function.stages)]
    left = [np.nansum(np.abs(scaled - function.after(stage).at(panel.times, panel.offsets))) for stage in counts]
    assert (np.diff(left) < 0).all()
    assert left[-1] <= 0.05 * left[0] < left[-2]
    assert model.notes == ()


def test_an_unmet_tolerance_is_reported():
    assert "stopped short" in fit(MimRbfnn(tolerance=0), waves(40)[1]).notes[0]


@pytest.mark.parametrize(
    ("method", "most"), [(MimRbfnn(), 0.1), (MisRbfnn(), 0.12), (MimRbfnn.reference(steps=300, standardise=True), 0.25)]
)
def test_smooth_series_are_recovered(method, most):
    truth, panel = waves()
    error = np.abs(fit(method, panel).fill(panel) - truth) / truth.std(axis=0)
    assert error[~panel.observed].mean() < most


def test_the_reference_mode_fits_raw_values_about_zero():
    _, panel = waves(60)
    model = fit(MimRbfnn.reference(steps=100), panel)
    np.testing.assert_allclose(model.curve(panel), dense_sum(panel.times, model.function.bases), atol=1e-9)


def test_mis_is_mim_on_each_column():
    _, panel = waves()
    alone = [panel.with_values(panel.values[:, [column]]) for column in range(panel.columns)]
    expected = np.hstack([fit(MimRbfnn(), column).fill(column) for column in alone])
    np.testing.assert_array_equal(fit(MisRbfnn(), alone[0]).fill(alone[0]), expected[:, :1])
    np.testing.assert_allclose(fit(MisRbfnn(), panel).fill(panel), expected, atol=1e-6)


@pytest.mark.parametrize("method", [MimRbfnn(), MisRbfnn()])
def test_each_group_gets_the_function_that_it_would_get_alone(method):
    groups = [waves(rows, seed)[1] for seed, rows in enumerate((50, 1, 3, 120))]
    groups[0].values[:, 1] = groups[2].values[:] = np.nan
    panel = Panel.joined(groups)
    model = fit(method, panel)
    together = model.fill(panel)
    np.testing.assert_allclose(together, np.vstack([model.fill(group) for group in groups]), atol=1e-6)
    np.testing.assert_allclose(together[:50, 1], np.nanmean(panel.values[:, 1]))


def test_another_panel_is_filled_from_its_own_values():
    model = fit(MimRbfnn(), waves()[1])
    truth, other = waves(seed=2)
    assert (np.abs(model.fill(other) - truth) / truth.std(axis=0)).mean() < 0.1


def test_the_number_of_threads_changes_nothing(monkeypatch):
    _, panel = waves(2000)
    fills = []
    for threads in 1, 5:
        monkeypatch.setattr(stages, "MOST_THREADS", threads)
        monkeypatch.setattr(stages, "thread_pool", partial(ThreadPoolExecutor, threads))
        fills.append(fit(MimRbfnn(), panel).fill(panel))
    np.testing.assert_array_equal(*fills)


@pytest.mark.parametrize(
    "setting", [{"widths": "wide"}, {"steps": 0}, {"bases": 2.5}, {"rate": np.nan}, {"spread": "8"}, {"standardise": 1}]
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(OptionError, match=next(iter(setting))):
        MimRbfnn(**setting)


def test_a_long_outage_of_one_column_does_not_blur_the_others():
    truth, panel = waves(3000)
    panel.values[:2500, 2] = np.nan
    model = fit(MimRbfnn(), panel)
    assert model.function.bases[:, 1].max() < 500
    assert np.abs(model.fill(panel) - truth)[~panel.observed[:, 0], 0].mean() < 0.1
