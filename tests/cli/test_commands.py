import io
import subprocess
import sys
from contextlib import redirect_stderr

import numpy as np
import pandas as pd
import pytest
from command_line import filled, refusal, run

from gapweave.cli import terminal
from gapweave.cli.app import app
from gapweave.core.progress import track

HOURS = b"time,v\n2024-01-13 00:00,1\n2024-01-13 01:00,\n2024-01-13 02:00,3\n2024-01-13 05:00,6\n2024-01-13 06:00,2\n"


def test_help_imports_nothing_heavy():
    script = "import sys, atexit, gapweave.cli as cli; atexit.register(lambda: print(*sys.modules)); cli.main()"
    output = subprocess.run([sys.executable, "-c", script, "--help"], capture_output=True, text=True, check=True).stdout
    assert {"fill", "gaps", "methods"} <= set(output.split())
    assert not {"numpy", "pandas", "pyarrow", "rich"} & set(output.split())


def test_the_summary_counts_what_was_read_inserted_filled_and_left():
    said = run("fill", "-", "--method", "linear", stdin=HOURS).stderr
    assert said.startswith("Read 5 rows and 2 columns (ascii, commas, names on line 1, data on lines 2 to 6)")
    assert "Filled 3 cells in 1 column with linear, left 0 empty, and wrote 7 rows." in said
    assert "2 absent rows" in said
    assert "left 2 empty" in run("fill", "-", "--method", "linear", "--max-gap", "1h", stdin=HOURS).stderr
    assert "Nothing to fill." in run("fill", "-", stdin=filled(HOURS)).stderr


def test_the_expected_error_stands_beside_that_of_linear_interpolation():
    walks = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)).cumsum(axis=0), columns=["a", "b"])
    walks.iloc[10::20] = np.nan
    lines = run("fill", "-", "--method", "mean", stdin=walks.to_csv(index=False)).stderr.splitlines()
    assert lines[-4].startswith("Expected mean absolute error")
    name, cells, error, linear = lines[-1].split()
    assert (name, cells) == ("b", "15")
    assert float(error) > float(linear) > 0


def test_keep_rows():
    assert filled(HOURS, "--keep-rows") == HOURS.replace(b"01:00,", b"01:00,2")


@pytest.mark.parametrize(
    ("before", "options", "after"),
    [
        ("a,b 1,1 -200,7 3,2", "--na=-200", "a,b 1,1 2,7 3,2"),
        ("a;b 0;1 -200,0;7 1,0;2 2,5;1", "--na=-200,0", "a;b 0;1 0,5;7 1,0;2 2,5;1"),
        ("t,v 0,0 1, 10,10", "--time none", "t,v 0,0 1,5 10,10"),
        ("a,b 1,1 7,7 3,2 5,0 3,4", "--na a=7 --na 0", "a,b 1,1 2,7 3,2 5,3 3,4"),
        ("a,b 1,1 -9999,7 3,2", "--na none", "a,b 1,1 -9999,7 3,2"),
        ("a,q 1,ok 9,bad 3,ok", "--mask a=q:bad,poor", "a,q 1,ok 2,bad 3,ok"),
        ("a,b 1,1 , 9,9 2,3", "--bounds :4 --bounds b=6:", "a,b 1,1 4,6 9,9 2,3"),
        ("a,b 1,1 , 9,9 2,3", "--columns b", "a,b 1,1 ,5 9,9 2,3"),
        ('"a,x",b 1,1 , 9,9 2,3', "--ignore a,x", '"a,x",b 1,1 ,5 9,9 2,3'),
        ("a,b ,1 5,7 3,2", "--no-edges", "a,b ,1 5,7 3,2"),
        ("a,b 22,1 ,7 4,2", "--circular a=24", "a,b 22,1 1,7 4,2"),
        ("s,v 1.1,1 1.10,50 1.1, 1.10,60 1.1,3", "--by s", "s,v 1.1,1 1.10,50 1.1,2 1.10,60 1.1,3"),
        ("x,v 0,0 1, 10,10", "--time x --keep-rows", "x,v 0,0 1,1 10,10"),
    ],
)
def test_options_reach_the_fill(before, options, after):
    assert filled(before.replace(" ", "\n"), *options.split()).decode().split() == after.split()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--method linaer", "Did you mean 'linear'"),
        ("--columns w", "'w'"),
        ("--bounds 5", "--bounds 5 is not like"),
        ("--circular v=x", "--circular"),
        ("--mask v=w:1", "no such column"),
        ("--sep ab", "one ASCII character"),
        ("--decimal dot", "point or comma"),
        ("--encoding utf-9", "no encoding"),
        ("--header 99", "only 6 lines"),
    ],
)
def test_bad_options(options, message):
    assert message in refusal("fill", "-", *options.split(), stdin=HOURS)


def test_gaps_are_listed_as_csv():
    result = run("gaps", "-", stdin=HOURS)
    assert [line.split(",")[3:] for line in result.stdout.splitlines()[1:]] == [["1", "0"], ["2", "2"]]
    assert "2 gaps in 1 column: 3 cells in all, 2 in the longest." in result.stderr


def test_text_from_a_file_cannot_drive_the_terminal(capsys):
    terminal.say("\x1b[2J[red]a")
    assert capsys.readouterr().err == "\\x1b[2J[red]a\n"


@pytest.mark.parametrize(("wait", "shown"), [(0, "Fitting: 0 of 2\nFitting: 1 of 2\n"), (1000, "")])
def test_only_long_work_shows_progress(monkeypatch, capsys, wait, shown):
    monkeypatch.setattr(terminal, "_SECONDS_BETWEEN_LOG_LINES", wait)
    with terminal.showing_progress():
        list(track("Fitting", "ab"))
    assert capsys.readouterr().err == shown


def test_the_picture_of_the_gaps_is_not_among_the_data():
    result = run("gaps", "-", stdin=HOURS)
    assert result.stdout.isascii()
    assert any(line.startswith("v ") for line in result.stderr.splitlines())


def test_the_picture_can_be_captured_as_text(tmp_path):
    (path := tmp_path / "in.csv").write_text("v\n1\nNA\n3\n")
    with redirect_stderr(io.StringIO()) as captured:
        app(["gaps", str(path)], standalone_mode=False)
    assert "█" in captured.getvalue()


def test_compare_ranks_fill_methods_and_names_those_that_fail():
    times = np.random.default_rng(0).exponential(size=100).cumsum()
    table = pd.DataFrame({"time": times, "v": 3 * times}).to_csv(index=False)
    options = "--methods", "locf,wdc,linear", "--pattern", "runs", "--gap-length", 5, "--share", 0.2, "--rounds", 1
    result = run("compare", "-", "--time", "time", *options, stdin=table)
    scores = pd.read_csv(io.StringIO(result.stdout), index_col="method")
    assert scores["cells"].to_dict() == {"linear": 20, "locf": 20, "wdc": 0}
    assert "Note: wdc failed: The method wdc counts rows" in result.stderr
    assert "Every method failed" in refusal("compare", "-", "--time", "time", "--method", "wdc", stdin=table)
