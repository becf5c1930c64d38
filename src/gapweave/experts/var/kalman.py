"""The Kalman filter's row loop.

Most of the latest rows are observed and so certain. The filter therefore keeps a precision matrix over their missing
cells alone, oldest first, and one Cholesky factorisation a row both updates those cells and forgets the oldest.
"""

from typing import NamedTuple, cast

import numpy as np

from gapweave.core.compiled import compiled_loosely
from gapweave.core.panel import Floats, Indices
from gapweave.ensemble.recurrences import phase_of

# Numba would compile a function again for a literal 0.
_FIRST = cast(int, np.intp(0))


class FilterTerms(NamedTuple):
    """The dynamics, laid out for the loop. The window is the latest rows, oldest first.

    Attributes:
        taps: (input, column) the weights of the window's cells, then of the older means, then of the seasonal terms.
        pull: (cell, column) the gradient of a row's cost at each cell of the window and the row, per innovation.
        coupling: (cell, cell) the Hessian of that cost.
        opening: The precision of the window before a group's first row.
        decays: Of the trailing means.
        references: For each season, the trailing mean that its departures are measured from.
        reach: How far each column may stray from the baseline, beyond the farthest of the latest readings.
    """

    taps: Floats
    pull: Floats
    coupling: Floats
    opening: Floats
    decays: Floats
    periods: Indices
    references: Indices
    seasonal_decay: float
    ridge: float
    reach: Floats


class FilterState(NamedTuple):
    """What is carried from row to row. The first axis of each array is the slot.

    Attributes:
        inputs: What the taps weigh.
        uncertain: 1 for each missing cell of the window.
        precision: Of those cells, in the upper triangle of the leading rows and columns.
        weights: The total weight of each older mean.
        last: Each column's latest reading.
        phases: (phase of each season in turn, column then weight) the mean departures at each phase.
    """

    started: Floats
    inputs: Floats
    uncertain: Floats
    precision: Floats
    weights: Floats
    phases: Floats
    last: Floats


@compiled_loosely
def run_filter(
    terms: FilterTerms,
    state: FilterState,
    values: Floats,
    forcing: Floats,
    times: Floats,
    offsets: Indices,
    slots: Indices,
) -> Floats:
    """(3, row, column) each cell's mean and variance given the rows up to its own, and its mean given earlier ones."""
    columns, window = values.shape[1], len(terms.opening)
    result = np.zeros((3, len(values), columns))
    work, cells = np.empty((window + columns, window + columns)), np.empty(window + columns, np.intp)
    step = np.empty(window + columns)
    for group, slot in enumerate(slots):
        inputs, uncertain, precision = state.inputs[slot], state.uncertain[slot], state.precision[slot]
        if not state.started[slot]:
            state.started[slot] = 1
            _copy_triangle(terms.opening, _FIRST, window, precision)
        for row in range(offsets[group], offsets[group + 1]):
            mean, variance, predicted = result[0, row], result[1, row], result[2, row]
            _recall_seasons(terms, inputs, state.phases[slot], times[row])
            for column in range(columns):
                predicted[column] = forcing[row, column]
            for source in range(len(inputs)):
                for column in range(columns):
                    predicted[column] += inputs[source] * terms.taps[source, column]

            count = leaving = _FIRST
            for cell in range(window):
                if uncertain[cell]:
                    cells[count], count, leaving = cell, count + 1, leaving + (cell < columns)
            earlier = count
            for column in range(columns):
                mean[column] = values[row, column]
                if np.isnan(mean[column]):
                    mean[column], cells[count], count = predicted[column], window + column, count + 1
                else:
                    state.last[slot, column] = mean[column]

            _assemble(terms, precision, cells[:count], earlier, mean, predicted, work, step)
            _eliminate(work, _FIRST, leaving, count)
            _copy_triangle(work, leaving, count, precision)
            _eliminate(work, leaving, count, count)
            _solve(work, step, count)
            for place in range(earlier):
                inputs[cells[place]] += step[place]
            farthest = 0.0
            for column in range(columns):
                farthest = max(farthest, abs(state.last[slot, column]))
            for place in range(earlier, count):
                column = cells[place] - window
                limit = terms.reach[column] + farthest
                mean[column] = min(max(mean[column] + step[place], -limit), limit)
            for place in range(earlier, count):
                variance[cells[place] - window] = _inverse_entry(work, step, place, count)

            _learn_seasons(terms, inputs, state.phases[slot], times[row], mean)
            _slide(terms, inputs, uncertain, state.weights[slot], mean, values[row])
    return result


