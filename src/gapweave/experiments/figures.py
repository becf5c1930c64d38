"""The paper's Figures 3 to 5, drawn from our fits at the paper's settings."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gapweave.core.geometry import Runs
from gapweave.core.panel import Floats, Panel
from gapweave.experiments import entries
from gapweave.experiments.cases import CASES, Case
from gapweave.experiments.cells import SEED, TableCells
from gapweave.methods.rbf.method import MimRbfnn, RbfModel

_POINTS_PER_STEP = 4
_LONG_GAP_ROWS = 24
_MARGIN_ROWS = 70


def continuous_functions(cells: TableCells) -> Figure:
    """Draw Figure 3: the function in two long gaps of the air-quality data, and in the short gaps of human activity.

    The paper finds that the function is lost in the first gap, and follows the other stations in the second.
    """
    figure, axes = _canvas("Figure 3: the continuous function of MIM-RBFNN, at the reference settings", 3, 1)
    air, activity = cells.case("air-quality"), cells.case("activity-30")
    model = _fit(entries.MIM_REFERENCE, air.panel)
    titles = [
        f"({n}) the long gap where it follows other stations {how}" for n, how in (("i", "worst"), ("ii", "best"))
    ]
    for ax, title, (column, rows) in zip(
        axes[:2, 0], titles, long_gaps_to_draw(air, model.curve(air.panel)), strict=True
    ):
        _draw(ax, air, model, column, rows)
        others = _mean_of_others(air.panel, column, rows)
        ax.plot(np.arange(rows.start, rows.stop), others, color="tab:gray", lw=1, label="Mean of the other stations")
        ax.set(title=f"{_title(cells, 'air-quality')}: {title}", ylabel="PM2.5")
    first_group = activity.panel.stretch(slice(activity.panel.offsets[1]))
    _draw(axes[2, 0], activity, _fit(entries.MIM_REFERENCE, first_group), 0, slice(0, min(200, first_group.rows)))
    axes[2, 0].set(title=_title(cells, "activity-30"), ylabel="x (m)")
    return _with_legend(figure)


def long_gaps_to_draw(case: Case, curve: Floats) -> list[tuple[int, slice]]:
    """Of the long scored gaps, choose those where the curve correlates least and most with the other columns' mean."""
    gaps = Runs.of(case.scored, case.panel.offsets)
    long = np.flatnonzero(gaps.length >= min(_LONG_GAP_ROWS, gaps.length.max())).tolist()

    def correlation(gap: int) -> float:
        rows, column = slice(gaps.start[gap], gaps.stop[gap]), gaps.column[gap]
        pair = pd.DataFrame({"curve": curve[rows, column], "others": _mean_of_others(case.panel, column, rows)})
        return pair.corr().fillna(0).to_numpy()[0, 1]

    return [_around(gaps, choose(long, key=correlation), case.panel) for choose in (min, max)]


def _mean_of_others(panel: Panel, column: int, rows: slice) -> Floats:
    return pd.DataFrame(panel.values[rows]).drop(columns=column).mean(axis=1).to_numpy()


def long_and_short_gaps(cells: TableCells) -> Figure:
    """Draw Figure 4: the fills of the published MIRNN-CF beside the continuous function."""
    figure, axes = _canvas("Figure 4: the reference MIM-RBFNN and the published MIRNN-CF, in long and short gaps", 2, 1)
    for ax, name, length in zip(axes[:, 0], ("ett-long", "ett-random"), (65, 5), strict=True):
        case = cells.case(name)
        gaps = Runs.of(case.scored, case.panel.offsets)
        column, rows = _around(gaps, int(np.abs(gaps.length - length).argmin()), case.panel)
        _draw(ax, case, _fit(entries.MIM_REFERENCE, case.panel), column, rows)
        fills = cells.fills(entries.MIRNN_PUBLISHED, name)
        if fills is not None:
            filled = _in_scored_cells(case, fills)[rows, column]
            ax.plot(np.arange(rows.start, rows.stop), filled, ".-", color="tab:red", lw=1, ms=4, label="MIRNN-CF")
        absent = " (MIRNN-CF has not been run)" if fills is None else ""
        ax.set(title=f"{_title(cells, name)}{absent}", ylabel=f"Column {column + 1}")
    return _with_legend(figure)


def learning(cells: TableCells) -> Figure:
    """Draw Figure 5: the function after two stages, five and all, from each kind of starting width."""
    figure, axes = _canvas("Figure 5: learning Lorenz-96 at the reference settings, by the starting widths", 3, 2)
    case = cells.case("lorenz96")
    sides = {"Widths from the gaps": entries.MIM_REFERENCE, "Random widths": entries.MIM_REFERENCE_RANDOM}
    for side, (title, entry) in enumerate(sides.items()):
        model = _fit(entry, case.panel)
        last = int(model.function.stages.max())
        for ax, stage in zip(axes[:, side], (2, 5, last), strict=True):
            _draw(ax, case, replace(model, function=model.function.after(stage)), 0, slice(0, case.panel.rows))
            ax.set(title=f"{title}: stage {stage} of {last}", ylabel="First variable")
    return _with_legend(figure)


def _fit(entry: entries.Entry, panel: Panel) -> RbfModel:
    return MimRbfnn(**entry.settings).fit(panel, np.random.default_rng(SEED))


def _title(cells: TableCells, name: str) -> str:
    return ", ".join(filter(None, (CASES[name][0], cells.case(name).caveat)))


def _around(gaps: Runs, gap: int, panel: Panel) -> tuple[int, slice]:
    """Return the column of a gap, and its rows with a margin on each side."""
    start, stop = max(gaps.start[gap] - _MARGIN_ROWS, 0), min(gaps.stop[gap] + _MARGIN_ROWS, panel.rows)
    return int(gaps.column[gap]), slice(start, stop)


def _in_scored_cells(case: Case, scored_values: Floats) -> Floats:
    values = np.full(case.scored.shape, np.nan)
    values[case.scored] = scored_values
    return values


def _draw(ax: Axes, case: Case, model: RbfModel, column: int, rows: slice) -> None:
    """Draw the function, the observations and the hidden values for some rows of one column of the first group."""
    panel, row = case.panel, np.arange(rows.start, rows.stop)
    between = np.linspace(row[0], row[-1], _POINTS_PER_STEP * len(row))
    offsets = np.array([0, len(between)])
    curve = model.at(np.interp(between, row, panel.times[rows]), offsets)[:, column]
    ax.plot(between, curve, color="tab:orange", lw=1.5, label="Continuous function")
    ax.plot(row, panel.values[rows, column], "o", color="tab:blue", ms=2.5, label="Observed")
    ax.plot(
        row, _in_scored_cells(case, case.truth)[rows, column], "x", color="tab:green", ms=4, label="Hidden true value"
    )
    ax.spines[["top", "right"]].set_visible(False)


def _canvas(title: str, rows: int, columns: int) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(11, 2.6 * rows + 0.8), layout="constrained")
    figure.suptitle(title)
    axes = figure.subplots(rows, columns, squeeze=False, sharey="row")
    for ax in axes[-1]:
        ax.set_xlabel("Row")
    return figure, axes


def _with_legend(figure: Figure) -> Figure:
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return figure


FIGURES: dict[str, Callable[[TableCells], Figure]] = {
    "figure3": continuous_functions,
    "figure4": long_and_short_gaps,
    "figure5": learning,
}
