"""Refuse a mistyped keyword of a public function by naming the right ones."""

from collections.abc import Callable
from dataclasses import fields
from difflib import get_close_matches
from functools import wraps
from inspect import Parameter, signature
from typing import ParamSpec, TypeVar

from gapweave.core.errors import OptionError
from gapweave.tables.options import Options

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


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
            name = function.__qualname__.removesuffix(".__init__")
            raise KeywordError(f"{name} has no keyword {unknown}=.{hint} Its keywords are: {', '.join(known)}.")
        return function(*args, **kwargs)

    return checked
