"""Listing the methods, and configuring one from ``--set name=value``."""

import inspect
import textwrap
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass, replace
from difflib import get_close_matches
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from typer import Option

from gapweave.core.errors import OptionError
from gapweave.methods.registry import FILLERS, FORECASTERS, Registry, Settings

_TRUTH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_WORDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text", NoneType: "none"}


@dataclass(frozen=True, kw_only=True)
class MethodOptions:
    """Which method to run."""

    method: Annotated[
        str | None, Option(metavar="NAME", help="One of those that 'gapweave methods' lists; by default weave.")
    ] = None
    settings: Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="A setting of the method.")] = None

    def configured(self, registry: Registry[Settings]) -> Settings:
        return configure(registry, self.method or "weave", self.settings or [])


def methods() -> None:
    """List the fill and forecast methods, with the settings that --set takes."""
    _list(FILLERS)
    print("\nFor forecasts:")
    _list(FORECASTERS)


def _list(registry: Registry[Any]) -> None:
    indent = " " * (max(map(len, registry.paths)) + 2)
    for name in registry.paths:
        method = registry.method_class(name)()
        print(f"{name:{len(indent)}}{(inspect.getdoc(method) or '').splitlines()[0]}")
        settings = " ".join(f"{key}={_spell(value)}" for key, (value, _) in _settings(method).items())
        for line in textwrap.wrap(settings, 100, break_on_hyphens=False):
            print(f"{indent}  {line}")


def configure(registry: Registry[Settings], name: str, settings: list[str]) -> Settings:
    method = registry.method_class(name)()
    known = _settings(method)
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
        _, kind = known[key]
        try:
            values[key] = _convert(text, kind)
        except ValueError:
            raise OptionError(f"The setting {key!r} takes {_describe(kind)}, not {text!r}.") from None
    return _with(method, values)


def _settings(method: Any, prefix: str = "") -> dict[str, tuple[Any, Any]]:
    """The value and type of each setting. Those of a method inside this one are named ``outer.inner``."""
    kinds = get_type_hints(type(method))
    found = {}
    for field in fields(method):
        key, value = prefix + field.name, getattr(method, field.name)
        found.update(_settings(value, f"{key}.") if is_dataclass(value) else {key: (value, kinds[field.name])})
    return found


def _with(method: Any, values: dict[str, Any], prefix: str = "") -> Any:
    changes = {}
    for field in fields(method):
        key, value = prefix + field.name, getattr(method, field.name)
        changes[field.name] = _with(value, values, f"{key}.") if is_dataclass(value) else values.get(key, value)
    return replace(method, **changes)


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
