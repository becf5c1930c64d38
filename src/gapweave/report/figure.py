"""Observed values, fills and forecasts with their band, drawn by Matplotlib."""

from itertools import product
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gapweave.core.errors import OptionError
from gapweave.core.panel import Floats, Indices, Mask
from gapweave.report.palette import COLOURS, NAMES, SUSPECT_COLOUR, SUSPECT_NAME
from gapweave.report.record import Record, State
from gapweave.report.thinning import GapSpans, Line, Trace
from gapweave.report.wording import label
from gapweave.tables.time.ticks import datetimes

MOST_PANELS = 60
_USUAL_PANELS = 12
_MOST_POINTS = 8_000
_MOST_ROWS_WITH_FILLS_MARKED, _MOST_ROWS_ALL_MARKED = 300, 80
_AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
# Each list has a format for ticks of years, months, days, hours, minutes and seconds. A day always names its month.
_DATES: dict[str, Any] = {
    "formats": ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%S.%f"],
    "zero_formats": ["", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M"],
    "offset_formats": ["", "%Y", "%Y", "%d %b %Y", "%d %b %Y", "%d %b %Y %H:%M"],
}
_MARKERS = {State.OBSERVED: ".", State.FILLED: "o", State.FORECAST: "D"}


def draw(record: Record, columns: Any, groups: Any, start: Any, end: Any, ax: Any) -> Figure:
    """Draw a panel for each column of each group. ``Reconstruction.plot`` describes the arguments."""
    first, last = record.axis.window(start, end)
    within = (record.times >= first) & (record.times <= last)
    given = [] if ax is None else list(np.ravel(ax))
    series, offered = _series(record, columns, groups, within, len(given))
    size = 10, 2 + 1.3 * len(series)
    panels = given or list(np.ravel(plt.subplots(len(series), figsize=size, layout="constrained")[1]))
    keys: dict[str, Artist] = {}
    extents = []
    for panel, (group, column) in zip(panels, series, strict=False):
        rows = np.arange(*record.offsets[group : group + 2])
        rows = rows[within[rows]]
        keys |= _draw_series(panel, record, column, rows)
        title = " · ".join(filter(None, (*record.group_labels([group]), record.column_label(column))))
        panel.set_title(label(title, 90), loc="left", fontsize="medium", fontweight="bold", **_AS_TEXT)
        extents.append(record.times[rows[[0, -1]]] + np.array([-0.5, 0.5]) * record.step)
    _lay_out_time(panels[: len(series)], record, np.array(extents), stacked=not given)

    figure = panels[0].figure.figure
    keys = dict(sorted(keys.items(), key=lambda key: [*NAMES.values(), key[0]].index(key[0])))
    style: dict[str, Any] = {"frameon": False, "ncols": len(keys) or 1, "fontsize": "small"}
    if given:
        panels[0].legend(keys.values(), keys, **style)
        return figure
    figure.legend(keys.values(), keys, loc="outside upper right", **style)
    if len(series) < offered:
        note = (
            f"The {len(series)} of {offered:,} series that show the fill best. Choose others with columns= and groups=."
        )
        figure.supxlabel(note, fontsize="small", color="0.4")
    return figure


def _series(record: Record, columns: Any, groups: Any, within: Mask, room: int) -> tuple[list[tuple[int, int]], int]:
    """Return the pairs of a group and a column to draw, and how many there were to choose from.

    ``room`` is the number of axes that the user gave, or 0 if the figure is to be made here.
    """
    chosen_columns, chosen_groups = record.chosen_columns(columns), record.chosen_groups(groups)
    chosen_groups = chosen_groups[np.logical_or.reduceat(within, record.offsets[:-1])[chosen_groups]]
    if not len(chosen_groups):
        first, last = (record.axis.text(time, 0) for time in (record.times.min(), record.times.max()))
        raise OptionError(f"There are no rows to draw between start= and end=. The data runs from {first} to {last}.")
    named = (1 if columns is None else len(chosen_columns)) * (1 if groups is None else len(chosen_groups))
    if named > (room or MOST_PANELS):
        limit = f"ax= has {room}" if room else f"a figure holds {MOST_PANELS}"
        raise OptionError(f"The chosen columns and groups need {named:,} panels, and {limit}. Choose fewer.")
    # A series that is nearly all fills shows little, so fills count only as far as readings match them.
    score = np.minimum(*(record.count(state, within) for state in (State.FILLED, State.OBSERVED)))
    offered, room = len(chosen_groups) * len(chosen_columns), room or max(_USUAL_PANELS, named)
    if columns is None:
        chosen_columns = _best(chosen_columns, score[chosen_groups].sum(axis=0), room // named)
    if groups is None:
        chosen_groups = _best(chosen_groups, score[:, chosen_columns].sum(axis=1), room // len(chosen_columns))
    return list(product(chosen_groups, chosen_columns)), offered


def _best(offered: Indices, score: Indices, count: int) -> Indices:
    return np.sort(offered[np.argsort(-score[offered], kind="stable")[:count]])


def _draw_series(panel: Axes, record: Record, column: int, rows: Indices) -> dict[str, Artist]:
    """Draw one series, and return its entries for the legend."""
    trace = Trace.of(record, column, rows, _MOST_POINTS)
    keys: dict[str, Artist] = {}
    for state, line in trace.lines.items():
        if len(line.rows):
            keys |= _draw_line(panel, record, line, state, len(rows))
    for state, spans in trace.spans.items():
        if len(spans.first):
            keys.setdefault(NAMES[state], _draw_spans(panel, record, spans, state))
    keys |= _draw_suspects(panel, record, column, rows)
    panel.margins(y=0.1)
    panel.spines[["top", "right"]].set_visible(False)
    panel.grid(axis="y", color="0.92")
    panel.set_axisbelow(True)
    panel.ticklabel_format(axis="y", useOffset=False)
    return keys


def _draw_line(panel: Axes, record: Record, line: Line, state: State, rows: int) -> dict[str, Artist]:
    breaks = np.flatnonzero(line.starts)[1:]

    def broken(values: Floats) -> Floats:
        return np.insert(values, breaks, np.nan)

    times, colour = record.times[line.rows], COLOURS[state]
    x = _on_axis(record, np.insert(times, breaks, times[breaks]))
    observed, close = state == State.OBSERVED, rows <= _MOST_ROWS_WITH_FILLS_MARKED
    marked = line.alone | (rows <= _MOST_ROWS_ALL_MARKED if observed else close)
    (drawn,) = panel.plot(
        x,
        broken(line.values),
        label=NAMES[state],
        color=colour,
        linewidth=1.2 if close else 0.7,
        marker=_MARKERS[state],
        markevery=np.insert(marked & ~line.anchors, breaks, False),
        markersize=(4 if observed else 3.2) * (1 if close else 0.6),
        markerfacecolor=colour if observed or not close else "white",
        markeredgewidth=0.9 if close else 0.4,
    )
    keys: dict[str, Artist] = {NAMES[state]: drawn}
    if record.band and line.lower is not None and line.upper is not None:
        name = record.band.name if state == State.FILLED else f"{record.band.name} of the forecast"
        shade: dict[str, Any] = {"color": colour, "alpha": 0.2}
        keys[name] = panel.fill_between(x, broken(line.lower), broken(line.upper), label=name, linewidth=0, **shade)
        if (alone := line.alone).any():
            panel.vlines(_on_axis(record, times[alone]), line.lower[alone], line.upper[alone], **shade)
    return keys


def _draw_suspects(panel: Axes, record: Record, column: int, rows: Indices) -> dict[str, Artist]:
    """Cross each suspect reading. One far outside the other values is drawn nearer, so as not to flatten them."""
    cells = record.suspects
    shown = np.flatnonzero((cells.column == column) & (cells.row >= rows[0]) & (cells.row <= rows[-1]))
    if not len(shown):
        return {}
    shown, (low, high) = shown[:: 1 + len(shown) // _MOST_POINTS], panel.dataLim.intervaly
    x, readings = _on_axis(record, record.times[cells.row[shown]]), cells.reading[shown]
    y = readings.clip(2 * low - high, 2 * high - low) if high > low else readings
    style: dict[str, Any] = {"color": SUSPECT_COLOUR, "markersize": 4, "markeredgewidth": 0.9}
    for marker, beyond in ("^", readings > y), ("v", readings < y):
        if beyond.any():
            panel.plot(x[beyond], y[beyond], marker, **style)
    return {SUSPECT_NAME: panel.plot(x[readings == y], y[readings == y], "x", label=SUSPECT_NAME, **style)[0]}


def _draw_spans(panel: Axes, record: Record, spans: GapSpans, state: State) -> Artist:
    """Mark each gap at the foot of the panel with a bar of its length, and with a tick that shows even the shortest."""
    first, last = record.times[spans.first] - record.step / 2, record.times[spans.last] + record.step / 2
    style: dict[str, Any] = {"color": COLOURS[state], "transform": panel.get_xaxis_transform(), "scaley": False}
    pale = 0.6 * np.array(to_rgb(COLOURS[state])) + 0.4
    panel.plot(_on_axis(record, (first + last) / 2), np.zeros(len(first)), "|", markersize=7, mec=pale, **style)
    ends = np.column_stack([first, last, last])[spans.between == 0]
    heights = np.tile([0, 0, np.nan], len(ends))
    return panel.plot(_on_axis(record, ends.ravel()), heights, linewidth=8, solid_capstyle="butt", **style)[0]


def _on_axis(record: Record, times: Floats) -> Any:
    return datetimes(times).to_numpy() if record.axis.dated else times


def _lay_out_time(panels: list[Axes], record: Record, extents: Floats, stacked: bool) -> None:
    """Give the panels one time axis, unless some of them would then be mostly blank."""
    whole = np.array([extents.min(), extents.max()])
    shared = stacked and np.ptp(extents, axis=1).min() >= 0.2 * np.ptp(whole)
    for panel, extent in zip(panels, extents, strict=True):
        if shared and panel is not panels[-1]:
            panel.sharex(panels[-1])
            panel.tick_params(labelbottom=False)
            panel.xaxis.get_offset_text().set_visible(False)
            continue
        panel.set_xlim(*_on_axis(record, whole if shared else extent))
        if record.axis.dated:
            locator = AutoDateLocator(minticks=4, tz="UTC")
            panel.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator, "UTC", **_DATES))
        elif record.step % 1 == 0:
            panel.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    panels[-1].set_xlabel(label(record.axis.title), **_AS_TEXT)
