"""The totals of a column that has both bills and a register."""

from dataclasses import replace

import numpy as np

from gapweave.core.panel import Floats, Indices
from gapweave.pipeline.totals import Totals

# A register with few digits says little about a rise that is not this many times its rounding.
_LEAST_TIMES_THE_SLACK = 10


def divided_by_register(bills: Totals, rises: Totals) -> tuple[Totals, Floats]:
    """Divide each bill's remainder among its gaps, by what the register rose in them.

    A part is the missing rows that share a bill and a span of the register. If a span or a bill has only one part of
    unknown size, its total settles that part, so a gap across the end of a bill is split exactly.

    Returns:
        The totals of the parts, which add up to the bills, and by how much each bill exceeds what the register allows.
    """
    if not len(rows := np.flatnonzero(~bills.known.observed[:, 0])):
        return bills, np.zeros(len(bills.total))
    # The last entry of each stands for the rows that have no total.
    billed = np.append(bills.remainder, np.nan)
    is_precise = rises.remainder >= _LEAST_TIMES_THE_SLACK * rises.limits.slack
    risen = np.append(np.where(is_precise, rises.remainder, np.nan), np.nan)
    bill, span = _numbers(bills.span[rows], billed), _numbers(rises.span[rows], risen)
    _, first, part = np.unique(bill * len(risen) + span, return_index=True, return_inverse=True)
    sizes, unsettled = np.full(len(first), np.nan), np.inf
    while np.isnan(sizes).sum() < unsettled:
        unsettled = np.isnan(sizes).sum()
        sizes = _settled(_settled(sizes, span[first], risen), bill[first], billed)
    excess = _excess(sizes, bill[first], span[first], billed, risen, bills.limits.lower >= 0)[:-1] * (bills.counts > 0)

    # The parts of a bill that are still unknown share its rest as one.
    keys = bill[first] * (len(first) + 1) + np.where(np.isnan(sizes), len(first), np.arange(len(first)))
    _, kept, merged = np.unique(keys, return_index=True, return_inverse=True)
    part, bill = merged[part], bill[first][kept]
    sizes = _settled(sizes[kept], bill, billed)
    inside = bill < len(bills.total)
    weights, lengths = np.tile(np.abs(sizes[inside]) + 1e-12, (2, 1)), np.bincount(part)[inside].astype(float)
    sizes[inside] = bills.limits.shared_out(sizes[inside], weights, bill[inside], billed, lengths)
    parts = np.full(bills.known.rows, -1)
    parts[rows] = part
    return replace(bills, span=parts, total=sizes, incomplete=np.zeros_like(bills.incomplete)), excess


def _excess(sizes: Floats, bill: Indices, span: Indices, billed: Floats, risen: Floats, is_amount: bool) -> Floats:
    """Return how far each bill lies above, or below, the sums of its parts that agree with the register."""
    least, most = np.tile([[-np.inf], [np.inf]], len(sizes))
    if is_amount:
        least, most = np.zeros(len(sizes)), np.nan_to_num(risen[span], nan=np.inf, posinf=np.inf)
    sizes = np.clip(sizes, least, most)
    # Two bills may each have settled a part of one span. What that leaves over is put down to the earlier one.
    _, earliest = np.unique(span, return_index=True)
    sizes[earliest] += np.nan_to_num(risen - np.bincount(span, sizes, len(risen)))[span[earliest]]
    ends = (np.bincount(bill, np.where(np.isnan(sizes), end, sizes), len(billed)) for end in (least, most))
    return np.nan_to_num(billed - np.clip(billed, *ends))


def _numbers(span: Indices, totals: Floats) -> Indices:
    return np.where(np.isnan(totals[span]), len(totals) - 1, span)


def _settled(sizes: Floats, owner: Indices, totals: Floats) -> Floats:
    """Give each part that is the only unknown one of its owner the rest of the owner's total."""
    unknown = np.isnan(sizes)
    rest = totals - np.bincount(owner, np.nan_to_num(sizes), len(totals))
    return np.where(unknown & (np.bincount(owner, unknown)[owner] == 1), rest[owner], sizes)
