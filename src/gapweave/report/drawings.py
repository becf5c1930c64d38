"""The numbers that the page's script draws, packed small.

Values become whole multiples of a power of ten, and most lists hold the steps from one entry to the next, which
compress well. ``assets/data.js`` undoes both.
"""

import base64
import json
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats, Indices
from gapweave.report.overview import GapMap
from gapweave.report.record import Record, State
from gapweave.report.thinning import Line, Spans, Trace

Plain = dict[str, Any]

_COUNTED = State.OBSERVED, State.FILLED, State.EMPTY
_MOST_GROUPS = 5000
_FEWEST_POINTS_A_CHART = 600
_PRACTICE_POINTS, _MOST_PRACTICE_POINTS_A_COLUMN = 60_000, 700


def packed(drawings: Plain) -> str:
    """Base64, so that no name in it can be read as markup or script."""
    text = json.dumps(drawings, separators=(",", ":"), allow_nan=False, default=np.ndarray.tolist)
    return base64.b64encode(zlib.compress(text.encode(), level=3)).decode()


def charted_groups(record: Record, offered: Indices, points: int) -> Indices:
    """As many of these groups as can have telling charts, evenly spread among them."""
    each = min(_FEWEST_POINTS_A_CHART, 2.5 * np.diff(record.offsets)[offered].mean())
    count = int(np.clip(points / len(record.asked) / each, 1, min(len(offered), _MOST_GROUPS)))
    return np.sort(offered)[np.linspace(0, len(offered) - 1, count).round().astype(int)]


def charts(record: Record, groups: Indices, points: int) -> Plain:
    """Each column of these groups. Points and spans refer to their times by position in one shared list."""
    sizes = np.diff(record.offsets)
    rows = np.flatnonzero(np.repeat(np.isin(np.arange(record.groups), groups), sizes))
    traces = [Trace.of(record, column, rows, points // len(record.asked)) for column in record.asked]
    used = np.zeros(len(record.times), dtype=bool)
    used[record.offsets[groups]] = used[record.offsets[groups + 1] - 1] = True
    for trace in traces:
        for line in trace.lines.values():
            used[line.rows] = True
        for spans in trace.spans.values():
            used[spans.first] = used[spans.last] = True
    position, times = np.cumsum(used) - 1, record.times[used]
    power = _time_power(times)
    counts = {state.name.lower(): record.count(state, record.past)[groups] for state in _COUNTED}
    return {
        "times": _steps(_whole(times, power)),
        "timePower": power,
        "groups": record.group_labels(groups),
        "groupNumbers": groups,
        "offsets": np.append(position[record.offsets[groups]], len(times)),
        "columns": [
            {"name": record.column_label(column), "counts": {name: own[:, column] for name, own in counts.items()}}
            | _trace(trace, position)
            for column, trace in zip(record.asked, traces, strict=True)
        ],
    }


def _trace(trace: Trace, position: Indices) -> Plain:
    power = _value_power(trace.lines[State.OBSERVED].values, *(line.values for line in trace.lines.values()))
    return {
        "power": power,
        "stride": trace.stride,
        "lines": {state.name.lower(): _line(line, position, power) for state, line in trace.lines.items()},
        "spans": {state.name.lower(): _spans(spans, position) for state, spans in trace.spans.items()},
    }


def _line(line: Line, position: Indices, power: int) -> Plain:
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


def _spans(spans: Spans, position: Indices) -> Plain:
    first = position[spans.first]
    return {
        "first": _steps(first),
        "reach": position[spans.last] - first,
        "cells": spans.cells,
        "between": spans.between,
    }


def gap_map(gaps: GapMap) -> Plain:
    """Each slice is -1 without rows, else its missing percentage, rounded up; 100 more if some of it has no fill."""
    return {
        "labels": gaps.labels,
        "groupEdges": gaps.groups.edges,
        "columnEdges": gaps.columns.edges,
        "slices": np.nan_to_num(np.ceil(100 * gaps.missing) + 100 * gaps.empty, nan=-1).astype(int),
        "shares": gaps.share_texts,
        "start": float(gaps.start),
        "stop": float(gaps.stop),
    }


def practice(record: Record, cells: pd.DataFrame) -> list[Plain]:
    """For each column a sample of its practice cells, and the errors over all of them."""
    cells = cells.dropna()
    most = min(_PRACTICE_POINTS // max(cells["column"].nunique(), 1), _MOST_PRACTICE_POINTS_A_COLUMN)
    table, panels = cells[["truth", "fill", "linear"]].to_numpy(), []
    for column, rows in cells.groupby("column").indices.items():
        values = table[rows].T
        sample = values[:, np.random.default_rng(0).permutation(values.shape[1])[:most]]
        power = _value_power(sample[0], *sample)
        panels.append(
            {
                "name": record.column_label(column),
                "cells": values.shape[1],
                "errors": np.abs(values[1:] - values[0]).mean(axis=1),
                "power": power,
                "values": _whole(sample, power),
            }
        )
    return panels


def _value_power(readings: Floats, *everything: Floats) -> int:
    """Fine enough to give the readings as they are, or else to five digits of their usual spread."""
    largest = max(np.abs(values).max(initial=0) for values in everything) or 1.0
    sample = np.sort(readings[:: len(readings) // 2000 + 1])
    usual = sample[len(sample) // 50 : len(sample) - len(sample) // 50]
    spread = _power((float(np.ptp(usual)) if len(usual) else 0) or largest)
    # Beyond 15 digits the script's sums would no longer be exact.
    return max(next(_exact_powers(sample, range(spread - 3, spread - 7, -1)), spread - 4), _power(largest) - 14)


def _time_power(times: Floats) -> int:
    largest = _power(np.abs(times).max() or 1.0)
    return next(_exact_powers(times, range(largest, largest - 14, -1)), largest - 14)


def _exact_powers(values: Floats, powers: range) -> Iterator[int]:
    """Those of whose multiples the values consist. A few values rule out most, at little cost."""
    for power in powers:
        multiples = (part / 10.0**power for part in (values[:100], values))
        if all((np.abs(each - np.round(each)) <= 1e-15 * np.abs(each)).all() for each in multiples):
            yield power


def _power(size: float) -> int:
    return int(np.floor(np.log10(max(size, 1e-290))))


def _whole(values: Floats, power: int) -> Indices:
    return np.round(values / 10.0**power).clip(-(2**62), 2**62).astype(np.int64)


def _steps(numbers: Indices) -> Indices:
    return np.diff(numbers, prepend=0)
