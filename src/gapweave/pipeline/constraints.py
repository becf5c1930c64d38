"""Keep estimates to the values that a column can take: within its bounds, and with its decimals."""

from collections.abc import Sequence

import numpy as np

from gapweave.core.panel import Floats, Mask, Panel
from gapweave.core.past import Past, side_by_side
from gapweave.core.rounding import rounded
from gapweave.tables.kinds import Kind, KindLimits


def constrained(values: Floats, panel: Panel, kinds: Sequence[Kind]) -> Floats:
    """Return the panel's readings and, in its gaps, the possible values that are nearest to these."""
    limits, gaps = KindLimits.of(kinds), np.flatnonzero(np.isnan(panel.values))
    column = gaps - gaps // panel.columns * panel.columns
    fills = values.take(gaps).clip(*limits.bounds.take(column, axis=1))
    possible = panel.values.copy()
    # Adding zero turns -0.0 into 0.0.
    possible.reshape(-1)[gaps] = fills + 0.0
    for at, places in limits.rounded.items():
        kind, rows = kinds[at], np.flatnonzero(np.isnan(panel.values[:, at]))
        possible[rows, at] = (
            rounded(possible[rows, at], places, kind.lower, kind.upper, keeping_total=kind.keeps_total) + 0.0
        )
    return possible


def constrained_causally(values: Floats, panel: Panel, kinds: Sequence[Kind], limits: KindLimits, past: Past) -> Floats:
    """Do the same without a look at later rows. A guessed constraint holds until a reading breaks it."""
    missing = np.isnan(panel.values)
    below, above, finer = side_by_side(past.ever, "refuted", limits.breaches(panel.values))
    lower, upper = (
        np.where(below, limits.valid[0], limits.bounds[0]),
        np.where(above, limits.valid[1], limits.bounds[1]),
    )
    values = values.clip(lower, upper)
    for column in limits.rounded:
        whole = _rounded_causally(values[:, column], missing[:, column], column, kinds[column], past)
        whole = whole.clip(lower[:, column], upper[:, column])
        values[:, column] = np.where(finer[:, column], values[:, column], whole)
    return np.where(missing, values + 0.0, panel.values)


def _rounded_causally(values: Floats, missing: Mask, column: int, kind: Kind, past: Past) -> Floats:
    assert kind.places is not None
    if kind.keeps_total:
        whole, remainder = np.divmod(values * 10.0**kind.places, 1)
        remainder = np.where(missing, np.nan_to_num(remainder), 0)
        carried = past.total(f"remainder {column}", remainder[:, None])[:, 0]
        values = (whole + np.floor(carried + 0.5) - np.floor(carried - remainder + 0.5)) / 10.0**kind.places
    lower, upper = (kind.lower, kind.upper) if kind.stated_bounds else (-np.inf, np.inf)
    return rounded(values, kind.places, lower, upper)
