"""Numbers that stand for a missing reading."""

from dataclasses import dataclass, replace

import numpy as np

from gapweave.core.panel import Floats, Indices

# Each standard code, and how far beyond the other values it must lie, as a share of their size.
_STANDARD = {
    **dict.fromkeys((-999, -999.9, -999.99, -9999, -9999.9, -9999.99, -99999, -999999, -9999999), 0.1),
    **dict.fromkeys((-6999, -7999, -7777, -8888, -32767, -32768, -2147483648, -1e30, -3.4028235e38), 0.3),
    **dict.fromkeys((999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 99999.9, 999999, 9999999), 0.5),
    **dict.fromkeys((-99, -99.9, -99.99, 6999, 7999, 32767, 65535, 2147483647, 4294967295), 1.0),
    **dict.fromkeys((1e20, 1e30, 9.96921e36, 9.9e37, 3.4028235e38), 1.0),
}
_CODES, _DISTANCES = np.array(list(_STANDARD)), np.array(list(_STANDARD.values()))
_OUTERMOST = 3


@dataclass(frozen=True)
class Findings:
    """What stands apart in a column.

    Attributes:
        standard: Values that are well-known codes.
        suspect: Another repeated value that is far from the rest, if there is one. It may be zero.
        rest: The least and the greatest of the values that it is far from.
    """

    standard: Floats
    suspect: float | None = None
    rest: tuple[float, float] = (np.nan, np.nan)


@dataclass(frozen=True)
class Precedent:
    """What a column held at a fit: the codes that never were readings, and the range of its readings."""

    codes: tuple[float, ...]
    least: float
    greatest: float


def matches(values: Floats, code: float) -> np.ndarray:
    """Where the values are that code, also if they have been through single precision."""
    with np.errstate(over="ignore"):
        return (values == code) | (values == float(np.float32(code)) if abs(code) < 3.5e38 else False)


def examine(values: Floats) -> Findings:
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    is_code = _standard(distinct, counts)
    standard, distinct, counts = distinct[is_code], distinct[~is_code], counts[~is_code]
    found = Findings(standard)
    for outer in range(1, min(_OUTERMOST, len(distinct) - 2) + 1):
        for at, rest in ((outer - 1, slice(outer, None)), (-outer, slice(None, -outer))):
            if _stands_apart(distinct[at], counts[at], distinct[rest], counts[rest]):
                found = Findings(standard, float(distinct[at]), (distinct[rest][0], distinct[rest][-1]))
                if found.suspect:
                    return found
    return found


def reexamine(values: Floats, before: Precedent, one_group: bool, causal: bool) -> Findings:
    """Examine new values, which may be too few to judge by. If ``causal``, no value bears on another.

    The range of ``one_group`` among several may be much narrower than the column's, and so is taken as it comes.
    """
    ends = np.array([before.least, before.greatest])
    known = values[np.isin(values, before.codes)]

    def is_new(value: Floats | float) -> np.ndarray:
        return ~np.logical_and(before.least <= value, value <= before.greatest)

    if causal:
        distinct = np.unique(values[is_new(values) & ~np.isnan(values)])
        if not len(distinct):
            return Findings(np.unique(known))
        alone = [np.unique(np.append(ends[~np.isnan(ends)], code)) for code in distinct[_code_places(distinct)[0]]]
        found = Findings(np.concatenate([[], *(each[_standard(each, np.full(len(each), 2))] for each in alone)]))
    else:
        found = examine(values if one_group else np.append(values, ends))
    standard = np.union1d(known, found.standard if one_group and not causal else found.standard[is_new(found.standard)])
    suspect = found.suspect is not None and is_new(found.suspect) and found.suspect not in standard
    return replace(found, standard=standard) if suspect else Findings(standard)


def _code_places(distinct: Floats) -> tuple[Indices, Floats]:
    """Where the standard codes stand among sorted values, and how far from the others each must lie."""
    if not len(distinct):
        return np.empty(0, dtype=np.intp), np.empty(0)
    nearest = np.searchsorted(distinct, _CODES - np.abs(_CODES) * 1e-7).clip(max=len(distinct) - 1)
    present = np.abs(distinct[nearest] - _CODES) <= np.abs(_CODES) * 1e-7
    return nearest[present], _DISTANCES[present]


def _standard(distinct: Floats, counts: Indices) -> np.ndarray:
    is_code = np.zeros(len(distinct), dtype=bool)
    places, distances = _code_places(distinct)
    others = np.delete(distinct, places)
    for at, distance in zip(places, distances, strict=True):
        code = distinct[at]
        if not len(others):
            is_code[at] = code <= -999 or (code >= 9999 and len(distinct) > 1)
            continue
        size = max(others[-1] - others[0], -others[0], others[-1])
        beyond = max(others[0] - code, code - others[-1])
        impossible = code < 0 <= others[0] and (counts[at] > 1 or code <= -999 or beyond > 0.5 * size)
        # Among values that hardly ever repeat, a code gives itself away by repeating, even within their range.
        repeated = abs(code) >= 9999 and counts[at] >= 3 and counts[at] > 2 * np.delete(counts, places).max()
        is_code[at] = beyond > distance * size or impossible or (repeated and len(others) > 20)
    return is_code


def _stands_apart(value: float, count: int, rest: Floats, rest_counts: Indices) -> bool:
    # People choose round codes. A repeated value with many digits is a zero that has been rescaled.
    if count < 2 or abs(float(f"{value:.5g}") - value) > 1e-7 * abs(value) or abs(round(value, 2) - value) > 1e-4:
        return False
    spread, beyond = rest[-1] - rest[0], max(rest[0] - value, value - rest[-1])
    if value < 0 <= rest[0]:
        # A sign that nothing else has is evidence by itself, if the value is well clear of its neighbours.
        bulk = rest[np.searchsorted(np.cumsum(rest_counts), 0.9 * rest_counts.sum())] - rest[0]
        spacing = np.median(np.diff(rest[:11]))
        return bool(beyond > 10 * spacing and beyond > (0.1 if len(rest) >= 20 else 2) * bulk)
    if len(rest) < 5:
        # Few distinct values may be the settings of a switch.
        return bool(value < 0 and beyond > 10 * spread and beyond > 3 * np.abs(rest).max())
    # The less evidence there is, the farther the value must be.
    factor = (0.7 if count >= 10 else 2 if count >= 4 else 3) * (1 if len(rest) >= 20 else 3)
    return bool(beyond > factor * spread)
