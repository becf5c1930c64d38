"""Many files in one command."""

import json
from pathlib import Path

import pytest
from command_line import refusal, run

import gapweave as gw

NAMES = ["north.csv", "empty.csv", "south.csv"]
TEXT = "day;level\n2024-01-01;1,0\n2024-01-02;\n2024-01-03;3,0\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in NAMES:
        Path(name).write_text("" if name == "empty.csv" else TEXT)


def names_in(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def test_a_bad_file_is_reported_and_the_others_are_written():
    extras = "--summary", "run.json", "--save-model", "models", "--workers", 1
    result = run("fill", *NAMES, "absent.csv", "-o", "out", "--method", "linear", *extras)
    assert result.exit_code == 1
    assert "empty.csv: Error: The file is empty." in result.stderr
    assert "Wrote 2 of 4 files to out. These failed: empty.csv, absent.csv." in result.stderr
    assert names_in("out") == ["north.csv", "south.csv"]
    assert names_in("models") == ["north.csv.gapweave", "south.csv.gapweave"]
    assert Path("out/south.csv").read_text() == TEXT.replace(";\n", ";2,0\n")
    summaries = json.loads(Path("run.json").read_text())
    assert [each.get("filled", "error" in each) for each in summaries] == [1, True, 1, True]
    assert summaries[0]["output"]["path"] == str(Path("out/north.csv"))


def test_one_file_goes_into_an_existing_folder():
    Path("out").mkdir()
    assert run("fill", "north.csv", "-o", "out", "--method", "linear").exit_code == 0
    assert names_in("out") == ["north.csv"]


def test_the_library_fills_a_list_in_other_processes():
    results = gw.fill_file(NAMES, "out", "linear", workers=2)
    assert results[Path("north.csv")].data.level.tolist() == [1, 2, 3]
    assert isinstance(results[Path("empty.csv")], gw.DataError)
    assert names_in("out") == ["north.csv", "south.csv"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("north.csv south.csv", "Name it with -o"),
        ("north.csv south.csv -o .", "never overwritten"),
        ("north.csv south.csv -o empty.csv", "is a file"),
        ("north.csv ./other/north.csv -o out", "overwrite each other"),
        ("north.csv south.csv -o out --summary south.csv", "is the input"),
        ("north.csv south.csv -o out --model empty.csv", "model"),
    ],
)
def test_refusals_write_nothing(arguments, message):
    assert message in refusal("fill", *arguments.split())
    assert names_in(".") == sorted(NAMES)
