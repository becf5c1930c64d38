from dataclasses import dataclass
from typing import Literal

import pytest
from command_line import run

from gapweave import OptionError
from gapweave.cli import methods
from gapweave.methods.registry import FILL_METHODS


@dataclass(frozen=True, kw_only=True)
class Inner:
    rate: float = 0.1


@dataclass(frozen=True, kw_only=True)
class Example:
    """An example.

    With more to say.
    """

    max_steps: int | None = 5
    shared: bool = True
    rule: Literal["near", "far"] = "near"
    sizes: tuple[int, ...] = (1, 2)
    inner: Inner = Inner()


@pytest.fixture
def example(monkeypatch):
    monkeypatch.setattr(methods, "FILL_METHODS", ["example"])
    monkeypatch.setattr(methods, "method_class", lambda name: Example)


def test_values_take_the_type_of_their_setting(example):
    settings = ["max-steps=none", "shared=no", "rule=far", "sizes=3,4", "inner.rate=1e-3"]
    expected = Example(max_steps=None, shared=False, rule="far", sizes=(3, 4), inner=Inner(rate=0.001))
    assert methods.configure("example", settings) == expected


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("max_step=3", "Did you mean 'max_steps'"),
        ("max_steps=1.5", "a whole number or none, not '1.5'"),
        ("rule=x", "near or far"),
        ("shared", "NAME=VALUE"),
    ],
)
def test_bad_settings(example, setting, message):
    with pytest.raises(OptionError, match=message):
        methods.configure("example", [setting])


def test_the_list_gives_a_line_and_the_defaults(example):
    lines = [line.strip() for line in run("methods").stdout.splitlines()]
    assert lines == ["example  An example.", "max_steps=5 shared=true rule=near sizes=1,2 inner.rate=0.1"]


def test_every_listed_default_can_be_set():
    settings = {}
    for line in run("methods").stdout.splitlines():
        if line.startswith(" "):
            settings[next(reversed(settings))] += line.split()
        else:
            settings[line.split()[0]] = []
    assert list(settings) == list(FILL_METHODS)
    for name, listed in settings.items():
        assert methods.configure(name, listed) == methods.method_class(name)()
