"""How much harder the real future is than the held-out parts of the past."""

from dataclasses import replace

from gapweave.core.calibration import PredictiveDistribution
from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.wandering import wandering, widening

_LEADS_TO_SHOW_A_SKEW = 30


def with_drift(distribution: PredictiveDistribution, past: Panel, lead: Indices) -> PredictiveDistribution:
    """Widen a predictive distribution for the real future, given the lead of each of its cells.

    A series that wanders has shown only a part of its range, and the way it lately went says little of the next.
    """
    calibration, hindsight_a_step = distribution.calibration, wandering(past) / past.rows
    hindsight, lean = hindsight_a_step[distribution.column] * lead, calibration.lean[:, distribution.column]
    spread = _evened(distribution.spread * lean, (distribution.spread * lean)[::-1], hindsight) / lean
    spread *= widening(hindsight)
    usual_hindsight = hindsight_a_step[:, None, None] * lead.mean()
    quantiles = _evened(calibration.quantiles, -calibration.quantiles[..., ::-1], usual_hindsight)
    return replace(distribution, calibration=replace(calibration, quantiles=quantiles), spread=spread)


def _evened(values: Floats, mirrored: Floats, hindsight: Floats) -> Floats:
    return (values + mirrored) / 2 + (values - mirrored) / 2 / (1 + _LEADS_TO_SHOW_A_SKEW * hindsight)
