"""From practice on past origins to the corrector of forecasts, and its errors where it was not trained."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gapweave.core.panel import Floats, Indices
from gapweave.forecasting.weave.committee import Exercise
from gapweave.methods.gaussian.warp import Warp
from gapweave.methods.weave.blend import Blend
from gapweave.methods.weave.corrector import Corrector
from gapweave.methods.weave.evidence import Evidence
from gapweave.methods.weave.network import Regimen

_REGIMEN = Regimen((48, 32), largest_batch=512, most_cases=50_000, most_epochs=4, gate_rate=1.5e-3, weight_decay=0.5)
# Neighbouring origins share most of their future, so only long stretches are really held out.
_STRETCHES = 20
_CELLS_TO_BLEND = 12_000
_WEIGHT_OF_THE_OLDEST = 0.14
_BLOCKS, _FOLDS = 16, 3
# On a random walk, a blend beats the last value in practice by up to this much in log error, per unit of hindsight.
_GAIN_BY_HINDSIGHT = 3.0


class Verdict(NamedTuple):
    """
    Attributes:
        belief: From 0 to 1, how far the experts are believed rather than the last value.
        unseen: The cells that the corrector was not trained on.
        assessed: (3, cell) its estimates and spreads there.
    """

    corrector: Corrector
    belief: float
    unseen: Indices
    assessed: Floats


def verdict_on(exercise: Exercise, warp: Warp, hindsight: float, rng: np.random.Generator) -> Verdict:
    """Later origins count more. ``hindsight`` is the horizon's share of the rows, as far as the series wanders."""
    evidence, truth, _, progress = exercise
    slope, recency = warp.slope(evidence.experts["gaussian"], evidence.column), _WEIGHT_OF_THE_OLDEST ** (1 - progress)
    some = np.flatnonzero(rng.random(len(truth)) * len(truth) < _CELLS_TO_BLEND)
    blend = Blend.fit(evidence[some], truth[some], (slope * recency)[some])
    errors = [np.abs(truth - each) @ slope + 1e-9 for each in (evidence.experts["last"], blend.estimate(evidence))]
    gain = max(float(np.log(errors[0] / errors[1])), 1e-9)
    belief = 1 / (1 + (_GAIN_BY_HINDSIGHT * hindsight / gain) ** 4)
    blend = _towards_last(blend, belief)

    # The corrector holds out its first stretch. Counted backwards that is the latest, which is most like the future.
    backwards = replace(evidence, row=evidence.row.max() - evidence.row)
    corrector, unseen, assessed = Corrector.fit(
        blend, backwards, truth, slope * np.sqrt(recency), len(warp.unit), rng, _REGIMEN, _STRETCHES
    )
    if not corrector.networks:
        assessed[0] = _blended_unseen(evidence, truth, slope * recency, belief)
        return Verdict(corrector, belief, unseen, assessed)
    blended, actual = blend.estimate(evidence[unseen]), truth[unseen]
    trust = belief * _steadiness(slope[unseen] * (np.abs(actual - blended) - np.abs(actual - assessed[0])))
    assessed[0] = blended + trust * (assessed[0] - blended)
    return Verdict(replace(corrector, trust=trust * corrector.trust), belief, unseen, assessed)


def _towards_last(blend: Blend, belief: float) -> Blend:
    return replace(blend, weights=belief * blend.weights + (1 - belief) * (np.array(blend.experts) == "last"))


def _steadiness(gain: Floats) -> float:
    """Near 1 if a gain holds through the blocks of cells, and near 0 if it may be luck."""
    gains = np.array([block.mean() for block in np.array_split(gain, min(_BLOCKS, len(gain)))])
    return float(gains.mean() ** 2 / (gains.mean() ** 2 + gains.var() / len(gains) + 1e-30))


def _blended_unseen(evidence: Evidence, truth: Floats, importance: Floats, belief: float) -> Floats:
    """Each cell by a blend fitted without its stretch of time. On few cells, the blend of all flatters itself."""
    estimates, order = np.empty(len(truth)), np.argsort(evidence.row, kind="stable")
    for fold in np.array_split(order, _FOLDS):
        rest = np.setdiff1d(order, fold)
        blend = Blend.fit(evidence[rest], truth[rest], importance[rest])
        estimates[fold] = _towards_last(blend, belief).estimate(evidence[fold])
    return estimates
