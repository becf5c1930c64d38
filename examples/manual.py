"""Run the examples of the manual, redraw their pictures, and bring their printed output up to date.

Usage: python examples/manual.py [PAGE...]

A page's `python` and `sh` blocks run in order, in one namespace and one folder. These start with the tables `df` and
`stations`, and with files of them. A comment `<!-- not run: REASON -->` on the line before a block leaves it out. A
`text` block directly after a block is what that block prints. A picture that a page shows is redrawn if the page's own
code saves a file of that name.
"""

import io
import re
import runpy
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from typer.testing import CliRunner

from gapweave.cli.app import app

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLE = re.compile(
    r"(?P<left_out><!-- not run: [^\n]+ -->\n+)? *```(?P<language>python|sh)\n(?P<code>.*?) *```"
    r"(\n\n```text\n(?P<shown>.*?)```)?",
    re.DOTALL,
)
PICTURE = re.compile(r"!\[[^]]*\]\(([^)]+)\)")
PROGRESS = re.compile(r"^[\w ]+: [\d,]+ of [\d,]+\n", re.MULTILINE)  # Only a slow run prints these lines.
STATION = runpy.run_path(str(ROOT / "examples/weather_station.py"))
SHORT_ROWS = 240
TERMINAL = CliRunner(env={"COLUMNS": "80"})


def examples(page: Path) -> list[re.Match[str]]:
    return [found for found in EXAMPLE.finditer(page.read_text("utf-8")) if not found["left_out"]]


def run_page(page: Path) -> Iterator[tuple[re.Match[str], str]]:
    """Run a page's examples in the current folder, and yield each with what it printed."""
    namespace = given_tables()
    write_given_files(**namespace)
    for example in examples(page):
        with redirect_stdout(io.StringIO()) as printed:
            if example["language"] == "python":
                exec(compile(example["code"], f"an example in {page.name}", "exec"), namespace)
            else:
                for line in example["code"].replace("\\\n", " ").splitlines():
                    run_command(shlex.split(line, comments=True))
        yield example, "".join(f"{line.rstrip()}\n" for line in printed.getvalue().splitlines())


def given_tables() -> dict[str, pd.DataFrame]:
    north, south = (STATION["with_outages"](STATION["weather"](seed)[:SHORT_ROWS], seed) for seed in (1, 2))
    return {"df": north, "stations": pd.concat({"north": north, "south": south}, names=["station"]).reset_index()}


def write_given_files(df: pd.DataFrame, stations: pd.DataFrame) -> None:
    for name in "station.csv", "readings.csv", "in.csv":
        df.to_csv(name)
    stations.to_csv("stations.csv", index=False)
    Path("stations").mkdir()
    for name, rows in stations.groupby("station"):
        rows.to_parquet(f"stations/{name}.parquet", index=False)


def run_command(words: list[str]) -> None:
    """Run one command in this process, which spares it the start-up of an interpreter."""
    match words:
        case []:
            pass
        case ["python", "examples/weather_station.py", path]:
            STATION["with_outages"](STATION["weather"]()).to_csv(path)
        case ["gapweave", *arguments]:
            source, target = take_redirection(arguments, "<"), take_redirection(arguments, ">")
            result = TERMINAL.invoke(app, arguments, input=source and source.read_bytes(), catch_exceptions=False)
            if result.exit_code:
                raise RuntimeError(f"{shlex.join(words)} failed: {result.stderr}")
            if target:
                target.write_bytes(result.stdout_bytes)
            print("" if target else result.stdout, PROGRESS.sub("", result.stderr), sep="", end="")
        case _:
            raise ValueError(f"Only gapweave's commands can be run. Mark this block as not run: {shlex.join(words)}")


def take_redirection(words: list[str], sign: str) -> Path | None:
    if sign not in words:
        return None
    at = words.index(sign)
    path = Path(words[at + 1])
    del words[at : at + 2]
    return path


def refresh(page: Path) -> None:
    text = page.read_text("utf-8")
    with TemporaryDirectory() as folder, chdir(folder):
        for example, printed in reversed(list(run_page(page))):
            if example["shown"] is not None:
                text = text[: example.start("shown")] + printed + text[example.end("shown") :]
        for picture in PICTURE.findall(text):
            if Path(picture).exists():
                shutil.copyfile(picture, page.parent / picture)
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    with_output = [page for page in PAGES if any(example["shown"] is not None for example in examples(page))]
    for chosen in [Path(name).resolve() for name in sys.argv[1:]] or with_output:
        print(chosen.relative_to(ROOT))
        refresh(chosen)
