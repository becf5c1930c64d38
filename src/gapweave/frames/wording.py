"""Small pieces that notes, errors and the guesses from column names share."""

import re
from collections.abc import Hashable, Iterable
from functools import lru_cache
from itertools import islice

_MOST_LISTED = 8


def words(name: Hashable) -> list[str]:
    """The lower-case words of a column's name: ``"WindDir_Avg"`` gives wind, dir, avg."""
    return list(_words(str(name)))


@lru_cache(maxsize=20_000)
def _words(name: str) -> tuple[str, ...]:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name)
    return tuple(re.findall(r"[^\W\d_]+|\d+|#", spaced.lower()))


def quoted(name: object) -> str:
    return repr(name if isinstance(name, tuple) else str(name))


def listed(phrases: Iterable[str], count: int | None = None) -> str:
    """The first few phrases, and how many more there are. With their ``count``, the others are never made."""
    every = list(phrases if count is None else islice(phrases, _MOST_LISTED))
    more = (count or len(every)) - _MOST_LISTED
    return ", ".join(every[:_MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def counted(number: float, noun: str) -> str:
    return f"{number:,.10g} {noun}{'' if number == 1 else 's'}"


def spelled(option: str, value: str = "") -> str:
    """An option as the library and the command line spell it."""
    flag = "--" + option.replace("_", "-")
    if not value:
        return f"{option}= ({flag})"
    in_python = value if re.fullmatch(r"-?[\d.]+", value) else f'"{value}"'
    return f"{option}={in_python} ({flag}{'=' if value.startswith('-') else ' '}{value})"
