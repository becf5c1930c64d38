"""The kinds of column, kept to without a look at later rows."""

from collections.abc import Sequence

import numpy as np

from gapweave.core.panel import Floats, Mask, Panel
from gapweave.core.rounding import rounded
from gapweave.frames import kinds, registers
from gapweave.frames.kinds import Kind
from gapweave.frames.past import Past

_SHORTEST_FOR_A_RATE = 0.1


def encoded(panel: Panel, column_kinds: Sequence[Kind], past: Past) -> Panel:
    """The columns as a causal model sees them: angles as sines and cosines, and registers as their rates."""
    result = kinds.encoded(panel, _angles_only(column_kinds))
    values = result.values.copy()
    for column in (column for column, kind in enumerate(column_kinds) if kind.cumulative):
        level, time = panel.values[:, [column]], panel.times[:, None]
        last = past.latest(f"rate {column}", _with_readings(level, time), strictly_before=True)
        elapsed = time - last[:, 1:]
        restarted = registers.is_reset(last[:, :1], level)
        if schedule := column_kinds[column].resets:
            restarted |= _cycle(time, schedule) != _cycle(last[:, 1:], schedule)
        elapsed[restarted | (elapsed < _SHORTEST_FOR_A_RATE)] = np.nan
        values[:, [column]] = (level - last[:, :1]) / elapsed
    return result.with_values(values)


def decoded(fills: Floats, panel: Panel, column_kinds: Sequence[Kind], floors: Floats, past: Past) -> Floats:
    """Possible values of the panel's own columns. A guess about a column holds until a reading refutes it.

    ``floors`` are the fills of a register before its first reading.
    """
    missing = np.isnan(panel.values)
    values = kinds.decoded(fills, panel, _angles_only(column_kinds))
    below, above, finer = np.hsplit(past.ever("refuted", np.hstack(kinds.breaches(panel.values, column_kinds))), 3)
    lower, upper = np.array([(kind.lower, kind.upper) for kind in column_kinds]).T
    lower, upper = np.where(below, -np.inf, lower), np.where(above, np.inf, upper)
    for column, kind in enumerate(column_kinds):
        if kind.cumulative:
            level = _counted_on(values[:, [column]], panel, column, kind, past)[:, 0]
            values[:, column] = np.where(np.isnan(level), floors[column], level)
    values = np.clip(values, lower, upper)
    for column, kind in enumerate(column_kinds):
        if kind.places is not None and not kind.period:
            whole = _rounded(values[:, column], missing[:, column], column, kind, past)
            whole = np.clip(whole, lower[:, column], upper[:, column])
            values[:, column] = np.where(finer[:, column], values[:, column], whole)
    return np.where(missing, values + 0.0, panel.values)


def _rounded(values: Floats, missing: Mask, column: int, kind: Kind, past: Past) -> Floats:
    assert kind.places is not None
    if kind.keeps_total:
        whole, remainder = np.divmod(values * 10.0**kind.places, 1)
        remainder = np.where(missing, np.nan_to_num(remainder), 0)
        carried = past.total(f"remainder {column}", remainder[:, None])[:, 0]
        values = (whole + np.floor(carried + 0.5) - np.floor(carried - remainder + 0.5)) / 10.0**kind.places
    lower, upper = (kind.lower, kind.upper) if kind.stated_bounds else (-np.inf, np.inf)
    return rounded(values, kind.places, lower, upper)


def _angles_only(column_kinds: Sequence[Kind]) -> list[Kind]:
    return [kind if kind.period else Kind() for kind in column_kinds]


def _with_readings(level: Floats, beside: Floats) -> Floats:
    """Two columns, both empty where there is no reading."""
    return np.hstack([level, np.where(np.isnan(level), np.nan, beside)])


def _cycle(times: Floats, schedule: tuple[float, float]) -> Floats:
    return (times - schedule[1]) // schedule[0]


def _counted_on(rates: Floats, panel: Panel, column: int, kind: Kind, past: Past) -> Floats:
    """A register, counted on from its last reading or its last scheduled reset. NaN before either."""
    level, time, name = panel.values[:, [column]], panel.times[:, None], f"register {column} "
    last, previous = np.hsplit(past.latest(name + "last", np.hstack([level, time]), strictly_before=True), 2)
    rates, elapsed = np.where(np.isnan(level), np.nan_to_num(rates), 0), np.nan_to_num(time - previous)
    slips = (level < last) & ~registers.is_reset(last, level)
    counts = past.total(name + "slips", np.hstack([slips, ~np.isnan(level + last)]))
    holds = kind.stated_register | (counts[:, :1] <= registers.MOST_SLIPS * counts[:, 1:])
    rates = np.where(holds, np.maximum(rates, 0), rates)
    if kind.resets:
        since_reset = (time - kind.resets[1]) % kind.resets[0] + 1
        restarts = np.isnan(level) & (_cycle(time, kind.resets) != _cycle(previous, kind.resets))
        level = np.where(restarts, rates * since_reset, level)
    risen = past.total(name + "risen", rates * elapsed)
    start, risen_by_then = np.hsplit(past.latest(name + "start", _with_readings(level, risen)), 2)
    return start + (risen - risen_by_then)
