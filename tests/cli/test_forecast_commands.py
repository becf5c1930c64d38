import io

import pandas as pd
import pytest
from command_line import refusal, run

LOG = b"# Logger 7\nDatum;Ort;Temp\n" + b"".join(
    b"%d.01.2024;Nord;%s\n" % (day, b"" if day == 29 else b"%d,25" % (day % 2)) for day in range(14, 31)
)
TWO_DAYS = "--horizon", 2, "--method", "seasonal-naive", "--set", "season=2"


def test_the_next_rows_are_written_like_the_file_s_own():
    result = run("forecast", "-", *TWO_DAYS, stdin=LOG)
    assert result.stdout == "# Logger 7\nDatum;Ort;Temp\n31.01.2024;Nord;1,25\n01.02.2024;Nord;0,25\n"
    assert "Forecast 2 steps with seasonal-naive, and wrote 2 rows." in result.stderr


def test_with_the_past():
    lines = run("forecast", "-", *TWO_DAYS, "--with-past", "--flags", stdin=LOG).stdout.splitlines()
    assert [line[-1] for line in lines[2:]] == list("0" * 15 + "1011")


@pytest.mark.parametrize(("suffix", "form"), [("parquet", "parquet"), ("xlsx", "excel")])
def test_other_formats(tmp_path, suffix, form):
    days = pd.date_range("2024-01-01", periods=12)
    table = pd.DataFrame({"day": days, "site": "a", "x": [1.5, 2.5] * 6})
    getattr(table[:10], f"to_{form}")(source := tmp_path / f"in.{suffix}", index=False)
    assert run("forecast", source, "-o", output := tmp_path / f"out.{suffix}", *TWO_DAYS).exit_code == 0
    assert getattr(pd, f"read_{form}")(output).to_numpy().tolist() == table[10:].to_numpy().tolist()


def test_compare_lists_the_errors():
    scores = pd.read_csv(io.StringIO(run("compare", "-", "--horizon", 2, stdin=LOG).stdout), index_col="method")
    assert sorted(scores.index) == ["seasonal-naive", "weave"]
    assert scores["cells"].nunique() == 1


@pytest.mark.parametrize("command", ["forecast", "compare"])
def test_a_refusal_leaves_no_output(tmp_path, command):
    assert "--horizon" in refusal(command, "-", "--horizon", 10**9, "-o", tmp_path / "out.csv", stdin=LOG)
    assert not list(tmp_path.iterdir())
