"""Helpers for writing messages, and for splitting a column's name into words."""

import re
from collections.abc import Hashable, Iterable
from functools import lru_cache
from itertools import islice

_MOST_LISTED = 8


def words(name: Hashable) -> list[str]:
    """Return the lower-case words of a column's name: ``"WindDir_Avg"`` gives wind, dir, avg."""
    return list(_words(str(name)))


@lru_cache(maxsize=20_000)
def _words(name: str) -> tuple[str, ...]:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name)
    return tuple(re.findall(r"[^\W\d_]+|\d+|#", spaced.lower()))


def quoted(name: object) -> str:
    return repr(name if isinstance(name, tuple) else str(name))


def listed(phrases: Iterable[str], count: int | None = None) -> str:
    """Join the first few phrases, and say how many more there are.

    If the total ``count`` is given, the phrases that are not shown are never taken from the iterable.
    """
    every = list(phrases if count is None else islice(phrases, _MOST_LISTED))
    more = (count or len(every)) - _MOST_LISTED
    return ", ".join(every[:_MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def counted(number: float, noun: str) -> str:
    return f"{number:,.10g} {noun}{'' if number == 1 else 's'}"


def spelled(option: str, value: str = "") -> str:
    """Spell an option for both the library and the command line, as in ``max_gap=3 (--max-gap 3)``."""
    flag = "--" + option.replace("_", "-")
    if not value:
        return f"{option}= ({flag})"
    in_python = value if re.fullmatch(r"-?[\d.]+", value) else f'"{value}"'
    return f"{option}={in_python} ({flag}{'=' if value.startswith('-') else ' '}{value})"
