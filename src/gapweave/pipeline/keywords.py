"""Decorators for the keywords that the public functions share: one checks them, and one documents them."""

import re
from collections.abc import Callable
from dataclasses import fields
from difflib import get_close_matches
from functools import wraps
from inspect import Parameter, getdoc, signature
from typing import Any, ParamSpec, TypeVar

from gapweave.core.errors import OptionError
from gapweave.tables.options import Options

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Documented = TypeVar("Documented", bound=Callable[..., Any])

_PARAMETERS = re.compile(r"(?<=\nParameters\n-{10}\n)(?:.+\n)+")
_ENTRY = re.compile(r"^((\w+) : .+\n(?: .+\n)+)", re.MULTILINE)


class KeywordError(OptionError, TypeError):
    """A function was given a keyword that it does not have. Python's own error for that is a ``TypeError``."""


def checking_keywords(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Check the keywords of each call. A function with ``**keywords`` takes the fields of ``Options`` there."""
    parameters = signature(function).parameters.values()
    known = [each.name for each in parameters if each.kind != Parameter.VAR_KEYWORD and each.name != "self"]
    if any(each.kind == Parameter.VAR_KEYWORD for each in parameters):
        known += [field.name for field in fields(Options)]

    @wraps(function)
    def checked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if unknown := next((name for name in kwargs if name not in known), None):
            close = get_close_matches(unknown, known, n=1)
            hint = f" Did you mean {close[0]}=?" if close else ""
            hint = " For causal fills, use gw.Imputer(causal=True)." if unknown == "causal" else hint
            name = function.__qualname__.removesuffix(".__init__")
            raise KeywordError(f"{name} has no keyword {unknown}=.{hint} Its keywords are: {', '.join(known)}.")
        return function(*args, **kwargs)

    return checked


def sharing_parameters_of(source: Callable[..., Any]) -> Callable[[Documented], Documented]:
    """Complete the Parameters section of a NumPy-style docstring from that of ``source``.

    So a shared keyword is described once, and ``help`` still shows it on everything that takes it.
    """

    def share(target: Documented) -> Documented:
        # Under ``python -OO`` there are no docstrings.
        if target.__doc__:
            entries = _parameter_entries(source) | _parameter_entries(target)
            section = "".join(entries.get(name, "") for name in signature(target).parameters)
            target.__doc__ = _PARAMETERS.sub(lambda _: section, getdoc(target) or "")
        return target

    return share


def _parameter_entries(documented: Callable[..., Any]) -> dict[str, str]:
    (section,) = _PARAMETERS.findall(getdoc(documented) or "")
    return {name: entry for entry, name in _ENTRY.findall(section)}
