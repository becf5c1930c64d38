"""Backtests."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest

import gapweave as gw
from gapweave.methods.forecasters.base import Forecaster
from gapweave.methods.registry import FORECAST_METHODS, FORECASTERS
from gapweave.pipeline.comparison import predict_blind
from gapweave.tables.options import Options
from gapweave.tables.parsing import read

LAST_VALUE = gw.methods.SeasonalNaive(season=1)


@dataclass(frozen=True, kw_only=True)
class Spy(Forecaster):
    latest: list = field(default_factory=list)

    def fit(self, panel, horizon, rng):
        self.latest.append(panel.times.max())
        return LAST_VALUE.fit(panel, horizon, rng)


@dataclass(frozen=True, kw_only=True)
class Broken(Forecaster):
    def fit(self, panel, horizon, rng):
        raise np.linalg.LinAlgError("singular")


def test_honest_backtests_score_observed_values_only():
    months = pd.Series(np.random.default_rng(0).normal(size=48), pd.date_range("2020", periods=48, freq="MS"))
    months = months.drop(months.index[36:42:2])
    months.iloc[[-6, -4, -2]] = np.nan
    errors = (months["2023":] - months["2022-12-01"]).dropna()
    score = gw.compare(months, LAST_VALUE, horizon=12, origins=1).iloc[0]
    assert score["cells"] == len(errors) == 6
    expected = errors.abs().mean(), np.sqrt((errors**2).mean()), errors.abs().mean() / months.std(ddof=0)
    assert (score["mae"], score["rmse"], score["scaled_mae"]) == pytest.approx(expected)


@pytest.mark.parametrize("method", FORECAST_METHODS)
def test_changing_the_future_changes_no_forecast(method):
    values = np.sin(np.arange(100)) + np.linspace(10, 1, 100)
    values[[20, 21, 50, 77, 78, 79, 80, 81]] = np.nan
    unseen = np.arange(100) >= 80

    def forecast(values):
        parsed = read(values, Options())
        return predict_blind(parsed, Options(), FORECASTERS.resolve(method), 20, unseen, unseen[:, None])[0][80:]

    first = forecast(values)
    assert np.isfinite(first).all()
    np.testing.assert_array_equal(forecast(np.where(unseen, -50 * values[::-1], values)), first)


def test_two_different_futures_are_scored_against_the_same_forecast():
    values = np.sin(np.arange(100)) + 5
    values[88:92] = np.nan
    higher, lower = (np.append(values[:92], values[92:] + shift) for shift in (1000, -1000))
    above, below = (gw.compare(each, "weave", horizon=10, origins=1)["mae"].iloc[0] for each in (higher, lower))
    # The two errors add up to the distance between the futures only if both had the same forecast.
    assert above + below == pytest.approx(2000, abs=1e-9)


def test_no_group_is_seen_past_the_origin_of_another():
    days = pd.date_range("1970-01-01", periods=50)
    frame = pd.DataFrame({"id": ["a"] * 50 + ["b"] * 43, "day": days.append(days[:43]), "x": np.sin(np.arange(93))})
    spy = Spy()
    scores = gw.compare(frame, spy, horizon=5, origins=2, by="id")
    assert (spy.latest, scores["cells"].iloc[0]) == ([39, 44], 13)


def test_one_failure_does_not_end_the_run_and_the_best_comes_first():
    values = np.tile([1.0, 5, 9, 5], 10)
    scores = gw.compare(values, [Broken(), LAST_VALUE, gw.methods.SeasonalNaive(season=4)], horizon=4)
    assert list(scores.index) == ["seasonal-naive 2", "seasonal-naive 1", "Broken"]
    assert scores["failure"].tolist() == ["", "", "LinAlgError('singular')"]
    assert scores["mae"].iloc[0] == 0


def test_a_direction_is_scored_the_short_way_round():
    scores = gw.compare(np.array([355.0, 5.0] * 10), LAST_VALUE, horizon=1, circular=True)
    assert scores["mae"].iloc[0] == pytest.approx(10)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 10}, "too short"),
        ({"horizon": 0}, "horizon"),
        ({"horizon": 1, "origins": 0}, "origins"),
        ({"horizon": 1, "methods": []}, "at least one"),
        ({"horizon": 1, "methods": "waeve"}, "Did you mean 'weave'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(gw.GapweaveError, match=message):
        gw.compare(np.sin(np.arange(10)), **options)
