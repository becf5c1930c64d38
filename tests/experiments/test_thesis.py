import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from gapweave.cli.app import app
from gapweave.core.panel import Panel
from gapweave.experiments.cells import TableCells
from gapweave.experiments.thesis import series
from gapweave.experiments.thesis.protocol import EIGHT, Protocol
from gapweave.experiments.thesis.tables import Scores
from gapweave.methods.forecasters.fi_gem import CHAPTER_MEMBERS

VALUES = np.sin(np.arange(150) / 3) + np.random.default_rng(0).normal(0, 0.2, 150)


@pytest.fixture
def run(tmp_path):
    def invoke(*arguments):
        return CliRunner().invoke(app, ["reproduce", *map(str, arguments), "--results", str(tmp_path / "out")])

    return invoke


def saved(path, values=VALUES, name="level"):
    pd.DataFrame({name: values}, pd.date_range("2020-01-01", periods=len(values), name="day")).to_csv(path)
    return path


def first_run(values):
    return next(Protocol().runs(series.Study("wave", Panel.of_series(values)), 20))


def test_mackey_glass_starts_on_its_exact_solution():
    rest = 2.4 / (1 + 1.2**10)
    exact = rest + (1.2 - rest) * np.exp(-0.1 * np.arange(18))
    np.testing.assert_allclose(series.mackey_glass(18, dropped=0), exact, atol=2e-3)
    np.testing.assert_array_equal(series.mackey_glass(10, dropped=30), series.mackey_glass(40, dropped=0)[30:])


def test_the_errors_are_those_of_the_hidden_values_and_of_the_last_fifth(tmp_path):
    run = first_run(VALUES)
    known = run.case.panel.observed[:, 0]
    outcome = run.outcome("linear", TableCells(tmp_path))
    line = np.interp(np.arange(150), np.flatnonzero(known), VALUES[known])
    assert known.sum() == 120
    assert outcome.fill_error == pytest.approx(np.abs(line - VALUES)[~known].mean())
    assert sorted(run.tested_rows) == list(range(120, 150))
    assert outcome.tested.std() < 0.6 * VALUES.std()


def test_changing_the_future_changes_no_earlier_forecast_and_no_weight(tmp_path):
    runs = first_run(VALUES), first_run(VALUES + 9 * (np.arange(150) > 135))
    usual, changed = (run.outcome("em-average", TableCells(tmp_path)) for run in runs)
    early = runs[0].tested_rows <= 135
    np.testing.assert_allclose(usual.tested[early], changed.tested[early], atol=1e-10)
    np.testing.assert_allclose(usual.validation, changed.validation, atol=1e-10)


def test_the_ensembles_error_follows_eq_2_6(tmp_path):
    run, cells = first_run(VALUES), TableCells(tmp_path, methods=CHAPTER_MEMBERS)
    outcomes = [run.outcome(name, cells) for name in CHAPTER_MEMBERS]
    validation = np.array([outcome.validation for outcome in outcomes])
    inverse = np.linalg.inv(np.cov(validation))
    errors = inverse.sum(axis=1) / inverse.sum() @ [outcome.tested for outcome in outcomes]
    assert Scores.of(run, cells).forecasts["`fi-gem`, Eq. 2.6 as written"] == pytest.approx(
        np.sqrt(np.mean(errors**2)), rel=1e-3
    )


def test_a_users_series_is_tabulated_as_text_and_resumed(run, tmp_path):
    arguments = ["thesis", "--series", saved(tmp_path / "own.csv", name="a|<b>"), "--hide", 10, "--masks", 1]
    arguments += [word for name in (*EIGHT, "linear") for word in ("--method", name)]
    first, second = run(*arguments), run(*arguments)
    assert (first.stderr.count("Running"), second.stderr, second.stdout) == (9, "", first.stdout)
    assert r"a\|\<b\>" in first.stdout
    assert [line for line in first.stdout.splitlines() if "not run" in line and "weave" not in line] == []
    assert "Mackey" not in first.stdout


def test_a_constant_column_is_passed_over_and_named(tmp_path):
    path, news = saved(tmp_path / "own.csv"), []
    pd.read_csv(path).assign(volts=12.5).to_csv(path, index=False)
    assert [study.title for study in series.own([path], news.append)] == ["own.csv, 'level'"]
    assert "'volts'" in news[0]


def test_the_stand_ins_are_found_and_labelled_or_said_to_be_absent(run, tmp_path):
    (tmp_path / "thesis").mkdir()
    saved(tmp_path / "thesis/river-level.csv")
    result = run("thesis", "--data", tmp_path, "--method", "linear", "--masks", 1, "--hide", 20)
    assert "### Mackey-Glass" in result.stdout
    assert "### Daily river level (stand-in), 150 rows" in result.stdout
    assert "Skipped air-temperature.csv" in result.stderr


@pytest.mark.parametrize(
    ("values", "arguments", "message"),
    [
        (VALUES[:50], ["thesis"], "at least 100"),
        (np.append(VALUES, [np.nan] * 50), ["thesis"], "last fifth"),
        (VALUES, ["thesis", "--hide", 100], "percentage"),
        (VALUES, ["thesis", "--masks", 0], "masks"),
        (VALUES, ["lorenz96"], "thesis alone"),
    ],
)
def test_what_cannot_be_studied_is_refused(run, tmp_path, values, arguments, message):
    result = run(*arguments, "--series", saved(tmp_path / "own.csv", values))
    assert result.exit_code == 1
    assert message in result.stderr
