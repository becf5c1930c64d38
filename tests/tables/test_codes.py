"""Which numbers and words stand for a missing reading, and what the user is told."""

import ast
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gapweave as gw

_ = np.nan
RNG = np.random.default_rng(1)
TEMPERATURE = RNG.normal(10, 8, 300).round(1)
PRESSURE = RNG.normal(1005, 5, 300).round(1)
WAVES = RNG.gamma(3, 0.5, 300).round(2)
DIRECTION = RNG.integers(1, 361, 300).astype(float)


def holding(values, code, count):
    return np.where(np.arange(len(values)) < count, code, values)


def linear(data, **options):
    return gw.reconstruct(data, "linear", **options)


def advised(data, **options):
    """The value of ``na`` that the stop asks for."""
    with pytest.raises(gw.DataError) as stop:
        linear(data, **options)
    return ast.literal_eval(re.search(r"add na=(\{.*?\})", str(stop.value))[1])


@pytest.mark.parametrize(
    ("values", "code"),
    [
        (np.repeat([499, 549, 999.0], 20), 999),
        (np.repeat([49, 59, 999.0], [20, 20, 3]), 999),
        (np.array([*range(50, 300, 5), 450, 600, 999, 999, 620.0]), 999),
        (holding(RNG.uniform(100, 1000, 300).round(-1), 9999, 200), 9999),
        (holding(RNG.normal(-35, 3, 300).round(), -99, 2), -99),
        (holding(RNG.uniform(0, 50_000, 300).round(), 9999, 8), 9999),
    ],
    ids=["price", "price far above", "smog", "visibility", "signal strength", "within the range"],
)
def test_a_value_in_doubt_stops_the_run_and_either_answer_is_followed(values, code):
    frame = pd.DataFrame({"x": values})
    assert advised(frame) == {"x": code}
    assert linear(frame, na={"x": code}).was_filled["x"].tolist() == (values == code).tolist()
    assert linear(frame, na={"x": "none"}).data.equals(frame)


@pytest.mark.parametrize(
    "values",
    [
        holding(RNG.normal(5, 0.3, 300).round(1), 2000, 40),
        holding(RNG.normal(45, 3, 300).round(2), -5, 2),
        holding(TEMPERATURE, 85, 30),
        np.tile([9999, 9999, 8000, 5000, 9999, 1200, 300, 9000.0], 30),
        np.full(30, 99.0),
        np.repeat([9.99, 14.99, 19.99, 24.99, 29.99, 99.99], 20),
    ],
    ids=["heater on standby", "negative prices", "wash cycle", "visibility", "full battery", "price list"],
)
def test_ordinary_readings_neither_stop_the_run_nor_change(values):
    result = linear(np.append(values, _))
    assert result.data.tolist() == [*values, values[-1]]


def test_an_odd_reading_is_mentioned():
    (note,) = linear(pd.DataFrame({"air": holding(TEMPERATURE, 85, 30)})).notes
    assert all(text in note for text in ("85 in 30 cells", "--na air=85"))


@given(st.integers(0, 10_000), st.sampled_from([999, 999.9, 9999]), st.floats(0.15, 1))
def test_the_top_of_an_instruments_range_is_never_replaced(seed, top, reach):
    rng = np.random.default_rng(seed)
    values = np.append(rng.uniform(0, reach * top, 200).round(), [reach * top, *[top] * rng.integers(1, 400)])
    try:
        assert not linear(values).was_filled.any()
    except gw.DataError as error:
        assert f"holds {top}" in str(error)  # noqa: PT017


def test_a_note_counts_the_codes_and_its_advice_spares_the_others():
    frame = pd.DataFrame({"p": holding(holding(PRESSURE, 9999, 5), -9999, 2)})
    note = next(note for note in linear(frame).notes if "code 9999" in note)
    assert all(text in note for text in ("3 cells of 'p'", "--na p=none --na p=-9999"))
    assert linear(frame, na={"p": ["none", -9999]}).was_filled["p"].sum() == 2


def test_one_stop_names_every_code_and_the_advice_harms_no_other_column():
    waves = holding(holding(holding(WAVES, 99, 12), 888, 8), -200, 4)
    frame = pd.DataFrame({"dir": holding(DIRECTION, 99, 5), "a": waves, "b": holding(TEMPERATURE, -200, 3)})
    na = advised(frame)
    assert (sorted(na["a"]), na["b"], len(na)) == ([-200, 99, 888], -200, 2)
    assert linear(frame, na=na).was_filled.sum().tolist() == [0, 12, 3]


def test_the_stop_warns_where_another_group_reads_the_same_value():
    values = [*holding(WAVES, 99, 12), *holding(DIRECTION, 99, 5)]
    with pytest.raises(gw.DataError, match=r"In other groups.*mask="):
        linear(pd.DataFrame({"kind": np.repeat(["wave", "wind"], 300), "v": values}), by="kind")


def test_a_column_of_nothing_but_a_code_is_empty():
    frame = pd.DataFrame({"p": holding(PRESSURE, 9999, 1), "a": 99.0, "b": 999.0, "c": -9999.0})
    result = linear(frame)
    assert result.left == {"in a column with no readings": 900}
    assert result.data[["a", "b", "c"]].isna().all(axis=None)


