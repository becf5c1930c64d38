"""Names, shares and times as every picture writes them."""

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
