"""Dates and times that are written as text: their format, their values, and new text in the same style."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from gapweave.core.errors import DataError, OptionError
from gapweave.core.panel import Floats, Indices
from gapweave.frames.table import spread_sample
from gapweave.frames.time import zone_labels
from gapweave.frames.time.ticks import DAY, Clock, Hand, Moments, datetimes, ticks_of
from gapweave.frames.wording import spelled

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
_MOST_FORMATS = 6
# strptime knows no quarters, so %q stands for the first month of one.
_QUARTER_STARTS = {"1": "01", "2": "04", "3": "07", "4": "10"}
# Marks that pass through strftime, to find a field again in its output.
_UNPADDED, _FRACTION, _HOUR, _QUARTER = "\ue000", "\ue001", "\ue002", "\ue003"


def time_of_day_format(text: str) -> str | None:
    """The format of a time of day, and of whatever parts it from a date before it."""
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
    """The formats that one date, with or without a time, may have. Day first comes before month first."""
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


def _time_formats(text: str) -> list[str]:
    form = time_of_day_format(text)
    return (
        [form] if form and form[0] == "%" and re.fullmatch(r"\d\d?(:.*|\.\d\d\.\d\d|h\d\d| ?[APap][Mm])", text) else []
    )


def _parse(text: pd.Series, form: str) -> Floats:
    for quarter, month in _QUARTER_STARTS.items() if "%q" in form else ():
        text = text.str.replace(f"Q{quarter}", f"Q{month}")
    if "%V" in form and "%u" not in form:
        text, form = text + " 1", form + " %u"
    try:
        return ticks_of(pd.to_datetime(text, format=form.replace("%q", "%m"), errors="coerce", cache=False))
    except (ValueError, re.error) as error:
        raise OptionError(f"{spelled('time_format')} {form!r} is not a format such as %d/%m/%Y %H:%M.") from error


@dataclass(frozen=True)
class _Reading:
    """One way to read a column: its commonest format, and the ticks that come of it."""

    form: str
    ticks: Floats
    closes_day: bool


def _read(text: pd.Series, form: str, choice: int | None, dated: bool) -> _Reading:
    """Read with ``form``, and cells of another shape (a bare date at midnight, say) with their ``choice``-th format."""
    ticks, closes_day, current = np.full(len(text), np.nan), False, form
    unread = np.flatnonzero(text.notna())
    for _ in range(_MOST_FORMATS):
        ticks[unread] = _parse(text.iloc[unread], current)
        unread = unread[np.isnan(ticks[unread])]
        if len(unread) and "%H" in current:
            ticks[unread] = _parse(_hour_24_as_0(text.iloc[unread]), current) + DAY
            closes_day |= bool(np.isfinite(ticks[unread]).any())
            unread = unread[np.isnan(ticks[unread])]
        others = _commonest_formats(spread_sample(text.iloc[unread], 20), dated) if choice is not None else []
        if not others or (following := others[min(choice or 0, len(others) - 1)]) == current:
            break
        current = following
    return _Reading(form, ticks, closes_day)


def _hour_24_as_0(text: pd.Series) -> pd.Series:
    marked = text.str.replace(r"(^|[ T]|^\d{8})24((?:[:.]?00)*)$", rf"\1{_HOUR}\2", regex=True)
    return marked.str.replace(_HOUR, "00")


def _commonest_formats(sample: pd.Series, dated: bool) -> list[str]:
    shapes = Counter(tuple((date_formats if dated else _time_formats)(text)) for text in sample)
    return list(max(shapes, key=lambda shape: (bool(shape), shapes[shape]), default=()))


def _choices(sample: pd.Series, dated: bool, time_format: str | None, known: str) -> dict[str, int | None]:
    """The formats to try, each with the place of its kind among the formats that a cell of another shape may have."""
    if time_format:
        return {re.sub(r" ?(%z|%Z|Z)$", "", time_format): None}
    choices: dict[str, int | None] = {form: at for at, form in enumerate(_commonest_formats(sample, dated))}
    if known in choices or (known and np.isfinite(_parse(sample, known)).all()):
        return {known: choices.get(known)}
    return {form: at for form, at in choices.items() if _date_order(form) == _date_order(known)} or choices


def _date_order(form: str) -> list[str]:
    return re.findall("%[dmy]", form.replace("%Y", "%y"))


def text_clock(
    column: pd.Series,
    position: int,
    label: str,
    group: Indices,
    time_format: str | None = None,
    dated: bool = True,
    known: str = "",
) -> Clock | None:
    """The clock of a column of dates, or of times of day; None if most of it is something else.

    ``known`` is the format that the column had in an earlier table, which settles whether the day comes first.
    """
    sample = stripped(spread_sample(column, 60))
    zoned = bool(sample.str.contains(zone_labels.SUFFIX).any())
    sample = sample.str.replace(zone_labels.SUFFIX, "", regex=True).dropna()
    choices = _choices(sample, dated, time_format, known)
    read = {form: np.isfinite(_read(sample, form, choice, dated).ticks).sum() for form, choice in choices.items()}
    if 2 * max(read.values(), default=0) <= len(sample):
        return None

    codes, distinct = pd.factorize(column)
    written = stripped(pd.Series(distinct))
    text = written.str.replace(zone_labels.SUFFIX, "", regex=True) if zoned else written
    readings = [_read(text, form, choices[form], dated) for form in choices if read[form] == max(read.values())]
    unread = [np.flatnonzero(np.isnan(reading.ticks) & text.notna()) for reading in readings]
    if len(fewest := min(unread, key=len)):
        raise DataError(
            f"Row {np.argmax(codes == fewest[0]) + 1:,} of {label} holds {written[fewest[0]]!r}, which is not a time "
            f"like the others ({readings[0].form}). Correct it, or give the format with {spelled('time_format')}."
        )

    def by_row(values: Floats) -> Floats:
        return np.append(values, np.nan)[codes]

    readings = [reading for reading, failed in zip(readings, unread, strict=True) if not len(failed)]
    chosen = readings[_most_orderly([replace(r, ticks=by_row(r.ticks)) for r in readings], group, label)]
    write = _Writer(text, chosen)
    clock = Clock(by_row(chosen.ticks), "date", f"{label} ({chosen.form})", {position: write})
    clock = replace(
        clock, closes_day=chosen.closes_day, hands=(Hand(position, "date" if dated else "hours", chosen.form),)
    )
    if not zoned:
        return clock
    suffixes = written.str.extract(f"({zone_labels.SUFFIX})", expand=False).reindex(codes).reset_index(drop=True)
    offset, labels, write_zone = zone_labels.offsets_of_labels(suffixes, label)
    writers = {position: lambda new: write(new) + write_zone(new)}
    return replace(clock, offset=offset, zone_labels=labels, writers=writers)


def stripped(column: pd.Series) -> pd.Series:
    """Return the cells as text without surrounding spaces, with words such as ``NA`` as missing."""
    text = column.astype("string[pyarrow]").str.strip().reset_index(drop=True)
    return text.mask(text.isin(["", "NA", "N/A", "NaN", "nan", "NaT", "null", "NULL", "None"]))


def _most_orderly(readings: list[_Reading], group: Indices, label: str) -> int:
    """Which reading runs one way and leaves the fewest holes."""
    if len(readings) == 1:
        return 0
    order = np.argsort(group, kind="stable")
    within = np.diff(group[order]) == 0
    steps = [np.nan_to_num(np.diff(reading.ticks[order]))[within] for reading in readings]
    turns = np.array([min((step > 0).sum(), (step < 0).sum()) for step in steps])
    # In shuffled rows every reading turns often, and the count says nothing.
    fitting = np.flatnonzero((turns == turns.min()) | (turns.min() > len(order) / 10))
    within_days = 2 * (np.abs(steps[0]) < DAY).sum() > len(steps[0])
    cover = np.array([_cover(readings[at], within_days) for at in fitting])
    first, *rivals = fitting[cover > cover.max() / 1.3]
    for rival in rivals:
        if not np.array_equal(steps[first], steps[rival]) and not readings[rival].form.startswith("%y"):
            row = np.nanargmax(np.abs(readings[first].ticks - readings[rival].ticks) > 0)
            one, other = (f"{datetimes(readings[at].ticks[[row]])[0]:%d %B %Y}" for at in (first, rival))
            raise DataError(
                f"The dates in {label} are in order with the day first and with the month first: row {row + 1:,} is "
                f"{one} or {other}. Say which with {spelled('time_format')}: "
                f'"{readings[first].form}" or "{readings[rival].form}".'
            )
    return int(first)


def _cover(reading: _Reading, within_days: bool) -> float:
    """The share of the usual steps from the first date to the last that have a date."""
    steps = np.diff(np.unique(reading.ticks[np.isfinite(reading.ticks)] // DAY))
    if not len(steps):
        return 1.0
    usual = np.quantile(steps, 0.5, method="lower")
    # Days that are taken for two-digit years make a perfectly regular yearly series.
    doubt = 10 if "%y" in reading.form and usual > 360 else 1
    # Many rows a day mean that the days themselves should follow each other.
    return min((1 if within_days else usual) / steps.mean(), 1) / doubt


@dataclass(frozen=True)
class _Style:
    """A format, and what a format cannot say: which fields lack a leading zero, decimals of a second, case."""

    form: str
    unpadded: tuple[str, ...] = ()
    decimals: int = 6
    case: str = ""

    @classmethod
    def fitted(cls, form: str, sample: pd.Series, ticks: Floats) -> "_Style":
        """The style that writes most of the sample as it stands."""
        fraction = sample.str.extract(r"\d[.,](\d+)\D*$", expand=False).str.len().max()
        style = cls(form, decimals=6 if pd.isna(fraction) else min(int(fraction), 6))
        moments = Moments.plain(ticks[sample.index])

        def misfit(style: _Style) -> tuple[int, int]:
            pairs = list(zip(style.write(moments), sample, strict=True))
            return sum(abs(len(new) - len(old)) for new, old in pairs), sum(new != old for new, old in pairs)

        if misfit(style) == (0, 0):
            return style
        fields = [(), ("%d",), ("%m",), ("%d", "%m")]
        styles = [replace(style, unpadded=date + hour) for date in fields for hour in [(), ("%H", "%I")]]
        style = min(styles, key=lambda style: misfit(style)[::-1])
        return min((replace(style, case=case) for case in ("", "upper", "lower")), key=misfit)

    def write(self, new: Moments) -> pd.Series:
        form = self.form.replace("%f", "%f" + _FRACTION).replace("%q", _QUARTER + "%m")
        for directive in self.unpadded:
            form = form.replace(directive, _UNPADDED + directive)
        text = pd.Series(datetimes(new.shown).strftime(form.replace("%H", _HOUR + "%H")), dtype="string[pyarrow]")
        text = text.mask(new.late, text.str.replace(_HOUR + "00", "24")).str.replace(_HOUR, "")
        text = text.str.replace(rf"{_UNPADDED}0?|\d{{{6 - self.decimals}}}{_FRACTION}", "", regex=True)
        for quarter, month in _QUARTER_STARTS.items() if "%q" in self.form else ():
            text = text.str.replace(_QUARTER + month, quarter)
        return getattr(text.str, self.case)() if self.case else text


@dataclass(frozen=True)
class _Writer:
    """Writes new times like a column's own. Its style is only worked out if it is needed."""

    text: pd.Series
    reading: _Reading

    @cached_property
    def style(self) -> _Style:
        return _Style.fitted(self.reading.form, spread_sample(self.text), self.reading.ticks)

    def __call__(self, new: Moments) -> pd.Series:
        return self.style.write(new)
