"""Exports whose cells are not what they seem, written after their publishers' format descriptions."""

import csv
import io
import shlex

import numpy as np
import pandas as pd
from command_line import refusal, run

RNG = np.random.default_rng(0)


def fill(text, *options):
    """The rows of the output by column name, and what was said."""
    result = run("fill", "-", "--method", "linear", *options, stdin=text)
    assert result.exit_code == 0, result.stderr
    return pd.DataFrame(csv.DictReader(io.StringIO(result.stdout))), result.stderr


def test_a_daily_weather_summary_with_a_code_of_its_own_width_in_each_column():
    table = pd.DataFrame({"DATE": pd.date_range("2023-01-01", periods=90).strftime("%Y-%m-%d")})
    table["TEMP"], table["SLP"] = RNG.normal(45, 9, 90).round(1), RNG.normal(1012, 8, 90).round(1)
    table["STP"] = np.linspace(990.1, 1007.9, 90).round(1)
    table["GUST"], table["PRCP (in)"] = RNG.uniform(14, 40, 90).round(1), RNG.exponential(0.2, 90).round(2)
    table["SNDP"] = 999.9
    table.loc[[5, 6], "TEMP"], table.loc[9, "SLP"], table.loc[20:29, "GUST"] = 9999.9, 9999.9, 999.9
    table.loc[[40, 50], "PRCP (in)"] = 99.99
    text = table.to_csv(index=False)

    message = refusal("fill", "-", "--method", "linear", stdin=text)
    pasted = shlex.split(message[message.index("(--na") + 1 : message.index("). To keep")])
    assert pasted == ["--na", "PRCP (in)=99.99"]
    filled, said = fill(text, *pasted)
    assert filled[["TEMP", "GUST", "PRCP (in)"]].astype(float).max().lt([80, 41, 2]).all()
    assert "999.9" in filled["STP"].tolist()
    assert filled["STP"].astype(float).tolist() == table["STP"].tolist()
    assert "Filled 15 cells in 4 columns with linear, left 90 empty" in said


def test_a_laboratory_report_in_which_most_results_are_below_the_limit():
    lead = ["<LOQ", "<LOQ", "1.2", "", "1.8", "n.d.", "<LOQ", "<0.5", "<LOQ", "2.4", "<LOQ", "<LOQ"]
    coliforms = ["12", "TNTC", "40", "Not analysed", "20", "8", ">2419.6", "15", "9", "31", "4", "7"]
    table = pd.DataFrame({"Sampled": pd.date_range("2023-01-02", periods=12, freq="7D"), "Lead": lead})
    table = table.assign(Coliforms=coliforms, Exceeded=["", 1, "", "", "", "", 1, "", "", "", "", ""])
    filled, said = fill(table.assign(Remark=["resampled", *[""] * 11]).to_csv(index=False))
    assert filled["Lead"].tolist() == [*lead[:3], "1.5", *lead[4:]]
    assert filled["Coliforms"].tolist() == [*coliforms[:3], "30", *coliforms[4:]]
    assert (filled["Exceeded"] == "1").sum() == 2
    assert "left 21 empty (21 in columns that are not filled)" in said


def test_a_trackers_uplinks_across_the_date_line():
    row = np.arange(60)
    table = pd.DataFrame({"received_at": pd.date_range("2024-03-01", periods=60, freq="10min", tz="UTC")})
    table["f_cnt"], table["uptime"] = (row + 230) % 256, 86_400 + 600 * row + RNG.integers(0, 3, 60)
    table["lat"], table["lng"] = (-17 + 0.01 * row).round(4), ((178.53 + 0.05 * row + 180) % 360 - 180).round(4)
    table["rssi"], table["battery"] = np.append(RNG.integers(-112, -85, 57), [-99] * 3), 99
    filled, _ = fill(table.drop([28, 29, 30, 31]).to_csv(index=False))
    assert filled["lng"].astype(float).tolist() == table["lng"].tolist()
    assert set(filled.loc[28:31, ["f_cnt", "uptime"]].to_numpy().ravel()) == {""}
    assert set(filled["battery"]) == {"99"}
    assert filled["rssi"].tolist()[-3:] == ["-99"] * 3


def test_a_table_of_fixed_width_stays_aligned():
    head = ["time              tend dir  vis", "2024-01-01T00:00  +1.5 120   MM"]
    rows = ["2024-01-01T01:00    MM  MM   MM", "2024-01-01T03:00  +0.0  90   MM", "2024-01-01T04:00  -1.0  95   MM"]
    result = run("fill", "-", "--method", "linear", "--circular", "none", stdin="\n".join([*head, *rows, ""]))
    assert result.stdout.splitlines()[2:4] == ["2024-01-01T01:00   1.0 110   MM", "2024-01-01T02:00   0.5 100   MM"]
