"""What every fill promises, for every registered method."""

from dataclasses import fields
from functools import cache

import numpy as np
import pandas as pd
import pytest

import gapweave as gw
from gapweave.methods.registry import FILL_METHODS, FILLERS

ROWS = 96
NUMERIC = ["level", "follower", "rain", "count", "switch", "constant"]


@pytest.fixture(params=FILL_METHODS, scope="module")
def method(request):
    try:
        kind = FILLERS.method_class(request.param)
    except gw.MissingExtraError as error:
        pytest.skip(str(error))
    # The promises do not depend on how long a network trains.
    return kind(epochs=1) if "epochs" in {field.name for field in fields(kind)} else kind()


def station():
    rng = np.random.default_rng(0)
    wave = np.sin(2 * np.pi * np.arange(ROWS) / 24)
    frame = pd.DataFrame(
        {
            "level": 3 * wave + rng.normal(0, 0.3, ROWS),
            "follower": 40 - 5 * wave + rng.normal(0, 0.3, ROWS),
            "rain": np.maximum(4 * wave + rng.normal(0, 1, ROWS), 0),
            "count": pd.array(rng.poisson(20 + 10 * wave), dtype="Int64"),
            "switch": (wave > 0).astype(float),
            "constant": 7.5,
        },
        index=pd.date_range("2024-05-01", periods=ROWS, freq="h"),
    )
    gaps = rng.random(frame.shape) < 0.1
    gaps[0, 0] = gaps[-1, 1] = gaps[40:46] = True
    return frame.mask(gaps).assign(empty=np.nan, remark=["ok", None, "=1+1"] * (ROWS // 3))


@cache
def result_of(method):
    return gw.reconstruct(station(), method)


def test_observed_cells_and_text_come_back_as_they_were(method):
    result = result_of(method)
    pd.testing.assert_frame_equal(result.data.mask(result.was_filled), station(), check_exact=True)


def test_every_gap_is_filled_or_has_a_reason(method):
    result = result_of(method)
    assert np.isfinite(result.data[NUMERIC].to_numpy(float)).all()
    pd.testing.assert_frame_equal(result.was_filled[NUMERIC], station()[NUMERIC].isna())
    assert result.data["empty"].isna().all()
    assert result.left == {"in a column with no readings": ROWS}
    assert any("'empty'" in note for note in result.notes)


def test_fills_are_possible_values(method):
    filled = result_of(method).data
    assert (filled["rain"] >= 0).all()
    assert set(filled["switch"]) == {0, 1}
    assert filled["count"].dtype == "Int64"
    assert (filled["constant"] == 7.5).all()


def test_the_same_call_gives_the_same_values_and_leaves_its_input_alone(method):
    data = station()
    pd.testing.assert_frame_equal(gw.fill(data, method), result_of(method).data, check_exact=True)
    pd.testing.assert_frame_equal(data, station(), check_exact=True)


def test_rescaling_a_column_rescales_its_fill_and_changes_no_other(method):
    def rescaled(frame):
        return frame.assign(level=frame["level"] * 1024, rain=frame["rain"] / 64)

    pd.testing.assert_frame_equal(gw.fill(rescaled(station()), method), rescaled(result_of(method).data), rtol=1e-9)


def test_limits_are_kept(method):
    result = gw.reconstruct(station(), method, max_gap=5, edges=False, bounds={"level": (-1, 1)})
    assert result.data[NUMERIC].iloc[40:46].isna().all(axis=None)
    assert np.isnan(result.data["level"].iloc[0])
    assert result.data["level"][result.was_filled["level"]].abs().max() <= 1
    assert sum(result.left.values()) == result.data.drop(columns="remark").isna().sum().sum()


def test_ragged_groups_are_filled_even_where_one_lacks_a_column(method):
    data = station()[["level", "follower"]].assign(id=np.repeat(["a", "b", "c", "d"], [60, 32, 3, 1]))
    data.loc[data["id"] == "b", "follower"] = np.nan
    assert np.isfinite(gw.fill(data, method, by="id")[["level", "follower"]]).all(axis=None)


@pytest.mark.parametrize("values", [[1, np.nan, 3], [np.nan, 2, 5, np.nan, 4], [1e300, np.nan, -1e300, 2e299]])
def test_a_few_rows_are_enough(method, values):
    assert np.isfinite(gw.fill(np.array(values), method)).all()


def test_irregular_times_are_respected_or_refused(method):
    times = np.cumsum(np.random.default_rng(1).exponential(size=ROWS))
    data = station()[["level", "follower"]]
    if method.takes_irregular_time:
        assert np.isfinite(gw.fill(data, method, time=times)).all(axis=None)
    else:
        with pytest.raises(gw.DataError, match="regular grid"):
            gw.fill(data, method, time=times)


def test_the_error_to_expect_is_measured(method):
    result = gw.reconstruct(station()[["level", "follower"]], method)
    assert 0 < result.linear_mae < 4
    assert 0 < result.expected_mae < 10


def test_a_fitted_method_fills_any_later_table(method):
    later = station()[NUMERIC].shift(30, freq="D")
    imputer = gw.Imputer(method).fit(result_of(method).data[NUMERIC])
    for table in (later, later.iloc[:1], later.iloc[40:43], later.assign(follower=np.nan)):
        filled = imputer.transform(table)
        assert np.isfinite(filled.to_numpy(float)).all()
        pd.testing.assert_frame_equal(filled.mask(table.isna()), table, check_exact=True)
