"""Names, shares and times as every picture writes them."""

import math

from gapweave.core.text import printable


def label(name: object, most: int = 120) -> str:
    """A user's name for a column or a group, on one line and shortened in the middle."""
    parts = name if isinstance(name, tuple) else (name,)
    text = printable(" / ".join(map(str, parts))).replace("\n", " ")
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def column_label(name: object) -> str:
    if name is None:
        return "value"
    return f"column {name}" if isinstance(name, int) else label(name)


def percent(share: float) -> str:
    """Never 0% for some, nor 100% for nearly all."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.0995 or 0.99 < share < 1 else f"{share:.0%}"


def relative(ratio: float) -> str:
    """An error that is ``ratio`` times another, as in "35% lower"."""
    return f"{abs(1 - ratio):.0%} {'lower' if ratio <= 1 else 'higher'}"


def signed(bias: float, error: float) -> str:
    """A bias, to the same decimal place as three digits of the error beside it."""
    if not error > 0:
        return "0" if error == 0 else "unknown"
    decimals = 2 - math.floor(math.log10(error))
    rounded = round(bias, max(decimals, 0))
    if not rounded:
        return "0"
    return f"{rounded:+,.{max(decimals, 0)}f}" if -12 < decimals < 7 else f"{rounded:+.3g}"
