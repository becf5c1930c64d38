"""Columns of angles are recognised, and filled the short way round."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gapweave as gw

_ = np.nan
ROWS = np.arange(200)


def wrapped(values, start, period):
    return (values - start) % period + start


def is_circular(values, name=None):
    return bool(gw.reconstruct(pd.Series(values, name=name), "linear").kinds[name].period)


@given(
    st.sampled_from([360, 2 * np.pi]),
    st.sampled_from([0, -0.5]),
    st.floats(0.0005, 0.02),
    st.sampled_from([1, -1]),
    st.integers(1, 6),
)
def test_a_steady_turn_is_followed_whatever_its_name(period, start, speed, sense, length):
    truth = wrapped((start + sense * speed * (ROWS - 100.3)) * period, start * period, period)
    gap = slice(101 - length // 2, 101 - length // 2 + length)
    values = truth.copy()
    values[gap] = _
    result = gw.reconstruct(values, "linear")
    assert np.abs(wrapped(result.data - truth, -period / 2, period)).max() < 0.002 * period
    assert start * period <= result.data.min() <= result.data.max() <= (start + 1) * period
    assert "wraps round" in result.notes[0]


@pytest.mark.parametrize(
    ("name", "ends", "middle"),
    [
        ("lon", (160, -150), -175),
        ("Longitude (deg)", (350, 20), 5),
        ("yaw_deg", (-170, 160), 175),
        ("heading", (6.2, 0.3), 3.25 - np.pi),
        ("phase_rad", (3.0, -2.8), 0.1 - np.pi),
    ],
)
def test_a_telling_name_needs_only_one_leap(name, ends, middle):
    assert gw.fill(pd.Series([ends[0], _, ends[1]], name=name), "linear")[1] == pytest.approx(middle)


def test_a_column_that_is_only_named_as_circular_shows_its_unit():
    assert gw.fill(np.array([3.0, _, -2.8]), "linear", circular=0)[1] == pytest.approx(0.1 - np.pi)


def test_a_model_fitted_before_the_date_line_crosses_it():
    imputer = gw.Imputer("linear").fit(pd.DataFrame({"lon": np.linspace(165, 178, 30)}))
    assert imputer.transform(pd.DataFrame({"lon": [179, _, -177]}))["lon"][1] == pytest.approx(-179)


NOISE = np.random.default_rng(0).normal(size=200)


@pytest.mark.parametrize(
    ("values", "name"),
    [
        (np.where((ROWS > 54) & (ROWS < 66), _, 3 * np.sin(2 * np.pi * ROWS / 24 + 0.01 * NOISE)), None),
        (np.where(ROWS // 20 % 2, 355 + NOISE, 0), "power"),
        (np.where(ROWS // 20 % 2, 3, -3) + 0.03 * NOISE, "volts"),
        (np.where(ROWS // 20 % 2, 6 + 0.05 * NOISE, 0), "phase_current"),
        (ROWS % 7 + 0.0, None),
        (NOISE, None),
        (10 + 0.1 * ROWS, "longitude"),
    ],
)
def test_other_columns_that_leap_are_not_angles(values, name):
    assert not is_circular(values, name)
