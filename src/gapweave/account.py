"""The account of a fill: what was filled and left, what to be wary of, and the error to expect."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from gapweave.core.geometry import Neighbours, Runs
from gapweave.core.panel import Floats, Mask
from gapweave.core.practice import longest_checked
from gapweave.filling import Fit
from gapweave.frames import grouping, kinds
from gapweave.frames.kinds import Kind
from gapweave.frames.options import Options
from gapweave.frames.reading import Reading
from gapweave.frames.wording import counted, listed
from gapweave.frames.writing import Rows
from gapweave.methods.base import Method

EMPTY_COLUMN = "in a column with no readings"
EMPTY_IN_GROUP = "in a group with no readings of the column"
NO_TIME = "in a row with no time"
_MOSTLY = 0.5


def tally(
    reading: Reading, rows: Rows, was_filled: Sequence[Mask], spared: Mapping[str, Mask]
) -> tuple[pd.DataFrame, dict[str, int], list[str]]:
    """The cells filled and left by column, the cells left by reason, and notes on those."""
    left: dict[str, dict[int, int]] = {}
    asked = np.flatnonzero(reading.asked).tolist()
    for column in asked:
        measure = reading.measures[column]
        place = rows.place[np.append(measure.missing, True)[rows.source] & ~was_filled[column]]
        reasons = {
            EMPTY_COLUMN: np.full(len(place), np.isnan(reading.panel.values[:, column]).all()),
            NO_TIME: place < 0,
            **{reason: cells[place, column] for reason, cells in spared.items()},
            EMPTY_IN_GROUP: np.ones(len(place), dtype=bool),
        }
        for reason, count in zip(reasons, np.bincount(np.argmax(list(reasons.values()), axis=0)), strict=False):
            if count:
                left.setdefault(reason, {})[column] = int(count)
    counts = [
        (int(was_filled[column].sum()), sum(by_column.get(column, 0) for by_column in left.values()))
        for column in asked
    ]
    names = pd.Index([reading.table.name(measure.position) for measure in reading.measures], tupleize_cols=False)
    totals = {reason: sum(by_column.values()) for reason, by_column in left.items()}
    notes = [
        f"Left empty, {reason}: {counted(totals[reason], 'cell')} of {listed(map(reading.label, by_column))}."
        for reason, by_column in left.items()
    ]
    return pd.DataFrame(counts, names[reading.asked], ["filled", "left"]), totals, notes


def row_notes(reading: Reading, inserted: bool) -> list[str]:
    absent = int(((reading.timeline.source < 0) & reading.timeline.expected).sum())
    outcome = "now inserted" if inserted else "counted as gaps but not inserted, since insert_rows is off"
    return [f"The time grid has {counted(absent, 'absent row')}, {outcome}."] if absent else []


def invention_notes(reading: Reading, filled: Mask) -> list[str]:
    """Name the columns that are mostly fills, and the groups in which other columns are."""
    panel = reading.panel
    made, seen = np.add.reduceat(filled, panel.offsets[:-1], dtype=np.int64), grouping.observations(panel)
    overall = made.sum(axis=0) / np.maximum((made + seen).sum(axis=0), 1)
    share = np.where(overall > _MOSTLY, 0, made / np.maximum(made + seen, 1))
    if len(panel.sizes) > 1 and panel.columns == 1:
        # In a long table the groups are the series, and the column as a whole says little.
        overall, share = np.zeros(1), made / np.maximum(made + seen, 1)
    phrases = [
        f"{reading.label(column)} is {overall[column]:.0%} invented"
        for column in np.argsort(-overall, kind="stable")[: (overall > _MOSTLY).sum()]
    ]
    worst = np.argwhere(share > _MOSTLY)[np.argsort(-share[share > _MOSTLY], kind="stable")]
    in_groups = (
        f"{reading.label(column)} of {reading.group_label(group)} is {share[group, column]:.0%} invented"
        for group, column in worst
    )
    texts = (listed(phrases), listed(in_groups, len(worst)))
    return [f"More fills than readings: {text}." for text in texts if text]


def unchecked_notes(reading: Reading, column_kinds: Sequence[Kind], fits: Sequence[Fit]) -> list[str]:
    """Name the columns with a gap that is longer than any practice gap."""
    longest: dict[int, int] = {}
    origins = np.array(kinds.origins(column_kinds))
    for fit in fits:
        calibration = fit.model.calibration
        # Without practice of the model's own, the limit is that of the practice gaps themselves.
        checked = calibration.longest if calibration else fit.panel.rows
        gaps = Runs.of(fit.wanted, fit.panel.offsets)
        beyond = gaps.length > longest_checked(checked, fit.panel.rows)
        lengths = pd.Series(gaps.length[beyond]).groupby(origins[fit.origin[gaps.column[beyond]]]).max()
        longest |= {column: max(length, longest.get(column, 0)) for column, length in lengths.items()}
    named = listed(f"{reading.label(column)} ({length:,} rows)" for column, length in sorted(longest.items()))
    return [f"Some gaps are too long to check, so their error may be more than expected: {named}."] if named else []


def forecast_notes(reading: Reading, wanted: Mask, values: Floats) -> list[str]:
    """Name the columns that have no forecast, and those whose readings stopped well before it begins."""
    panel = reading.panel
    empty = listed(map(reading.label, np.flatnonzero((wanted & np.isnan(values)).any(axis=0)).tolist()))
    rows = np.add.reduceat(reading.timeline.future, panel.offsets[:-1], dtype=np.int64)[:, None]
    last = Neighbours.of(panel).before[panel.offsets[1:] - 1]
    silence = np.where(last < 0, 0, panel.offsets[1:, None] - rows - 1 - last) * reading.asked
    longest = np.where(silence > rows, silence, 0).max(axis=0)
    stale = listed(f"{reading.label(column)} ({length:,} rows)" for column, length in enumerate(longest) if length)
    notes = {
        "Not forecast where there are no readings": empty,
        "Ending in a gap longer than the horizon, and so less certain": stale,
    }
    return [f"{note}: {columns}." for note, columns in notes.items() if columns]


def settings(method: Method, options: Options) -> dict[str, Any]:
    """The method's settings, the estimate, the seed and each other keyword that was given, as JSON values."""
    given = {
        field.name: value
        for field in fields(options)
        if (value := getattr(options, field.name)) is not field.default or field.name in ("estimate", "seed")
    }
    return _plain(vars(method) | given)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple | set):
        return [_plain(part) for part in value]
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and np.isfinite(value)):
        return value
    # A mask or an array of times is data, not a setting.
    return "given" if getattr(value, "ndim", 0) or hasattr(value, "columns") else str(value)
