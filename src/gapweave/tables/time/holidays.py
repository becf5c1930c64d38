"""Check the value of ``holidays=``, and find the dates and names that it stands for."""

import re
from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd

from gapweave.core.errors import OptionError
from gapweave.core.panel import Indices
from gapweave.tables.wording import listed, spelled

_PLACE = re.compile(r"[A-Z]{2,5}(-.+)?")
_FULL_DATE = re.compile(r"\d{4}-\d\d?-\d|\d{8}")
_EPOCH = date(1970, 1, 1)
# Codes stay small enough to be exact in single precision.
_CODE_OF_PLAIN_DATES, _MOST_CODES = 1, 2**23


def holiday_entries(value: Any) -> list[str] | None:
    """Return the places and dates as plain text, such as ``["2024-12-24", "US"]``."""
    if value is None:
        return None
    # An object of the holidays package lists only the years that it has been asked for.
    place = [getattr(value, part, None) for part in ("country", "subdiv")] if isinstance(value, dict) else []
    given = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if any(place):
        given.append("-".join(filter(None, place)))
    return sorted({_entry(each) for each in given})


def _entry(given: Any) -> str:
    if isinstance(given, str) and _PLACE.fullmatch(given.strip().upper()):
        country, dash, region = given.strip().partition("-")
        return country.upper() + dash + (region.upper() if len(region) <= 3 else region)
    if isinstance(given, date | np.datetime64) or (isinstance(given, str) and _FULL_DATE.match(given)):
        day = pd.to_datetime(given, format="ISO8601", errors="coerce")
        if not pd.isna(day):
            return day.date().isoformat()
    raise OptionError(
        f"{spelled('holidays')} takes a country such as US, a region such as AU-VIC, or dates such as 2024-12-24, "
        f"not {given!r}."
    )


def holiday_table(entries: Sequence[str], years: Iterable[int]) -> Indices:
    """(2, holiday): the days since 1970 in rising order, and a code for each one's name."""
    places = [entry for entry in entries if entry[0].isalpha()]
    codes = {date.fromisoformat(entry): _CODE_OF_PLAIN_DATES for entry in entries if entry not in places}
    for place in places:
        codes |= {day: _code(name) for day, name in _public_holidays(place, years).items()}
    days = sorted(codes)
    return np.array([[(day - _EPOCH).days for day in days], [codes[day] for day in days]], dtype=np.int64)


def _code(name: str) -> int:
    """A day that is observed in place of a holiday has the code of that holiday."""
    first = re.sub(r" \([^()]*(observed|estimated)[^()]*\)", "", name.split(";")[0])
    return _CODE_OF_PLAIN_DATES + 1 + crc32(first.encode()) % _MOST_CODES


def _public_holidays(place: str, years: Iterable[int]) -> dict[date, str]:
    import holidays

    country, _, region = place.partition("-")
    try:
        rules = holidays.country_holidays(country)
    except NotImplementedError:
        raise OptionError(
            f"{spelled('holidays')} names {place!r}, which is no known country. Give its ISO code, such as US or DE, "
            "or a list of dates."
        ) from None
    if region and region not in (*rules.subdivisions, *rules.subdivisions_aliases):
        known = f"Its regions are: {listed(rules.subdivisions)}." if rules.subdivisions else f"Use {country} alone."
        raise OptionError(f"{spelled('holidays')} names {place!r}, but {country} has no such region. {known}")
    # Without a stated language the names, and so the codes, would follow the user's locale.
    language = "en_US" if "en_US" in rules.supported_languages else rules.default_language
    return dict(holidays.country_holidays(country, region or None, years, language=language))
