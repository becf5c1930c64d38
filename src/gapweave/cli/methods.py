"""Listing the methods, and configuring one from ``--set name=value``."""

import inspect
import textwrap
from contextlib import suppress
from dataclasses import fields
from difflib import get_close_matches
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, Literal, Union, get_args, get_origin, get_type_hints

from gapweave.core.errors import OptionError
from gapweave.methods.registry import FILL_METHODS, method_class

if TYPE_CHECKING:
    from gapweave.methods.base import Method

_TRUTH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_WORDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text", NoneType: "none"}


def methods() -> None:
    """List the fill methods, with the settings that --set takes."""
    indent = " " * (max(map(len, FILL_METHODS)) + 2)
    for name in FILL_METHODS:
        method = method_class(name)()
        print(f"{name:{len(indent)}}{(inspect.getdoc(method) or '').splitlines()[0]}")
        settings = " ".join(f"{field.name}={_spell(getattr(method, field.name))}" for field in fields(method))
        for line in textwrap.wrap(settings, 100, break_on_hyphens=False):
            print(f"{indent}  {line}")


def configure(name: str, settings: list[str]) -> "Method":
    cls = method_class(name)
    hints = get_type_hints(cls)
    known = [field.name for field in fields(cls)]
    values = {}
    for setting in settings:
        key, equals, text = (part.strip() for part in setting.partition("="))
        key = key.replace("-", "_")
        if not equals:
            raise OptionError(f"--set takes NAME=VALUE, not {setting!r}.")
        if key not in known:
            hint = "".join(f"Did you mean {close!r}? " for close in get_close_matches(key, known, n=1))
            offer = f"Its settings are: {', '.join(known)}." if known else "It has no settings."
            raise OptionError(f"The method {name!r} has no setting {key!r}. {hint}{offer}")
        try:
            values[key] = _convert(text, hints[key])
        except ValueError:
            raise OptionError(f"The setting {key!r} takes {_describe(hints[key])}, not {text!r}.") from None
    return cls(**values)


def _convert(text: str, kind: Any) -> Any:
    origin, members = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        for member in sorted(members, key=lambda member: member is str):
            with suppress(ValueError):
                return _convert(text, member)
    elif origin is tuple:
        return tuple(_convert(part.strip(), members[0]) for part in text.split(",") if text)
    elif kind in (int, float, str):
        return kind(text)
    else:
        choices = _TRUTH if kind is bool else {_spell(c).lower(): c for c in (members if origin is Literal else [None])}
        if text.lower() in choices:
            return choices[text.lower()]
    raise ValueError(text)


def _describe(kind: Any) -> str:
    origin, members = get_origin(kind), get_args(kind)
    if origin is tuple:
        return f"a list with commas, each {_describe(members[0])}"
    return " or ".join(map(_spell if origin is Literal else _describe, members)) or _WORDS.get(kind, "a Python object")


def _spell(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(_spell, value))
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
