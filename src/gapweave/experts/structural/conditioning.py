"""Gaussian likelihoods and conditional distributions of windows, for many sets of variances at once.

Values are (window, form, place) arrays, where a form is the readings or their logarithms. The level has a flat
prior, so the likelihood is that of the contrasts between the readings: the restricted likelihood.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import lapack

from gapweave.core.panel import Floats

# So many covariance matrices stay in the processor's cache.
_SETS_AT_ONCE = 8


@dataclass(frozen=True)
class LikelihoodTerms:
    """The two terms of a Gaussian likelihood.

    Attributes:
        log_determinant: (set, window) of the covariance of the contrasts between the readings.
        squares: (set, window, form) the sum of the squares of those contrasts, once whitened.
    """

    log_determinant: Floats
    squares: Floats


@dataclass(frozen=True)
class Conditional(LikelihoodTerms):
    """The distribution of the gaps given the readings.

    Attributes:
        mean: (set, window, form, gap).
        variance: (set, window, gap) at an overall scale of 1.
    """

    mean: Floats
    variance: Floats


def complete_terms(covariances: Floats, sets: Floats, values: Floats) -> LikelihoodTerms:
    """Evaluate windows that have no gaps. That needs no inverse, and so takes a third of the time of ``Precisions``."""
    contrasts = (values[..., 1:] - values[..., :1]).reshape(-1, covariances.shape[1]).T
    diagonals, whitened = np.empty((len(sets), len(contrasts))), np.empty((len(sets), *contrasts.shape))
    for number, factor in enumerate(_cholesky_factors(covariances, sets)):
        diagonals[number], whitened[number] = factor.diagonal(), lapack.dtrtrs(factor, contrasts, lower=True)[0]
    squares = np.square(whitened).sum(axis=1).reshape(len(sets), *values.shape[:-1])
    return LikelihoodTerms(2 * np.log(diagonals).sum(axis=1, keepdims=True), squares)


@dataclass(frozen=True)
class Precisions:
    """The precision matrices of all the places of a window, which every window with the same times can use.

    Attributes:
        matrices: (set, place, place). Each row sums to 0, because the level is free.
        log_determinant: (set,) of the covariance of the contrasts.
    """

    matrices: Floats
    log_determinant: Floats

    @classmethod
    def of(cls, covariances: Floats, sets: Floats) -> Self:
        """Invert each set's weighted sum of the components' contrast covariances."""
        places = covariances.shape[1] + 1
        matrices, diagonals = np.empty((len(sets), places, places)), np.empty((len(sets), places - 1))
        whitener = np.empty((places - 1, places), order="F")
        for number, factor in enumerate(_cholesky_factors(covariances, sets)):
            diagonals[number] = factor.diagonal()
            whitener[:, 1:] = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
            whitener[:, 0] = -whitener[:, 1:].sum(axis=1)
            np.matmul(whitener.T, whitener, out=matrices[number])
        return cls(matrices, 2 * np.log(diagonals).sum(axis=1))

    def given(self, values: Floats) -> Conditional:
        """Condition on windows that have equally many gaps. Only the gaps' block of each matrix is inverted."""
        sets, places = self.matrices.shape[:2]
        gaps, known = np.nonzero(np.isnan(values[:, 0]))[1].reshape(len(values), -1), np.nan_to_num(values)
        products = (known.reshape(-1, places) @ self.matrices).reshape(sets, *values.shape)
        pull = np.take_along_axis(products, gaps[None, :, None], axis=-1)
        block = self.matrices.reshape(sets, -1).take(gaps[:, :, None] * places + gaps[:, None], axis=1)
        covariance = np.linalg.inv(block)
        mean = -pull @ covariance
        return Conditional(
            self.log_determinant[:, None] + np.linalg.slogdet(block)[1],
            np.einsum("swfp,wfp->swf", products, known) + (pull * mean).sum(axis=-1),
            mean,
            np.maximum(covariance.diagonal(axis1=2, axis2=3), 0),
        )


def _cholesky_factors(covariances: Floats, sets: Floats) -> Iterator[Floats]:
    components, size = covariances.shape[:2]
    for start in range(0, len(sets), _SETS_AT_ONCE):
        sums = sets[start : start + _SETS_AT_ONCE] @ covariances.reshape(components, -1)
        for matrix in sums.reshape(-1, size, size):
            factor, status = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
            if status:
                raise np.linalg.LinAlgError(f"dpotrf failed with status {status}")
            yield factor
