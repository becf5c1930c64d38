"""The account of a partitioned fill: counts from every piece, and errors from the sample."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from gapweave.api import reconstruct_with
from gapweave.fitted import Fitted
from gapweave.frames.wording import counted, listed, quoted
from gapweave.partitioned.job import Job
from gapweave.partitioned.tally import Tally
from gapweave.result import Reconstruction
from gapweave.trust import ERRORS, rung_label

_MOST_NOTES = 8


@dataclass(frozen=True)
class Outcome:
    """As a ``Reconstruction`` has them, with the numbers of ``rows_read`` and of ``rows`` written."""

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

    @classmethod
    def of(cls, job: Job, tallies: Sequence[Tally]) -> Self:
        sampled = reconstruct_with(job.fitted, job.sample.examples)
        filled, empty, read = np.sum([tally.cells for tally in tallies], axis=0)
        names = sampled.by_column.index
        accuracy = _accuracy(sampled, sum((tally.rungs for tally in tallies), Counter()))
        by_column = sampled.by_column.assign(filled=filled, left=empty)
        for error in "expected_mae", "linear_mae":
            by_column[error] = [_mean(accuracy[accuracy["column"] == name], error) for name in names]
        left = dict(sum((tally.left for tally in tallies), Counter()))
        invented = filled / np.maximum(filled + read, 1)
        mostly = listed(
            f"{quoted(name)} is {share:.0%} invented"
            for name, share in zip(names, invented, strict=True)
            if share > 0.5
        )
        notes = [
            *_table_notes(job, tallies),
            *(f"Left empty, {reason}: {counted(cells, 'cell')}." for reason, cells in left.items()),
            *([f"More fills than readings: {mostly}."] if mostly else []),
        ]
        return cls(
            job.census.rows,
            sum(tally.rows for tally in tallies),
            by_column,
            accuracy,
            _mean(accuracy, "expected_mae"),
            _mean(accuracy, "linear_mae"),
            left,
            notes,
            sampled.cautions,
            job.reading.time_axis,
            sampled.method,
            sampled.settings,
            job.fitted,
        )


def _table_notes(job: Job, tallies: Sequence[Tally]) -> list[str]:
    reading, rows = job.reading, len(job.sample.parcel)
    notes = [note for note in reading.notes if note not in reading.timeline.notes]
    of_pieces = list(dict.fromkeys(note for tally in tallies for note in tally.notes))
    notes += [*job.fitted.notes, *of_pieces[:_MOST_NOTES]]
    if len(of_pieces) > _MOST_NOTES:
        notes.append(f"Other pieces gave {counted(len(of_pieces) - _MOST_NOTES, 'more note')} like these.")
    if not job.sample.whole:
        notes.append(
            f"The columns were judged and the errors measured on a sample of {counted(rows, 'row')}. Any counts in "
            "the notes above are of that sample, or of one piece of the table."
        )
    if absent := sum(tally.absent for tally in tallies):
        outcome = "now inserted" if job.fitted.options.insert_rows else "counted as gaps but not inserted"
        notes.append(f"The time grid has {counted(absent, 'absent row')}, {outcome}.")
    return notes


def _accuracy(sampled: Reconstruction, rungs: Counter[tuple[int, int]]) -> pd.DataFrame:
    """The whole table's filled cells, each with the errors of the sample's gaps that are nearest in length."""
    number = {rung_label(rung): rung for rung in range(64)}
    measured = sampled.accuracy.assign(rung=lambda table: table["gap_length"].map(number)).dropna()
    rows = []
    for (column, rung), cells in sorted(rungs.items()):
        name = sampled.by_column.index[column]
        own = measured[measured["column"] == name].drop_duplicates("rung")
        errors = [np.interp(rung, own["rung"], own[error]) if len(own) else np.nan for error in ERRORS]
        rows.append((name, rung_label(rung), cells, bool((own["checked"] & (own["rung"] >= rung)).any()), *errors))
    return pd.DataFrame(rows, columns=sampled.accuracy.columns).astype({"cells": int, "checked": bool})


def _mean(accuracy: pd.DataFrame, error: str) -> float:
    known = accuracy.dropna(subset=error)
    return float(np.average(known[error], weights=known["cells"])) if len(known) else np.nan
