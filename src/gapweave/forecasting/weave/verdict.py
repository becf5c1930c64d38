"""From practice on past origins to the corrector of forecasts, and its errors where it was not trained."""

from dataclasses import replace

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


def fit_corrector(exercise: Exercise, warp: Warp, rng: np.random.Generator) -> tuple[Corrector, Indices, Floats]:
    """As ``Corrector.fit``, with the later origins counting more."""
    evidence, truth, _, progress = exercise
    slope, recency = warp.slope(evidence.experts["gaussian"], evidence.column), _WEIGHT_OF_THE_OLDEST ** (1 - progress)
    some = np.flatnonzero(rng.random(len(truth)) * len(truth) < _CELLS_TO_BLEND)
    blend = Blend.fit(evidence[some], truth[some], (slope * recency)[some])
    # The corrector holds out its first stretch. Counted backwards that is the latest, which is most like the future.
    backwards = replace(evidence, row=evidence.row.max() - evidence.row)
    corrector, unseen, assessed = Corrector.fit(
        blend, backwards, truth, slope * np.sqrt(recency), len(warp.unit), rng, _REGIMEN, _STRETCHES
    )
    if not corrector.networks:
        assessed[0] = _blended_unseen(evidence, truth, slope * recency)
        return corrector, unseen, assessed
    blended, actual = blend.estimate(evidence[unseen]), truth[unseen]
    belief = _belief(slope[unseen] * (np.abs(actual - blended) - np.abs(actual - assessed[0])))
    assessed[0] = blended + belief * (assessed[0] - blended)
    return replace(corrector, trust=belief * corrector.trust), unseen, assessed


def _belief(gain: Floats) -> float:
    """Near 1 if a gain holds through the blocks of cells, and near 0 if it may be luck, as it is on a random walk."""
    gains = np.array([block.mean() for block in np.array_split(gain, min(_BLOCKS, len(gain)))])
    return float(gains.mean() ** 2 / (gains.mean() ** 2 + gains.var() / len(gains) + 1e-30))


def _blended_unseen(evidence: Evidence, truth: Floats, importance: Floats) -> Floats:
    """Each cell by a blend fitted without its stretch of time. On few cells, the blend of all flatters itself."""
    estimates, order = np.empty(len(truth)), np.argsort(evidence.row, kind="stable")
    for fold in np.array_split(order, _FOLDS):
        rest = np.setdiff1d(order, fold)
        estimates[fold] = Blend.fit(evidence[rest], truth[rest], importance[rest]).estimate(evidence[fold])
    return estimates
