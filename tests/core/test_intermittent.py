"""The means of rain, and the totals that they give."""

import re

import numpy as np
import pandas as pd
import pytest

import gapweave as gw
from gapweave.core.calendar import UNDATED
from gapweave.core.intermittent import MeanCorrection, NeighbourRegression, intermittent_columns
from gapweave.core.panel import Panel
from gapweave.pipeline import copula

ROWS = 2000


def gauges(count=3, noise=0.2):
    rng = np.random.default_rng(0)
    showers = np.repeat(rng.random(ROWS // 4) < 0.12, 4) * rng.lognormal(0, 1, ROWS)
    return (showers[:, None] * rng.lognormal(0, noise, (ROWS, count)) * (1 + np.arange(count))).round(1)


def panel_of(values):
    return Panel(values, np.arange(ROWS, dtype=float), np.array([0, ROWS]), UNDATED)


def test_only_skewed_amounts_that_are_often_zero_are_intermittent():
    sun = np.maximum(np.sin(np.arange(ROWS) * np.pi / 12), 0)
    values = np.column_stack([sun, gauges(1), gauges(1) + 1, gauges(1) - 0.1, np.full(ROWS, np.nan)])
    assert intermittent_columns(panel_of(values)).tolist() == [1]


def test_the_regression_finds_a_lag_and_does_without_a_missing_neighbour():
    values = gauges()
    values[:, 0], values[:, 2] = 3 * np.append(0, values[:-1, 1]), 2 * values[:, 1]
    regression, rows = NeighbourRegression.fit(panel_of(values), 0, np.array([1, 2])), np.arange(1, ROWS)
    for lacking in [], [1], [2]:
        gappy = values.copy()
        gappy[:, lacking] = np.nan
        assert regression.predict(panel_of(gappy), rows)[0] == pytest.approx(values[1:, 0], abs=1e-6)
    assert not regression.predict(panel_of(values * np.nan), rows)[1].any()


def test_means_that_are_too_far_apart_are_drawn_together_and_exact_cells_stay():
    truth, rows = gauges(1)[:, 0], np.arange(ROWS)
    means = truth**2 * truth.sum() / (truth**2).sum()
    panel = panel_of(truth[:, None])
    correction = MeanCorrection.fit(panel, 0, rows[:0], rows, means, truth)
    assert correction.corrected(panel, rows, means, 1 + means) == pytest.approx(truth)
    scaled = correction.in_units(np.array([25.4])).corrected(panel, rows, 25.4 * means, 25.4 + 25.4 * means)
    assert scaled == pytest.approx(25.4 * truth)
    assert correction.corrected(panel, rows, means, 0 * means) == pytest.approx(means)


def test_the_total_of_outages_follows_the_neighbours_and_its_doubt_is_stated():
    truth, hidden = pd.DataFrame(gauges(), columns=[*"abc"]), np.arange(ROWS) % 100 > 75
    gappy = truth.assign(a=truth["a"].mask(hidden))
    result = gw.reconstruct(gappy, estimate="mean")
    excess = truth["a"][hidden].sum() / result.data["a"][hidden].sum() - 1
    low, high = map(int, re.search(r"'a' \((-\d+)% to \+(\d+)%\)", " ".join(result.cautions)).groups())
    assert abs(excess) < 0.05
    assert -25 < low < 100 * excess < high < 25
    draws = np.array([each["a"][hidden & (truth.sum(axis=1) == 0)] for each in result.draws(5)])
    assert (draws == 0).mean() > 0.95


@pytest.fixture(scope="module")
def fitted_gauges():
    rain = pd.DataFrame(gauges(), pd.date_range("2024", periods=ROWS, freq="h"))
    gappy = rain.copy()
    gappy.iloc[np.arange(ROWS) % 50 < 6, 0] = np.nan
    return gw.Imputer("gaussian", estimate="mean").fit(rain), gappy


@pytest.mark.parametrize("unit", [25.4, 1 / 25.4, 1000])
def test_a_fitted_model_follows_rain_into_another_unit(fitted_gauges, unit):
    model, gappy = fitted_gauges
    usual, converted = (model.transform(gappy * each)[0][gappy[0].isna()] / each for each in (1, unit))
    assert (converted - usual).abs().sum() < 0.05 * usual.sum()


@pytest.mark.parametrize(("spell", "least", "most"), [(1, 0.95, 1.05), (8, 1.1, 2)])
def test_the_draws_of_a_lone_gauge_s_gaps_vary_more_if_wet_spells_last(spell, least, most, monkeypatch):
    rng, hidden = np.random.default_rng(0), np.arange(ROWS) % 200 < 50
    rain = np.repeat(rng.random(ROWS // spell) < 0.1, spell) * rng.lognormal(0, 0.5, ROWS)

    def spread_of_gap_totals():
        draws = np.array(gw.reconstruct(np.where(hidden, np.nan, rain), "gaussian").draws(100))
        return draws[:, hidden].reshape(100, -1, 50).sum(axis=2).std(axis=0).mean()

    with_common_term = spread_of_gap_totals()
    monkeypatch.setattr(copula, "_SHARE_OF_A_GAP", 0)
    assert least < with_common_term / spread_of_gap_totals() < most
