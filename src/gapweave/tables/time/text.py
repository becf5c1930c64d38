"""Reading a column of dates or times that are written as text."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from gapweave.core.errors import DataError, OptionError
from gapweave.core.panel import Floats, Indices
from gapweave.tables.table import spread_sample
from gapweave.tables.time import zone_labels
from gapweave.tables.time.formats import QUARTER_STARTS, date_formats, time_formats
from gapweave.tables.time.text_writing import TextWriter
from gapweave.tables.time.ticks import DAY, Clock, NewTimes, TimeField, Writer, datetimes, ticks_of
from gapweave.tables.wording import spelled

_MOST_FORMATS = 6


def _parse(text: pd.Series, form: str) -> Floats:
    for quarter, month in QUARTER_STARTS.items() if "%q" in form else ():
        text = text.str.replace(f"Q{quarter}", f"Q{month}")
    if "%V" in form and "%u" not in form:
        text, form = text + " 1", form + " %u"
    try:
        return ticks_of(pd.to_datetime(text, format=form.replace("%q", "%m"), errors="coerce", cache=False))
    except (ValueError, re.error) as error:
        raise OptionError(f"{spelled('time_format')} {form!r} is not a format such as %d/%m/%Y %H:%M.") from error


@dataclass(frozen=True)
class _Parsed:
    """A column parsed with one main format. ``closes_day`` says whether it writes midnight as hour 24."""

    form: str
    ticks: Floats
    closes_day: bool


def _read(text: pd.Series, form: str, choice: int | None, dated: bool) -> _Parsed:
    """Parse with ``form``. Cells of another shape, such as a bare date at midnight, get their ``choice``-th format."""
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
    return _Parsed(form, ticks, closes_day)


def _hour_24_as_0(text: pd.Series) -> pd.Series:
    marked = text.str.replace(r"(^|[ T]|^\d{8})24((?:[:.]?00)*)$", r"\1<hour>\2", regex=True)
    return marked.str.replace("<hour>", "00")


def _commonest_formats(sample: pd.Series, dated: bool) -> list[str]:
    shapes = Counter(tuple((date_formats if dated else time_formats)(text)) for text in sample)
    return list(max(shapes, key=lambda shape: (bool(shape), shapes[shape]), default=()))


def _choices(sample: pd.Series, dated: bool, time_format: str | None, known: str) -> dict[str, int | None]:
    """Return the formats to try, each with its position in the list that ``date_formats`` gives.

    That position says whether the day or the month comes first, so other shapes can be read in the same order.
    """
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
    """Read a column of dates, or of times of day unless ``dated``. Return None if most of it is something else.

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
    candidates = [_read(text, form, choices[form], dated) for form in choices if read[form] == max(read.values())]
    unread = [np.flatnonzero(np.isnan(parsed.ticks) & text.notna()) for parsed in candidates]
    if len(fewest := min(unread, key=len)):
        raise DataError(
            f"Row {np.argmax(codes == fewest[0]) + 1:,} of {label} holds {written[fewest[0]]!r}, which is not a time "
            f"like the others ({candidates[0].form}). Correct it, or give the format with {spelled('time_format')}."
        )

    def by_row(values: Floats) -> Floats:
        return np.append(values, np.nan)[codes]

    candidates = [parsed for parsed, failed in zip(candidates, unread, strict=True) if not len(failed)]
    chosen = candidates[_most_orderly([replace(r, ticks=by_row(r.ticks)) for r in candidates], group, label)]
    write = TextWriter(text, chosen.form, chosen.ticks)
    clock = Clock(by_row(chosen.ticks), "date", f"{label} ({chosen.form})", {position: write})
    clock = replace(
        clock,
        closes_day=chosen.closes_day,
        time_fields=(TimeField(position, "date" if dated else "hours", chosen.form),),
    )
    if not zoned:
        return clock
    suffixes = written.str.extract(f"({zone_labels.SUFFIX})", expand=False).reindex(codes).reset_index(drop=True)
    offset, labels, write_zone = zone_labels.offsets_of_labels(suffixes, label)
    writers = {position: partial(_with_zone_label, write, write_zone)}
    return replace(clock, offset=offset, zone_labels=labels, writers=writers)


def _with_zone_label(write: Writer, write_zone: Writer, new: NewTimes) -> pd.Series:
    return write(new) + write_zone(new)


def stripped(column: pd.Series) -> pd.Series:
    """Return the cells as text without surrounding spaces, with words such as ``NA`` as missing."""
    text = column.astype("string[pyarrow]").str.strip().reset_index(drop=True)
    return text.mask(text.isin(["", "NA", "N/A", "NaN", "nan", "NaT", "null", "NULL", "None"]))


def _most_orderly(candidates: list[_Parsed], group: Indices, label: str) -> int:
    """Choose the candidate that runs in one direction and leaves the fewest holes. A tie is an error."""
    if len(candidates) == 1:
        return 0
    order = np.argsort(group, kind="stable")
    within = np.diff(group[order]) == 0
    steps = [np.nan_to_num(np.diff(parsed.ticks[order]))[within] for parsed in candidates]
    reversals = np.array([min((step > 0).sum(), (step < 0).sum()) for step in steps])
    # In shuffled rows every format gives many reversals, and the count says nothing.
    fitting = np.flatnonzero((reversals == reversals.min()) | (reversals.min() > len(order) / 10))
    within_days = 2 * (np.abs(steps[0]) < DAY).sum() > len(steps[0])
    cover = np.array([_coverage(candidates[at], within_days) for at in fitting])
    first, *rivals = fitting[cover > cover.max() / 1.3]
    for rival in rivals:
        if not np.array_equal(steps[first], steps[rival]) and not candidates[rival].form.startswith("%y"):
            row = np.nanargmax(np.abs(candidates[first].ticks - candidates[rival].ticks) > 0)
            one, other = (f"{datetimes(candidates[at].ticks[[row]])[0]:%d %B %Y}" for at in (first, rival))
            raise DataError(
                f"The dates in {label} are in order with the day first and with the month first: row {row + 1:,} is "
                f"{one} or {other}. Say which with {spelled('time_format')}: "
                f'"{candidates[first].form}" or "{candidates[rival].form}".'
            )
    return int(first)


def _coverage(parsed: _Parsed, within_days: bool) -> float:
    """Estimate which share of the regular dates from the first to the last are present."""
    steps = np.diff(np.unique(parsed.ticks[np.isfinite(parsed.ticks)] // DAY))
    if not len(steps):
        return 1.0
    usual = np.quantile(steps, 0.5, method="lower")
    # Days that are taken for two-digit years make a perfectly regular yearly series.
    penalty = 10 if "%y" in parsed.form and usual > 360 else 1
    # Many rows a day mean that the days themselves should follow each other.
    return min((1 if within_days else usual) / steps.mean(), 1) / penalty
