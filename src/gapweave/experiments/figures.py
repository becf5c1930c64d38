"""The paper's Figures 3 to 5, drawn from our fits."""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gapweave.core.geometry import Runs
from gapweave.core.panel import Floats
from gapweave.experiments import entries
from gapweave.experiments.cases import CASES, Case
from gapweave.experiments.cells import SEED, TableCells
from gapweave.methods.rbf.method import RbfModel

_POINTS_A_STEP = 4


def continuous_functions(cells: TableCells) -> Figure:
    """Figure 3: the function is lost in a long gap, and follows scattered ones."""
    figure, axes = _canvas("Figure 3: the continuous function of MIM-RBFNN", 3, 1)
    air, activity = cells.case("air-quality"), cells.case("activity-30")
    model = _fit(entries.MIM, air)
    for ax, title, length in (axes[0, 0], "a long gap", 72), (axes[1, 0], "a gap of some hours", 12):
        _draw(ax, air, model, *_around_gap(air, length))
        ax.set(title=f"{_title(cells, 'air-quality')}: {title}", ylabel="PM2.5")
    _draw(axes[2, 0], activity, _fit(entries.MIM, activity), 0, slice(0, min(200, activity.panel.offsets[1])))
    axes[2, 0].set(title=_title(cells, "activity-30"), ylabel="x (m)")
    return _with_legend(figure)


def long_and_short_gaps(cells: TableCells) -> Figure:
    """Figure 4: what the recurrent network adds to the function."""
    figure, axes = _canvas("Figure 4: MIM-RBFNN and MIRNN-CF, by the length of the gaps", 2, 1)
    for ax, name, length in zip(axes[:, 0], ("ett-long", "ett-random"), (65, 5), strict=True):
        case = cells.case(name)
        column, rows = _around_gap(case, length)
        _draw(ax, case, _fit(entries.MIM, case), column, rows)
        fills = cells.fills(entries.MIRNN, name)
        if fills is not None:
            filled = _spread(case, fills)[rows, column]
            ax.plot(np.arange(rows.start, rows.stop), filled, ".-", color="tab:red", lw=1, ms=4, label="MIRNN-CF")
        absent = " (MIRNN-CF has not been run)" if fills is None else ""
        ax.set(title=f"{_title(cells, name)}{absent}", ylabel=f"Column {column + 1}")
    return _with_legend(figure)


def learning(cells: TableCells) -> Figure:
    """Figure 5: the function after two stages, five and all, from each kind of starting width."""
    figure, axes = _canvas("Figure 5: learning Lorenz-96, by the starting widths", 3, 2)
    case = cells.case("lorenz96")
    for side, entry, title in (0, entries.MIM, "Widths from the gaps"), (1, entries.MIM_RANDOM, "Random widths"):
        model = _fit(entry, case)
        last = int(model.function.stages.max())
        for ax, stage in zip(axes[:, side], (2, 5, last), strict=True):
            _draw(ax, case, replace(model, function=model.function.after(stage)), 0, slice(0, case.panel.rows))
            ax.set(title=f"{title}: stage {stage} of {last}", ylabel="First variable")
    return _with_legend(figure)


def _fit(entry: entries.Entry, case: Case) -> RbfModel:
    return cast(RbfModel, entry.build(case.window, full=False).fit(case.panel, np.random.default_rng(SEED)))


def _title(cells: TableCells, name: str) -> str:
    return ", ".join(filter(None, (CASES[name][0], cells.case(name).caveat)))


def _around_gap(case: Case, length: int) -> tuple[int, slice]:
    """The column and surrounding rows of the first scored gap whose length is nearest to that one."""
    gaps = Runs.of(case.scored, case.panel.offsets)
    gap = np.abs(gaps.length - length).argmin()
    return int(gaps.column[gap]), slice(max(gaps.start[gap] - 70, 0), min(gaps.stop[gap] + 70, case.panel.rows))


def _spread(case: Case, scored_values: Floats) -> Floats:
    values = np.full(case.scored.shape, np.nan)
    values[case.scored] = scored_values
    return values


def _draw(ax: Axes, case: Case, model: RbfModel, column: int, rows: slice) -> None:
    """Some rows of one column of the first group."""
    panel, row = case.panel, np.arange(rows.start, rows.stop)
    between = np.linspace(row[0], row[-1], _POINTS_A_STEP * len(row))
    offsets = np.minimum(panel.offsets, 1) * len(between)
    curve = model.at(np.interp(between, row, panel.times[rows]), offsets)[:, column]
    ax.plot(between, curve, color="tab:orange", lw=1.5, label="Continuous function")
    ax.plot(row, panel.values[rows, column], "o", color="tab:blue", ms=2.5, label="Observed")
    ax.plot(row, _spread(case, case.truth)[rows, column], "x", color="tab:green", ms=4, label="Hidden true value")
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
