"""Names, shares and times as every picture writes them."""

import math

from gapweave.core.text import figure, printable


def label(name: object, most: int = 120) -> str:
    """Write a user's name for a column or a group on one line, and shorten a long one in the middle."""
    parts = name if isinstance(name, tuple) else (name,)
    text = printable(" / ".join(map(str, parts))).replace("\n", " ")
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def column_label(name: object) -> str:
    if name is None:
        return "value"
    return f"column {name}" if isinstance(name, int) else label(name)


def percent(share: float) -> str:
    """Write a share as a percentage. It reads 0% or 100% only if it is exactly that."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.0995 or 0.99 < share < 1 else f"{share:.0%}"


def relative(ratio: float) -> str:
    """Describe an error that is ``ratio`` times another, as in "35% lower"."""
    if abs(1 - ratio) <= 0.005:
        return "no lower"
    return f"{abs(1 - ratio):.0%} {'lower' if ratio < 1 else 'higher'}"


def as_precise_as(value: float, error: float, sign: str = "") -> str:
    """Round a value to the decimal place of an error's third digit. With a ``sign`` of "+", a plus is written too."""
    if not 1e-5 <= error < 1e12:
        return figure(value)
    decimals = max(2 - math.floor(math.log10(error)), 0)
    return f"{value:{sign if round(value, decimals) else ''}z,.{decimals}f}"
