"""What values a column can take. Learned once, as plain data, and then applied to any fill of that column."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gapweave.core.errors import OptionError
from gapweave.core.geometry import Runs
from gapweave.core.panel import Floats, Mask, Panel
from gapweave.core.rounding import rounded
from gapweave.frames import registers
from gapweave.frames.options import Options, limits, says_none
from gapweave.frames.reading import Reading
from gapweave.frames.wording import listed, spelled, words

_DIRECTION_WORDS = {"wd", "wdir", "winddir", "winddirection", "wnddir", "windrichtung", "drct", "mwd", "direction"}
_DIRECTION_WORDS |= {"azimuth", "heading"}
# These mean a direction only when together: "dir" may be direct radiation, and degrees may be a temperature.
_FLOWING_WORDS, _ANGLE_WORDS = {"wind", "w", "wave", "current", "gust"}, {"dir", "deg", "degree", "degrees", "bearing"}
_SPREAD_WORDS = {"sd", "std", "stdev", "stddev", "sigma", "sig", "var", "range", "change"}
_DESCRIPTIONS = {"circular": "a direction that wraps round at 360", "cumulative": "a register that only rises"}


@dataclass(frozen=True)
class Kind:
    """The possible values of one column.

    Attributes:
        period: After which a circular column wraps round, starting from ``lower``; 0 for any other column.
        cumulative: Whether it only rises, apart from resets.
        resets: Their schedule, if they keep one: the steps between them, and the time of one.
        keeps_total: Whether what is lost in rounding one fill is carried to the next.
        decimals: Those of a column of text that is not whole.
        fitted_decimals: Those that a fit's readings needed, which a later file may not show; None for all.
        stated_bounds, stated_register: Whether the user said so. What was only guessed yields to later readings.
    """

    lower: float = -np.inf
    upper: float = np.inf
    whole: bool = False
    period: float = 0.0
    cumulative: bool = False
    resets: tuple[float, float] | None = None
    keeps_total: bool = False
    decimals: int | None = None
    fitted_decimals: int | None = 0
    stated_bounds: bool = False
    stated_register: bool = False

    @property
    def places(self) -> int | None:
        """The decimals to which fills are rounded."""
        return 0 if self.whole else self.decimals


def learn_kinds(reading: Reading, options: Options) -> tuple[list[Kind], list[str]]:
    """The kind of each column of the panel, and notes on those that were guessed."""
    table, panel = reading.table, reading.panel
    bounds = {at: limits(pair) for at, pair in table.by_column(options.bounds, "bounds").items()}
    circular, cumulative = (_stated(reading, getattr(options, name), name) for name in ("circular", "cumulative"))
    kinds = []
    guessed: dict[str, list[str]] = {"circular": [], "cumulative": []}
    for column, measure in enumerate(reading.measures):
        at, name = measure.position, words(table.name(measure.position))
        seen = measure.values[~np.isnan(measure.values)]
        period, rises, guess = _period(circular[at], seen) if at in circular else 0.0, at in cumulative, None
        if len(seen) and not period and not rises:
            if not says_none(options.circular) and _is_direction(name, seen):
                period, guess = 360.0, "circular"
            elif not says_none(options.cumulative) and registers.is_register(panel, column, name):
                rises, guess = True, "cumulative"
        if guess and reading.asked[column] and np.isnan(panel.values[:, column]).any():
            guessed[guess].append(reading.label(column))

        if period:
            start = -period / 2 if seen.min(initial=0) < 0 else 0.0
            kinds.append(Kind(start, start + period, measure.whole, period))
        else:
            kind = (
                _bounded(panel, column, seen, measure.whole, bounds.get(at)) if len(seen) else Kind(*bounds.get(at, ()))
            )
            resets = registers.reset_schedule(panel, column) if rises else None
            keeps_total = options.estimate == "mean" and not rises
            kind = replace(kind, cumulative=rises, resets=resets, keeps_total=keeps_total, decimals=measure.decimals)
            kinds.append(replace(kind, stated_bounds=at in bounds, stated_register=at in cumulative))
    notes = [
        f"Filled as {_DESCRIPTIONS[option]}: {listed(labels)}. If that is wrong, use {spelled(option, 'none')}."
        for option, labels in guessed.items()
        if labels
    ]
    return kinds, notes


def kinds_by_name(reading: Reading, kinds: Sequence[Kind]) -> dict[Hashable, Kind]:
    return {reading.table.name(measure.position): kind for measure, kind in zip(reading.measures, kinds, strict=True)}


def _bounded(panel: Panel, column: int, seen: Floats, whole: bool, stated: tuple[float, float] | None) -> Kind:
    lower, upper = stated or (0.0 if seen.min() >= 0 else -np.inf, _ceiling(panel, column, seen))
    is_switch = seen.min() == 0 and seen.max() == 1 and np.isin(seen, (0, 1)).all()
    if is_switch and lower <= 1 and upper >= 0:
        return Kind(max(lower, 0.0), min(upper, 1.0), whole=True)
    return Kind(lower, upper, whole)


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


def _ceiling(panel: Panel, column: int, seen: Floats) -> float:
    """The greatest value, if the readings pile up against it time and again as humidity does at 100."""
    top = seen.max()
    if (seen == top).sum() < 10:
        return np.inf
    counts = np.unique(seen, return_counts=True)[1]
    piled = len(counts) >= 20 and counts[-1] >= 3 * counts[-6:-1].max()
    return float(top) if piled and len(Runs.of(panel.values[:, [column]] == top, panel.offsets).start) >= 3 else np.inf


def breaches(values: Floats, kinds: Sequence[Kind]) -> tuple[Mask, Mask, Mask]:
    """The readings that are below, above, or finer than what was guessed to be possible."""
    guessed = np.array([not (kind.stated_bounds or kind.period) for kind in kinds])
    lower, upper = np.array([(kind.lower, kind.upper) for kind in kinds]).T
    finer = np.zeros(values.shape, dtype=bool)
    for column, kind in enumerate(kinds):
        if kind.places is not None:
            units = values[:, column] * 10.0**kind.places
            finer[:, column] = np.abs(units - np.rint(units)) > 1e-9 * np.abs(units)
    return (values < lower) & guessed, (values > upper) & guessed, finer


def revised(kinds: Sequence[Kind], panel: Panel) -> list[Kind]:
    """The kinds without the guesses that these readings refute, as a first frost does "never negative"."""
    found = np.array([cells.any(axis=0) for cells in breaches(panel.values, kinds)]).T
    kept = []
    for column, (kind, (below, above, finer)) in enumerate(zip(kinds, found, strict=True)):
        if below or above:
            kind = replace(kind, lower=-np.inf if below else kind.lower, upper=np.inf if above else kind.upper)
        if finer:
            kind = replace(kind, whole=False, decimals=None)
        if kind.cumulative and not kind.stated_register and registers.is_refuted(panel, column):
            kind = replace(kind, cumulative=False, resets=None)
        kept.append(kind)
    return kept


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
            values[:, column] += registers.lost_in_resets(registers.in_cycles(panel, kind.resets), column)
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
            values = registers.rising(values, registers.in_cycles(panel, kind.resets), column)
        gaps = np.isnan(panel.values[:, column])
        values = np.clip(values[gaps], kind.lower, kind.upper)
        if kind.places is not None:
            values = rounded(values, kind.places, kind.lower, kind.upper, keeping_total=kind.keeps_total)
        fills[:, column] = panel.values[:, column]
        # Adding zero turns -0.0 into 0.0.
        fills[gaps, column] = values + 0.0
    return fills[:, : len(kinds)]
