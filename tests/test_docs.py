"""The examples of the README and the manual run as they are written, and print what their page shows."""

import inspect
import re
from dataclasses import replace

import pytest
from typer.main import get_command

import gapweave as gw
from examples.manual import PAGES, ROOT, examples, run_page
from gapweave.cli.app import app

LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")
NUMBER = re.compile(r"-?\d[\d,]*(?:\.\d+)?")


@pytest.fixture
def brief_training(monkeypatch):
    from gapweave.methods.neural import training

    train = training.train

    def briefly(network, window, exercises, validation, settings, rng):
        return train(network, window, exercises, validation, replace(settings, max_updates=2), rng)

    monkeypatch.setattr(training, "train", briefly)


def words(output):
    return NUMBER.sub(" 0 ", output).split()


def numbers(output):
    return [float(number.replace(",", "")) for number in NUMBER.findall(output)]


@pytest.mark.usefixtures("brief_training")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.stem)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    advice = f"If this is right, run: python examples/manual.py {page.relative_to(ROOT)}"
    for example, printed in run_page(page):
        if (shown := example["shown"]) is not None:
            assert words(printed) == words(shown), f"{printed}{advice}"
            # A fitted figure moves a little with the processor and the libraries' versions.
            assert numbers(printed) == pytest.approx(numbers(shown), rel=0.2, abs=0.02), f"{printed}{advice}"


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in LINK.findall(re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{target.name} has no heading #{anchor}"


def unmentioned(names, page):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return [name for name in names if not re.search(rf"`{name}(?![\w-])", text)]


def test_the_manual_lists_every_keyword():
    assert unmentioned(inspect.signature(gw.fill).parameters, "tables.md") == []


def test_the_manual_lists_every_option():
    commands = [command for name, command in get_command(app).commands.items() if name != "reproduce"]
    options = {name for command in commands for each in command.params for name in (*each.opts, *each.secondary_opts)}
    assert unmentioned([name for name in options if name.startswith("--")], "files.md") == []


def test_the_reference_has_every_public_name():
    listed = re.findall(r"^::: gapweave\.(\w+)", (ROOT / "docs/reference.md").read_text("utf-8"), re.MULTILINE)
    assert set(listed) == set(gw.__all__)
