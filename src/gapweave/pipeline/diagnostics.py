"""What a result says about itself: the cells filled and left, its notes, its cautions and its settings."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from gapweave.core.geometry import Neighbours, Runs
from gapweave.core.intermittent import intermittent_columns
from gapweave.core.panel import Floats, Indices, Mask
from gapweave.core.practice import longest_checked
from gapweave.methods.registry import FILLERS, FORECASTERS
from gapweave.pipeline import grouping
from gapweave.pipeline.adaptation.outcome import AdaptedEstimates, Finding
from gapweave.pipeline.output import Output
from gapweave.pipeline.prediction import Prediction
from gapweave.pipeline.streaming import CausalFill
from gapweave.pipeline.summed_uncertainty import central_range, draws_for
from gapweave.pipeline.surprises import WidenedDistribution
from gapweave.pipeline.uncertainty import Uncertainty, averaged
from gapweave.tables.kinds import bound_notes, revised
from gapweave.tables.long_table import as_given
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.wording import counted, listed, spelled
from gapweave.tables.writing import Rows

EMPTY_COLUMN = "in a column with no readings"
EMPTY_IN_GROUP = "in a group with no readings of the column"
NO_TIME = "in a row with no time"
SKIPPED_HOUR = "in an hour that the clocks skipped"
_MOSTLY = 0.5
_MATERIAL_BIAS = 0.01


def fill_summary(output: Output) -> tuple[pd.DataFrame, dict[str, int], list[str]]:
    """Return the cells filled and left by column, the cells left by reason, and the notes on the fill."""
    assert output.fill
    fill, parsed, insert = output.fill, output.source, output.fitted.options.insert_rows
    rows = Rows.of(parsed, insert) if output.forecast else output.rows
    was_filled = [each[~output.is_future] for each in output.written[1]]
    counts, left, left_notes = tally(parsed, rows, was_filled, fill.problem.skipped)
    timeline = as_given(parsed).timeline
    absent = int(((timeline.source < 0) & timeline.expected).sum())
    notes = [
        *absent_row_notes(absent, insert),
        *output.fitted.notes,
        *prediction_notes(fill),
        *_state_notes(fill),
        *left_notes,
        *_mostly_filled_series(parsed, fill.filled),
        *_unchecked_notes(fill),
    ]
    if output.forecast and len(set(names := _method_names(output))) > 1:
        notes.append("The gaps were filled with {}, the future forecast with {}.".format(*names))
    return counts, left, notes


def tally(
    parsed: ParsedTable, rows: Rows, was_filled: Sequence[Mask], skipped: Mapping[str, Mask]
) -> tuple[pd.DataFrame, dict[str, int], list[str]]:
    """Return the cells filled and left by column, the cells left by reason, and notes on those."""
    left: dict[str, dict[int, int]] = {}
    asked, in_skipped_hour = np.flatnonzero(parsed.asked).tolist(), np.append(parsed.clock.skipped, False)
    for column in asked:
        value_column = parsed.value_columns[column]
        unfilled = np.append(value_column.missing, True)[rows.source] & ~was_filled[column]
        place = rows.place[unfilled]
        reasons = {
            EMPTY_COLUMN: np.full(len(place), np.isnan(parsed.panel.values[:, column]).all()),
            SKIPPED_HOUR: in_skipped_hour[rows.source[unfilled]],
            NO_TIME: place < 0,
            **{reason: cells[place, column] for reason, cells in skipped.items()},
            EMPTY_IN_GROUP: np.ones(len(place), dtype=bool),
        }
        for reason, count in zip(reasons, np.bincount(np.argmax(list(reasons.values()), axis=0)), strict=False):
            if count:
                left.setdefault(reason, {})[column] = int(count)
    counts = [
        (int(was_filled[column].sum()), sum(by_column.get(column, 0) for by_column in left.values()))
        for column in asked
    ]
    names = pd.Index(parsed.column_names, tupleize_cols=False)
    totals = {reason: sum(by_column.values()) for reason, by_column in left.items()}
    notes = [left_note(reason, totals[reason], map(parsed.label, columns)) for reason, columns in left.items()]
    return pd.DataFrame(counts, names[parsed.asked], ["filled", "left"]), totals, notes


def prediction_notes(prediction: Prediction) -> list[str]:
    """Return the notes of the models, and name the columns in which a guessed constraint changed an estimate."""
    parsed, problem = prediction.parsed, prediction.problem
    # A causal task drops each guess at the row that refutes it.
    kinds = revised(prediction.kinds, parsed.panel) if isinstance(prediction.task, CausalFill) else prediction.kinds
    adapted = _sentences(prediction, [AdaptedEstimates.of(part.estimates).findings for part in prediction.parts])
    return [
        *prediction.notes,
        *adapted,
        *bound_notes(parsed, kinds, prediction.estimates, prediction.filled[problem.rows]),
    ]


def surprise_cautions(uncertainty: Uncertainty) -> list[str]:
    """Name the columns with gaps that are unlike any practice gap, and whose intervals were widened."""
    findings = [each.findings if isinstance(each, WidenedDistribution) else () for each in uncertainty.distributions]
    return _sentences(uncertainty.prediction, findings)


def total_cautions(uncertainty: Uncertainty) -> list[str]:
    """Say how far the unbiased total of an intermittent column's fills may be off, since it rests on a few events."""
    prediction, parsed = uncertainty.prediction, uncertainty.prediction.parsed
    if uncertainty.fitted.options.estimate != "mean":
        return []
    columns = [at for at in intermittent_columns(parsed.panel) if prediction.kinds[at].states is None]
    if not (columns := [at for at in columns if prediction.values[prediction.filled[:, at], at].sum() > 0]):
        return []
    completions = chain([prediction.values], islice(uncertainty.quick_draws(), draws_for(0.9)))
    total, *drawn = (each[:, columns].sum(axis=0, where=prediction.filled[:, columns]) for each in completions)
    ranges = listed(
        f"{parsed.label(at)} ({min(low, 0):+.0%} to {max(high, 0):+.0%})"
        for at, low, high in zip(columns, *central_range(drawn / total - 1, 0.9), strict=True)
        if high - low > 2 * _MATERIAL_BIAS
    )
    return [
        f"Unbiased fills may still miss a total. With 90% probability the truth differs from their sum by: {ranges}."
    ] * bool(ranges)


