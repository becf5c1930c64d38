"""Rounding fills to a column's decimals."""

import numpy as np

from gapweave.core.panel import Floats

LARGEST_EXACT = 2**53
_MOST_DECIMALS, _SAMPLE_CELLS = 12, 500


def rounded(values: Floats, decimals: int, lower: float, upper: float, *, keeping_total: bool = False) -> Floats:
    """The values with so many decimals and within the bounds; with more, if no such number is within the bounds.

    With ``keeping_total`` each remainder is carried to the next value, so that many fills of 0.03 do not all become
    0.0. A value still moves by less than one in the last decimal.
    """
    scale = 10.0**decimals
    # A bound such as 0.3 may be a hair off its multiple of the last decimal.
    least, greatest = np.ceil(lower * scale - 1e-6), np.floor(upper * scale + 1e-6)
    if least > greatest:
        return np.clip(values, lower, upper)
    units = np.clip(values * scale, least, greatest)
    if keeping_total:
        whole = np.floor(units)
        units = whole + np.diff(np.floor(np.nancumsum(units - whole) + 0.5), prepend=0)
    # Adding zero turns -0.0 into 0.0.
    return np.rint(units) / scale + 0.0


def decimals_needed(values: np.ndarray) -> int | None:
    """The fewest decimals that hold all the values, rounding noise aside; None if they need full precision."""
    tolerance = 2 * np.finfo(values.dtype).eps
    values = values[np.abs(values) < LARGEST_EXACT].astype(float)
    decimals = 0
    for part in values[:_SAMPLE_CELLS], values:
        while len(part := part[np.abs(part.round(decimals) - part) > tolerance * np.abs(part)]):
            decimals += 1
            if decimals > _MOST_DECIMALS:
                return None
    return decimals
