"""What a command says when it is done, in words or as JSON."""

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import gapweave
from gapweave.cli.terminal import tabulate
from gapweave.core.text import figure
from gapweave.tables.wording import counted

if TYPE_CHECKING:
    import pandas as pd

    from gapweave.io.completion import Completion, InputFile
    from gapweave.io.folder import FolderFill
    from gapweave.result import Reconstruction

JSON_FORMAT = 1
"""Rises when a key of the JSON summary goes or changes its meaning. New keys may come without that."""
_MOST_COLUMNS_LISTED = 15


@dataclass(frozen=True)
class Summary:
    """Of a fill. Its errors are asked of the result as late as possible, since they may take further fits.

    Attributes:
        shape: The rows and columns that were read.
        description: How they were read.
        rows: How many were written.
        filled: The cells filled in each column.
        empty: The empty cells of each column of the output, if they were counted.
    """

    result: "Reconstruction | FolderFill"
    shape: tuple[int, int]
    description: str
    rows: int
    filled: "pd.Series"
    notes: list[str]
    empty: "pd.Series | None" = None

    @classmethod
    def of_file(cls, source: "InputFile", result: "Reconstruction", completion: "Completion") -> Self:
        notes = [*source.notes, *result.notes, *completion.notes]
        filled, empty = result.was_filled.sum(), result.data.isna().sum()
        return cls(result, source.frame.shape, source.description, len(result.data), filled, notes, empty)

    @classmethod
    def of_folder(cls, result: "FolderFill") -> Self:
        shape = result.rows_read, result.columns
        return cls(result, shape, result.description, result.rows, result.by_column["filled"], list(result.notes))

    def lines(self) -> Iterator[str]:
        result, filled, left = self.result, int(self.filled.sum()), sum(self.result.left.values())
        yield f"{parsed(self.shape, self.description)}; {result.time_axis}."
        if filled:
            yield (
                f"Filled {counted(filled, 'cell')} in {counted(int((self.filled > 0).sum()), 'column')} with "
                f"{result.method}, {self._left_phrase()}, and wrote {counted(self.rows, 'row')}."
            )
        else:
            yield f"Filled no cells, and {self._left_phrase()}." if left else "Nothing to fill."
        yield from noted(self.notes)
        if filled:
            yield from self._error_lines()

    def _empty_elsewhere(self) -> int | None:
        """Count the empty cells in the columns that are not filled, such as those of text."""
        if self.empty is None:
            return None
        if not self.empty.any():
            return 0
        to_fill = [*self.result.by_column.index, *getattr(self.result, "time_columns", ())]
        return int(self.empty.drop(to_fill, errors="ignore").sum())

    def _left_phrase(self) -> str:
        left, elsewhere = sum(self.result.left.values()), self._empty_elsewhere()
        if elsewhere is None:
            return f"left {left:,} of the numeric cells empty"
        return f"left {left + elsewhere:,} empty" + (
            f" ({elsewhere:,} in columns that are not filled)" if elsewhere else ""
        )

    def _error_lines(self) -> Iterator[str]:
        result = self.result
        if math.isnan(result.expected_mae):
            yield "There is too little data to estimate the error."
            return
        beside = "" if result.method == "linear" else f", against {figure(result.linear_mae)} for linear interpolation"
        yield f"Expected mean absolute error: {figure(result.expected_mae)}{beside}."
        columns = result.by_column[result.by_column["filled"] > 0]
        if 1 < len(columns) <= _MOST_COLUMNS_LISTED:
            rows = [
                (f"  {row.Index}", f"{row.filled:,}", figure(row.expected_mae), figure(row.linear_mae))
                for row in columns.itertuples()
            ]
            yield tabulate([("  column", "filled", "error", "linear"), *rows])
        yield from (f"Caution: {caution}" for caution in result.cautions)

    def counts(self, source: Path, output: Path) -> dict[str, Any]:
        """The part of the JSON summary that is known without measuring."""
        result, (rows, columns) = self.result, self.shape
        return {
            "format": JSON_FORMAT,
            "version": gapweave.__version__,
            "input": {"path": str(source), "rows": rows, "columns": columns, "read_as": self.description},
            "output": {"path": str(output), "rows": self.rows},
            "time_axis": result.time_axis,
            "method": result.method,
            "settings": result.settings,
            "filled": int(self.filled.sum()),
            "left": sum(result.left.values()),
            "left_by_reason": result.left,
            "notes": self.notes,
        }

    def errors(self) -> dict[str, Any]:
        """The rest of it."""
        from gapweave.pipeline.diagnostics import unchecked_cells

        result = self.result
        return {
            "expected_mae": result.expected_mae,
            "linear_mae": result.linear_mae,
            "unchecked": unchecked_cells(result.accuracy),
            "empty_elsewhere": self._empty_elsewhere(),
            "cautions": result.cautions,
            "columns": result.by_column.rename_axis("column").reset_index().to_dict("records"),
            "accuracy": result.accuracy.to_dict("records"),
        }


def as_json(summary: dict[str, Any]) -> bytes:
    """Strict JSON, which has no NaN or infinity: an unknown figure is null."""
    strict = json.loads(json.dumps(summary), parse_constant=lambda _: None)
    return f"{json.dumps(strict, indent=2)}\n".encode()


def parsed(shape: tuple[int, int], description: str) -> str:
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