def _sentences(prediction: Prediction, findings: Sequence[Iterable[Finding]]) -> list[str]:
    """Put the names of the columns into each part's findings, and join those that say the same."""
    said: dict[str, tuple[set[int], set[int]]] = {}
    for part, own in zip(prediction.parts, findings, strict=True):
        column = prediction.problem.transforms.origins[part.origin]
        for finding in own:
            columns, others = said.setdefault(finding.sentence, (set(), set()))
            columns.update(column[finding.columns].tolist())
            others.update(column[list(finding.others)].tolist())
    return [
        sentence.format(*(listed(map(prediction.parsed.label, sorted(each))) for each in named))
        for sentence, named in said.items()
    ]


def _state_notes(fill: Prediction) -> list[str]:
    states = [at for at, kind in enumerate(fill.kinds) if kind.states is not None and fill.filled[:, at].any()]
    named = listed(map(fill.parsed.label, states))
    how = "" if any(kind.states_by_rule for kind in fill.kinds) else "come from a Markov chain, and "
    return [f"The states of {named} {how}have the share of wrong fills as their error."] if states else []


def left_note(reason: str, cells: int, labels: Iterable[str] = ()) -> str:
    columns = listed(labels)
    return f"Left empty, {reason}: {counted(cells, 'cell')}{f' of {columns}' if columns else ''}."


def absent_row_notes(absent: int, inserted: bool) -> list[str]:
    outcome = "now inserted" if inserted else "counted as gaps but not inserted, since insert_rows is off"
    return [f"The time grid has {counted(absent, 'absent row')}, {outcome}."] if absent else []


def _mostly_filled_series(parsed: ParsedTable, filled: Mask) -> list[str]:
    """Name the columns that are mostly fills, and the groups in which other columns are."""
    panel = parsed.panel
    made, seen = np.add.reduceat(filled, panel.offsets[:-1], dtype=np.int64), grouping.observations(panel)
    overall = made.sum(axis=0) / np.maximum((made + seen).sum(axis=0), 1)
    share = np.where(overall > _MOSTLY, 0, made / np.maximum(made + seen, 1))
    if len(panel.sizes) > 1 and as_given(parsed).panel.columns == 1:
        # In a long table the groups are the series, and the column as a whole says little.
        overall, share = np.zeros(1), made / np.maximum(made + seen, 1)
    in_columns = mostly_filled_notes(overall, lambda at: parsed.label(at[0]))
    return in_columns + mostly_filled_notes(share, lambda at: f"{parsed.label(at[1])} of {parsed.group_label(at[0])}")


def mostly_filled_notes(shares: Floats, label: Callable[[Indices], str]) -> list[str]:
    """Name the series whose share of fills is above a half, the worst first. ``label`` names one by its position."""
    worst = np.argwhere(shares > _MOSTLY)[np.argsort(-shares[shares > _MOSTLY], kind="stable")]
    named = listed((f"{label(at)} is {shares[*at]:.0%} invented" for at in worst), len(worst))
    return [f"More fills than readings: {named}."] if named else []


