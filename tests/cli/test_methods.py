from dataclasses import dataclass
from types import SimpleNamespace
from typing import Literal

import pytest
from command_line import run

from gapweave import OptionError
from gapweave.cli import methods
from gapweave.methods.registry import FILLERS, FORECASTERS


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
    registry = SimpleNamespace(paths=["example"], method_class=lambda name: Example)
    monkeypatch.setattr(methods, "FILLERS", registry)
    return registry


def test_values_take_the_type_of_their_setting(example):
    settings = ["max-steps=none", "shared=no", "rule=far", "sizes=3,4", "inner.rate=1e-3"]
    expected = Example(max_steps=None, shared=False, rule="far", sizes=(3, 4), inner=Inner(rate=0.001))
    assert methods.configure(example, "example", settings) == expected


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
        methods.configure(example, "example", [setting])


def test_the_list_gives_a_line_and_the_defaults(example):
    lines = [line.strip() for line in run("methods").stdout.splitlines()]
    assert lines[:2] == ["example  An example.", "max_steps=5 shared=true rule=near sizes=1,2 inner.rate=0.1"]


@pytest.mark.parametrize(("part", "registry"), [(0, FILLERS), (1, FORECASTERS)])
def test_every_listed_default_can_be_set(part, registry):
    settings = {}
    for line in run("methods").stdout.split("\nFor forecasts:\n")[part].splitlines():
        if line.startswith(" "):
            settings[next(reversed(settings))] += line.split()
        else:
            settings[line.split()[0]] = []
    assert list(settings) == list(registry.paths)
    for name, listed in settings.items():
        assert methods.configure(registry, name, listed) == registry.resolve(name)
