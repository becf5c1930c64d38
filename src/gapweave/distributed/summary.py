"""The summary of a fill on Dask. Its counts come from all pieces, and its errors from the sample."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from gapweave.api import reconstruct_with
from gapweave.distributed.counts import PieceCounts
from gapweave.distributed.job import DistributedJob
from gapweave.pipeline import diagnostics
from gapweave.pipeline.fitted import Fitted
from gapweave.pipeline.screening.listing import suspect_notes
from gapweave.pipeline.uncertainty import ERRORS, length_label
from gapweave.result import Reconstruction
from gapweave.tables.wording import counted, quoted

_MOST_NOTES = 8


@dataclass(frozen=True)
class FillSummary:
    """The attributes of a ``Reconstruction`` that need no data, and the numbers of rows read and written."""

    rows_read: int
    rows: int
    by_column: pd.DataFrame
    accuracy: pd.DataFrame
    expected_mae: float
    linear_mae: float
    left: dict[str, int]
    notes: list[str]
    cautions: list[str]
    time_axis: str
    method: str
    settings: dict[str, Any]
    fitted: Fitted

    @property
    def pooled_accuracy(self) -> pd.DataFrame:
        """A sample does not hold every group, so all errors are averaged over the groups."""
        return self.accuracy

    @classmethod
    def of(cls, job: DistributedJob, counts: Sequence[PieceCounts]) -> Self:
        sampled = reconstruct_with(job.fitted, job.sample.for_fitting)
        filled, empty, read = np.sum(np.broadcast_arrays(*(piece.cells for piece in counts)), axis=0)
        names = sampled.by_column.index
        accuracy = _accuracy(sampled, sum((piece.by_gap_length for piece in counts), Counter()))
        by_column = sampled.by_column.assign(filled=filled, left=empty)
        for error in "expected_mae", "linear_mae":
            by_column[error] = [_mean(accuracy[accuracy["column"] == name], error) for name in names]
        left = dict(sum((piece.left for piece in counts), Counter()))
        labels = list(map(quoted, names))
        notes = [
            *_table_notes(job, counts),
            *(diagnostics.left_note(reason, cells) for reason, cells in left.items()),
            *diagnostics.mostly_filled_notes(filled / np.maximum(filled + read, 1), lambda at: labels[at[0]]),
        ]
        return cls(
            job.stats.rows,
            sum(piece.rows for piece in counts),
            by_column,
            accuracy,
            _mean(accuracy, "expected_mae"),
            _mean(accuracy, "linear_mae"),
            left,
            notes,
            [
                *diagnostics.cautions(accuracy, by_column["total_bias"].to_numpy(), labels),
                *diagnostics.surprise_cautions(sampled._uncertainty),
            ],
            job.parsed.time_axis,
            sampled.method,
            sampled.settings,
            job.fitted.changed(mask=None, using=None),
        )


def _table_notes(job: DistributedJob, counts: Sequence[PieceCounts]) -> list[str]:
    parsed, rows = job.parsed, len(job.sample.chunk)
    notes = [note for note in parsed.notes if note not in parsed.timeline.notes]
    of_pieces = list(dict.fromkeys(note for piece in counts for note in piece.notes))
    notes += [*job.fitted.notes, *of_pieces[:_MOST_NOTES]]
    if len(of_pieces) > _MOST_NOTES:
        notes.append(f"Other pieces gave {counted(len(of_pieces) - _MOST_NOTES, 'more note')} like these.")
    if not job.sample.whole:
        notes.append(
            f"The columns were judged and the errors measured on a sample of {counted(rows, 'row')}. Any counts in "
            "the notes above are of that sample, or of one piece of the table."
        )
    if suspects := [piece.suspects for piece in counts if piece.suspects is not None]:
        notes += suspect_notes(parsed, np.sum(suspects, axis=0), job.fitted.options.screen)
    return notes + diagnostics.absent_row_notes(sum(piece.absent for piece in counts), job.fitted.options.insert_rows)


def _accuracy(sampled: Reconstruction, by_gap_length: Counter[tuple[int, int]]) -> pd.DataFrame:
    """Tabulate the filled cells by column and gap length, with errors interpolated from those of the sample."""
    number = {length_label(length_bin): length_bin for length_bin in range(64)}
    measured = sampled.pooled_accuracy.assign(length_bin=lambda table: table["gap_length"].map(number)).dropna()
    rows = []
    for (column, length_bin), cells in sorted(by_gap_length.items()):
        name = sampled.by_column.index[column]
        own = measured[measured["column"] == name].drop_duplicates("length_bin")
        errors = [np.interp(length_bin, own["length_bin"], own[error]) if len(own) else np.nan for error in ERRORS]
        checked = bool((own["checked"] & (own["length_bin"] >= length_bin)).any())
        rows.append((name, length_label(length_bin), cells, checked, *errors))
    return pd.DataFrame(rows, columns=sampled.pooled_accuracy.columns).astype({"cells": int, "checked": bool})


def _mean(accuracy: pd.DataFrame, error: str) -> float:
    known = accuracy.dropna(subset=error)
    return float(np.average(known[error], weights=known["cells"])) if len(known) else np.nan
