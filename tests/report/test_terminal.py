import numpy as np
import pandas as pd
from pictured import hourly, stations
from rich.cells import cell_len

from gapweave.report.terminal import gap_picture
from gapweave.tables.options import Options
from gapweave.tables.parsing import read


def picture(data, width=80, encoding="utf-8", **keywords):
    return gap_picture(read(data, Options(**keywords)), width, encoding)


def test_a_gap_is_drawn_where_it_is():
    values = np.arange(400.0)
    values[[0, *range(200, 300)]] = np.nan
    lines = picture(pd.DataFrame({"x": values}), 51).splitlines()
    assert lines[1] == "x  ▁" + "·" * 19 + "█" * 10 + "·" * 10 + "    25%"
    assert lines[2].split() == ["0", "row", "399"]
    assert [line.split()[:3] for line in lines[-2:]] == [["1", "1", "1"], ["65-128", "1", "100"]]


def test_nothing_is_drawn_without_gaps():
    assert picture(hourly().fillna(10.0)) == ""


def test_absent_rows_are_gaps():
    table = hourly().dropna()
    assert picture(table) == picture(table.asfreq("h")) != ""


def test_names_stay_text_and_lanes_stay_aligned():
    text = picture(hourly(names=["\x1b[31m[b]x\n\r", "温度" * 30, "long " * 30]))
    assert "\\x1b[31m[b]x" in text
    assert all(line.isprintable() for line in text.split("\n"))
    assert {cell_len(line) for line in text.splitlines()[:4]} == {79}


def test_plain_shades_where_the_encoding_has_no_blocks():
    text = picture(stations(map(str, range(50))), encoding="cp1252", by="station")
    assert text.isascii()
    assert "#" in text


def test_many_groups_and_columns_share_lanes_and_lose_no_gap():
    values = np.ones((500, 20, 100))
    values[321, 10, 77] = np.nan
    lines = picture(values).splitlines()
    assert len(lines) < 70
    assert [line.split("  ")[0] for line in lines if "▁·" in line] == ["column 75 … column 77", "300 … 324"]
