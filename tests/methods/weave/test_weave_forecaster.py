import numpy as np
import pandas as pd
import pytest

import gapweave as gw
from gapweave.core.panel import Panel
from gapweave.ensemble.forecasting import ForecastQuery
from gapweave.experts.direct import fit_direct
from gapweave.experts.seasonal_profiles import middle_season
from gapweave.experts.var.forward import run_forward
from gapweave.experts.var.summaries import SummaryOperator


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    values = np.sin(2 * np.pi * np.arange(300) / 8)[:, None] + 0.1 * rng.normal(size=(300, 2)).cumsum(axis=0)
    panel = Panel.of_series(values)
    ensemble = gw.methods.WeaveForecaster().fit(panel, 20, rng).ensemble
    return ensemble.layout.transform.apply(panel), ensemble.experts[0]


def test_the_forward_run_agrees_with_summarising_the_past_anew_at_each_step(fitted):
    panel, experts = fitted
    query, model = ForecastQuery(panel, (8.0,), 20, np.array([40])), experts["var"].model
    baseline, dynamics, times = model.baseline, model.full, query.panel.times
    departures = query.guess - baseline.values(times)
    for row in range(40, 60):
        summaries = SummaryOperator(dynamics.summaries, query.panel).apply(departures)
        explained = sum(each[row] @ matrix for each, matrix in zip(summaries, dynamics.coefficients, strict=True))
        departures[row] = explained + baseline.known(times)[row] @ dynamics.forcing
    expected = (departures + baseline.values(times))[40:60]
    np.testing.assert_allclose(run_forward(model, query)[0], expected, atol=0.01)


def test_no_expert_reads_the_rows_that_it_forecasts(fitted):
    panel, experts = fitted

    def answers(values):
        features = ForecastQuery(panel.with_values(values), (8.0,), 20, np.array([280])).answered(experts)
        return np.array([getattr(features, kind)[name] for kind, names in features.names.items() for name in names])

    changed = panel.values.copy()
    changed[280:] += 5
    np.testing.assert_allclose(answers(changed), answers(panel.values), atol=0.01)


def test_the_direct_model_finds_a_linear_rule_and_is_not_fooled_by_noise(rng):
    features, rule = rng.normal(size=(300, 40)).astype(np.float32), rng.normal(size=(40, 2)).astype(np.float32)
    np.testing.assert_allclose(fit_direct(features, features @ rule, np.ones(300))[0], rule, atol=0.01)
    noise = rng.normal(size=(300, 2)).astype(np.float32)
    assert np.corrcoef(fit_direct(features, noise, np.ones(300))[1].ravel(), noise.ravel())[0, 1] < 0.12


@pytest.mark.parametrize("hidden", [0, 100])
def test_a_trend_goes_on(rng, hidden):
    past = np.arange(300) + rng.normal(0, 3, 300)
    past[300 - hidden :] = np.nan
    np.testing.assert_allclose(gw.forecast(past, 50), np.arange(300, 350), atol=12)


def test_a_chaotic_series_is_followed_where_no_linear_model_can():
    values = [0.3]
    for _ in range(1503):
        values.append(3.9 * values[-1] * (1 - values[-1]))
    assert np.abs(gw.forecast(np.array(values[:-3]), 3) - values[-3:]).mean() < 0.2 * np.std(values)


def test_a_column_in_a_gap_follows_its_partner(rng):
    walk = rng.normal(size=400).cumsum() + np.append(np.zeros(380), np.linspace(0, 15, 20))
    past = np.column_stack([walk, 2 * walk + rng.normal(0, 0.1, 400)])
    past[380:, 1] = np.nan
    assert gw.forecast(past, 2)[0, 1] == pytest.approx(2 * walk[-1], abs=6)


def test_many_columns_and_pooled_groups_keep_their_own_phases(rng):
    truth = np.sin(2 * np.pi * (np.arange(126)[:, None] / 12 + rng.random(120))) + rng.normal(0, 0.05, (126, 120))
    assert np.abs(gw.forecast(truth[:120], 6) - truth[120:]).mean() < 0.1
    groups = truth.T[:, :, None]
    assert np.abs(gw.forecast(groups[:, :120], 6) - groups[:, 120:]).mean() < 0.1


def test_each_simpler_way_is_announced(rng):
    def notes(values, horizon):
        return " ".join(gw.reconstruct(np.asarray(values, dtype=float), horizon=horizon).notes)

    wave = np.sin(np.arange(60)) + rng.normal(0, 0.1, 60)
    assert "repeats the last value" in notes([1, 3, 2], 2)
    assert "Only the first 20 steps" in notes(np.column_stack([wave, wave[::-1]]), 100)
    assert "repeat their last readings" in notes(np.column_stack([wave, [1, 2] + [np.nan] * 58]), 2)
    assert notes(wave, 5) == ""


def test_a_random_walk_is_forecast_close_to_its_last_value(rng):
    walks = rng.normal(size=(4, 300)).cumsum(axis=1)
    moves = [np.abs(gw.forecast(walk, 16)[-1] - walk[-1]) for walk in walks]
    assert np.median(moves) < 0.25 * np.sqrt(16)


def test_a_rarely_read_column_keeps_its_last_reading_if_that_lasts(rng):
    level = rng.normal(size=(200, 1)) + 0.03 * rng.normal(size=(200, 44)).cumsum(axis=1)
    truth = np.stack([rng.normal(size=(200, 44)), level], axis=2)
    past = truth[:, :40].copy()
    past[:, 1:, 1][rng.random((200, 39)) > 0.05] = np.nan
    last = np.array([own[~np.isnan(own)][-1] for own in past[..., 1]])[:, None]
    error = np.abs(gw.forecast(past, 4)[..., 1] - level[:, 40:]).mean()
    assert error < 1.2 * np.abs(last - level[:, 40:]).mean()


def test_a_rarely_read_season_is_not_held_at_its_last_reading(rng):
    truth = pd.Series(np.sin(np.arange(2024) * np.pi / 12), pd.date_range("2024-01-01", periods=2024, freq="h"))
    past = (truth + rng.normal(0, 0.1, 2024))[:2000].mask(rng.random(2000) < 0.88)
    assert (gw.forecast(past, 24) - truth[2000:]).abs().mean() < 0.1


def test_the_middle_season_passes_over_a_spike():
    values = np.tile([1.0, 5, 9], 8)
    values[-2] = 90
    query = ForecastQuery(Panel.of_series(values), (3.0,), 5)
    assert middle_season(query, 3).ravel().tolist() == [1, 5, 9, 1, 5]
