"""Users' text and our figures, as people read them."""

import math
import re

_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with its control characters spelled out, so that a file cannot drive the terminal."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def figure(value: float) -> str:
    """An error or the like, to three digits or to the whole number."""
    if math.isnan(value):
        return "unknown"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}"
