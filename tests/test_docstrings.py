"""Every public name has a NumPy-style docstring, and its examples run."""

import doctest
import inspect
import re
from functools import cached_property

import numpy as np
import pandas as pd
import pytest

import gapweave as gw
from gapweave.methods.registry import FORECASTERS
from gapweave.pipeline.keywords import sharing_parameters_of

FILL_METHODS = ["Weave", "Gaussian", "Structural", "Linear", "Locf", "Mean", "Knn", "Mf", "Mice"]
FORECAST_METHODS = [FORECASTERS.method_class(name).__name__ for name in FORECASTERS.paths]
LENIENCE = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
NOT_BUILT_BY_USERS = (gw.Reconstruction, gw.ContinuousFunction, gw.GapweaveError)


def members(owner, kinds):
    """Those that gapweave defines, and not scikit-learn. ``of`` is how the package itself builds a result."""
    return {
        f"{owner.__name__}.{name}": getattr(owner, name)
        for base in owner.__mro__
        if base.__module__.startswith("gapweave")
        for name, member in vars(base).items()
        if isinstance(member, kinds) and not name.startswith("_") and name != "of"
    }


FUNCTIONS = (type(members), classmethod)
PUBLIC = {
    **{name: getattr(gw, name) for name in gw.__all__},
    **{name: getattr(gw.methods, name) for name in FILL_METHODS + FORECAST_METHODS},
    **members(gw.Imputer, FUNCTIONS),
    **members(gw.Reconstruction, FUNCTIONS),
}
PROPERTIES = members(gw.Reconstruction, (property, cached_property))
CALLED = [
    name
    for name, public in PUBLIC.items()
    if callable(public) and not (isinstance(public, type) and issubclass(public, NOT_BUILT_BY_USERS))
]


def section(public, title):
    found = re.search(rf"\n{title}\n-+\n((.+\n)+)", f"{inspect.getdoc(public)}\n")
    return found[1] if found else ""


@pytest.mark.parametrize("name", CALLED)
def test_the_parameters_and_the_return_value_are_described(name):
    public, signature = PUBLIC[name], inspect.signature(PUBLIC[name])
    heads = re.findall(r"^\**(\w[\w, ]*?)(?: :.*)?$", section(public, "Parameters"), re.MULTILINE)
    assert {each for head in heads for each in head.split(", ")} == signature.parameters.keys() - {"self"}
    assert bool(section(public, "Returns")) == (
        not isinstance(public, type) and signature.return_annotation is not None
    )


@pytest.mark.parametrize("name", PROPERTIES)
def test_the_properties_of_a_result_are_described(name):
    assert PROPERTIES[name].__doc__


@pytest.mark.parametrize("name", [*PUBLIC, "Reconstruction.quality"])
def test_the_example_gives_what_it_shows(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"gw": gw, "np": np, "pd": pd, "__name__": __name__}
    example = doctest.DocTestParser().get_doctest((PUBLIC | PROPERTIES)[name].__doc__, names, name, None, None)
    failed, tried = doctest.DocTestRunner(verbose=False, optionflags=LENIENCE).run(example)
    assert tried
    assert not failed


def test_a_function_s_own_description_of_a_shared_keyword_is_kept():
    assert "The columns whose gaps to list" in gw.gaps.__doc__
    assert "The columns to fill" in gw.fill.__doc__


def test_sharing_parameters_needs_no_docstrings():
    """``python -OO`` removes them."""
    assert sharing_parameters_of(lambda: None)(lambda: 1)() == 1
