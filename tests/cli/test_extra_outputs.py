"""The summary, the report and the saved model, beside the table."""

import errno
import json
import os

import numpy as np
import pandas as pd
import pytest
from command_line import fill, refusal, run

import gapweave as gw
from gapweave.io import delimited

EXTRAS = {"--report": "page.html", "--summary": "summary.json", "--save-model": "model.gapweave"}


def showers(seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"time": pd.date_range("2024-01-13", periods=400, freq="h"), "site": "007", "none": np.nan})
    table["rain"] = np.where(rng.random(400) < 0.2, rng.exponential(3, 400), 0).round(1)
    table["level"] = rng.normal(size=400).cumsum().round(2)
    table.loc[rng.random(400) < 0.3, "rain"] = table.loc[100:299, "level"] = np.nan
    return table


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    showers().to_csv("in.csv", index=False)
    return tmp_path


def test_the_summary_is_strict_json_with_the_library_s_figures(folder):
    fill("in.csv", "out.csv", "--summary", "summary.json", "--bounds", "level=-inf:inf")
    found = json.loads((folder / "summary.json").read_text(), parse_constant=pytest.fail)
    result = gw.reconstruct(showers(), "linear", insert_rows=True)
    assert (found["format"], found["method"], found["output"]) == (1, "linear", {"path": "out.csv", "rows": 400})
    assert (found["filled"], found["left"]) == (showers()[["rain", "level"]].isna().sum().sum(), 400)
    assert (found["left_by_reason"], found["unchecked"]) == (result.left, 200)
    assert found["expected_mae"] == pytest.approx(result.expected_mae)
    columns = {column.pop("column"): column for column in found["columns"]}
    assert columns["rain"] == pytest.approx(result.by_column.loc["rain"].to_dict())
    assert columns["none"]["expected_mae"] is None
    assert sum(row["cells"] for row in found["accuracy"]) == found["filled"]


def test_the_summary_may_go_to_standard_output_if_the_table_does_not():
    assert json.loads(run("fill", "in.csv", "-o", "out.csv", "--method", "locf", "--summary", "-").stdout)["filled"]
    assert "where -o writes" in refusal("fill", "in.csv", "--summary", "-")


def test_a_biased_total_and_unchecked_gaps_get_a_line_each():
    cautions = [line for line in fill("in.csv", "out.csv", "--method", "weave").splitlines() if "Caution" in line]
    assert "200 filled cells is unchecked" in cautions[0]
    assert all(part in cautions[1] for part in ("'rain'", "too low", "--estimate mean"))


@pytest.mark.parametrize("command", [("fill", "--method", "linear"), ("forecast", "--horizon", 2, "--ignore", "level")])
def test_the_report_is_a_page_and_the_table_is_as_without_it(folder, command):
    assert run(*command, "in.csv", "--report", "page.html").stdout == run(*command, "in.csv").stdout
    page = (folder / "page.html").read_text()
    assert page.lower().startswith("<!doctype html")
    assert "in.csv" in page


def test_a_saved_model_fills_its_own_file_alike_and_another_from_what_it_learned(folder):
    fill("in.csv", "first.csv", "--method", "mean", "--by", "site", "--max-gap", 9, "--save-model", "m")
    assert run("fill", "in.csv", "--model", "m").stdout == (folder / "first.csv").read_text()
    showers(1).assign(level=np.nan).to_csv("new.csv", index=False)
    said = run("fill", "new.csv", "--model", "m", "--max-gap", 500, "-o", "second.csv").stderr
    assert "with mean" in said
    assert set(pd.read_csv("second.csv")["level"]) == {round(showers()["level"].mean(), 2)}


def test_a_model_from_python_finds_its_groups_in_a_file():
    table = pd.concat([showers().assign(site=site, level=level) for site, level in (("1.1", 5.5), ("1.10", 70.5))])
    gw.Imputer("linear", by="site").fit(table).save("m")
    table.assign(level=table["level"].mask(table["rain"].isna())).to_csv("new.csv", index=False)
    assert run("fill", "new.csv", "--model", "m", "-o", "out.csv").exit_code == 0
    assert pd.read_csv("out.csv")["level"].tolist() == table["level"].tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [("--model m --method linear", "its own method"), ("--model m --bounds 0:", "bounds"), ("--model in.csv", "model")],
)
def test_what_a_saved_model_refuses(options, message):
    fill("in.csv", "first.csv", "--save-model", "m")
    assert message in refusal("fill", "first.csv", *options.split())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *((f"{option} in.csv", "the input") for option in EXTRAS),
        *((f"-o a.csv {option} ./sub/../a.csv", "where -o writes") for option in EXTRAS),
        ("--report a --summary a", "where --report writes"),
        ("--summary twin.csv", "the input"),
        ("--model m --save-model m", "the model"),
        ("--report absent/page.html -o a.csv", "Cannot write absent"),
    ],
)
def test_no_output_takes_the_place_of_an_input_or_of_another(folder, options, message):
    os.link("in.csv", "twin.csv")
    (folder / "m").write_text("model")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert message in refusal("fill", "in.csv", *options.split())
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_failure_of_one_output_leaves_none_of_the_others(folder, monkeypatch):
    def write(*_):
        raise OSError(errno.ENOSPC, "No space left")

    monkeypatch.setattr(delimited.DelimitedFile, "write", write)
    extras = [part for pair in EXTRAS.items() for part in pair]
    assert "out.csv: No space" in refusal("fill", "in.csv", "-o", "out.csv", "--method", "linear", *extras)
    assert [path.name for path in folder.iterdir()] == ["in.csv"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o out --interval 0.9", "(--interval) is for a single file"),
        ("-o out --sep ,", "(--separator) is for a single file"),
        ("-o parts/out", "would write into parts"),
        ("-o out --summary out/summary.json", "would write into out"),
    ],
)
def test_what_a_folder_refuses(folder, options, message):
    (folder / "parts").mkdir()
    assert message in refusal("fill", "parts", *options.split())
