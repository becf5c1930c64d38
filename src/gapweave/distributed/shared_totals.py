"""Known totals whose spans reach across pieces.

Each piece first reports on its part of such spans. Their totals are then shared out among the parts, as they are among
the cells in memory, and each piece fills its part up to its share.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from gapweave.core.errors import DataError
from gapweave.core.panel import Floats, Mask
from gapweave.pipeline.known_totals import TOLERANCE, KnownTotals
from gapweave.pipeline.prediction import Prediction
from gapweave.pipeline.totals import RegisterTotals, Totals
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.wording import spelled


def shared_spans(totals: Totals, side: Floats) -> Mask:
    """Return the spans that lie partly in the piece. ``side`` is -1, 0 or 1 for rows before, in and after it."""
    follows = isinstance(totals, RegisterTotals) and totals.intervals is not None
    return (totals.sums(side == 0) > 0) & (totals.sums(np.abs(side) == 1) > 0) & (not follows)


def shared_cells(known: KnownTotals, side: Floats, columns: int) -> Mask:
    """Return the piece's own cells that have to be estimated for its report."""
    cells = np.zeros((len(side), columns), dtype=bool)
    for totals in known.each:
        cells[totals.free, totals.column] = shared_spans(totals, side)[totals.span[totals.free]]
    return cells & (side == 0)[:, None]


def reported(parsed: ParsedTable, totals: Totals, estimates: Floats, side: Floats) -> pd.DataFrame:
    """Describe the piece's part of each shared span of one column."""
    own, free = side == 0, totals.free

    def sums(terms: Floats | Mask) -> Floats:
        return np.bincount(totals.span[free], terms * own[free], len(totals.total)).astype(float)

    down, up = np.ones((2, len(free))) if totals.weights is None else totals.weights
    parts = {
        "group": totals.sums(parsed.timeline.group) // np.maximum(totals.sums(np.ones(len(side))), 1),
        "continued": totals.sums(side < 0) > 0,
        "continues": totals.sums(side > 0) > 0,
        "total": totals.total,
        "incomplete": totals.sums(totals.incomplete & own) > 0,
        "read": totals.sums(totals.known.values[:, 0] * own),
        "rows": sums(np.ones(len(free))),
        "estimate": sums(np.clip(totals.terms(estimates), totals.limits.lower, totals.limits.upper)),
        "down": sums(down),
        "up": sums(up),
    }
    table, labels = pd.DataFrame(parts)[shared_spans(totals, side)].rename_axis("span").reset_index(), parsed.labels
    return table.assign(
        group=[labels[int(group)] for group in table["group"]],
        column=totals.column,
        label=parsed.label(totals.column),
        limits=totals.limits,
        stated=totals.stated,
    )


def shares_of(reports: Mapping[int, pd.DataFrame]) -> dict[int, pd.DataFrame]:
    """Return for each piece what its shared spans hold ``before`` it, in its ``own`` rows, and ``after`` it."""
    if not (reports := {piece: report for piece, report in reports.items() if len(report)}):
        return {}
    parts = pd.concat(reports, names=["piece", None]).reset_index("piece")
    parts = parts.sort_values(["column", "group", "piece", "span"], ignore_index=True)
    joins = parts["continued"] & parts.groupby(["column", "group"])["continues"].shift(fill_value=False)
    chain = (~joins).cumsum()
    own = parts["read"] + np.concatenate([_shares(links) for _, links in parts.groupby(chain)])
    before = own.groupby(chain).cumsum() - own
    parts = parts.assign(before=before, own=own, after=own.groupby(chain).transform("sum") - before - own)
    return {piece: rows[["column", "span", "before", "own", "after"]] for piece, rows in parts.groupby("piece")}


def _shares(links: pd.DataFrame) -> Floats:
    """Share the rest of one span's total among its parts."""
    first, read = links.iloc[0], links["read"].sum()
    total = np.nan if links["incomplete"].any() else links["total"].max()
    estimates, rows = links["estimate"].to_numpy(), links["rows"].to_numpy()
    weights = np.maximum(links[["down", "up"]].to_numpy().T, 1e-12)
    limits, span = first["limits"], np.zeros(len(links), dtype=int)
    shares = limits.shared_out(estimates, weights, span, np.array([total - read]), rows)
    rounding = 2 * limits.slack + (0 if limits.decimals is None else 10.0**-limits.decimals)
    if not abs(total - read - shares.sum()) > TOLERANCE * max(abs(read), abs(total)) + rounding:
        return shares
    if first["stated"]:
        raise DataError(
            f"{spelled('totals')} contradicts the readings of {first['label']}: a total is {total:.10g}, but they add "
            f"up to {read:.10g} with {rows.sum():,.0f} missing. Check the units and the times, or leave that total out."
        )
    return limits.shared_out(estimates, weights, span, np.array([np.nan]), rows)


def with_shares(fill: Prediction, shares: pd.DataFrame | None, side: Floats) -> Prediction:
    """Decode the fill again, with the other pieces' parts of each shared span taken as read."""
    if shares is None:
        return fill
    each = [
        _with_shares(totals, shares[shares["column"] == totals.column], side) for totals in fill.problem.totals.each
    ]
    problem = replace(fill.problem, totals=replace(fill.problem.totals, each=each, notes=[]))
    return Prediction.of(fill.task, problem, fill.estimates, fill.parts, fill.notes)


def _with_shares(totals: Totals, shares: pd.DataFrame, side: Floats) -> Totals:
    known, total, incomplete = totals.known.values.copy(), totals.total.copy(), totals.incomplete.copy()
    for span, before, own, after in shares[["span", "before", "own", "after"]].itertuples(index=False):
        rows = np.flatnonzero(totals.span == span)
        earlier, later = rows[side[rows] < 0], rows[side[rows] > 0]
        known[earlier], known[later], incomplete[rows], total[span] = 0, 0, False, before + own + after
        known[earlier[-1:]], known[later[:1]] = before, after
    slack = np.where(np.isin(np.arange(len(total)), shares["span"]), 0, totals.limits.slack)
    limits = replace(totals.limits, slack=slack)
    return replace(totals, known=totals.known.with_values(known), total=total, incomplete=incomplete, limits=limits)
