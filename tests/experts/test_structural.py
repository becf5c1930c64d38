"""The averaged structural models, against a dense Gaussian process and on series whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gapweave as gw
from gapweave.core.calendar import Calendar
from gapweave.core.panel import Panel
from gapweave.experts.structural.components import contrast_covariances, variance_sets
from gapweave.experts.structural.conditioning import Precisions, complete_terms
from gapweave.experts.structural.models import StructuralModels
from gapweave.experts.structural.windows import WINDOW_ROWS, windows_of

YEAR = (12.0,)


def fitted(panel):
    return StructuralModels.fit(panel, np.random.default_rng(0))


def filled(values, calendar=YEAR, times=None):
    panel = Panel.of_series(values, times, Calendar(calendar))
    return fitted(panel).predict(panel)[0, :, 0]


def monthly(rows, seed=0, noise=0.3):
    """A random walk with a drift, a season with unrelated months, and noise."""
    rng = np.random.default_rng(seed)
    trend = np.cumsum(rng.normal(0.1, noise / 2, rows))
    return 50 + trend + rng.normal(0, 3, 12)[np.arange(rows) % 12] + rng.normal(0, noise, rows)


def without(values, rows):
    values = values.copy()
    values[rows] = np.nan
    return values


def dense_covariance(times, variances, period):
    """The model as an ordinary covariance: the walks start at the first time, and the level is very uncertain."""
    t = times - times[0]
    lag, earlier = np.abs(t[:, None] - t), np.minimum(t[:, None], t)
    parts = [np.eye(len(t)) / 2, earlier]
    for rate in -np.log([0.5, 0.85, 0.97]):
        # The double integral of the slope's correlation, exp(-rate * lag).
        decay = np.exp(-rate * t)
        integral = 2 * rate * earlier + decay[:, None] + decay - np.exp(-rate * lag) - 1
        parts.append(integral / (2 * (rate + np.exp(-rate) - 1)))
    parts += [phi**lag / (2 * (1 - phi)) for phi in (0.6, 0.9)]
    parts.append(np.outer(t, t))
    sine = np.sin(np.pi * lag / period) * period / np.pi
    rough, smooth = np.exp(-(sine**2) / 0.32), np.exp(-32 * (sine / period) ** 2)
    parts += [rough / 2, smooth * period / 12, 5 * rough * np.exp(-lag / (10 * period))]
    return np.tensordot(variances, parts, 1) + 1e7


@pytest.mark.parametrize("regular", [True, False])
def test_likelihood_and_conditionals_agree_with_a_dense_gaussian_process(regular):
    rng = np.random.default_rng(1)
    times = np.arange(30.0) if regular else np.cumsum(rng.uniform(0.3, 2, 30))
    values, gaps = np.cumsum(rng.normal(size=30)), np.isin(np.arange(30), [0, 7, 8, 9, 20, 29])
    sets = variance_sets(0.5 * rng.standard_normal((10, 11)), YEAR)
    found = Precisions.of(contrast_covariances(times, YEAR), sets).given(without(values, gaps)[None, None])
    direct = complete_terms(contrast_covariances(times[~gaps], YEAR), sets, values[None, None, ~gaps])
    for number, variances in enumerate(sets):
        covariance = dense_covariance(times, variances, 12)
        seen, cross = covariance[~gaps][:, ~gaps], covariance[gaps][:, ~gaps]
        gain = np.linalg.solve(seen, cross.T).T
        np.testing.assert_allclose(found.mean[number, 0, 0], gain @ values[~gaps], atol=1e-4)
        variance = (covariance[gaps][:, gaps] - gain @ cross.T).diagonal()
        np.testing.assert_allclose(found.variance[number, 0], variance, rtol=1e-4)
        for terms in (found, direct):
            assert terms.squares[number] == pytest.approx(values[~gaps] @ np.linalg.solve(seen, values[~gaps]), 1e-4)
            assert terms.log_determinant[number] == pytest.approx(np.linalg.slogdet(seen)[1] - np.log(1e7), abs=1e-4)


@given(st.lists(st.integers(1, 700), min_size=1, max_size=3), st.integers(0, 700), st.integers(0, 700), st.booleans())
def test_every_gap_of_a_group_with_readings_is_served_by_one_window_of_bounded_size(sizes, start, length, regular):
    rows, rng = sum(sizes), np.random.default_rng(0)
    values = without(np.where(rng.random(rows) < 0.2, np.nan, 1.0), slice(start, start + length))
    times = np.arange(rows) + (0 if regular else rng.random(rows) / 2)
    panel, served = Panel(values[:, None], times, np.cumsum([0, *sizes])), np.zeros(rows, int)
    for batch in windows_of(panel):
        assert len(batch.times) <= 2 * WINDOW_ROWS
        assert (~np.isnan(batch.values)).any(axis=1).all()
        np.add.at(served, batch.rows[batch.wanted], 1)
    has_readings = np.logical_or.reduceat(~np.isnan(values), panel.offsets[:-1])[panel.group_of_row]
    np.testing.assert_array_equal(served, np.isnan(values) & has_readings)


@pytest.mark.parametrize("rows", [30, 50, 250])
def test_the_year_is_used_in_gaps_and_beyond_the_end(rows):
    truth, gaps = monthly(rows), [13, 14, 15, rows - 2, rows - 1]
    assert np.abs(filled(without(truth, gaps)) - truth)[gaps].mean() < 0.7


def test_a_season_is_found_without_dates_and_at_irregular_times():
    truth, gaps = monthly(120), slice(60, 66)
    assert np.abs(filled(without(truth, gaps), calendar=()) - truth)[gaps].mean() < 0.7
    times = np.cumsum(np.random.default_rng(0).uniform(0.3, 1.7, 120))
    wave = np.sin(2 * np.pi * times / 12) + times / 50
    assert np.abs(filled(without(wave, gaps), times=times) - wave).max() < 0.05


def test_a_gap_longer_than_a_window_is_bridged_from_both_sides():
    line = 0.5 * np.arange(300.0) - 7
    np.testing.assert_allclose(filled(without(line, slice(30, 270)), calendar=()), line, atol=0.01)


def test_a_season_that_grows_with_the_level_is_modelled_in_logarithms():
    truth = np.exp(np.arange(96) / 30 + monthly(96, noise=0.01) / 10)
    gaps = [3, 4, 5, 70, 71, 72]
    np.testing.assert_allclose(filled(without(truth, gaps)), truth, rtol=0.02)


@pytest.mark.parametrize("spoiled", [[39], [39, 10, 80], slice(60, None)], ids=["outlier", "outliers", "level shift"])
def test_gross_outliers_and_level_shifts_do_not_spread_to_the_fills(spoiled):
    truth, gaps = monthly(100) - 50, [40, 41, 51, 58, 63]
    truth[spoiled] += 100
    assert np.abs(filled(without(truth, gaps)) - truth)[gaps].mean() < 0.7


def test_groups_keep_their_own_units_and_a_new_group_is_served():
    truths = [monthly(40 + group, group) for group in range(6)]
    groups = [Panel.of_series(without(truth, [20, 21]), calendar=Calendar(YEAR)) for truth in truths]
    models = fitted(Panel.joined(groups[:5]))
    alone = models.predict(groups[5])
    assert np.abs(alone[0, 20:22, 0] - truths[5][20:22]).max() < 1
    among_others = models.predict(Panel.joined([groups[5].with_values(groups[5].values * 1e6), *groups[:5]]))
    np.testing.assert_allclose(among_others[:, :45], alone * 1e6, rtol=1e-6)


def test_groups_too_short_to_show_their_kind_learn_it_from_each_other():
    rng = np.random.default_rng(0)
    truth = rng.normal(0, 5, (80, 1)) + rng.normal(size=(80, 5))
    groups = [Panel.of_series(without(own, 4)) for own in truth]
    together = fitted(Panel.joined(groups)).predict(Panel.joined(groups))[0, 4::5, 0]
    # The best fill of noise about a level is the group's mean. A group by itself cannot rule out a trend.
    apart = [fitted(group).predict(group)[0, 4, 0] for group in groups[:20]]
    best = truth[:, :4].mean(axis=1)
    assert np.abs(together - best).mean() < 0.6 * np.abs(apart - best[:20]).mean()


def test_spreads_are_the_errors_to_expect_and_practice_shows_them():
    truth = np.concatenate([monthly(72, seed) for seed in range(30)])
    gaps = np.random.default_rng(0).random(len(truth)) < 0.2
    panel = Panel(without(truth, gaps)[:, None], np.arange(len(truth)) % 72.0, 72 * np.arange(31), Calendar(YEAR))
    models = fitted(panel)
    median, below, above = models.predict(panel)[:, gaps, 0]
    error, practice = np.abs(median - truth[gaps]).mean(), models.practice(panel, np.random.default_rng(0))
    assert (below + above).mean() == pytest.approx(error, rel=0.15)
    np.testing.assert_array_equal(practice.truth, truth[practice.row])
    assert np.abs(practice.fill - practice.truth).mean() == pytest.approx(error, rel=0.2)


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from([np.nan, np.nan, 0, 1, 1, -3, 2.5, 1e-9, 1e9]), min_size=1, max_size=40),
    st.integers(1, 40),
    st.sampled_from([1, 1e-7, 1e7]),
)
def test_any_small_panel_gets_finite_predictions(cells, group_rows, odd_step):
    times = np.cumsum(np.where(np.arange(len(cells)) % 5 == 3, odd_step, 1.0))
    offsets = np.append(np.arange(0, len(cells), group_rows), len(cells))
    panel = Panel(np.array(cells, float)[:, None], times, offsets, Calendar((4.0,)))
    predicted = fitted(panel).predict(panel)
    assert np.isfinite(predicted).all()
    assert (predicted[1:] >= 0).all()


def test_the_forecaster_continues_trend_and_season_within_its_intervals():
    truth = pd.Series(monthly(84), pd.date_range("2015", periods=84, freq="MS"))
    result = gw.reconstruct(truth[:72], "structural", horizon=12)
    lower, upper = result.interval(0.9)
    assert result.settings["forecast_method"] == "structural"
    assert (result.data - truth)[72:].abs().mean() < 0.7
    assert truth.between(lower, upper)[72:].mean() > 0.7
    assert (upper - lower)[72:].mean() < 4


def test_short_series_suit_it_and_large_tables_of_long_ones_do_not():
    assert StructuralModels.suits(Panel.joined([Panel.of_series(np.ones(100))] * 1000))
    assert not StructuralModels.suits(Panel.of_series(np.ones((10_000, 10))))


def test_a_fitted_model_gives_intervals_on_a_later_table_that_lacks_a_column():
    table = pd.DataFrame({"a": monthly(60), "b": monthly(60, 1)}, pd.date_range("2015", periods=60, freq="MS"))
    later = table.assign(a=without(table["a"].to_numpy(), [20, 21]), b=np.nan)
    lower, upper = gw.Imputer("structural").fit(table).reconstruct(later).interval(0.9)
    assert (upper - lower)["a"].iloc[20:22].between(0.3, 4).all()
    assert table["b"].between(lower["b"], upper["b"]).mean() > 0.7


def test_a_dry_spell_is_filled_with_no_rain_and_a_positive_series_stays_positive():
    rain = np.zeros(90)
    rain[[10, 11, 12, 40, 41, 70, 71, 72]] = 2, 9, 3, 6, 1, 4, 12, 5
    rain[20:30] = rain[71] = np.nan
    result = gw.reconstruct(rain, "structural")
    assert (result.data[20:30] == 0).all()
    assert result.data[71] > 0
    assert (gw.fill(rain, "structural", estimate="mean")[20:30] > 0).all()

    falling = np.append(np.linspace(30, 1, 30) + np.random.default_rng(0).normal(0, 0.1, 30), [np.nan] * 8)
    assert (gw.fill(falling, "structural") > 0).all()
