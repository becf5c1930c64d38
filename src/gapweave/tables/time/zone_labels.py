"""How tables name time zones: abbreviations, offsets and region names, in cells and in the header."""

import re
from contextlib import suppress
from datetime import timedelta, timezone, tzinfo
from functools import partial
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from gapweave.core.errors import DataError, OptionError
from gapweave.core.panel import Floats
from gapweave.tables.time.ticks import HOUR, MINUTE, NewTimes, Writer
from gapweave.tables.wording import spelled, words

ABBREVIATIONS = {
    "Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2,
    "EEST": 3, "MSK": 3, "IST": 5.5, "IDT": 3, "AWST": 8, "HKT": 8, "JST": 9, "KST": 9, "ACST": 9.5, "ACDT": 10.5,
    "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "NST": -3.5, "NDT": -2.5, "AST": -4, "ADT": -3, "EST": -5,
    "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10,
}  # fmt: skip
"""Hours ahead of UTC. For an abbreviation in ``AMBIGUOUS``, this is its first meaning."""

SHIFTING_ZONES = {
    "Europe/Berlin": ("CET", "CEST"),
    "Europe/London": ("GMT", "BST"),
    "Europe/Helsinki": ("EET", "EEST"),
    "America/New_York": ("EST", "EDT"),
    "Australia/Sydney": ("AEST", "AEDT"),
    "Pacific/Auckland": ("NZST", "NZDT"),
    "America/Chicago": ("CST", "CDT"),
    "America/Denver": ("MST", "MDT"),
    "America/Los_Angeles": ("PST", "PDT"),
    "America/Anchorage": ("AKST", "AKDT"),
    "America/Halifax": ("AST", "ADT"),
    "America/St_Johns": ("NST", "NDT"),
    "America/Santiago": ("CLT", "CLST"),
    "Australia/Adelaide": ("ACST", "ACDT"),
    "Europe/Vienna": ("MEZ", "MESZ"),
    "Europe/Lisbon": ("WET", "WEST"),
    "Europe/Dublin": ("GMT", "IST"),
    "Asia/Jerusalem": ("IST", "IDT"),
}
"""Zones with daylight saving, and their abbreviations in winter and in summer."""


class Meaning(NamedTuple):
    """One meaning of an ambiguous abbreviation. ``companions`` are other abbreviations that speak for it."""

    zone: str
    hours: float
    companions: frozenset[str] = frozenset()


_AMERICAN = frozenset(name for name, hours in ABBREVIATIONS.items() if hours < 0)
_EAST_ASIAN = frozenset({"HKT", "JST", "KST"})
AMBIGUOUS = {
    "IST": (
        Meaning("Asia/Kolkata", 5.5),
        Meaning("Europe/Dublin", 1, frozenset({"GMT"})),
        Meaning("Asia/Jerusalem", 2, frozenset({"IDT"})),
    ),
    "CST": (Meaning("America/Chicago", -6, _AMERICAN), Meaning("Asia/Shanghai", 8, _EAST_ASIAN)),
    "PST": (Meaning("America/Los_Angeles", -8, _AMERICAN), Meaning("Asia/Manila", 8, _EAST_ASIAN)),
}

_OFFSET = r"(?:UTC|GMT)?([-+]?)(\d\d?)(?::?(\d\d)|(\.\d+))?"

# An offset, a region in brackets, or an abbreviation in capitals that is not also a word.
_ZONE_IN_NAME = re.compile(
    r"(?i:(?:UTC|GMT)(?: ?[-+][\d:.]+)?)|[(\[]\w+/[\w/]+[)\]]|(?<![A-Z])(?:"
    + "|".join(sorted(ABBREVIATIONS.keys() - {"Z", "WET", "WEST"}))
    + ")(?![A-Za-z])"
)

SUFFIX = r" ?(?:UTC|GMT)?(?:\+\d\d(?::?\d\d)?|-\d\d:\d\d|-[01]\d[03]0)$| ?(?:" + "|".join(ABBREVIATIONS) + ")$"
"""A zone at the end of a time."""


def offset_of(label: object) -> float:
    """Return how far a zone such as ``EST`` or ``+01:00`` is ahead of UTC, or NaN if the label is no zone."""
    text = str(label).strip().upper()
    if match := re.fullmatch(_OFFSET, text):
        size = (int(match[2]) + float(match[4] or 0)) * HOUR + int(match[3] or 0) * MINUTE
        return np.nan if size > 14 * HOUR else -size if match[1] == "-" else size
    return ABBREVIATIONS.get(text, np.nan) * HOUR


def zone_named(name: Any) -> tzinfo:
    """Look up a zone by its name in the tz database, its abbreviation or its offset."""
    if isinstance(name, tzinfo):
        return name
    try:
        return ZoneInfo(str(name))
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        if np.isfinite(offset := offset_of(name)):
            return timezone(timedelta(microseconds=offset))
        raise OptionError(
            f"{spelled('timezone')} names {name!r}, which is not a zone such as Europe/Berlin, UTC or +01:00."
        ) from error


def offsets_of_labels(labels: pd.Series, column: str) -> tuple[Floats, pd.Categorical, Writer]:
    """Return each row's offset and zone label, and a writer of such labels. A row without one takes its neighbour's."""
    codes, distinct = pd.factorize(labels.ffill().bfill())
    offsets = np.array([offset_of(label) for label in distinct])
    if np.isnan(offsets).any():
        raise DataError(f"{column} names the zone {distinct[np.isnan(offsets).argmax()]!r}, which is not known.")
    written = pd.Categorical([str(label).strip().upper() for label in distinct]).take(codes)
    return offsets[codes], written, partial(_nearest_labels, distinct, offsets)


def _nearest_labels(labels: pd.Index, offsets: Floats, new: NewTimes) -> pd.Series:
    return pd.Series(labels.take(np.abs(new.offset[:, None] - offsets).argmin(axis=1)))


def words_besides_zone(name: object) -> list[str]:
    """Return the words of a column's name without those of a zone: ``Time (CET/CEST)`` gives time."""
    return words(_ZONE_IN_NAME.sub(" ", str(name)))


def zone_in_header(name: str) -> tzinfo | None:
    """Return the zone that the name of a time column states beyond doubt.

    A lone ``CET`` or ``EST`` does not, since it often stands for local time with daylight saving.
    """
    for region in re.findall(r"[A-Z][a-z]+(?:/[A-Z][A-Za-z_]+)+", name):
        with suppress(OptionError):
            return zone_named(region)
    if (offset := re.search(r"(?i)(?:UTC|GMT) ?([-+]\d[\d:]*)", name)) and np.isfinite(offset_of(offset[1])):
        return zone_named(offset[1])
    named = {word.upper() for word in words(name)}
    shifting = next((zone for zone, pair in SHIFTING_ZONES.items() if named >= set(pair)), None)
    return ZoneInfo(shifting or "UTC") if shifting or "UTC" in named else None
