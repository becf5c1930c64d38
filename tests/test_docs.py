"""The examples of the README and the manual run as they are written.

A page's `python` and `sh` blocks run in order, in one namespace and one folder, which start with the tables of
`given_tables` and the files of `write_given_files`. A comment `<!-- not run: REASON -->` on the line before a block
leaves it out.
"""

import re
import runpy
import shlex
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from command_line import run

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"(<!-- not run: [^\n]+ -->\n+)? *```(python|sh)\n(.*?) *```", re.DOTALL)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
ROWS = 240


def examples(page):
    return [(language, code) for left_out, language, code in BLOCK.findall(page.read_text("utf-8")) if not left_out]


def given_tables():
    station = runpy.run_path(ROOT / "examples/weather_station.py")
    north, south = (station["with_outages"](station["weather"](seed)[:ROWS], seed) for seed in (1, 2))
    return {"df": north, "stations": pd.concat({"north": north, "south": south}, names=["station"]).reset_index()}


def write_given_files(df, stations):
    for name in "station.csv", "readings.csv", "in.csv":
        df.to_csv(name)
    stations.to_csv("stations.csv", index=False)
    Path("stations").mkdir()
    for name, rows in stations.groupby("station"):
        rows.to_parquet(f"stations/{name}.parquet", index=False)


def take_redirection(words, sign):
    if sign not in words:
        return None
    at = words.index(sign)
    path = Path(words[at + 1])
    del words[at : at + 2]
    return path


def run_commands(script):
    """In this process, which spares each command the start-up of an interpreter."""
    for line in script.replace("\\\n", " ").splitlines():
        if words := shlex.split(line, comments=True):
            assert words[0] == "gapweave", f"Only gapweave's commands can be run. Mark this block as not run: {line}"
            source, target = take_redirection(words, "<"), take_redirection(words, ">")
            result = run(*words[1:], stdin=source and source.read_bytes())
            assert result.exit_code == 0, f"{line}\n{result.stderr}"
            if target:
                target.write_bytes(result.stdout_bytes)


@pytest.fixture
def brief_training(monkeypatch):
    from gapweave.methods.neural import training

    train = training.train

    def briefly(network, window, exercises, validation, settings, rng):
        return train(network, window, exercises, validation, replace(settings, max_updates=2), rng)

    monkeypatch.setattr(training, "train", briefly)


@pytest.mark.usefixtures("brief_training")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.stem)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = given_tables()
    write_given_files(**namespace)
    for language, code in examples(page):
        if language == "sh":
            run_commands(code)
        else:
            exec(compile(code, f"an example in {page.name}", "exec"), namespace)


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in LINK.findall(re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{target.name} has no heading #{anchor}"