def _unchecked_notes(fill: Prediction) -> list[str]:
    """Name the columns with a gap that is longer than any practice gap."""
    longest: dict[int, int] = {}
    parsed, origins = fill.parsed, fill.problem.transforms.origins
    for part in fill.parts:
        calibration = part.model.calibration
        # Without practice of the model's own, the limit is that of the practice gaps themselves.
        checked = calibration.longest if calibration else part.panel.rows
        gaps = Runs.of(part.wanted, part.panel.offsets)
        beyond = gaps.length > longest_checked(checked, part.panel.rows)
        lengths = pd.Series(gaps.length[beyond]).groupby(origins[part.origin[gaps.column[beyond]]]).max()
        longest |= {column: max(length, longest.get(column, 0)) for column, length in lengths.items()}
    named = listed(f"{parsed.label(column)} ({length:,} rows)" for column, length in sorted(longest.items()))
    return [f"Some gaps are too long to check, so their error may be more than expected: {named}."] if named else []


def forecast_notes(forecast: Prediction) -> list[str]:
    """Return a forecast's notes, which name the columns without one and those whose readings stopped long before."""
    parsed, panel = forecast.parsed, forecast.parsed.panel
    lacking = np.any([forecast.problem.wanted & ~forecast.filled, *forecast.problem.skipped.values()], axis=(0, 1))
    empty = listed(map(parsed.label, np.flatnonzero(lacking).tolist()))
    rows = np.add.reduceat(parsed.timeline.future, panel.offsets[:-1], dtype=np.int64)[:, None]
    last = Neighbours.of(panel).before[panel.offsets[1:] - 1]
    silence = np.where(last < 0, 0, panel.offsets[1:, None] - rows - 1 - last) * parsed.asked
    longest = np.where(silence > rows, silence, 0).max(axis=0)
    stale = listed(f"{parsed.label(column)} ({length:,} rows)" for column, length in enumerate(longest) if length)
    notes = {
        "Not forecast where there are no readings": empty,
        "Ending in a gap longer than the horizon, and so less certain": stale,
    }
    return prediction_notes(forecast) + [f"{note}: {columns}." for note, columns in notes.items() if columns]


def cautions(accuracy: pd.DataFrame, total_bias: Floats, labels: Sequence[str]) -> list[str]:
    """Say what the measured errors give reason to be wary of. ``labels`` name the columns of ``total_bias``."""
    found = []
    if unchecked := unchecked_cells(accuracy):
        found.append(f"The error of {counted(unchecked, 'filled cell')} is unchecked: no practice gap was as long.")
    if biased := listed(
        f"{labels[at]} {abs(total_bias[at]):.0%} too {'high' if total_bias[at] > 0 else 'low'}"
        for at in np.argsort(-np.abs(total_bias))[: (np.abs(total_bias) >= _MATERIAL_BIAS).sum()]
    ):
        advice = f"For unbiased totals use {spelled('estimate', 'mean')}."
        found.append(f"These fills are expected to leave the total of {biased}. {advice}")
    return found


def beside_linear(accuracy: pd.DataFrame) -> float:
    """Return the expected error in the checked gaps as a share of linear interpolation's, or NaN.

    It is taken column by column, since their units differ, and each counts by its cells.
    """
    checked = accuracy[accuracy["checked"] & (accuracy["linear_mae"] > 0)]
    if checked.empty:
        return np.nan
    columns = averaged(checked, ["column"])
    return float(np.average(columns["expected_mae"] / columns["linear_mae"], weights=columns["cells"]))


def unchecked_cells(accuracy: pd.DataFrame) -> int:
    return int(accuracy["cells"][~accuracy["checked"]].sum())


def settings(output: Output) -> dict[str, Any]:
    """Return the method's settings, the estimate, the seed and each other keyword that was given, as JSON values."""
    fitted, options = output.fitted, output.fitted.options
    given = {
        field.name: value
        for field in fields(options)
        if (value := getattr(options, field.name)) is not field.default or field.name in ("estimate", "seed")
    }
    if fitted.causal:
        given["causal"] = True
    if output.forecast:
        given |= {"horizon": vars(output.forecast.task)["horizon"], "forecast_method": _method_names(output)[1]}
    return _plain(vars(fitted.method) | given)


def _method_names(output: Output) -> tuple[str, str]:
    assert output.fitted.forecaster
    return FILLERS.name_of(output.fitted.method), FORECASTERS.name_of(output.fitted.forecaster)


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
