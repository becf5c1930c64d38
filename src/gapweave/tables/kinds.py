"""The values that a column can take, learned once as plain data and then applied to any fill of that column."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from gapweave.core.errors import OptionError
from gapweave.core.geometry import Runs
from gapweave.core.panel import Floats, Mask, Panel, down_columns
from gapweave.core.states.chain import StateChain
from gapweave.tables import angles, registers
from gapweave.tables.interval_columns import IntervalColumn, stated_pairs
from gapweave.tables.meters import stated_amounts, with_meters
from gapweave.tables.options import Options, limits, says_none
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.states import FewValues, commonest_first
from gapweave.tables.values import ValueColumn
from gapweave.tables.wording import listed, spelled, words

# By chance alone, five readings that are as likely negative as positive are all positive once in 32 times.
_FEWEST_READINGS_FOR_A_SIGN = 5
_FEWEST_READINGS_FOR_A_SWITCH = 10


@dataclass(frozen=True)
class Kind:
    """The possible values of one column.

    Attributes:
        lower, upper: The bounds of its fills.
        whole: Whether its fills are whole numbers.
        period: The length of the circle of a circular column, which starts at ``lower``; 0 for any other column.
        cumulative: Whether it only rises, apart from resets.
        resets: The schedule that the resets keep, if they do.
        by_increments: Whether the models see a register's increments, and not its level.
        intervals: The column whose values are those increments, if the table has one.
        seldom_read: Whether the increments are known only as means over many rows.
        held_register: Whether it is a register that is filled like any other column, by repeating its last reading.
        keeps_total: Whether what is lost in rounding one fill is carried to the next.
        decimals: The decimals with which a column of text writes its numbers, unless they are whole.
        fitted_decimals: The decimals that the readings of a fit needed, which a later file may not show. None stands
            for full precision.
        stated_bounds, stated_register: Whether the user gave the bounds, or said that it is cumulative. What was only
            guessed is dropped when later readings contradict it.
        valid: The stated limits of its readings. They bound its fills once a guessed bound has been dropped.
        states: The values of a column of states, the commonest first. None for any other column.
        labelled: Whether those only number the column's text or categories.
        states_by_rule: Whether the method is a simple rule, which then fills the states in place of their ``chain``.
    """

    lower: float = -np.inf
    upper: float = np.inf
    whole: bool = False
    period: float = 0.0
    cumulative: bool = False
    resets: registers.ResetSchedule | None = None
    keeps_total: bool = False
    decimals: int | None = None
    fitted_decimals: int | None = 0
    stated_bounds: bool = False
    stated_register: bool = False
    by_increments: bool = False
    intervals: IntervalColumn | None = None
    seldom_read: bool = False
    held_register: bool = False
    valid: tuple[float, float] = (-np.inf, np.inf)
    states: tuple[float, ...] | None = None
    labelled: bool = False
    states_by_rule: bool = False
    chain: StateChain | None = field(default=None, repr=False, compare=False)

    @property
    def places(self) -> int | None:
        """The decimals to which fills are rounded."""
        return 0 if self.whole else self.decimals


def learn_kinds(parsed: ParsedTable, options: Options) -> tuple[list[Kind], list[str]]:
    """Return the kind of each column of the panel, and notes on the angles, registers and states that were guessed."""
    table, panel = parsed.table, parsed.panel
    bounds = {at: limits(pair) for at, pair in table.by_column(options.bounds, "bounds").items()}
    valid = {at: limits(pair, "valid") for at, pair in table.by_column(options.valid, "valid").items()}
    circular, cumulative = (_stated(parsed, getattr(options, name), name) for name in ("circular", "cumulative"))
    cumulative |= {parsed.value_columns[column].position: True for column in stated_pairs(parsed, options.totals)}
    summed = stated_amounts(parsed, options.totals)
    categorical = _stated_states(parsed, options, {*circular, *cumulative})
    kinds = []
    guessed: dict[tuple[str, str], list[str]] = {}
    for column, value_column in enumerate(parsed.value_columns):
        at, name = value_column.position, words(table.name(value_column.position))
        seen = value_column.values[~np.isnan(value_column.values)]
        if at in categorical:
            kinds.append(_of_states(value_column, seen))
            continue
        period = angles.stated_period(circular[at], seen) if at in circular else 0.0
        rises, guess, few = at in cumulative, None, None
        if len(seen) and not period and not rises and column not in summed:
            if not says_none(options.circular) and (period := angles.evident_period(panel, column, name)):
                guess = "circular", f"a direction that wraps round every {period:.4g}"
            elif not says_none(options.cumulative) and (rises := registers.is_register(panel, column, name)):
                guess = "cumulative", "a register that only rises"
            elif not says_none(options.categorical) and at not in bounds and (few := FewValues.of(panel, column)):
                guess = _described(few, value_column)
        if guess and parsed.asked[column] and np.isnan(panel.values[:, column]).any():
            guessed.setdefault(guess, []).append(parsed.label(column))

        if few and few.are_states:
            kinds.append(replace(_of_states(value_column, seen), keeps_total=options.estimate == "mean"))
            continue
        if period:
            start = angles.lowest_angle(name, seen, period)
            kinds.append(Kind(start, start + period, value_column.whole, period))
            continue
        kind = _bounded(parsed, column, seen, bounds.get(at)) if len(seen) else Kind(*bounds.get(at, ()))
        kind = replace(kind, whole=True) if few and few.are_scores else kind
        if at in valid:
            lower, upper = np.clip([kind.lower, kind.upper], *valid[at]).tolist()
            kind = replace(kind, lower=lower, upper=upper, valid=valid[at])
        keeps_total = options.estimate == "mean" and not rises
        kind = replace(kind, cumulative=rises, keeps_total=keeps_total, decimals=value_column.decimals)
        kinds.append(replace(kind, stated_bounds=at in bounds, stated_register=at in cumulative))
    notes = [
        f"Filled as {description}: {listed(labels)}. If that is wrong, use {spelled(option, 'none')}."
        for (option, description), labels in guessed.items()
    ]
    kinds, on_meters = with_meters(parsed, kinds, options.totals)
    return kinds, notes + on_meters


def _described(few: FewValues, value_column: ValueColumn) -> tuple[str, str] | None:
    if few.are_states:
        return "categorical", "states, with values that occur"
    return ("categorical", "scores, with whole numbers") if few.are_scores and not value_column.whole else None


def _of_states(value_column: ValueColumn, seen: Floats) -> Kind:
    return Kind(whole=value_column.whole, states=commonest_first(seen), labelled=value_column.labels is not None)


def _stated_states(parsed: ParsedTable, options: Options, taken: set[int]) -> list[int]:
    """Return the positions of the columns that ``categorical=`` names, of which none may have another kind."""
    named = [] if says_none(options.categorical) else parsed.table.find(options.categorical, "categorical")
    if clash := [at for at in named if at in taken]:
        raise OptionError(
            f"{spelled('categorical')} names {parsed.table.labels(clash)}, which is circular or cumulative too. "
            "Give it one kind."
        )
    return named


def bound_notes(parsed: ParsedTable, kinds: Sequence[Kind], fills: Floats, wanted: Mask) -> list[str]:
    """Return notes on the columns in which a guessed bound, or the guess of a switch, changes a ``wanted`` fill.

    ``fills`` holds a method's values for the encoded columns, before they are decoded.
    """
    held, switches = [], []
    for column, (kind, value_column) in enumerate(zip(kinds, parsed.value_columns, strict=True)):
        if (
            kind.period
            or kind.cumulative
            or kind.by_increments
            or kind.states is not None
            or not len(values := fills[wanted[:, column], column])
        ):
            continue
        # What the method's own arithmetic adds is no change.
        noise = 1e-9 * np.fmax.reduce(np.abs(values))
        is_switch = kind.whole and not value_column.whole and kind.upper == 1
        if is_switch and (np.abs(values - values.clip(0, 1).round()) > noise).any():
            switches.append(parsed.label(column))
        elif not kind.stated_bounds:
            ends = [f"at least {kind.lower:g}"] * bool((values < kind.lower - noise).any())
            ends += [f"at most {kind.upper:g}"] * bool((values > kind.upper + noise).any())
            held += [f"{parsed.label(column)} ({' and '.join(ends)})"] if ends else []
    notes = [f"Fills were rounded to 0 or 1, as all the readings are: {listed(switches)}."] if switches else []
    if held:
        notes.append(f"Fills were held to a limit that the readings keep: {listed(held)}. See {spelled('bounds')}.")
    return notes


def decimals_written(parsed: ParsedTable, kinds: Sequence[Kind]) -> list[int | None]:
    """Return for each column the decimals with which a file's fills are written, or None for full precision."""
    return [
        None if own is None or kind.fitted_decimals is None else max(own, kind.fitted_decimals)
        for own, kind in zip(map(parsed.decimals_shown, parsed.value_columns), kinds, strict=True)
    ]


