"""Guessing the strptime format of one date or time of day from its shape."""

import re

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_WORDS = {
    rf"\b{_MONTH}(?![a-z])|(?<=\d){_MONTH}(?![a-z])": "%b",
    rf"\b{_MONTH}[a-z]+": "%B",
    r"\b(?:mon|tue|wed|thu|fri|sat|sun)\b": "%a",
    r"\b[a-z]{3,6}day\b": "%A",
}
# The shape of a date, once its words are directives, and the formats that it may have.
_DATES = {
    r"\d{4}([-/. _])\d\d?\1\d\d?": [r"%Y\1%m\1%d"],
    r"\d\d?([-/. ])\d\d?\1\d{4}": [r"%d\1%m\1%Y", r"%m\1%d\1%Y"],
    r"\d\d?([-/.])\d\d?\1\d\d": [r"%d\1%m\1%y", r"%m\1%d\1%y", r"%y\1%m\1%d"],
    r"\d\d?(\W*%[bB]\W*)\d{4}": [r"%d\1%Y"],
    r"\d\d?(\W*%[bB]\W*)\d\d": [r"%d\1%y"],
    r"\d{4}(\W%[bB]\W)\d\d?": [r"%Y\1%d"],
    r"(%[bB]\W+)\d\d?(\W+)\d{4}": [r"\1%d\2%Y"],
    r"(%b) +\d\d? \d\d:\d\d:\d\d \d{4}$": [r"\1 %d %H:%M:%S %Y"],
    r"\d{4}(\D)\d\d?(\D)\d\d?(日)": [r"%Y\1%m\2%d\3"],
    r"(?:1[6-9]|2[01])\d{6}": ["%Y%m%d"],
    r"(?:1[6-9]|2[01])\d\d([-/]|-?M)\d\d?$": [r"%Y\1%m"],
    r"\d\d?([-/])(?:1[6-9]|2[01])\d\d$": [r"%m\1%Y"],
    r"(?:1[6-9]|2[01])\d{4}$": ["%Y%m"],
    r"(%[bB]\W*)\d{4}$": [r"\1%Y"],
    r"(%[bB]-)\d\d$": [r"\1%y"],
    r"\d{4}(\W%[bB])$": [r"%Y\1"],
    r"\d{4}(\W?Q)[1-4]$": [r"%Y\1%q"],
    r"(Q)[1-4](\W)\d{4}$": [r"\1%q\2%Y"],
    r"\d{4}(-?W)\d\d$": [r"%G\1%V"],
    r"\d{4}(-?W)\d\d(-?)[1-7]$": [r"%G\1%V\2%u"],
}
_TIME = re.compile(r"(\D{0,4}?)\d\d?(?:([:.h-]?)(\d\d)(?:([:.-]?)(\d\d)(?:([.,])\d+)?)?)?( ?[ap]m)?", re.IGNORECASE)
# strptime knows no quarters, so %q stands for the first month of one.
QUARTER_STARTS = {"1": "01", "2": "04", "3": "07", "4": "10"}


def time_of_day_format(text: str) -> str | None:
    """Return the format of a time of day, including whatever separates it from a date before it."""
    if not (match := _TIME.fullmatch(text)):
        return None
    lead, colon, minute, second_colon, second, point, half = match.groups()
    return "".join([
        lead + ("%I" if half else "%H"),
        f"{colon}%M" if minute else "",
        f"{second_colon}%S" if second else "",
        f"{point}%f" if point else "",
        f"{half[:-2]}%p" if half else "",
    ])  # fmt: skip


def date_formats(text: str) -> list[str]:
    """List the formats that one date, with or without a time, may have. Day first comes before month first."""
    if "%" in text or len(text) > 60:
        return []
    for word, directive in _WORDS.items():
        text = re.sub(word, directive, text, flags=re.IGNORECASE)
    weekday = lead[0] if (lead := re.match(r"%[aA],? ", text)) else ""
    text = text.removeprefix(weekday)
    for shape, formats in _DATES.items():
        if date := re.match(shape, text):
            rest = text[date.end() :]
            if (time := time_of_day_format(rest) if rest else "") is not None:
                return [weekday + date.expand(form) + time for form in formats]
    return []


def time_formats(text: str) -> list[str]:
    """List the format of a bare time of day, if the text is unmistakably one."""
    form = time_of_day_format(text)
    return (
        [form] if form and form[0] == "%" and re.fullmatch(r"\d\d?(:.*|\.\d\d\.\d\d|h\d\d| ?[APap][Mm])", text) else []
    )
