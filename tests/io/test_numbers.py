import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gapweave.core.rounding import decimals_needed
from gapweave.io.cells.numbers import ParsedNumbers, is_number
from gapweave.io.delimited.styles import CellStyle


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1\xa0234\xa0567,5", 1234567.5),
        ("1'234.5", 1234.5),
        ("1,234,567", 1234567),
        ("0,125", 0.125),
        ("1.360E+03", 1360),
        ("+,5", 0.5),
        ("\u22122.5", -2.5),
        ("(2.5)", -2.5),
        ("2.5-", -2.5),
        ("\uff11\uff0e\uff15", 1.5),
        ("45 %", 45),
        ("-$1.50", -1.5),
        ("21,5°C", 21.5),
    ],
)
def test_a_number_with_one_reading(cell, value):
    assert is_number(cell)
    for mark in ".,":
        assert ParsedNumbers.of(pa.array([cell])).values([mark]).tolist() == [[value]]


@pytest.mark.parametrize("cell", ["18.00.00", "2020.10.06", "01.01.1979", "12:30", "1-2", "Ice", "1 2", "E5", "0x10"])
def test_what_is_no_number(cell):
    assert not is_number(cell)
    assert ParsedNumbers.of(pa.array([cell])).is_word.all()


@pytest.mark.parametrize(
    ("usual", "late", "value"), [("1,5", "1.234", 1234), ("1.5", "1,234", 1234), ("1.5", "ERR", np.nan)]
)
def test_a_cell_unlike_the_first_thousand(usual, late, value):
    np.testing.assert_equal(
        ParsedNumbers.of(pa.array([usual] * 999 + [late, usual])).values([usual[1]])[0, -2:], [value, 1.5]
    )


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_full_precision_survives_writing_and_reading(values):
    written = CellStyle(";", mark=",").numbers(np.array(values))
    assert ParsedNumbers.of(written).values([","]).tolist() == [values]


@given(st.lists(st.integers(-(10**9), 10**9), min_size=1), st.integers(0, 6))
def test_fixed_decimals_are_those_of_python(wholes, decimals):
    values = np.array([10 * whole + 1 for whole in wholes]) / 10**decimals
    assert decimals_needed(values) == decimals
    assert CellStyle(decimals=decimals).numbers(values).to_pylist() == [f"{value:.{decimals}f}" for value in values]


def test_rounding_noise_needs_no_decimals():
    assert decimals_needed(np.array([0.1 + 0.2, np.nan])) == 1
    assert decimals_needed(np.array([20.1], np.float32)) == 1
    assert decimals_needed(np.array([np.pi])) is None