def kinds_by_name(parsed: ParsedTable, kinds: Sequence[Kind]) -> dict[Hashable, Kind]:
    return {
        parsed.table.name(value_column.position): kind
        for value_column, kind in zip(parsed.value_columns, kinds, strict=True)
        if value_column.position < parsed.table.width
    }


def _bounded(parsed: ParsedTable, column: int, seen: Floats, stated: tuple[float, float] | None) -> Kind:
    """Return the kind of an ordinary column, with the ``stated`` bounds or else those that its readings show."""
    value_column = parsed.value_columns[column]
    is_never_negative = seen.min() >= 0 and len(seen) >= _FEWEST_READINGS_FOR_A_SIGN
    lower, upper = stated or (0.0 if is_never_negative else -np.inf, _ceiling(parsed.panel, column, seen))
    if (value_column.boolean or _is_switch(seen)) and lower <= 1 and upper >= 0:
        return Kind(max(lower, 0.0), min(upper, 1.0), whole=True)
    return Kind(lower, upper, value_column.whole)


def _is_switch(seen: Floats) -> bool:
    """Whether the readings are all 0 or 1, and either many or go back and forth. A lone rise may well be gradual."""
    if seen.min() != 0 or seen.max() != 1 or (seen % 1).any():
        return False
    return len(seen) >= _FEWEST_READINGS_FOR_A_SWITCH or bool(np.count_nonzero(np.diff(seen)) >= 2)


