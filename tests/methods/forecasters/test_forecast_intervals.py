"""Intervals, draws and means of forecasts, against processes whose futures have known distributions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gapweave as gw
from gapweave.api import forecast_rows
from gapweave.core.panel import Panel
from gapweave.methods.forecasters.base import Forecaster, ForecastModel
from gapweave.methods.forecasters.drift import wandering
from gapweave.methods.forecasters.validation import validate_forecaster
from gapweave.tables.options import Options

_ = np.nan
NORMAL_WIDTH = 2 * 1.645
QUICK = {
    "weave": "weave",
    "seasonal-naive": "seasonal-naive",
    "mlp": gw.methods.Mlp(iterations=40),
    "fi-gem": gw.methods.FiGem(members=("linear", "locf"), iterations=40, origins=50),
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def ahead(data, horizon, method="weave", **options):
    return forecast_rows(data, horizon, method, Options(**options))


def widths(data, horizon, method="weave", **options):
    lower, upper = ahead(data, horizon, method, **options).interval(0.9)
    return upper - lower


@pytest.mark.parametrize("method", QUICK.values(), ids=QUICK)
def test_a_random_walk_has_the_widths_of_theory_also_after_a_trailing_gap(rng, method):
    walk = rng.normal(size=1500).cumsum()
    plain, silent = (widths(np.append(walk, [_] * silence), 9, method) for silence in (0, 8))
    assert plain[-1] > plain[0] < silent[0]
    ratio = np.append(plain, silent) / (NORMAL_WIDTH * np.sqrt([*range(1, 10), *range(9, 18)]))
    # The networks cannot follow a walk out of the range that they learned, and so rightly have wider intervals.
    assert (ratio > 0.65).all()
    assert not isinstance(method, str) or (ratio < 1.4).all()


@pytest.mark.parametrize("method", ["weave", "seasonal-naive"])
def test_groups_of_very_different_sizes_are_each_covered(rng, method):
    size = 10.0 ** rng.integers(-2, 3, size=(150, 1, 1))
    truth = size * (100 + np.sin(np.arange(66) * np.pi / 3)[:, None] + rng.normal(0, 0.3, (150, 66, 1)))
    lower, upper = ahead(truth[:, :60], 6, method).interval(0.9)
    inside = (lower <= truth[:, 60:]) & (truth[:, 60:] <= upper)
    for part in (inside[size.ravel() < 1], inside[size.ravel() > 1]):
        # Forecast intervals allow for change, and so cover more than stated of a series that has none.
        assert 0.85 < part.mean() < 0.99


def test_a_column_in_a_gap_is_less_sure_unless_another_tells_of_it(rng):
    alone, shared = rng.normal(size=(2, 1200)).cumsum(axis=1)
    past = np.column_stack([alone, shared + rng.normal(0, 0.05, 1200), shared])
    fresh = widths(past, 4)[0]
    past[-25:, :2] = _
    ratio = widths(past, 4)[0] / fresh
    assert ratio[0] == pytest.approx(np.sqrt(26), rel=0.4)
    assert ratio[1] < ratio[0] / 2
    assert ratio[2] == pytest.approx(1, abs=0.3)


def test_widths_go_on_growing_beyond_the_steps_practised_only_where_the_series_wanders(rng):
    noise = rng.normal(size=90)
    assert widths(noise.cumsum(), 120)[-1] > 0.6 * NORMAL_WIDTH * np.sqrt(120)
    assert widths(noise, 120)[-1] < 1.7 * NORMAL_WIDTH


def test_too_short_a_series_still_widens_with_the_lead_and_a_trailing_gap():
    plain, silent = widths(np.array([1, 2, _, 4]), 3), widths(np.array([1, 2, _, 4, _, _, _]), 3)
    assert (np.diff(plain) > 0).all()
    assert (silent > plain).all()


def test_the_mean_of_a_skewed_series_is_forecast_when_asked_for(rng):
    past = rng.exponential(size=3000)
    assert gw.forecast(past, 24).mean() == pytest.approx(np.log(2), rel=0.1)
    assert gw.forecast(past, 24, estimate="mean").mean() == pytest.approx(1, rel=0.12)


def test_the_result_holds_the_intervals_of_the_future_rows_after_those_of_the_past(rng):
    frame = pd.DataFrame({"x": rng.normal(size=80).cumsum()}, pd.date_range("2024-01-01", periods=80))
    frame.iloc[30:33] = _
    result = gw.reconstruct(frame, "seasonal-naive", horizon=5)
    for whole, future in zip(result.interval(0.8), ahead(frame, 5, "seasonal-naive").interval(0.8), strict=True):
        pd.testing.assert_frame_equal(whole[result.is_future], future, check_freq=False)
        assert (whole != result.data).equals(result.was_filled)


def test_draws_of_a_random_walk_are_random_walks(rng):
    result = ahead(rng.normal(size=1500).cumsum(), 12)
    paths, (lower, upper) = np.array(result.draws(200)), result.interval(0.9)
    assert ((lower <= paths) & (paths <= upper)).mean() == pytest.approx(0.9, abs=0.04)
    assert np.diff(paths).std() == pytest.approx(1, rel=0.35)


@pytest.mark.parametrize("groups", ["pooled", "linked", "separate"])
def test_a_drawn_gap_at_the_end_leads_into_the_drawn_future(rng, groups):
    walks = rng.normal(size=(2, 200, 2)).cumsum(axis=1)
    walks[0, -25:, 0] = walks[1, 50:60, 1] = _
    past = np.concatenate([walks, np.where(np.isnan(walks[..., :1]), _, 3.0)], axis=2)
    result = gw.reconstruct(past, "linear", horizon=2, groups=groups)
    paths = np.array(result.draws(40))
    assert np.corrcoef(paths[:, 0, 199:201, 0].T)[0, 1] > 0.7
    assert (paths[..., 2] == 3).all()


def test_validation_tests_only_rows_that_its_fit_never_saw(rng):
    class Rote(ForecastModel):
        def forecast(self, panel, horizon):
            return np.full((1, horizon, 1), float(panel.rows))

    class Learner(Forecaster):
        def fit(self, panel, horizon, rng):
            learned.append(np.nanmax(panel.values))
            return Rote()

    learned = []
    practice = validate_forecaster(Learner(), Rote(), Panel.of_series(np.arange(100.0)), 4, rng).practice
    assert max(learned) <= practice.fill.min()
    assert set(practice.truth - practice.fill) == {0, 1, 2, 3}


def test_a_walk_wanders_and_noise_about_a_line_does_not(rng):
    noise = rng.normal(size=(400, 50))
    assert wandering(Panel.of_series(noise.cumsum(axis=0))).mean() > 0.7
    assert wandering(Panel.of_series(noise + np.arange(400)[:, None])).mean() < 0.15


@settings(max_examples=25)
@given(
    st.lists(st.one_of(st.just(_), st.integers(0, 9)), min_size=4, max_size=70),
    st.integers(1, 2),
    st.integers(1, 30),
    st.sampled_from(["weave", "seasonal-naive"]),
)
def test_intervals_are_nested_finite_and_within_bounds(cells, columns, horizon, method):
    past = np.array(cells[: len(cells) // columns * columns], dtype=float).reshape(-1, columns)
    result = ahead(past, horizon, method, na="none", cumulative="none", bounds=(0, 9))
    (lowest, highest), (low, high) = result.interval(0.95), result.interval(0.5)
    ladder = np.stack([0 * low, lowest, low, result.data, high, highest, 0 * low + 9])
    assert (np.diff(ladder, axis=0)[..., ~np.isnan(past).all(axis=0)] >= 0).all()
