"""The counts and errors of a job on a file, and their form as JSON."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

import gapweave
from gapweave.io.completion import Completion
from gapweave.io.input_file import InputFile
from gapweave.pipeline.diagnostics import beside_linear, unchecked_cells
from gapweave.result import FilledRows

if TYPE_CHECKING:
    from gapweave.io.folder import FolderFill

JSON_FORMAT = 1
"""Rises when a key of the JSON summary goes or changes its meaning. New keys may come without that."""


@dataclass(frozen=True)
class Summary:
    """What a job read and filled. Its errors are measured only when asked for, since that may take further fits.

    Attributes:
        result: The ``Reconstruction`` of a file, the ``FilledRows`` of a forecast alone, or a ``FolderFill``.
        shape: The rows and columns that were read.
        description: How they were read.
        rows: How many were written.
        filled: The cells filled in each column.
        empty: The empty cells of each column of the output, if they were counted.
    """

    result: Any
    shape: tuple[int, int]
    description: str
    rows: int
    filled: pd.Series
    notes: list[str]
    empty: pd.Series | None = None

    @classmethod
    def of_file(cls, source: InputFile, result: FilledRows, completion: Completion) -> Self:
        notes = [*source.notes, *result.notes, *completion.notes]
        if not isinstance(result.data, pd.DataFrame):
            filled = pd.Series({name: int(marks.sum()) for name, marks in result.was_filled.items()})
            rows = max(marks.size for marks in result.was_filled.values())
            return cls(result, source.frame.shape, source.description, rows, filled, notes)
        filled, empty = result.was_filled.sum(), result.data.isna().sum()
        return cls(result, source.frame.shape, source.description, len(result.data), filled, notes, empty)

    @classmethod
    def of_folder(cls, result: "FolderFill") -> Self:
        shape = result.rows_read, result.columns
        return cls(result, shape, result.description, result.rows, result.by_column["filled"], list(result.notes))

    def empty_elsewhere(self) -> int | None:
        """Count the empty cells in the columns that are not filled, such as those of text."""
        if self.empty is None:
            return None
        if not self.empty.any():
            return 0
        to_fill = [*self.result.by_column.index, *getattr(self.result, "time_columns", ())]
        return int(self.empty.drop(to_fill, errors="ignore").sum())

    def by_group(self) -> pd.DataFrame:
        """Return the errors by group and column. There are none without groups, or for a table filled in parts."""
        errors = getattr(self.result, "by_group", pd.DataFrame(columns=["column"]))
        return errors if errors.columns[0] != "column" else errors[:0]

    def counts(self, source: Path, output: Path) -> dict[str, Any]:
        """Return the part of the JSON summary that needs no estimate of the errors."""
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
        """Return the part of the JSON summary that holds the expected errors."""
        result = self.result
        return {
            "expected_mae": result.expected_mae,
            "linear_mae": result.linear_mae,
            "unchecked": unchecked_cells(result.accuracy),
            "empty_elsewhere": self.empty_elsewhere(),
            "cautions": result.cautions,
            "columns": result.by_column.rename_axis("column").reset_index().to_dict("records"),
            "accuracy": result.pooled_accuracy.to_dict("records"),
            "share_of_linear_mae": beside_linear(result.pooled_accuracy),
            "groups": json.loads(self.by_group().to_json(orient="records", date_format="iso", double_precision=15)),
        }


def as_json(summary: dict[str, Any] | list[dict[str, Any]]) -> bytes:
    """Encode as strict JSON, which has no NaN or infinity: an unknown figure is null."""
    strict = json.loads(json.dumps(summary), parse_constant=lambda _: None)
    return f"{json.dumps(strict, indent=2)}\n".encode()
