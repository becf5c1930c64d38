"""The compiled E-step. It uses the precision matrix, so a row's cost is cubic only in its number of missing cells."""

import numpy as np

from gapweave.core.compiled import compiled_loosely
from gapweave.core.panel import Floats, Indices


@compiled_loosely
def _invert_factor(precision: Floats, absent: Indices, count: int, factor: Floats, inverse: Floats) -> None:
    """Factor the missing cells' block of the precision as LL'. Write L without its diagonal, and the inverse of L."""
    for i in range(count):
        for j in range(i + 1):
            rest = precision[absent[i], absent[j]]
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            if j < i:
                factor[i, j] = rest * inverse[j, j]
            else:
                inverse[i, i] = 1 / np.sqrt(rest)
        for j in range(i):
            total = 0.0
            for k in range(j, i):
                total += factor[i, k] * inverse[k, j]
            inverse[i, j] = -total * inverse[i, i]


@compiled_loosely
def condition_rows(matrix: Floats, mean: Floats, precision: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """Return the completed matrix, and the sum over its rows of the missing cells' conditional covariance C.

    With P the precision matrix, and m and o a row's missing and observed cells, C is the inverse of P_mm. The row a is
    completed with mean_m - C P_mo (a_o - mean_o), plus a square root of C times the noise. ``noise`` holds one number
    for each NaN of the matrix: zeros give the conditional mean, and standard normal numbers give a draw.
    """
    rows, columns = matrix.shape
    completed, covariance_sum = matrix.copy(), np.zeros((columns, columns))
    factor, inverse = np.empty((columns, columns)), np.empty((columns, columns))
    absent = np.empty(columns, np.int64)
    centred = np.empty(columns)
    cross_term = np.empty(columns)
    whitened = np.empty(columns)
    used = 0
    for row in range(rows):
        count = 0
        for column in range(columns):
            missing = np.isnan(matrix[row, column])
            absent[count], centred[column] = column, 0.0 if missing else matrix[row, column] - mean[column]
            count += missing
        _invert_factor(precision, absent, count, factor, inverse)
        for i in range(count):
            total = 0.0
            for column in range(columns):
                total += precision[absent[i], column] * centred[column]
            cross_term[i], total = total, noise[used + i]
            for j in range(i + 1):
                total -= inverse[i, j] * cross_term[j]
            whitened[i] = total
        used += count
        for i in range(count):
            total = mean[absent[i]]
            for k in range(i, count):
                total += inverse[k, i] * whitened[k]
            completed[row, absent[i]] = total
            for j in range(i + 1):
                total = 0.0
                for k in range(i, count):
                    total += inverse[k, i] * inverse[k, j]
                covariance_sum[absent[i], absent[j]] += total
    for i in range(columns):
        for j in range(i):
            covariance_sum[j, i] = covariance_sum[i, j]
    return completed, covariance_sum
