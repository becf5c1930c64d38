"""The numbers that the page's scripts draw, in a compact form that ``assets/data.js`` unpacks.

Values are stored as whole multiples of a power of ten. Most lists hold the differences between their entries, which
compress well.
"""

import base64
import json
import zlib
from typing import Any

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats, Indices
from gapweave.core.text import figure
from gapweave.report.findings import Findings
from gapweave.report.overview import GapMap
from gapweave.report.ranking import SERIES
from gapweave.report.record import Record, State
from gapweave.report.thinning import GapSpans, Line, Trace, suspects_to_draw
from gapweave.report.wording import label, percent
from gapweave.tables.wording import counted

Plain = dict[str, Any]

_MOST_GROUPS = 5000
_FEWEST_POINTS_A_CHART = 600
_SHARE_FOR_SUSPECTS = 0.2
_PRACTICE_POINTS, _MOST_PRACTICE_POINTS_A_PLOT = 60_000, 700


def packed(drawings: Plain) -> str:
    """Compress the drawings and write them in Base64, so that no name in them can be read as markup or script."""
    text = json.dumps(drawings, separators=(",", ":"), allow_nan=False, default=np.ndarray.tolist)
    return base64.b64encode(zlib.compress(text.encode(), level=3)).decode()


def charted_groups(record: Record, offered: Indices, points: int) -> Indices:
    """Return as many of the first ``offered`` groups as can share these points and still have detailed charts."""
    each = min(_FEWEST_POINTS_A_CHART, 2.5 * np.diff(record.offsets)[offered].mean())
    return np.sort(offered[: int(np.clip(points / len(record.asked) / each, 1, _MOST_GROUPS))])


def charts(record: Record, series: pd.DataFrame, groups: Indices, points: int) -> Plain:
    """Return the charts of each column of these groups. Their times are given as positions in one shared list."""
    rows = np.flatnonzero(np.repeat(np.isin(np.arange(record.groups), groups), np.diff(record.offsets)))
    most = points // len(record.asked)
    traces = [Trace.of(record, column, rows, most) for column in record.asked]
    suspects = [suspects_to_draw(record, column, rows, int(_SHARE_FOR_SUSPECTS * most)) for column in record.asked]
    used = np.zeros(len(record.times), dtype=bool)
    used[record.offsets[groups]] = used[record.offsets[groups + 1] - 1] = True
    used[record.suspects.row[np.concatenate(suspects)]] = True
    for trace in traces:
        for line in trace.lines.values():
            used[line.rows] = True
        for spans in trace.spans.values():
            used[spans.first] = used[spans.last] = True
    position, times = np.cumsum(used) - 1, record.times[used]
    power = _time_power(times)
    charted = series.assign(rank=np.arange(len(series)))[series.index.isin(groups, level="group")].sort_index()
    return {
        "times": _steps(_whole(times, power)),
        "timePower": power,
        "groups": record.group_labels(groups),
        "groupNumbers": groups,
        "offsets": np.append(position[record.offsets[groups]], len(times)),
        "order": np.argsort(charted["rank"].to_numpy()),
        "columns": [
            _column(record, column, charted.iloc[at :: len(record.asked)])
            | _points(record, column, traces[at], suspects[at], groups, position)
            for at, column in enumerate(record.asked.tolist())
        ],
    }


def _column(record: Record, column: int, series: pd.DataFrame) -> Plain:
    labels = record.parsed.value_columns[column].labels
    return {
        "name": record.column_label(column),
        "number": column,
        "decimals": record.decimals[column],
        "labels": labels and {int(number): label(text) for number, text in labels.items()},
        "captions": [_caption(row, bool(record.kinds[column].states)) for row in series.itertuples()],
        "longest": series[["longest_first", "longest_last", "longest_rows"]].fillna(0).to_numpy(float).T,
    }


def _caption(series: Any, of_states: bool) -> str:
    others = {"filled": series.filled, "not filled": series.empty, "suspect": series.suspect}
    counts = ", ".join([f"{series.observed:,} observed", *(f"{n:,} {name}" for name, n in others.items() if n)])
    if np.isnan(error := series.expected_mae):
        return counts
    if of_states:
        return f"{counts}; {percent(error)} of the fills expected to be wrong"
    relative = "" if np.isnan(series.relative_error) else f", relative {percent(series.relative_error)}"
    return f"{counts}; error {figure(error)}{relative}"


def _points(record: Record, column: int, trace: Trace, suspects: Indices, groups: Indices, position: Indices) -> Plain:
    """Pack a column's lines and spans. Each group has its own power of ten, since groups may differ widely in size."""
    cells, drawn = record.suspects, trace.lines.values()
    rows, values = (np.concatenate([getattr(line, name) for line in drawn]) for name in ("rows", "values"))
    powers = _value_powers(values, record.group_of(rows), record.groups, record.decimals[column])
    lines = {
        state.name.lower(): _line(line, position, powers[record.group_of(line.rows)])
        for state, line in trace.lines.items()
    }
    if record.grades is not None:
        lines["filled"]["grades"] = record.grades[trace.lines[State.FILLED].rows, column]
    # A wild reading may be too large for its group's power of ten, so suspect readings are stored as they are.
    readings = np.nan_to_num(cells.reading[suspects])
    return {
        "powers": powers[groups],
        "stride": trace.stride,
        "lines": lines,
        "suspects": {"at": position[cells.row[suspects]], "values": readings, "reasons": cells.reason[suspects]},
        "spans": {state.name.lower(): _spans(spans, position) for state, spans in trace.spans.items()},
    }