def test_without_other_codes_such_a_column_is_neither_emptied_nor_spread():
    frame = pd.DataFrame({"air": TEMPERATURE, "x": holding(np.full(300, 999.0), _, 4)})
    result = linear(frame)
    assert result.data.equals(frame)
    assert "Taken for empty" in result.notes[0]
    assert (linear(frame, na="none").data["x"] == 999).all()


@pytest.mark.parametrize("rows", [5, 40])
def test_one_products_price_is_no_code(rows):
    frame = pd.DataFrame({"item": np.repeat(list("abc"), rows), "price": np.repeat([499, 549, 999.0], rows)})
    assert linear(frame.assign(price=frame["price"].drop(3 * rows - 2)), by="item").data.equals(frame)


@pytest.mark.parametrize("rows", [5, 40])
def test_nor_is_it_lost_beside_far_lower_prices(rows):
    frame = pd.DataFrame({"item": np.repeat(list("abc"), rows), "price": np.repeat([1.5, 2.5, 999.0], rows)})
    assert linear(frame, by="item").data.equals(frame)


@pytest.mark.parametrize("months", [12, 36])
@pytest.mark.parametrize("others", [2, 400])
def test_a_budgets_fixed_amount_is_no_code(months, others):
    header = pd.period_range("2022-01", periods=months, freq="M").astype(str)
    amounts = [others * (1 + WAVES[:months] / 9), np.full(months, 999.0), others * (1 + WAVES[-months:] / 9)]
    budget = pd.DataFrame(amounts, pd.Index(["food", "rent", "fuel"], name="item"), header).reset_index()
    assert linear(budget.assign(**{header[4]: budget[header[4]].drop(1)})).data.equals(budget)


def test_a_code_to_which_the_readings_climb_may_be_the_top_of_the_range():
    storm = [9, 40, 110, 999, 999, 999, 90, 30, 8]
    assert advised(pd.DataFrame({"turbidity": np.insert(WAVES, 100, storm)})) == {"turbidity": 999}
    assert linear(pd.Series(np.insert(WAVES, 100, [999, 999, 999]))).was_filled.sum() == 3


def test_a_station_that_gave_only_the_others_code_has_no_readings():
    frame = pd.DataFrame({"site": np.repeat(["a", "b"], 300), "t": [*holding(TEMPERATURE, 999.9, 3), *[999.9] * 300]})
    assert not (linear(frame, by="site").data["t"] == 999.9).any()


@pytest.mark.parametrize("causal", [False, True])
def test_a_fitted_model_asks_too(causal):
    imputer = gw.Imputer("locf", causal=causal).fit(pd.DataFrame({"price": [499, 549, 520, 530.0]}))
    with pytest.raises(gw.DataError, match="price=999"):
        imputer.transform(pd.DataFrame({"price": [999.0]}))


@pytest.mark.parametrize("word", ["Low", "HI", "<LOD", "> ULOQ", "trace", "T", "n.d.", "BDL", "below detection limit"])
def test_a_word_for_beyond_the_range_is_kept(word):
    frame = pd.DataFrame({"x": ["70", word, word, word, word, word, "50", "ERR", "60"]})
    assert linear(frame).data["x"].tolist() == ["70", *[word] * 5, "50", "55", "60"]
    assert linear(frame, na=word).was_filled["x"].sum() == 6


def test_a_column_of_categories_is_not_made_numeric_by_them():
    frame = pd.DataFrame({"level": ["Low", "High", "Low", None, "3"] * 3, "v": TEMPERATURE[:15]})
    assert linear(frame).data.equals(frame)


def test_the_advice_spells_a_code_in_single_precision_plainly():
    assert advised(pd.DataFrame({"x": holding(WAVES, 99.99, 3).astype(np.float32)})) == {"x": 99.99}


@pytest.mark.parametrize("cell", ["approx 12", "ca. 12,5", "E 4.5", "USD12", "12 est."])
def test_a_number_with_other_text_is_kept(cell):
    frame = pd.DataFrame({"x": ["1", cell, "3", None, "5", "6", "7"]})
    assert linear(frame).data["x"].tolist() == ["1", cell, *"34567"]


@pytest.mark.parametrize("word", ["Low battery", "Err 3", "#DIV/0!", "sensor 2 fault", "E01"])
def test_other_words_are_still_gaps(word):
    frame = pd.DataFrame({"x": ["1", word, "3", "<NA>", "5", "6", "7"]})
    assert linear(frame).data["x"].tolist() == list("1234567")


def test_a_column_of_nothing_but_the_word_for_missing_is_empty():
    frame = pd.DataFrame({"a": ["1", "MM", "3", "4"], "b": "MM", "site": "north"})
    assert linear(frame).left == {"in a column with no readings": 4}


@pytest.mark.parametrize("code", [-9999, 999.9])
def test_a_code_outside_the_valid_limits_is_a_code_and_no_suspect_reading(code):
    values = TEMPERATURE.copy()
    values[[20, 21, 90]], values[150] = code, 85
    result = gw.reconstruct(values, "linear", valid=(-40, 60))
    assert np.flatnonzero(result.was_filled).tolist() == [20, 21, 90, 150]
    assert result.suspect_runs["value"].tolist() == [85]
    assert any(f"The code {code} was read as missing in 3 cells" in note for note in result.notes)
    assert gw.screen(values, valid=(-40, 60), na="none")["value"].tolist() == [code, code, 85]