def _stated(parsed: ParsedTable, setting: object, option: str) -> dict[int, object]:
    """Return what ``circular=`` or ``cumulative=`` says of each column that it names, by position."""
    table, measured = parsed.table, {value_column.position for value_column in parsed.value_columns}
    stated = table.stated(setting, option)
    if not isinstance(setting, dict | bool) and (text := [at for at in stated if at not in measured]):
        raise OptionError(f"{spelled(option)} names {table.labels(text)}, which is not a column of measurements.")
    return stated


def _ceiling(panel: Panel, column: int, seen: Floats) -> float:
    """Return the greatest reading if the column saturates there, as humidity does at 100, and otherwise infinity."""
    top = seen.max()
    if (seen == top).sum() < 10:
        return np.inf
    counts = np.unique(seen, return_counts=True)[1]
    piled = len(counts) >= 20 and counts[-1] >= 3 * counts[-6:-1].max()
    return float(top) if piled and len(Runs.of(panel.values[:, [column]] == top, panel.offsets).start) >= 3 else np.inf


@dataclass(frozen=True)
class KindLimits:
    """The bounds and decimals of some kinds as arrays, so that a few rows are checked in a few operations.

    Attributes:
        bounds, valid: (2, column) the lower and the upper ones of each kind.
        guessed: The same for the bounds that a reading can refute. The others are infinite.
        rounded: The columns whose fills are rounded, with the number of their decimals.
    """

    bounds: Floats
    valid: Floats
    guessed: Floats
    rounded: dict[int, int]

    @classmethod
    def of(cls, kinds: Sequence[Kind]) -> Self:
        bounds = np.array([(kind.lower, kind.upper) for kind in kinds]).T
        is_stated = [bool(kind.stated_bounds or kind.period) for kind in kinds]
        guessed = np.where(is_stated, [[-np.inf], [np.inf]], bounds)
        rounded = {column: kind.places for column, kind in enumerate(kinds) if kind.places is not None}
        return cls(bounds, np.array([kind.valid for kind in kinds]).T, guessed, rounded)

    def breaches(self, values: Floats) -> tuple[Mask, Mask, Mask]:
        """Mark the readings below a guessed bound, above one, and with more decimals than their kind allows."""
        finer = np.zeros(values.shape, dtype=bool)
        for column, places in self.rounded.items():
            units = values[:, column] * 10.0**places
            finer[:, column] = np.abs(units - np.rint(units)) > 1e-9 * np.abs(units)
        return values < self.guessed[0], values > self.guessed[1], finer


def revised(kinds: Sequence[Kind], panel: Panel) -> list[Kind]:
    """Return the kinds without the guesses that these readings contradict, as a first frost does "never negative"."""
    found = np.array([down_columns(np.logical_or, cells) for cells in KindLimits.of(kinds).breaches(panel.values)]).T
    kept = []
    for column, (kind, (below, above, finer)) in enumerate(zip(kinds, found, strict=True)):
        if below or above:
            lower, upper = kind.valid
            kind = replace(kind, lower=lower if below else kind.lower, upper=upper if above else kind.upper)
        if finer:
            kind = replace(kind, whole=False, decimals=None)
        if kind.period and (panel.values[:, column] < 0).any():
            kind = replace(kind, lower=-kind.period / 2, upper=kind.period / 2)
        if kind.cumulative and not kind.stated_register and registers.is_refuted(panel, column):
            # A model of rises knows nothing of such a column's steps, so its gaps get straight lines.
            kind = replace(kind, cumulative=False, resets=None, intervals=None, seldom_read=kind.by_increments)
        kept.append(kind)
    return kept