@compiled_loosely
def _assemble(
    terms: FilterTerms,
    precision: Floats,
    cells: Indices,
    earlier: int,
    mean: Floats,
    predicted: Floats,
    system: Floats,
    descent: Floats,
) -> None:
    """The Hessian and minus the gradient over the missing cells, of which so many are of earlier rows."""
    for place, cell in enumerate(cells):
        for other in range(place, len(cells)):
            system[place, other] = terms.coupling[cell, cells[other]]
        for other in range(place, earlier):
            system[place, other] += precision[place, other]
        total = 0.0
        for column in range(len(mean)):
            total += terms.pull[cell, column] * (predicted[column] - mean[column])
        # The slight inflation covers rounding when columns are exact combinations of each other.
        system[place, place] *= 1 + 1e-12
        if place >= earlier:
            system[place, place] += terms.ridge
            total -= terms.ridge * mean[cell - len(terms.opening)]
        descent[place] = total


@compiled_loosely
def _recall_seasons(terms: FilterTerms, inputs: Floats, phases: Floats, time: float) -> None:
    columns, first = len(terms.reach), 0
    for season, period in enumerate(terms.periods):
        place, phase = len(inputs) - 2 * columns * (len(terms.periods) - season), first + phase_of(time, period)
        for column in range(columns):
            inputs[place + columns + column], inputs[place + column] = inputs[place + column], phases[phase, column]
        first += period


@compiled_loosely
def _learn_seasons(terms: FilterTerms, inputs: Floats, phases: Floats, time: float, mean: Floats) -> None:
    columns, window, first = len(mean), len(terms.opening), 0
    for season, period in enumerate(terms.periods):
        phase, reference = phases[first + phase_of(time, period)], terms.references[season]
        phase[-1] = terms.seasonal_decay * phase[-1] + 1
        for column in range(columns):
            level = inputs[window + reference * columns + column]
            for cell in range(column, window, columns):
                level += (1 - terms.decays[reference]) * (inputs[cell] - level)
            phase[column] += (mean[column] - level - phase[column]) / phase[-1]
        first += period


@compiled_loosely
def _slide(terms: FilterTerms, inputs: Floats, uncertain: Floats, weights: Floats, mean: Floats, seen: Floats) -> None:
    """The window's oldest row passes into the older means, and the new row enters."""
    columns, window = len(mean), len(uncertain)
    for span, decay in enumerate(terms.decays):
        weights[span] = decay * weights[span] + 1
        older = inputs[window + span * columns :]
        for column in range(columns):
            older[column] += (inputs[column] - older[column]) / weights[span]
    for cell in range(window - columns):
        inputs[cell], uncertain[cell] = inputs[cell + columns], uncertain[cell + columns]
    for column in range(columns):
        inputs[window - columns + column], uncertain[window - columns + column] = mean[column], np.isnan(seen[column])


@compiled_loosely
def _copy_triangle(source: Floats, start: int, stop: int, target: Floats) -> None:
    for row in range(stop - start):
        theirs, ours = source[start + row, start + row : stop], target[row, row:]
        for place in range(len(theirs)):
            ours[place] = theirs[place]


@compiled_loosely
def _eliminate(matrix: Floats, start: int, stop: int, size: int) -> None:
    """Those rows of the upper Cholesky factor, in place. The rows below them are left as the Schur complement."""
    for row in range(start, size):
        target, pivots = matrix[row, row:size], min(row, stop)
        # Four pivots a pass spare most of the loads and stores.
        whole = pivots - (pivots - start) % 4
        for pivot in range(start, whole, 4):
            a, b, c, d = matrix[pivot, row:], matrix[pivot + 1, row:], matrix[pivot + 2, row:], matrix[pivot + 3, row:]
            by_a, by_b, by_c, by_d = a[0], b[0], c[0], d[0]
            for place in range(len(target)):
                target[place] -= by_a * a[place] + by_b * b[place] + by_c * c[place] + by_d * d[place]
        for pivot in range(whole, pivots):
            a, by_a = matrix[pivot, row:], matrix[pivot, row]
            for place in range(len(target)):
                target[place] -= by_a * a[place]
        if row < stop:
            scale = 1 / np.sqrt(target[0])
            for place in range(len(target)):
                target[place] *= scale


@compiled_loosely
def _forward(factor: Floats, right: Floats, start: int, size: int) -> None:
    for row in range(start, size):
        right[row] /= factor[row, row]
        line, rest, solved = factor[row, row + 1 : size], right[row + 1 : size], right[row]
        for place in range(len(line)):
            rest[place] -= solved * line[place]


@compiled_loosely
def _solve(factor: Floats, right: Floats, size: int) -> None:
    _forward(factor, right, _FIRST, size)
    for row in range(size - 1, -1, -1):
        line, rest, total = factor[row, row + 1 : size], right[row + 1 : size], right[row]
        for place in range(len(line)):
            total -= line[place] * rest[place]
        right[row] = total / factor[row, row]


@compiled_loosely
def _inverse_entry(factor: Floats, scratch: Floats, place: int, size: int) -> float:
    """One entry on the diagonal of the factored matrix's inverse."""
    for other in range(place, size):
        scratch[other] = other == place
    _forward(factor, scratch, place, size)
    total = 0.0
    for other in range(place, size):
        total += scratch[other] ** 2
    return total
