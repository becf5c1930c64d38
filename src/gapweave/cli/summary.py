"""What a command says when it is done."""

import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from gapweave.cli.terminal import tabulate
from gapweave.core.text import figure
from gapweave.tables.wording import counted, quoted

if TYPE_CHECKING:
    import pandas as pd

    from gapweave.io.summary import Summary

_MOST_ROWS_LISTED = 15


def lines(summary: "Summary") -> Iterator[str]:
    result, filled, left = summary.result, int(summary.filled.sum()), sum(summary.result.left.values())
    yield f"{input_phrase(summary.shape, summary.description)}; {result.time_axis}."
    if filled:
        yield (
            f"Filled {counted(filled, 'cell')} in {counted(int((summary.filled > 0).sum()), 'column')} with "
            f"{result.method}, {_left_phrase(summary)}, and wrote {counted(summary.rows, 'row')}."
        )
    else:
        yield f"Filled no cells, and {_left_phrase(summary)}." if left else "Nothing to fill."
    yield from noted(summary.notes)
    if filled:
        yield from _error_lines(summary)


def _left_phrase(summary: "Summary") -> str:
    left, elsewhere = sum(summary.result.left.values()), summary.empty_elsewhere()
    if elsewhere is None:
        return f"left {left:,} of the numeric cells empty"
    return f"left {left + elsewhere:,} empty" + (
        f" ({elsewhere:,} in columns that are not filled)" if elsewhere else ""
    )


def _error_lines(summary: "Summary") -> Iterator[str]:
    from gapweave.pipeline.diagnostics import beside_linear
    from gapweave.report.wording import relative

    result = summary.result
    if math.isnan(result.expected_mae):
        yield "There is too little data to estimate the error."
        return
    columns, groups = result.by_column[result.by_column["filled"] > 0], summary.by_group()
    if len(columns) == 1 and len(groups) <= 1:
        beside = "" if result.method == "linear" else f", against {figure(result.linear_mae)} for linear interpolation"
        yield f"Expected mean absolute error: {figure(result.expected_mae)}{beside}."
    elif result.method == "linear" or math.isnan(share := beside_linear(result.pooled_accuracy)):
        yield "Expected mean absolute errors, each in its own units:"
    else:
        yield f"Expected mean absolute error: {relative(share)} than that of linear interpolation."
    if 1 < len(groups) <= _MOST_ROWS_LISTED:
        yield _error_table(groups)
    elif len(columns) > 1 or len(groups) > 1:
        yield _error_table(columns[:_MOST_ROWS_LISTED].rename_axis("column").reset_index())
    if len(columns) > _MOST_ROWS_LISTED:
        yield f"  and {counted(len(columns) - _MOST_ROWS_LISTED, 'more column')}"
    elif len(groups) > _MOST_ROWS_LISTED:
        for name, errors in groups.groupby("column", sort=False)["expected_mae"]:
            yield f"By group, the error of {quoted(name)} is from {figure(errors.min())} to {figure(errors.max())}."
    yield from (f"Caution: {caution}" for caution in result.cautions)


def _error_table(errors: "pd.DataFrame") -> str:
    """Tabulate the errors under the columns that precede their counts."""
    keys = errors.columns[: errors.columns.get_loc("filled")]
    names = (" ".join(map(str, row)) for row in errors[keys].itertuples(index=False))
    rows = [
        (f"  {name}", f"{row.filled:,}", figure(row.expected_mae), figure(row.linear_mae))
        for name, row in zip(names, errors.itertuples(), strict=True)
    ]
    return tabulate([(f"  {' '.join(map(str, keys))}", "filled", "error", "linear"), *rows])


def input_phrase(shape: tuple[int, int], description: str) -> str:
    rows, columns = shape
    return f"Read {counted(rows, 'row')} and {counted(columns, 'column')} ({description})"


def noted(notes: Iterable[str]) -> list[str]:
    return [f"Note: {note}" for note in notes]


def forecasting(horizon: int, method: str, rows: int) -> str:
    return f"Forecast {counted(horizon, 'step')} with {method}, and wrote {counted(rows, 'row')}."


def score_table(scores: "pd.DataFrame") -> str:
    shown = scores[scores["failure"] == ""].drop(columns="failure").set_index("method")
    return tabulate([["method", *shown], *([name, *map(figure, row)] for name, row in shown.iterrows())])


def gap_table(gaps: "pd.DataFrame") -> str:
    rows = [[str(value) for value in row] for row in gaps.itertuples(index=False)]
    return tabulate([list(gaps.columns), *rows], text_columns=len(gaps.columns) - 2) if rows else ""


def gap_counts(gaps: "pd.DataFrame") -> str:
    if gaps.empty:
        return "No gaps."
    return (
        f"{counted(len(gaps), 'gap')} in {counted(gaps['column'].nunique(), 'column')}: "
        f"{counted(gaps['length'].sum(), 'cell')} in all, {gaps['length'].max():,} in the longest."
    )


def suspect_table(runs: "pd.DataFrame") -> str:
    return gap_table(runs.assign(value=runs["value"].map(figure), expected=runs["expected"].map(figure)))


def suspect_counts(runs: "pd.DataFrame") -> str:
    if not len(runs):
        return "No reading is suspect."
    return f"{counted(int(runs['length'].sum()), 'suspect reading')} in {counted(len(runs), 'run')}."
