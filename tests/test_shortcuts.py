"""Each shortcut for a long table or a single row gives what the long way gives."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gapweave as gw
from gapweave.core.panel import down_columns
from gapweave.core.past import Past
from gapweave.core.stream import Stream
from gapweave.tables import codes
from gapweave.tables.time import grid_finding
from gapweave.tables.time.ticks import DAY, HOUR, SECOND


@pytest.mark.parametrize("shape", [(5, 3), (5000, 1), (5001, 7), (9, 3000)])
def test_columns_are_reduced_as_numpy_reduces_them(shape):
    values = np.random.default_rng(0).normal(size=shape)
    values[values > 1] = np.nan
    for operation, cells in [(np.fmin, values), (np.add, np.isnan(values)), (np.logical_or, values < -3.5)]:
        np.testing.assert_array_equal(down_columns(operation, cells), operation.reduce(cells))


@given(
    st.integers(0, 1000),
    st.sampled_from([0, 5, 50, 990, -95]),
    st.lists(st.sampled_from([-9999, -99, -9, -1, 0, 12, 60, 88, 999]), max_size=2),
)
def test_no_code_is_overlooked_in_a_sample(seed, level, planted):
    rng = np.random.default_rng(seed)
    values = rng.normal(level, 1, 3000).round(2)
    for code in planted:
        values[rng.choice(len(values), rng.choice([1, 2, 12]))] = code
    expected = codes._outliers(*np.unique(values, return_counts=True))
    assert [each.value for each in codes.examine(values)] == [each.value for each in expected]


@pytest.mark.parametrize("running", [Past.latest, Past.total, Past.fading, lambda *given: Past.latest(*given, True)])
def test_running_values_are_the_same_one_step_at_a_time(running):
    values = np.random.default_rng(0).normal(size=(2, 9, 3))
    if running not in (Past.total, Past.fading):
        values[values > 0] = np.nan
    slots, stream = np.array([2, 0]), Stream()
    at_once = running(Past(np.array([0, 9, 18]), Stream(), slots), "name", values.reshape(18, 3))
    by_step = [running(Past(np.arange(3), stream, slots), "name", values[:, step]) for step in range(9)]
    np.testing.assert_allclose(np.stack(by_step, axis=1).reshape(18, 3), at_once)


def test_values_are_held_at_the_last_reading_as_pandas_holds_them():
    rng = np.random.default_rng(0)
    parts, observed, stream = rng.normal(size=(2, 12, 3)), rng.random((12, 3)) < 0.3, Stream()
    expected = [pd.DataFrame(part).where(observed).ffill().fillna(0) for part in parts]
    found = [
        Past(np.array([0, len(rows)]), stream, np.array([4])).at_last_reading("name", parts[:, rows], observed[rows])
        for rows in np.split(np.arange(12), [1, 7, 8])
    ]
    np.testing.assert_array_equal(np.concatenate(found, axis=1), expected)


@given(st.sampled_from([SECOND / 10, 7 * SECOND, HOUR, DAY]), st.floats(0, 1), st.integers(2, 400))
def test_even_times_get_the_grid_that_a_search_finds(step, start, rows):
    ticks, group = np.round((20_000 + start) * DAY) + step * np.arange(rows), np.zeros(rows, int)
    searched = grid_finding._fixed_step(ticks, group, group > 0, timed=True)
    np.testing.assert_equal(vars(grid_finding._without_gaps(ticks, step)), vars(searched))


@pytest.mark.parametrize("beside", [{}, {"remark": "text"}], ids=["one block", "beside text"])
@pytest.mark.parametrize("odd", [2.5, 50.0, -9999.0, -77.0, np.inf])
def test_a_block_of_floats_is_read_and_written_as_single_columns_are(odd, beside):
    table = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (40, 9))).add_prefix("x").assign(**beside)
    table.loc[3, "x1"], later = -77.0, table[30:].copy()
    later.loc[32, "x0"], later.loc[35:36, ["x1", "x2"]] = np.nan, odd

    def filled(dtype):
        fitted, new = (each.astype({"x8": dtype}) for each in (table, later))
        try:
            return gw.Imputer("locf", causal=True).fit(fitted).update(new).astype({"x8": float})
        except gw.DataError as error:
            return pd.DataFrame([str(error)])

    pd.testing.assert_frame_equal(filled(float), filled("Float64"))


def test_a_result_does_not_see_later_changes_to_its_table():
    table = pd.DataFrame({"x": [1.0, np.nan, 3.0, 4.0, 6.0], "remark": "text"})
    result = gw.reconstruct(table, "linear")
    table.loc[0] = 99.0, "other"
    assert result.draws(1)[0].loc[0].tolist() == [1.0, "text"]


@pytest.mark.parametrize("beside", [{}, {"remark": "text"}, {"a": 1, "b": 2, "c": 3}])
def test_naming_the_axes_of_a_result_renames_no_other_table(beside):
    table = pd.DataFrame({"x": [1.0, np.nan, 3.0, 4.0, 6.0], **beside}, pd.date_range("2024", periods=5))
    result = gw.reconstruct(table, "linear")
    tables = [table, result.data, result.was_filled, *result.interval(0.9)]
    for number, each in enumerate(tables):
        each.index.name = each.columns.name = number
    assert [(each.index.name, each.columns.name) for each in tables] == [(number, number) for number in range(5)]
    assert result.draws(1)[0].index.name is None
