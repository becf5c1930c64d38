"""Checks of a method's settings. Each raises an error that names the setting, what it may be, and what it was."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

from gapweave.core.errors import OptionError


def require(settings: object, name: str, kind: type, wanted: str, allowed: Callable[[Any], bool] | None = None) -> None:
    value = getattr(settings, name)
    right_kind = isinstance(value, kind) and (kind is bool or not isinstance(value, bool))
    if not right_kind or (allowed and not allowed(value)):
        raise OptionError(f"The setting {name} must be {wanted}, not {value!r}.")


def require_whole(settings: object, *names: str, least: int = 1) -> None:
    for name in names:
        require(settings, name, Integral, f"a whole number of at least {least}", lambda value: value >= least)


def require_between(settings: object, name: str, least: float, most: float) -> None:
    require(settings, name, Real, f"a number from {least:g} to {most:g}", lambda value: least <= value <= most)
