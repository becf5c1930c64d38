"""Columns of states: which are recognised, how they are filled, and what is said of the fills."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import gapweave as gw

ROWS = 1200
HOURS = pd.date_range("2024-01-01", periods=ROWS, freq="h")
HIDDEN = (np.arange(ROWS) % 60 >= 25) & (np.arange(ROWS) % 60 < 37)


def spells(levels, shortest=3, longest=30, seed=0):
    rng = np.random.default_rng(seed)
    return np.repeat(rng.choice(levels, ROWS), rng.integers(shortest, longest, ROWS))[:ROWS]


def machine():
    """A mode as text, and the power that it draws."""
    mode = spells(["idle", "run", "wash"])
    power = pd.Series(mode).map({"idle": 1, "run": 40, "wash": 15}) + np.random.default_rng(1).normal(0, 1, ROWS)
    return pd.DataFrame({"mode": mode, "power": power.to_numpy()}, HOURS)


def gappy(table, column="mode"):
    return table.assign(**{column: table[column].mask(HIDDEN)})


def nearest(series):
    return series.interpolate("nearest")


def numeric_columns():
    rng = np.random.default_rng(0)
    walk = np.cumsum(rng.normal(0, 0.15, ROWS))
    return {
        "setpoint": (spells([16, 18, 21, 22.5]), True),
        "mode": (spells([0, 1, 2]), True),
        "codes that do not last": (rng.choice([0, 3, 45, 61, 95], ROWS), True),
        "count": (rng.poisson(1.5, ROWS), False),
        "rare count": (rng.poisson(0.05, ROWS), False),
        "rain": (np.maximum(rng.normal(-1, 1, ROWS), 0).round(1), False),
        "coarse measurement": (walk.round() / 2, False),
        "steady pH": (7.4 + np.sin(np.arange(ROWS) / 15).round() / 10, False),
        "pH of two values": (7.4 + (np.sin(np.arange(ROWS) / 15) > 0) / 10, False),
        "setpoint of two values": (spells([16.5, 21]), True),
        "wave": (np.sin(np.arange(ROWS) * np.pi / 12).round(6), False),
        "prices that never return": (np.repeat(rng.uniform(1, 9, 12).round(2), 100), False),
    }


@pytest.mark.parametrize("name", numeric_columns())
def test_only_evident_states_are_recognised(name):
    values, is_state = numeric_columns()[name]
    result = gw.reconstruct(pd.DataFrame({"x": np.where(HIDDEN, np.nan, values)}, HOURS), "linear")
    assert (result.kinds["x"].states is not None) == is_state
    assert any("Filled as states" in note for note in result.notes) == is_state
    assert not is_state or result.data["x"].isin(values).all()


def test_the_guess_can_be_turned_off():
    series = pd.Series(spells([16.0, 18, 21]), HOURS).mask(HIDDEN)
    assert np.allclose(gw.fill(series, "linear", categorical="none"), series.interpolate())


def test_a_score_that_moves_by_steps_gets_whole_fills():
    score = pd.Series(np.cumsum(np.random.default_rng(0).normal(0, 0.2, ROWS)).round().clip(-5, 5), HOURS)
    assert np.array_equal(gw.fill(score.mask(HIDDEN), "linear"), score.mask(HIDDEN).interpolate().round())


def test_simple_rules_keep_their_meaning():
    series = pd.Series(spells([0.0, 3, 45, 61]), HOURS).mask(HIDDEN)
    assert gw.fill(series, "linear").equals(nearest(series))
    assert gw.fill(series, "locf").equals(series.ffill())
    assert gw.fill(series, "mean").equals(series.fillna(series.mode()[0]))


def test_persistence_alone_does_as_well_as_the_nearest_value_and_says_how_well():
    truth = pd.Series(spells([0.0, 3, 45, 61]), HOURS)
    result = gw.reconstruct(truth.mask(HIDDEN))
    wrong = (result.data != truth)[HIDDEN].mean()
    assert wrong <= (nearest(truth.mask(HIDDEN)) != truth)[HIDDEN].mean() + 0.01
    assert result.expected_mae == pytest.approx(wrong, rel=0.4)
    lower, upper = result.interval(0.9)
    assert pd.concat([lower, upper]).isin(truth).all()
    assert truth.between(lower, upper)[HIDDEN].mean() > 0.85


def test_a_schedule_is_filled_and_forecast():
    truth = pd.Series(np.where((HOURS.hour >= 7) & (HOURS.hour < 19) & (HOURS.day_of_week < 5), 21, 16.5), HOURS)
    assert gw.fill(truth.mask(HIDDEN)).equals(truth)
    assert np.array_equal(gw.forecast(truth[:-168].mask(HIDDEN[:-168]), 168), truth[-168:])


def test_each_group_keeps_to_its_own_states():
    rooms = {room: pd.Series(np.where((HOURS.hour + 5 * room) % 24 < 12, 20.0 + room, 15), HOURS) for room in range(3)}
    truth = pd.concat(rooms, names=["room", "time"])
    assert gw.fill(truth.mask(np.tile(HIDDEN, 3))).equals(truth)


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_text_follows_the_other_columns_and_keeps_its_type(dtype):
    truth = machine().astype({"mode": dtype})
    pd.testing.assert_frame_equal(gw.fill(gappy(truth), categorical="mode"), truth)


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["wash", "run", "idle"])])
def test_polars(dtype):
    truth, table = (pl.from_pandas(each).cast({"mode": dtype}) for each in (machine(), gappy(machine())))
    filled = gw.fill(table, categorical="mode")
    assert filled.schema == truth.schema
    assert filled.equals(truth)


def test_text_is_left_unless_it_is_named():
    result = gw.reconstruct(gappy(machine()), "linear")
    assert result.data["mode"].isna().sum() == HIDDEN.sum()
    assert "categorical" in " ".join(result.notes)


def test_states_inform_the_other_columns():
    truth = machine()
    filled = gw.fill(gappy(truth, "power"), "gaussian", categorical="mode")
    assert (filled["power"] - truth["power"])[HIDDEN].abs().mean() < 1.5


def test_draws_are_paths_of_states_that_change_as_often_as_the_readings():
    truth = machine()[["mode"]]
    result = gw.reconstruct(gappy(truth), categorical="mode")
    draws = [draw["mode"] for draw in result.draws(10)]
    assert all(draw.isin(truth["mode"]).all() and draw[~HIDDEN].equals(truth["mode"][~HIDDEN]) for draw in draws)
    assert not draws[0].equals(draws[1])
    assert draws[0].equals(result.draws(1)[0]["mode"])
    changes = [(each != each.shift())[HIDDEN].mean() for each in (truth["mode"], *draws)]
    assert np.mean(changes[1:]) == pytest.approx(changes[0], rel=0.4)


def test_the_mean_keeps_the_total_with_possible_values():
    load = pd.Series(spells([0.0, 0, 0, 2.0], 2, 12), HOURS)
    is_out = np.arange(ROWS) % 200 >= 130
    filled = gw.fill(load.mask(is_out), estimate="mean")
    assert filled.isin(load).all()
    assert filled[is_out].mean() == pytest.approx(load[~is_out].mean(), rel=0.15)


def test_a_saved_model_knows_its_labels_and_meets_new_ones(tmp_path):
    truth = machine()
    gw.Imputer("gaussian", categorical="mode").fit(truth[:800]).save(tmp_path / "model")
    model = gw.Imputer.load(tmp_path / "model")
    assert model.transform(gappy(truth)[800:]).equals(truth[800:])
    assert model.transform(truth[800:840].assign(mode=np.nan))["mode"].tolist() == truth["mode"][800:840].tolist()
    serviced = truth[800:806].assign(mode=["service", "service", None, None, "service", "service"], power=np.nan)
    assert (model.transform(serviced)["mode"] == "service").all()


@pytest.mark.parametrize("method", ["gaussian", "locf"])
def test_a_stream_gets_the_fills_of_one_table(method):
    table = gappy(machine()).assign(power=lambda table: table["power"].mask(np.arange(ROWS) % 3 > 0))
    model = gw.Imputer(method, causal=True, categorical="mode").fit(table[:600])
    whole = model.transform(table[600:])["mode"]
    batches = pd.concat(model.update(table[start : start + 30]) for start in range(600, ROWS, 30))
    assert batches["mode"].tolist() == whole.tolist()
    wrong, wrong_if_carried = ((each != machine()["mode"][600:]).sum() for each in (whole, table["mode"][600:].ffill()))
    assert wrong == wrong_if_carried if method == "locf" else wrong < wrong_if_carried
    assert 0 < model.reconstruct(table[900:]).by_column["expected_mae"]["mode"] < 1


def test_a_file_whose_gaps_are_written_as_na(tmp_path):
    gappy(machine()).round(1).to_csv(tmp_path / "in.csv", na_rep="NA", index_label="time")
    gw.fill_file(tmp_path / "in.csv", tmp_path / "out.csv", categorical="mode", draws=1, interval=0.9)
    filled = pd.read_csv(tmp_path / "out.csv")
    assert filled["mode"].tolist() == machine()["mode"].tolist()
    assert filled["mode_draw_1"].isin(filled["mode"]).all()


def test_a_named_column_may_hold_99_but_not_minus_9999():
    codes = pd.Series(spells([0.0, 1, 2, 99]), HOURS, name="code")
    filled = gw.fill(codes.mask(HIDDEN, -9999), "locf", categorical="code")
    assert filled.equals(codes.mask(HIDDEN).ffill())


def test_compare_scores_the_share_of_wrong_fills():
    scores = gw.compare(machine(), ["gaussian", "linear"], categorical="mode", columns="mode", pattern="runs", rounds=1)
    assert scores["mae"]["gaussian"] < 0.02 < scores["mae"]["linear"] < 1


@pytest.mark.parametrize(
    "cells", [["a", None, "b"], ["a", None, "a"], [None, None, None], ["a", "b", None], [None, "a", ""]]
)
def test_a_few_rows(cells):
    result = gw.reconstruct(pd.DataFrame({"s": cells, "x": [1.0, 2, 4]}), categorical="s")
    assert set(result.data["s"].dropna()) == set(filter(None, cells))
    assert result.data["s"].notna().all() == any(cells)
    assert len(result.draws(1)) == 1
    assert not result.by_column["expected_mae"].gt(1).any()


@pytest.mark.parametrize("keywords", [{"ignore": "mode"}, {"by": "mode"}, {"circular": "mode"}])
def test_a_column_has_one_role(keywords):
    with pytest.raises(gw.OptionError, match="'mode'"):
        gw.fill(machine(), "linear", categorical="mode", **keywords)
