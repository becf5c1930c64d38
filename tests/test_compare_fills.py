"""Ranking fill methods on hidden readings."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gapweave as gw
from gapweave.core.geometry import Runs
from gapweave.methods.base import Method
from gapweave.methods.registry import FILLERS
from gapweave.pipeline.comparison import predict_blind
from gapweave.pipeline.scoring import separate_runs
from gapweave.tables.options import Options
from gapweave.tables.parsing import read


@dataclass(frozen=True, kw_only=True)
class Spy(Method):
    """Straight lines, and a record of what the fit was shown."""

    seen: list = field(default_factory=list)

    def fit(self, panel, rng):
        self.seen.append(panel.values.copy())
        return gw.methods.Linear().fit(panel, rng)


@dataclass(frozen=True, kw_only=True)
class Broken(Method):
    def fit(self, panel, rng):
        raise np.linalg.LinAlgError("singular")


def walks(rows=400, columns=3):
    return np.random.default_rng(0).normal(size=(rows, columns)).cumsum(axis=0) * 10.0 ** np.arange(columns)


def hidden_in(data, **options):
    gw.compare(data, spy := Spy(), rounds=1, **options)
    return np.isnan(spy.seen[0])


def lengths(cells):
    return Runs.of(cells, np.array([0, len(cells)])).length


def test_the_errors_are_those_of_pandas_on_the_same_cells():
    truth = walks()
    score = gw.compare(truth, spy := Spy(), pattern="runs", rounds=2, bounds=(None, None)).iloc[0]
    errors = np.vstack(
        [(pd.DataFrame(seen).interpolate(limit_direction="both") - truth).where(np.isnan(seen)) for seen in spy.seen]
    )
    hidden = ~np.isnan(errors)
    expected = {
        "cells": hidden.sum(),
        "mae": np.nanmean(np.abs(errors)),
        "rmse": np.sqrt(np.nanmean(errors**2)),
        "mre": np.nansum(np.abs(errors)) / np.abs(np.tile(truth, (2, 1)))[hidden].sum(),
        "scaled_mae": np.nanmean(np.abs(errors) / truth.std(axis=0)),
    }
    assert score[list(expected)].to_dict() == pytest.approx(expected)


def test_the_best_comes_first_and_a_failure_ends_nothing():
    scores = gw.compare(walks(), [Broken(), "mean", "linear", "locf"], pattern="points")
    assert list(scores.index) == ["linear", "locf", "mean", "Broken"]
    assert scores["failure"].tolist() == ["", "", "", "LinAlgError('singular')"]
    assert scores["cells"].tolist() == [600, 600, 600, 0]
    assert scores.attrs["notes"] == ["Each method filled 600 readings hidden at single points, in 5 rounds."]


def test_every_method_meets_the_same_cells_and_the_seed_chooses_them():
    gw.compare(walks(), [first := Spy(), second := Spy()], rounds=1)
    np.testing.assert_array_equal(first.seen, second.seen)
    assert (hidden_in(walks()) == np.isnan(first.seen[0])).all()
    assert (hidden_in(walks(), seed=1) != np.isnan(first.seen[0])).any()


def test_own_gaps_keep_their_column_and_length_unless_they_are_too_long_to_fill():
    values = walks(4000)
    values[:, 2] = np.nan
    for start in 500, 2000:
        values[start : start + 30, 1] = np.nan
    values[3000:3200, 1] = np.nan
    hidden = hidden_in(values, max_gap=50) & ~np.isnan(values[:, :2])
    assert not hidden[:, 0].any()
    assert (lengths(hidden) == 30).sum() >= 5
    assert lengths(hidden).max() < 150


def test_outages_take_every_column_and_runs_only_those_asked_for():
    outages = hidden_in(walks(), pattern="outages", gap_length=8, columns=[0])
    assert (outages == outages[:, :1]).all()
    assert lengths(outages).tolist() == [8] * 15
    assert hidden_in(walks(), pattern="runs", gap_length=8, columns=[0]).sum(axis=0).tolist() == [40, 0, 0]


def test_a_long_table_is_scored_like_the_wide_one():
    wide = pd.DataFrame(walks(), pd.date_range("2024", periods=400, freq="h", name="time"), list("abc"))
    long = wide.melt(ignore_index=False).reset_index()
    scores = [
        gw.compare(data, "linear", pattern="outages", bounds=(None, None), **by)["mae"].iloc[0]
        for data, by in ((wide, {}), (long, {"by": "variable"}))
    ]
    assert scores[0] == pytest.approx(scores[1])


@pytest.mark.parametrize("method", ["linear", "gaussian"])
def test_hidden_values_change_no_fill_through_bounds_kinds_or_angles(method):
    step = np.arange(120.0)
    seen = pd.DataFrame({"falling": 100 - step, "wind_dir": 7 * step % 360, "meter": step**2, "on": step // 9 % 2})
    unseen = np.tile((step > 100)[:, None] | (step % 10 == 3)[:, None], 4)

    def filled(hidden_as):
        parsed = read(seen.mask(unseen, hidden_as), Options(na="none"))
        return predict_blind(parsed, Options(), FILLERS.resolve(method), None, unseen, unseen)[0]

    np.testing.assert_array_equal(filled(-500.5), filled(np.nan))


def test_a_direction_is_scored_the_short_way_round():
    scores = gw.compare(np.array([355.0, 5.0] * 50), "linear", pattern="points", circular=True)
    assert scores["mae"].iloc[0] == pytest.approx(10)


@given(st.integers(2, 200), st.integers(1, 100), st.floats(0.001, 0.5))
def test_runs_have_their_length_and_share(rows, length, share):
    length = min(length, rows // 2)
    hidden = separate_runs(rows, 2, length, share, np.random.default_rng(0))
    assert set(lengths(hidden)) == {length}
    assert (np.abs(hidden.sum(axis=0) - share * rows) <= length).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pattern": "blocks"}, "own, points, runs, outages"),
        ({"gap_length": 3}, "goes with"),
        ({"pattern": "runs", "gap_length": 6}, "too few"),
        ({"share": 10}, "at most 0.5"),
        ({"rounds": 0}, "rounds"),
        ({"origins": 2}, "needs a horizon"),
        ({"horizon": 2, "pattern": "runs"}, "comparing fills"),
        ({"methods": "lineer"}, "Did you mean 'linear'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(gw.GapweaveError, match=message):
        gw.compare(np.sin(np.arange(10)), **options)
