"""Tell the numbers that stand for a missing reading, such as -9999, from readings that only look like them."""

import re
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from gapweave.core.panel import Floats, Indices, Mask

_STANDARD_CODES = np.array(
    [
        *(-99, -99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9, -9999.99, -99999, -999999, -9999999),
        *(999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 99999.9, 999999, 9999999),
        *(-6999, -7999, -7777, -8888, 6999, 7999),
        *(-32767, -32768, -2147483648, 32767, 65535, 2147483647, 4294967295),
        *(-1e30, -3.4028235e38, 1e20, 1e30, 9.96921e36, 9.9e37, 3.4028235e38),
    ]
)
# The digits of other codes: one digit repeated, or the limit of an integer type, with a decimal point anywhere.
_CODE_DIGITS = r"9{2,}[0-8]?|([1-8])\1{2,}|88|25[45]|3276[678]|6553[45]"
_OUTERMOST, _SAMPLE = 3, 1000
# A value that stands apart lies at least so many ranges of the other values away from them.
_LEAST_DISTANCE = 0.7


class CodeStatus(Enum):
    """What to make of a value that stands apart."""

    CODE = auto()
    """It is beyond doubt a code for a missing value."""
    DOUBTFUL = auto()
    """It may be a code or a reading, so the user must say which."""
    ALONE = auto()
    """It looks like a code, and there is no other value to judge it by."""
    ODD = auto()
    """It is a reading, but is repeated and so far from the others that the user should hear of it."""


@dataclass(frozen=True)
class Outlier:
    """A value that stands apart in a column, with the least and the greatest of the ``others``."""

    value: float
    status: CodeStatus
    others: tuple[float, float] = (np.nan, np.nan)


@dataclass(frozen=True)
class FittedRange:
    """What a column held when a model was fitted: its codes, and the range of its readings."""

    codes: tuple[float, ...]
    least: float
    greatest: float


def matches(values: Floats, code: float) -> Mask:
    """Return where the values equal the code, also if they have been stored in single precision."""
    with np.errstate(over="ignore"):
        return (values == code) | (values == float(np.float32(code)) if abs(code) < 3.5e38 else False)


def is_nines(value: float) -> bool:
    """Whether the value is a positive run of nines that is wide enough for a code, such as 99 or 999.9."""
    return bool(re.fullmatch(r"9{2,}(\.9+)?", f"{value:.7g}"))


def examine(values: Floats) -> list[Outlier]:
    """Return every value of a column that is a code, may be one, or is at least odd."""
    if _is_compact(values):
        return []
    outliers = _outliers(*np.unique(values[np.isfinite(values)], return_counts=True))
    return [replace(each, status=CodeStatus.DOUBTFUL) if _tops_peaks(values, each) else each for each in outliers]


