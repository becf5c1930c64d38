"""What values a column can take. Learned once, as plain data, and then applied to any fill of that column."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gapweave.core.errors import OptionError
from gapweave.core.geometry import Runs
from gapweave.core.panel import Floats, Panel
from gapweave.frames import registers
from gapweave.frames.options import Options, limits, says_none
from gapweave.frames.reading import Reading
from gapweave.frames.wording import listed, spelled, words

_DIRECTION_WORDS = {"wd", "wdir", "winddir", "winddirection", "wnddir", "windrichtung", "drct", "mwd", "direction"}
_DIRECTION_WORDS |= {"azimuth", "heading"}
# These mean a direction only when together: "dir" may be direct radiation, and degrees may be a temperature.
_FLOWING_WORDS, _ANGLE_WORDS = {"wind", "w", "wave", "current", "gust"}, {"dir", "deg", "degree", "degrees", "bearing"}
_SPREAD_WORDS = {"sd", "std", "stdev", "stddev", "sigma", "sig", "var", "range", "change"}


@dataclass(frozen=True)
class Kind:
    """The possible values of one column.

    Attributes:
        period: After which a circular column wraps round, starting from ``lower``; 0 for any other column.
        cumulative: Whether it only rises, apart from resets.
    """

    lower: float = -np.inf
    upper: float = np.inf
    whole: bool = False
    period: float = 0.0
    cumulative: bool = False


def learn_kinds(reading: Reading, options: Options) -> tuple[list[Kind], list[str]]:
    """The kind of each column of the panel, and notes on those that were guessed."""
    table, panel = reading.table, reading.panel
    bounds = {at: limits(pair) for at, pair in table.by_column(options.bounds, "bounds").items()}
    circular, cumulative = (
        _stated(reading, options.circular, "circular"),
        _stated(reading, options.cumulative, "cumulative"),
    )
    kinds, angles, rising = [], [], []
    for column, measure in enumerate(reading.measures):
        at, series = measure.position, panel.with_values(panel.values[:, column : column + 1].copy())
        seen, name = series.values[series.observed], words(table.name(at))
        if not len(seen):
            kinds.append(Kind())
            continue
        period = _period(circular[at], seen) if at in circular else 0.0
        guessed = at not in circular and at not in cumulative
        has_gaps = len(seen) < panel.rows and reading.asked[column]
        if guessed and not says_none(options.circular) and _is_direction(name, seen):
            period = 360.0
            angles += [reading.label(column)] * int(has_gaps)
        rises = (
            guessed and not period and not says_none(options.cumulative) and registers.is_register(panel, column, name)
        )
        rising += [reading.label(column)] * int(rises and has_gaps)
        if period:
            start = -period / 2 if seen.min() < 0 else 0.0
            kinds.append(Kind(start, start + period, measure.whole, period))
            continue
        switch = seen.min() == 0 and seen.max() == 1 and bool(np.isin(seen, (0, 1)).all())
        lower, upper = bounds.get(at) or (0.0 if seen.min() >= 0 else -np.inf, _ceiling(series, seen))
        lower, upper = (max(lower, 0.0), min(upper, 1.0)) if switch and lower <= 1 and upper >= 0 else (lower, upper)
        kinds.append(Kind(lower, upper, measure.whole or switch, cumulative=bool(rises) or at in cumulative))
    notes = [
        f"Filled as a direction that wraps round at 360: {listed(angles)}. If not, use {spelled('circular', 'none')}.",
        f"Filled as a register that only rises: {listed(rising)}. If not, use {spelled('cumulative', 'none')}.",
    ]
    return kinds, [note for note, named in zip(notes, (angles, rising), strict=True) if named]


def _stated(reading: Reading, setting: object, option: str) -> dict[int, object]:
    if says_none(setting):
        return {}
    table = reading.table
    if isinstance(setting, dict) or setting is True:
        return table.by_column(setting, option)
    stated = dict.fromkeys(table.find(setting, option), True)
    if text := [at for at in stated if at not in {measure.position for measure in reading.measures}]:
        raise OptionError(f"{spelled(option)} names {table.labels(text)}, which is not a column of measurements.")
    return dict(stated)


def _period(stated: object, seen: Floats) -> float:
    if stated is True:
        in_radians = len(seen) >= 10 and 3 < np.ptp(seen) <= 2 * np.pi + 0.01 and np.abs(seen).max() <= 2 * np.pi + 0.01
        return 2 * np.pi if in_radians else 360.0
    if not isinstance(stated, int | float) or not 0 < stated < np.inf:
        raise OptionError(f"{spelled('circular')} takes names, or a period such as 360 for each, not {stated!r}.")
    return float(stated)


def _is_direction(name: Sequence[str], seen: Floats) -> bool:
    """Degrees, by the column's name, or because it leaps between the two ends far oftener than half-way."""
    signed = seen.min() >= -180 and seen.max() <= 180
    if not (signed or (seen.min() >= 0 and seen.max() <= 361)) or np.abs(seen).max() <= 36 or _SPREAD_WORDS & set(name):
        return False
    if _DIRECTION_WORDS & set(name) or (_FLOWING_WORDS & set(name) and _ANGLE_WORDS & set(name)) or name == ["dir"]:
        return True
    if seen.min() > 10 or seen.max() < 350:
        return False
    leaps = np.abs(np.diff(seen))
    wraps = np.flatnonzero(leaps > 300)
    # A machine that switches between off and about 355 also leaps, but always from the same value.
    varied = len(np.unique(np.minimum(seen[wraps], seen[wraps + 1]))) >= 3
    return len(wraps) >= 4 and varied and len(wraps) > 2 * ((leaps > 150) & (leaps < 210)).sum()


