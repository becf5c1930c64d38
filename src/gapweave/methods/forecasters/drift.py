"""Widen forecast intervals, since real forecast errors exceed those on held-out parts of the past."""

from dataclasses import replace

from gapweave.core.calibration import PredictiveDistribution
from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.wandering import wandering, widening

_LEADS_TO_SHOW_A_SKEW = 30


def with_drift(distribution: PredictiveDistribution, past: Panel, lead: Indices) -> PredictiveDistribution:
    """Widen a predictive distribution for the real future, given the lead of each of its cells.

    A random walk has shown only a part of its range, so its spreads are widened. The skewness of its validation errors
    is mostly chance, so the distribution is also shrunk towards a symmetric one.
    """
    calibration, hindsight_a_step = distribution.calibration, wandering(past) / past.rows
    hindsight, side_factors = (
        hindsight_a_step[distribution.column] * lead,
        calibration.side_factors[:, distribution.column],
    )
    spread = (
        _symmetrised(distribution.spread * side_factors, (distribution.spread * side_factors)[::-1], hindsight)
        / side_factors
    )
    spread *= widening(hindsight)
    usual_hindsight = hindsight_a_step[:, None, None] * lead.mean()
    quantiles = _symmetrised(calibration.quantiles, -calibration.quantiles[..., ::-1], usual_hindsight)
    return replace(distribution, calibration=replace(calibration, quantiles=quantiles), spread=spread)


def _symmetrised(values: Floats, mirrored: Floats, hindsight: Floats) -> Floats:
    return (values + mirrored) / 2 + (values - mirrored) / 2 / (1 + _LEADS_TO_SHOW_A_SKEW * hindsight)
