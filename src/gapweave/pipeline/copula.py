"""A Gaussian copula for draws, which gives their errors the correlation over time and between columns."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import repeat

import numpy as np
import scipy

from gapweave.core import interpolation
from gapweave.core.calendar import UNDATED
from gapweave.core.calibration import Calibration
from gapweave.core.geometry import Neighbours
from gapweave.core.intermittent import intermittent_columns
from gapweave.core.panel import Floats, Indices, Mask, Panel

# Each cell's variance is estimated from this many draws at a time.
_BATCH = 16
# Examples are counted cautiously, and practice hides only a part of the readings.
_READINGS_PER_EXAMPLE = 4
# Gaps that recur at one time of day all err the same way, which practice gaps at random times cannot show.
_COMMON_SHARE = 0.3
# Of the variance of a lone rain gauge's scores, if every wet row were followed by another.
_SHARE_OF_A_GAP = 0.25


def normal_scores(
    panel: Panel, fills: Floats, cells: Mask, calibration: Calibration, rng: np.random.Generator
) -> Iterator[Floats]:
    """Yield endless draws of one standard normal score for each of these missing cells.

    Each column's fills may all be too high or too low, by as much as its examples in practice leave open. A
    method without spreads of its own, such as a straight line, also errs by a random multiple of what its ``fills``
    lack of the Gaussian model's, such as a daily cycle.
    """
    # Imported only here, so that a simple method does not wait for SciPy's linear algebra to load.
    from gapweave.methods.gaussian import Gaussian, GaussianModel

    if not panel.regular:
        panel = replace(panel, times=np.arange(panel.rows, dtype=float), calendar=UNDATED)
    # A fitted model may be given a table in which a column has no reading.
    model = Gaussian().fit(panel, rng) if panel.observed.any(axis=0).all() else None
    column = np.nonzero(cells)[1]
    level_variance = 1 / (_READINGS_PER_EXAMPLE * (calibration.examples[column] + 2))
    gap = np.unique(Neighbours.of(panel).before[cells] * panel.columns + column, return_inverse=True)[1]
    gap_variance = _gap_variances(panel, calibration)[column]
    omissions: Iterator[Floats | float] = repeat(0.0)
    if isinstance(model, GaussianModel) and calibration.scatter:
        lacking = np.subtract(*map(model.layout.transform.forward, (model.fill(panel), fills)))
        omissions = _random_multiples(np.nan_to_num(lacking[cells]), panel, column, gap, rng)
    while True:
        noise = rng.standard_normal((_BATCH, *panel.values.shape), dtype=np.float32)
        paths = model.surprises(panel, noise) if isinstance(model, GaussianModel) else _random_walks(panel, noise)
        for score in _standardised(paths[:, cells] + next(omissions)):
            if gap_variance.any():
                score = _mixed(score, rng.standard_normal(gap.max() + 1)[gap], gap_variance)
            yield _mixed(score, rng.standard_normal(panel.columns)[column], level_variance)


def recombined(scores: Floats, rng: np.random.Generator) -> Iterator[Floats]:
    """Yield endless standard normal scores with the sample correlations of these (draw, cell) ones, at little cost.

    The weights have unit length. A random length would make all cells extreme at once, and so widen a total of rain.
    """
    unit, freedom = 1 / np.linalg.norm(scores, axis=0), len(scores) - 1
    while True:
        weights = rng.standard_normal(len(scores), dtype=np.float32)
        cosines = (weights / np.linalg.norm(weights) @ scores * unit).astype(float)
        # A pair of opposite draws keeps their mean where it belongs.
        yield (drawn := _normal_from_t(cosines * np.sqrt(freedom / (1 - cosines**2)), freedom))
        yield -drawn


def _gap_variances(panel: Panel, calibration: Calibration) -> Floats:
    """Return for each column the share of a score's variance that all the cells of a gap have in common.

    The zeros of an intermittent column hide how long its wet and dry spells last, so the Gaussian model draws too few
    gaps that are wholly dry or very wet. That matters only where no neighbouring gauge shows which it was.
    """
    shares = np.zeros(panel.columns)
    with_neighbours = [each.column for each in calibration.corrections if each.regression]
    for column in np.setdiff1d(intermittent_columns(panel), with_neighbours).astype(int):
        is_wet = np.sign(panel.values[:, column])
        following = is_wet[1:][(is_wet[:-1] > 0) & ~np.isnan(is_wet[1:])]
        usual = np.nanmean(is_wet)
        shares[column] = _SHARE_OF_A_GAP * max((following.sum() / max(len(following), 1) - usual) / (1 - usual), 0)
    return shares


def _random_multiples(
    lacking: Floats, panel: Panel, column: Indices, gap: Indices, rng: np.random.Generator
) -> Iterator[Floats]:
    """Yield (draw, cell) batches of ``lacking`` times a standard normal for each gap, in part its column's."""
    # The Gaussian model's fills of rain are medians, so any method differs from them one way without being wrong.
    share = np.where(np.isin(column, intermittent_columns(panel)), 0, _COMMON_SHARE)
    while True:
        own, common = (rng.standard_normal((_BATCH, each.max(initial=0) + 1))[:, each] for each in (gap, column))
        yield lacking * _mixed(own, common, share)


def _mixed(own: Floats, common: Floats, share: Floats) -> Floats:
    """Combine two standard normals into one, of whose variance the ``common`` one has this share."""
    return own * np.sqrt(1 - share) + common * np.sqrt(share)


def _random_walks(panel: Panel, noise: Floats) -> Floats:
    """Return Brownian bridges between the readings. They serve where there is too little data for a model."""
    walks = np.cumsum(noise, axis=1)
    return np.stack([walk - interpolation.linear(panel.with_values(walk).hiding(~panel.observed)) for walk in walks])


def _standardised(draws: Floats) -> Floats:
    """Make (draw, cell) normals of unknown variance standard. Each divided by the others' RMS is Student's t."""
    squares = draws.astype(float) ** 2
    others = (squares.sum(axis=0) - squares) / (len(draws) - 1)
    return _normal_from_t(draws / np.sqrt(others + 1e-300), len(draws) - 1)


def _normal_from_t(values: Floats, degrees_of_freedom: int) -> Floats:
    scores = np.linspace(-5, 5, 201)
    return np.interp(values, scipy.special.stdtrit(degrees_of_freedom, scipy.special.ndtr(scores)), scores)
