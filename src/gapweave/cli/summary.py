"""What a command says when it is done."""

import math
from collections.abc import Iterator, Sequence, Sized
from typing import TYPE_CHECKING

from gapweave.cli.terminal import tabulate
from gapweave.frames.wording import counted

if TYPE_CHECKING:
    import pandas as pd

    from gapweave.files.completion import Source
    from gapweave.result import Reconstruction

_MOST_COLUMNS_LISTED = 15


def reading(source: "Source") -> str:
    rows, columns = source.frame.shape
    return f"Read {counted(rows, 'row')} and {counted(columns, 'column')} ({source.description})"


def filling(result: "Reconstruction", method: str, notes: Sequence[str]) -> Iterator[str]:
    """The lines of the summary, one by one, since the expected errors at its end may take another fit."""
    per_column = result.was_filled.sum()
    filled, left = int(per_column.sum()), sum(result.left.values())
    if filled:
        yield (
            f"Filled {counted(filled, 'cell')} in {counted(int((per_column > 0).sum()), 'column')} with {method}, "
            f"left {left:,} empty, and wrote {counted(len(result.source_rows), 'row')}."
        )
    else:
        yield f"Filled no cells, and left {left:,} empty." if left else "Nothing to fill."
    yield from (f"Note: {note}" for note in notes)
    if not filled:
        return
    if math.isnan(result.expected_mae):
        yield "There is too little data to estimate the error."
        return
    beside = "" if method == "linear" else f", against {_figure(result.linear_mae)} for linear interpolation"
    yield f"Expected mean absolute error: {_figure(result.expected_mae)}{beside}."
    columns = result.by_column[result.by_column["filled"] > 0]
    if 1 < len(columns) <= _MOST_COLUMNS_LISTED:
        rows = [
            (f"  {row.Index}", f"{row.filled:,}", _figure(row.expected_mae), _figure(row.linear_mae))
            for row in columns.itertuples()
        ]
        yield tabulate([("  column", "filled", "error", "linear"), *rows])


def forecasting(horizon: int, method: str, written: Sized, notes: Sequence[str]) -> Iterator[str]:
    yield f"Forecast {counted(horizon, 'step')} with {method}, and wrote {counted(len(written), 'row')}."
    yield from (f"Note: {note}" for note in notes)


def score_table(scores: "pd.DataFrame") -> str:
    rows = [
        (row.Index, *map(_figure, (row.scaled_mae, row.mae, row.rmse)), f"{row.cells:,}", _figure(row.seconds))
        for row in scores.itertuples()
    ]
    return tabulate([("method", "scaled_mae", "mae", "rmse", "cells", "seconds"), *rows])


def gap_table(gaps: "pd.DataFrame") -> str:
    rows = [[str(value) for value in row] for row in gaps.itertuples(index=False)]
    return tabulate([list(gaps.columns), *rows], text_columns=len(gaps.columns) - 2) if rows else ""


def gap_counts(gaps: "pd.DataFrame", notes: Sequence[str]) -> Iterator[str]:
    yield from (f"Note: {note}" for note in notes)
    if gaps.empty:
        yield "No gaps."
    else:
        yield (
            f"{counted(len(gaps), 'gap')} in {counted(gaps['column'].nunique(), 'column')}: "
            f"{counted(gaps['length'].sum(), 'cell')} in all, {gaps['length'].max():,} in the longest."
        )


def _figure(error: float) -> str:
    if math.isnan(error):
        return "unknown"
    return f"{error:,.0f}" if error >= 100 else f"{error:.3g}"
