"""The compiled row loops of the causal experts. Each continues the state of a ``Past``, and updates it in place."""

import numpy as np

from gapweave.core.compiled import compiled
from gapweave.core.panel import Floats, Indices


@compiled
def phase_of(time: float, period: int) -> int:
    # Not ``round``, which would take half of the times on a grid of halves down and the others up.
    return int(np.floor(time + 0.49)) % period


@compiled
def fading_means(
    state: Floats, values: Floats, keep: Floats, times: Floats, prior_weight: float, offsets: Indices, slots: Indices
) -> Floats:
    """(mean, row, column) weighted means of the values so far that are not NaN, with ``prior_weight`` zeros among them.

    ``keep`` is (row, mean) the share of the past that survives to each row. The state is (slot, phase, mean, 2,
    column), and each row meets only the earlier rows of its phase.
    """
    means = np.empty((keep.shape[1], len(values), values.shape[1]))
    for group, slot in enumerate(slots):
        for row in range(offsets[group], offsets[group + 1]):
            sums, line = state[slot, phase_of(times[row], state.shape[1])], values[row]
            for number in range(len(means)):
                total, weight, mean, kept = sums[number, 0], sums[number, 1], means[number, row], keep[row, number]
                for column in range(len(line)):
                    seen = not np.isnan(line[column])
                    total[column] = kept * total[column] + (line[column] if seen else 0.0)
                    weight[column] = kept * weight[column] + seen
                    mean[column] = total[column] / (weight[column] + prior_weight)
    return means


@compiled
def delayed(state: Floats, counts: Floats, values: Floats, lags: Indices, offsets: Indices, slots: Indices) -> Floats:
    """(row, lag, column) the values so many rows earlier. The state is a (slot, longest lag, column) ring."""
    earlier, length = np.empty((len(values), len(lags), values.shape[1])), state.shape[1]
    for group, slot in enumerate(slots):
        ring, count = state[slot], int(counts[slot])
        for row in range(offsets[group], offsets[group + 1]):
            for number, lag in enumerate(lags):
                then = (count - lag) % length
                for column in range(values.shape[1]):
                    earlier[row, number, column] = ring[then, column]
            for column in range(values.shape[1]):
                ring[count % length, column] = values[row, column]
            count += 1
        counts[slot] = count
    return earlier


@compiled
def locally_explained(
    scatters: Floats,
    slopes: Floats,
    counts: Floats,
    values: Floats,
    prior: Floats,
    keep: float,
    interval: int,
    offsets: Indices,
    slots: Indices,
) -> Floats:
    """Each cell from the rest of its row, as earlier rows relate. The slopes are refitted every ``interval`` rows."""
    explained, columns = np.zeros_like(values), values.shape[1]
    for group, slot in enumerate(slots):
        scatter, slope = scatters[slot], slopes[slot]
        for row in range(offsets[group], offsets[group + 1]):
            if counts[slot] % interval == 0:
                _regress_each(scatter, prior, slope)
            counts[slot] += 1
            line, fitted = values[row], explained[row]
            for source in range(columns):
                value = line[source]
                for column in range(columns):
                    fitted[column] += value * slope[source, column]
                for column in range(columns):
                    scatter[source, column] = keep * scatter[source, column] + value * line[column]
    return explained


@compiled
def _regress_each(scatter: Floats, prior: Floats, slopes: Floats) -> None:
    columns = len(prior)
    for row in range(columns):
        for column in range(columns):
            slopes[row, column] = (scatter[row, column] + prior[row, column]) * (1.001 if row == column else 1)
    precision = np.linalg.inv(slopes)
    for row in range(columns):
        for column in range(columns):
            slopes[row, column] = (row == column) - precision[row, column] / precision[column, column]
