import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from typer.testing import CliRunner

from gapweave.cli.app import app
from gapweave.core.panel import Panel
from gapweave.experiments import entries, figures
from gapweave.experiments.cases import hiding
from gapweave.experiments.cells import TableCells
from gapweave.experiments.tables import TABLES
from gapweave.methods.neural import base as neural
from gapweave.methods.rbf.method import MimRbfnn


@pytest.fixture
def run(data, tmp_path):
    def invoke(*arguments):
        return CliRunner().invoke(
            app, ["reproduce", *arguments, "--data", str(data), "--results", str(tmp_path / "out")]
        )

    return invoke


def row_of(markdown, label):
    return next(line.split(" | ")[1:] for line in markdown.splitlines() if line.startswith(f"| {label} |"))


def test_our_figure_stands_beside_the_papers(run, data):
    gappy, truth = (pd.read_csv(data / f"aqi36/pm25_{name}.txt", index_col=0) for name in ("missing", "ground"))
    truth = truth[gappy.isna()]
    error = (truth - gappy.mean()).abs()
    printed = run("table1", "--method", "mean").stdout
    expected = f"**{np.nanmean(error):.2f} ({np.nansum(error) / np.nansum(truth):.3f})**"
    assert row_of(printed, "`mean`")[:2] == [expected, "55.5 (0.779)"]
    assert row_of(printed, "`knn`")[:2] == ["not run", "29.4 (0.413)"]
    assert "Air quality (not the publisher's file)" in printed


def test_finished_cells_are_resumed_unless_asked_again(run):
    first = run("table4", "--method", "linear")
    assert first.stderr.count("Running") == 3
    resumed = run("table4", "--method", "linear")
    assert (resumed.stdout, resumed.stderr) == (first.stdout, "")
    assert row_of(run("table4", "--method", "mim-rbfnn").stdout, "`linear`")[0] != "not run"
    assert run("table4", "table6", "--method", "linear", "--again").stderr == first.stderr


def test_a_cell_of_other_data_is_not_reused(run, data):
    run("table4", "--method", "linear")
    (2 * pd.read_csv(data / "ett/ETTh1.csv", index_col=0)).to_csv(data / "ett/ETTh1.csv")
    assert run("table4", "--method", "linear").stderr.count("Running") == 2


def test_a_cell_of_other_settings_is_not_reused(tmp_path):
    rough, fine = (entries.Entry("mim-rbfnn", settings={"tolerance": share}) for share in (0.5, 0.05))
    assert not np.allclose(TableCells(tmp_path).fills(rough, "lorenz96"), TableCells(tmp_path).fills(fine, "lorenz96"))


def test_without_torch_the_networks_are_skipped_unless_named(tmp_path, run, monkeypatch):
    monkeypatch.setattr(neural, "find_spec", lambda _: None)
    news = []
    assert TableCells(tmp_path, tell=news.append).fills(entries.BRITS, "lorenz96") is None
    assert "[neural]" in news[-1]
    assert run("table1", "--method", "brits").exit_code == 1


def test_full_uses_the_authors_training():
    for entry in TABLES["table1"].rows:
        assert (entry.build(40, full=True) != entry.build(40, full=False)) == bool(entry.full)
    brits = entries.BRITS.build(40, full=True)
    assert (brits.window, brits.epochs, brits.patience) == (40, 1000, None)


@pytest.mark.parametrize("full", [False, True])
def test_the_published_network_reads_the_reference_function(full):
    assert entries.MIRNN_PUBLISHED.build(36, full).rbf == MimRbfnn.reference()


@pytest.mark.parametrize("name", TABLES)
def test_every_tuned_rbf_row_is_disclosed_and_has_a_twin_at_the_papers_settings(run, name):
    printed = run(name, "--method", "mean").stdout
    assert "developed on these same data sets" in printed
    assert ("`--full`" in printed) == ("mirnn-cf" in printed)
    for entry in TABLES[name].rows:
        if entry.method.endswith("rbfnn") and entry.build(36, full=False).standardise:
            assert "tuned" in entry.label
            assert f"| {entry.label.replace('tuned', 'reference')} |" in printed


def test_on_lorenz96_training_the_centres_helps_and_every_row_beats_the_paper(tmp_path):
    cells = TableCells(tmp_path)
    rows = entries.MIM, entries.MIM_REFERENCE, entries.MIM_SLOW
    tuned, one_rate, slow = (np.abs(cells.fills(row, "lorenz96") - cells.case("lorenz96").truth).mean() for row in rows)
    assert tuned < one_rate < 0.9 * slow < slow < 1.706


def test_figure_3_shows_one_long_gap_where_the_function_fails_and_one_where_it_follows_the_others():
    values, hidden = np.tile(np.sin(np.arange(900) / 5)[:, None], 3), np.zeros((900, 3), dtype=bool)
    hidden[100:130, 0] = hidden[400:430, 2] = hidden[700:712, 1] = True
    drawn = figures.long_gaps_to_draw(hiding(Panel.of_series(values), hidden), values * [1, -1, -1])
    assert drawn == [(2, slice(330, 500)), (0, slice(30, 200))]


@pytest.mark.parametrize("name", ["figure3", "figure4", "figure5"])
def test_a_figure_is_drawn_and_linked(run, tmp_path, name):
    assert f"{name}.png)" in run(name, "--method", "mim-rbfnn").stdout
    assert imread(tmp_path / f"out/{name}.png").std() > 0.05


@pytest.mark.parametrize("arguments", [["table9"], ["table1", "--method", "locf"]])
def test_an_unknown_name_lists_the_choices(run, arguments):
    result = run(*arguments)
    assert result.exit_code == 1
    assert "Choose from" in result.stderr
