"""Columns that span orders of magnitude, and gaps that are longer than any in validation."""

import numpy as np
import pandas as pd
import pytest
from panels import linked_series, scattered

import gapweave as gw


@pytest.mark.parametrize("method", ["weave", "gaussian"])
def test_the_low_end_of_a_column_is_right_in_relative_terms(method):
    is_vented = np.arange(600) % 150 < 30
    truth = np.where(is_vented, 2e5, 3e-3) * np.exp(0.02 * linked_series(600, 1)[:, 0])
    hidden = scattered(truth.shape) & ~np.convolve(is_vented, np.ones(9), "same").astype(bool)
    filled = gw.fill(np.where(hidden, np.nan, truth), method)
    assert np.median(np.abs(filled / truth - 1)[hidden]) < 0.05


def test_zero_is_filled_between_zeros_and_faint_light_is_not_taken_for_it():
    hour = np.arange(720) % 24
    light = np.where(hour < 6, 0, np.where(hour < 12, 0.02, 9e4)) * np.exp(0.05 * linked_series(720, 1)[:, 0])
    hidden = scattered(light.shape) & np.isin(hour, [2, 3, 8, 9])
    filled = gw.fill(np.where(hidden, np.nan, light))
    np.testing.assert_allclose(filled[hidden], light[hidden], rtol=0.5)


def test_a_gap_longer_than_any_in_validation_stays_near_the_record():
    truth = 10 + np.sin(np.arange(1200) / 4) + linked_series(1200, 1)[:, 0] / 4
    imputer = gw.Imputer().fit(truth[:400, None])
    truth[50:1150] = np.nan
    filled = imputer.transform(truth[:, None])
    assert np.nanmin(truth) - 1 < filled.min() < filled.max() < np.nanmax(truth) + 1


def test_a_gap_at_the_end_has_an_honest_interval():
    walks = pd.DataFrame(np.random.default_rng(0).standard_normal((900, 6)).cumsum(axis=0))
    lower, upper = gw.reconstruct(walks.mask(np.broadcast_to(np.arange(900)[:, None] >= 875, walks.shape))).interval(
        0.9
    )
    # After 25 steps of a random walk, the interval is 2 x 1.645 x 5 wide.
    assert (upper - lower).iloc[-1].mean() == pytest.approx(16.4, rel=0.3)
