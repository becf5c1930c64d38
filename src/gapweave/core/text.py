"""Writing text and numbers for people to read."""

import math
import re

_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Return the text with its control characters spelled out, so that a file cannot drive the terminal."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def numbered_if_repeated(names: list[str]) -> list[str]:
    """Tell equal names apart, as in "knn 1" and "knn 2"."""
    return [f"{name} {names[: at + 1].count(name)}" if names.count(name) > 1 else name for at, name in enumerate(names)]


def figure(value: float) -> str:
    """Write a number with three significant digits, or as a whole number from 100 up."""
    if math.isnan(value):
        return "unknown"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}"