def _is_compact(values: Floats) -> bool:
    """Whether the extremes and a sample show that no value stands apart, which spares sorting a long column."""
    sample = np.unique(values[:: len(values) // _SAMPLE + 1])
    if len(sample := sample[np.isfinite(sample)]) < 4 * _OUTERMOST:
        return False
    least, greatest = np.fmin.reduce(values), np.fmax.reduce(values)
    # Whichever outermost values are judged, the rest reach at least from low to high.
    low, high = sample[_OUTERMOST], sample[-1 - _OUTERMOST]
    margin = np.abs(_STANDARD_CODES) * 1e-6
    may_hold_code = ((least <= _STANDARD_CODES + margin) & (_STANDARD_CODES - margin <= greatest)).any()
    is_near = max(low - least, greatest - high) <= _LEAST_DISTANCE * (high - low)
    return bool(is_near and not may_hold_code and not least < 0 <= low)


def _tops_peaks(values: Floats, outlier: Outlier) -> bool:
    """Whether the readings climb far above their usual level to meet a code, as at the top of an instrument's range."""
    if outlier.status is not CodeStatus.CODE or not 0 < outlier.value < 100 * outlier.others[1]:
        return False
    values = values[values <= outlier.value]
    is_code = values == outlier.value
    edges, others = np.flatnonzero(np.diff(is_code)), values[~is_code]
    beside = np.quantile(np.minimum(values[edges], values[edges + 1]), 0.25, method="lower")
    is_peak = beside > 3 * np.median(np.abs(others)) and beside > np.quantile(others, 0.8)
    return bool(len(edges) > 1 and is_peak and outlier.value < 100 * beside)


def reexamine(values: Floats, before: FittedRange, one_group: bool, causal: bool) -> list[Outlier]:
    """Examine a column in the light of a fit, since its new values may be too few to judge by.

    Args:
        one_group: Whether the values are those of one group among several. Its range may be much narrower than that of
            the fitted column, so it is judged by itself.
        causal: Whether each value must be judged by the fit alone.
    """
    is_familiar = np.isnan(values) | ((before.least <= values) & (values <= before.greatest))
    if is_familiar.all() and not (one_group or before.codes):
        return []
    known = np.isin(values, before.codes)
    found = [Outlier(code, CodeStatus.CODE) for code in np.unique(values[known]).tolist()]
    fitted = np.unique([end for end in (before.least, before.greatest) if not np.isnan(end)])
    values = values[np.isfinite(values) & ~known]
    is_new = ~((before.least <= values) & (values <= before.greatest))
    if one_group:
        outliers = examine(values)
    elif not is_new.any():
        return found
    elif causal:
        new = np.unique(values[is_new])
        outliers = [each for code in new[standard_among(new)].tolist() if (each := _classified(code, 2, fitted, True))]
    else:
        outliers = _outliers(*np.unique(np.append(values, fitted), return_counts=True), len(fitted) > 1)
    return found + [
        outlier
        for outlier in outliers
        if (one_group and outlier.status is CodeStatus.CODE) or not before.least <= outlier.value <= before.greatest
    ]


def _outliers(distinct: Floats, counts: Indices, range_is_known: bool = False) -> list[Outlier]:
    """Judge the standard codes among the sorted ``distinct`` values, and then the outermost of the others."""
    is_standard = standard_among(distinct)
    others, usual_count = distinct[~is_standard], counts[~is_standard].max(initial=0)
    found = []
    for code, count in zip(distinct[is_standard].tolist(), counts[is_standard].tolist(), strict=True):
        outlier = _classified(code, count, others, range_is_known or len(others) >= 10, count > counts.sum() / 2)
        # Among values that hardly ever repeat, a code gives itself away by repeating, even within their range.
        repeats = abs(code) >= 9999 and count >= 3 and count > 2 * usual_count and len(others) > 20
        if repeats and code < 0:
            outlier = Outlier(code, CodeStatus.CODE)
        elif repeats and code < others[-1]:
            outlier = Outlier(code, CodeStatus.DOUBTFUL, (others[0], others[-1]))
        found += [outlier] if outlier else []

    remaining = ~np.isin(distinct, [outlier.value for outlier in found])
    distinct, counts = distinct[remaining], counts[remaining]
    if len(distinct) == 1 and is_nines(distinct[0]) and not is_standard[remaining][0]:
        return [*found, Outlier(float(distinct[0]), CodeStatus.ALONE)]
    # One code may hide another, and the user should be asked about both at once.
    while outliers := _outermost(distinct, counts):
        found += outliers
        remaining = ~np.isin(distinct, [each.value for each in outliers if each.status is CodeStatus.DOUBTFUL])
        if remaining.all():
            break
        distinct, counts = distinct[remaining], counts[remaining]
    return list({outlier.value: outlier for outlier in found}.values())


def standard_among(distinct: Floats) -> Mask:
    """Return which of the sorted values are standard codes, to single precision."""
    is_standard = np.zeros(len(distinct), dtype=bool)
    if len(distinct):
        tolerance = np.abs(_STANDARD_CODES) * 1e-7
        nearest = np.searchsorted(distinct, _STANDARD_CODES - tolerance).clip(max=len(distinct) - 1)
        is_standard[nearest[np.abs(distinct[nearest] - _STANDARD_CODES) <= tolerance]] = True
    return is_standard


def _classified(
    code: float, count: int, others: Floats, range_is_known: bool, is_majority: bool = False
) -> Outlier | None:
    """Judge a standard code by its distance from the column's other sorted values. Return None for a reading.

    Args:
        range_is_known: Whether the others are enough to show the column's range. A few may be the steps of a price.
        is_majority: Whether most cells hold the code, as they do at the top of a scale of visibility.
    """
    if not len(others):
        return Outlier(code, CodeStatus.CODE if code <= -999 or code >= 1e20 else CodeStatus.ALONE)
    least, greatest = float(others[0]), float(others[-1])
    spread, distance = greatest - least, max(least - code, code - greatest)
    size = max(spread, -least, greatest)
    if code < 0:
        has_impossible_sign = least >= 0 and (count > 1 or code <= -999 or distance > size / 2)
        # A signal strength in dBm is always negative, and may well reach -99.
        is_certain = has_impossible_sign or distance > size * (1 if greatest >= 0 or code <= -999 else 8)
        is_doubtful = distance > size * (0.1 if code <= -999 else 1)
    else:
        # Prices and saturated instruments are runs of nines too, so only a great distance is proof.
        is_clear = range_is_known and not is_majority and distance > max(8 * spread, 5 * size)
        is_certain, is_doubtful = is_clear or distance > 30 * size, distance > size / 2
    if not (is_certain or is_doubtful):
        return None
    return Outlier(code, CodeStatus.CODE if is_certain else CodeStatus.DOUBTFUL, (least, greatest))


def _outermost(distinct: Floats, counts: Indices) -> list[Outlier]:
    """Return those of the few least and greatest values that are repeated and far from all the values within."""
    found = []
    for depth in range(1, min(_OUTERMOST, len(distinct) - 2) + 1):
        for at, rest in ((depth - 1, slice(depth, None)), (-depth, slice(None, -depth))):
            value, count = float(distinct[at]), int(counts[at])
            if _stands_apart(value, count, distinct[rest], counts[rest]):
                status = CodeStatus.DOUBTFUL if _looks_like_code(value, count, distinct[rest]) else CodeStatus.ODD
                found.append(Outlier(value, status, (distinct[rest][0], distinct[rest][-1])))
    return found


def _looks_like_code(value: float, count: int, rest: Floats) -> bool:
    """Whether a value that stands apart is one that people choose as a code, unlike 2000 watts or a price of -5."""
    if abs(value) >= 80 and re.fullmatch(_CODE_DIGITS, f"{abs(value):.7g}".replace(".", "")):
        # A price moves among a few levels, and 99.99 may be the next.
        return bool(value < 0 or len(rest) >= 10 or value > 6 * np.abs(rest).max())
    return value < 0 and (count >= 10 or value <= -100 or f"{value:.7g}" in ("-1", "-9", "-9.9", "-9.99"))


def _stands_apart(value: float, count: int, rest: Floats, rest_counts: Indices) -> bool:
    # People choose round codes. A repeated value with many digits is a zero that has been rescaled.
    if count < 2 or abs(float(f"{value:.5g}") - value) > 1e-7 * abs(value) or abs(round(value, 2) - value) > 1e-4:
        return False
    spread, distance = rest[-1] - rest[0], max(rest[0] - value, value - rest[-1])
    if value < 0 <= rest[0]:
        # A sign that nothing else has is evidence by itself, if the value is well clear of its neighbours.
        bulk = rest[np.searchsorted(np.cumsum(rest_counts), 0.9 * rest_counts.sum())] - rest[0]
        spacing = np.median(np.diff(rest[:11]))
        return bool(distance > 10 * spacing and distance > (0.1 if len(rest) >= 20 else 2) * bulk)
    if len(rest) < 5:
        # Few distinct values may be the settings of a switch.
        return bool(value < 0 and distance > 10 * spread and distance > 3 * np.abs(rest).max())
    # The less evidence there is, the farther the value must be.
    factor = (_LEAST_DISTANCE if count >= 10 else 2 if count >= 4 else 3) * (1 if len(rest) >= 20 else 3)
    return bool(distance > factor * spread)