def _line(line: Line, position: Indices, power: Indices) -> Plain:
    values = _whole(line.values, power)
    plain = {
        "at": _steps(position[line.rows]),
        "values": _steps(values),
        "starts": _steps(np.flatnonzero(line.starts)),
        "anchors": _steps(np.flatnonzero(line.anchors)),
    }
    if line.lower is None or line.upper is None:
        return plain
    return plain | {"below": values - _whole(line.lower, power), "above": _whole(line.upper, power) - values}


def _spans(spans: GapSpans, position: Indices) -> Plain:
    first = position[spans.first]
    return {
        "at": _steps(first),
        "reach": position[spans.last] - first,
        "cells": spans.cells,
        "between": spans.between,
    }


def gap_map(gaps: GapMap) -> Plain:
    """Give each slice its missing percentage, plus 100 if some of it has no fill. A slice without rows gets -1."""
    return {
        "title": gaps.title,
        "labels": gaps.labels,
        "groupEdges": gaps.groups.edges,
        "columnEdges": gaps.columns.edges,
        "slices": np.nan_to_num(np.ceil(100 * gaps.missing) + 100 * gaps.empty, nan=-1).astype(int),
        "shares": gaps.share_texts,
        "start": float(gaps.start),
        "stop": float(gaps.stop),
    }


def practice(record: Record, findings: Findings, listed: pd.MultiIndex) -> list[Plain]:
    """Return a practice plot for each listed column over all groups, and one for each listed series of a group."""
    cells = findings.practice.dropna()
    by_column, by_series = cells.groupby("column").indices, cells.groupby(SERIES).indices
    plots = [(None, column, by_column[column]) for column in listed.unique("column") if column in by_column]
    if record.groups > 1:
        plots += [(*series, by_series[series]) for series in listed if series in by_series]
    most = min(_PRACTICE_POINTS // max(len(plots), 1), _MOST_PRACTICE_POINTS_A_PLOT)
    table, panels = cells[["truth", "fill", "linear"]].to_numpy(), []
    for group, column, rows in plots:
        values = table[rows].T
        sample = values[:, np.random.default_rng(0).permutation(len(rows))[:most]]
        power = _value_powers(sample.ravel(), np.zeros(sample.size, dtype=int), 1, None)[0]
        own, linear = map(figure, np.abs(values[1:] - values[0]).mean(axis=1))
        (name,) = record.series_labels(None if group is None else [group], [column])
        beside = "" if findings.method == "linear" else f", linear {linear}"
        panels.append(
            {
                "name": f"{name}, all groups" if group is None and record.groups > 1 else name,
                "group": None if group is None else int(group),
                "column": int(column),
                "caption": f"error {own}{beside}; {counted(len(rows), 'cell')}",
                "power": int(power),
                "values": _whole(sample, power),
            }
        )
    return panels


def _value_powers(values: Floats, group: Indices, groups: int, decimals: int | None) -> Indices:
    """Return for each group a power of ten that keeps its values' decimals, or else five digits of their range."""
    by_group = pd.Series(values).groupby(group)
    # The range leaves out the few most extreme values, so that they do not cost all the others their digits.
    least, low, high, greatest = (
        by_group.quantile(share, interpolation="nearest").reindex(range(groups), fill_value=0).to_numpy()
        for share in (0, 0.02, 0.98, 1)
    )
    largest = np.maximum(-least, greatest)
    power = _power(np.where(high > low, high - low, largest)) - 4 if decimals is None else -decimals
    # Beyond 15 digits the script's sums would no longer be exact.
    return np.maximum(power, _power(largest) - 14)


def _time_power(times: Floats) -> int:
    """Return the greatest power of ten of which all the times are multiples, to 15 digits."""
    largest = int(_power(np.abs(times).max()))
    for power in range(largest, largest - 14, -1):
        # The first few times rule out most powers at little cost.
        multiples = (part / 10.0**power for part in (times[:100], times))
        if all((np.abs(each - np.round(each)) <= 1e-15 * np.abs(each)).all() for each in multiples):
            return power
    return largest - 14


def _power(sizes: Floats) -> Indices:
    return np.floor(np.log10(np.where(sizes > 0, np.maximum(sizes, 1e-290), 1))).astype(int)


def _whole(values: Floats, power: Indices | int) -> Indices:
    return np.round(values / 10.0**power).clip(-(2**62), 2**62).astype(np.int64)


def _steps(numbers: Indices) -> Indices:
    return np.diff(numbers, prepend=0)
