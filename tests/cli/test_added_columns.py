"""Intervals, draws and means, as they reach a file of each format."""

import io

import numpy as np
import pandas as pd
import pytest
from command_line import fill, filled, refusal, run

import gapweave as gw

FORMATS = {"csv": "csv", "parquet": "parquet", "xlsx": "excel"}
ADDED = ["filled", "lower", "upper", "draw_1", "draw_2"]


def walks():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"time": pd.date_range("2024-01-13", periods=120, freq="h"), "whole": rng.normal(size=120)})
    table["level"] = (50 + rng.normal(size=120).cumsum()).round(2)
    table["count"] = pd.array(100 + rng.integers(-9, 10, 120).cumsum(), "Int64")
    table.loc[[10, 40, 41, 42], "level"] = table.loc[[20, 41], "count"] = None
    return table


def rain(stations=1):
    """Tenths of a millimetre, so seldom that the mean is under half of one."""
    rng = np.random.default_rng(0)
    hours = pd.date_range("2024-01-13", periods=1000, freq="h").repeat(stations)
    amounts = np.where(rng.random(len(hours)) < 0.1, rng.integers(1, 6, len(hours)) / 10, 0)
    table = pd.DataFrame({"time": hours, "station": np.tile(list("ab")[:stations], 1000), "rain": amounts})
    return table.assign(rain=table["rain"].mask(hours.hour % 4 == 1))


def through(table, *options):
    return pd.read_csv(io.BytesIO(filled(table.to_csv(index=False), *options)))


@pytest.mark.parametrize(
    ("source", "target"), [*zip(FORMATS, FORMATS, strict=True), ("csv", "parquet"), ("parquet", "xlsx")]
)
def test_the_library_s_intervals_and_draws_stand_beside_their_column(tmp_path, source, target):
    table = walks().drop(index=70).assign(whole=lambda table: table["whole"].round(3))
    getattr(table, f"to_{FORMATS[source]}")(tmp_path / f"in.{source}", index=False)
    options = "--flags", "--interval", 0.8, "--draws", 2, "--columns", "level,count"
    fill(tmp_path / f"in.{source}", tmp_path / f"out.{target}", *options)
    out = getattr(pd, f"read_{FORMATS[target]}")(tmp_path / f"out.{target}")
    names = [label for name in ("level", "count") for label in (name, *(f"{name}_{suffix}" for suffix in ADDED))]
    assert list(out) == ["time", "whole", *names]
    result = gw.reconstruct(table, "linear", columns=["level", "count"], insert_rows=True)
    for suffix, expected in zip(ADDED, [result.was_filled, *result.interval(0.8), *result.draws(2)], strict=True):
        for name in "level", "count":
            np.testing.assert_allclose(
                out[f"{name}_{suffix}"].astype(float), expected[name].astype(float), atol=0.00501
            )
    assert (out["level_upper"] > out["level_lower"]).tolist() == (out["level_filled"] == 1).tolist()
    assert out["count_lower"].dtype.kind == "i"


def test_added_cells_look_like_their_column_s():
    text = walks()[["level"]].to_csv(sep=";", decimal=",", float_format="%.3f", quoting=1, lineterminator="\r\n")
    lines = filled(text, "--interval", 0.9).decode().split("\r\n")
    assert lines[0] == '"";"level";"level_lower";"level_upper"'
    assert len(set(lines[1].split(";")[1:])) == 1
    assert all(cell[3] + cell[-2:] == ',0"' for cell in lines[11].split(";")[1:])


def test_an_added_column_never_takes_a_name_in_use():
    table = walks().rename(columns={"count": "level_lower", "whole": "level_lower_"})
    result = run("fill", "-", "--method", "linear", "--interval", 0.9, stdin=table.to_csv(index=False))
    names = result.stdout.splitlines()[0].split(",")
    assert names[1:6] == ["level_lower_", "level", "level_lower__", "level_upper", "level_lower"]
    assert "usual one is taken: 'level_lower__'" in result.stderr


