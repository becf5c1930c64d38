"""The library reads and writes files as the command line does."""

import json

import pandas as pd
import pytest
from command_line import fill, run

import gapweave as gw

LOGGER = (
    "Roof\n\nZeit;Grad;Güte\n13.01.2024 00:00;1,5;ok\n13.01.2024 01:00;;ok\n13.01.2024 02:00;2,5;ok\n"
    "13.01.2024 04:00;9,5;bad\n13.01.2024 05:00;4,0;ok\n"
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text(LOGGER, "utf-8")
    return tmp_path


def test_read_finds_the_table_and_its_times():
    table = gw.read("in.csv")
    assert table.Zeit.tolist() == [pd.Timestamp(2024, 1, 13, hour) for hour in (0, 1, 2, 4, 5)]
    assert gw.fill(table, "linear").Grad.tolist() == [1.5, 2, 2.5, 9.5, 4]
    assert "decimal commas" in table.attrs["read_as"]
    assert gw.read("in.csv", time="none").Zeit[0] == "13.01.2024 00:00"
    assert str(gw.read("in.csv", timezone="Europe/Berlin").Zeit[0]) == "2024-01-13 00:00:00+01:00"


def test_read_keeps_group_labels_as_text(folder):
    rows = [f"2024-01-{day:02},{site},{day}" for site in ("1.1", "1.10") for day in range(1, 20)]
    (folder / "in.csv").write_text("\n".join(["day,site,level", *rows]))
    assert set(gw.read("in.csv", by="site").site) == {"1.1", "1.10"}


def test_fill_file_writes_the_bytes_that_the_command_does(folder):
    fill("in.csv", "command.csv", "--flags", "--mask", "Grad=Güte:bad", "--save-model", "saved")
    mask = lambda table: {"Grad": table.Güte == "bad"}  # noqa: E731
    result = gw.fill_file("in.csv", "own.csv", "linear", flags=True, mask=mask, summary="summary.json")
    gw.fill_file("in.csv", "again.csv", model="saved", flags=True, mask=mask)
    assert result.data.Grad.tolist() == [1.5, 2, 2.5, 3, 3.5, 4]
    assert json.loads((folder / "summary.json").read_text())["filled"] == 3
    assert len({(folder / name).read_bytes() for name in ("command.csv", "own.csv", "again.csv")}) == 1


def test_fill_file_takes_a_fitted_imputer(folder):
    gw.fill_file("in.csv", "out.csv", model=gw.Imputer("locf").fit(gw.read("in.csv", time="none")))
    assert gw.read("out.csv").Grad.tolist() == [1.5, 1.5, 2.5, 2.5, 9.5, 4]


def test_fill_file_forecasts(folder):
    gw.fill_file("in.csv", "next.csv", "seasonal-naive", horizon=2, with_past=False)
    assert gw.read("next.csv").Grad.tolist() == [4, 4]
    command = run("forecast", "in.csv", "--horizon", 2, "--method", "seasonal-naive")
    assert (folder / "next.csv").read_bytes() == command.stdout_bytes


@pytest.mark.parametrize(
    ("output", "keywords", "message"),
    [
        ("in.csv", {}, "never overwritten"),
        ("out.csv", {"seperator": ";"}, "Did you mean separator="),
        ("out.csv", {"interval": 90}, "between 0 and 1"),
        ("out.csv", {"header": -1}, "number of a line"),
        ("out.csv", {"with_past": False}, "needs a horizon"),
        ("out.csv", {"report": "page.html", "by": "nothing"}, "no such column"),
    ],
)
def test_a_refusal_writes_nothing(folder, output, keywords, message):
    with pytest.raises(gw.OptionError, match=message):
        gw.fill_file("in.csv", output, "linear", **keywords)
    assert [path.read_text("utf-8") for path in folder.iterdir()] == [LOGGER]