def _ceiling(series: Panel, seen: Floats) -> float:
    """The greatest value, if the readings pile up against it time and again as humidity does at 100."""
    top = seen.max()
    if (seen == top).sum() < 10:
        return np.inf
    counts = np.unique(seen, return_counts=True)[1]
    piled = len(counts) >= 20 and counts[-1] >= 3 * counts[-6:-1].max()
    return float(top) if piled and len(Runs.of(series.values == top, series.offsets).start) >= 3 else np.inf


def encoded(panel: Panel, kinds: Sequence[Kind]) -> Panel:
    """The columns as a method should see them: registers without resets, and angles as sines, then their cosines."""
    if not any(kind.period or kind.cumulative for kind in kinds):
        return panel
    values = panel.values[:, origins(kinds)]
    cosine = len(kinds)
    for column, kind in enumerate(kinds):
        if kind.period:
            angle = values[:, column] * (2 * np.pi / kind.period)
            values[:, column], values[:, cosine] = np.sin(angle), np.cos(angle)
            cosine += 1
        elif kind.cumulative:
            values[:, column] += registers.lost_in_resets(panel, column)
    return panel.with_values(np.ascontiguousarray(values))


def origins(kinds: Sequence[Kind]) -> list[int]:
    """For each encoded column, the column that it comes from."""
    return [*range(len(kinds)), *(column for column, kind in enumerate(kinds) if kind.period)]


def decoded(fills: Floats, panel: Panel, kinds: Sequence[Kind]) -> Floats:
    """Turn the fills of the encoded columns, in place, into possible values of the panel's own columns."""
    cosine = len(kinds)
    for column, kind in enumerate(kinds):
        values = fills[:, column]
        if kind.period:
            values = np.arctan2(values, fills[:, cosine]) * (kind.period / (2 * np.pi))
            values = (values.round(0 if kind.whole else 9) - kind.lower) % kind.period + kind.lower
            cosine += 1
        elif kind.cumulative:
            values = registers.rising(values, panel, column)
        if kind.whole:
            values = np.clip(values.round(), np.ceil(kind.lower), np.floor(kind.upper))
        # Adding zero turns a rounded -0.0 into 0.0.
        values = np.clip(values, kind.lower, kind.upper) + 0.0
        fills[:, column] = np.where(np.isnan(panel.values[:, column]), values, panel.values[:, column])
    return fills[:, : len(kinds)]