@pytest.mark.parametrize("with_past", [(), ("--with-past",)])
def test_a_forecast_has_intervals_and_draws(with_past):
    options = "--horizon", 3, "--method", "seasonal-naive", "--interval", 0.9, "--draws", 1, *with_past
    out = pd.read_csv(io.StringIO(run("forecast", "-", *options, stdin=walks().to_csv(index=False)).stdout))[-3:]
    assert ((out["level_lower"] < out["level"]) & (out["level"] < out["level_upper"])).all()
    assert (out["level_draw_1"] != out["level"]).any()


@pytest.mark.parametrize("stations", [1, 2])
def test_rounding_means_to_tenths_keeps_each_station_s_total(stations):
    table = rain(stations)
    exact = gw.fill(table, "mean", by="station", estimate="mean")
    assert exact["rain"][table["rain"].isna()].median() < 0.05
    out = through(table, "--method", "mean", "--by", "station", "--estimate", "mean", "--interval", 0.5)
    assert set(out["rain"][table["rain"].isna()]) == {0, 0.1}
    np.testing.assert_allclose(*(each.groupby("station")["rain"].sum() for each in (out, exact)), atol=0.1)
    assert ((out["rain_lower"] <= out["rain"]) & (out["rain"] <= out["rain_upper"])).all()


def test_a_word_in_the_column_does_not_cost_its_total():
    table = rain()
    exact = gw.fill(table, "mean", estimate="mean")["rain"].sum()
    out = through(
        table.assign(rain=table["rain"].astype(object).fillna("ERR")), "--method", "mean", "--estimate", "mean"
    )
    assert out["rain"].sum() == pytest.approx(exact, abs=0.1)


@pytest.mark.parametrize("hole", ["", "ERR"])
@pytest.mark.parametrize(("bounds", "expected"), [(":1.47", 1.4), ("2.62:", 2.7), ("1.42:1.47", 1.47)])
def test_a_rounded_fill_stays_within_finer_bounds(hole, bounds, expected):
    out = filled(f"a,b\n1.5,1\n{hole},7\n2.5,2\n0.5,3\n1.5,1\n", "--bounds", f"a={bounds}")
    assert float(out.split()[2].split(b",")[0]) == expected


def test_a_rounded_forecast_does_too():
    options = "--horizon", 1, "--method", "seasonal-naive", "--bounds", ":1.47"
    assert run("forecast", "-", *options, stdin="a\n0.5\n2.5\n1.5\n3.5\n1.5\n2.5\n").stdout == "a\n1.4\n"


@pytest.mark.parametrize("level", [90, 0, "nan"])
def test_a_level_is_a_share(level):
    assert "between 0 and 1" in refusal("fill", "-", "--interval", level, stdin="a\n1\n")


@pytest.mark.parametrize(("source", "target"), [("csv", "csv"), ("xlsx", "xlsx"), ("csv", "parquet")])
def test_true_and_false_are_filled_as_they_are_written(source, target, tmp_path):
    on = pd.Series(np.arange(80) // 8 % 2 == 0, dtype="boolean")
    table = pd.DataFrame({"step": range(80), "on": on.mask(on.index.isin([3, 12, 39, 40]))})
    path, output = tmp_path / f"in.{source}", tmp_path / f"out.{target}"
    (table.to_csv if source == "csv" else table.to_excel)(path, index=False)
    fill(path, output, "--interval", 0.99, "--draws", 1)
    written = {"csv": pd.read_csv, "xlsx": pd.read_excel, "parquet": pd.read_parquet}[target](output).astype(str)
    assert written["on"].tolist() == on.astype(str).tolist()
    assert written.loc[39, ["on_lower", "on_upper"]].tolist() == ["False", "True"]
    assert set(written["on_draw_1"]) == {"False", "True"}
