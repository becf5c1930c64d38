"""Stacking: from the features of a cell to its median and spreads, by a blend and a learned correction of it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gapweave.core.blocks import LEAST_CONTEXT
from gapweave.core.panel import Floats, Indices, Mask
from gapweave.core.wandering import beyond_chance, wandering, widening
from gapweave.ensemble.blend import Blend
from gapweave.ensemble.corrector import FEWEST_CELLS_TO_TRAIN, Corrector
from gapweave.ensemble.features import Features
from gapweave.ensemble.limits import Limits
from gapweave.ensemble.settings import EnsembleSettings
from gapweave.ensemble.task import Cluster, EnsembleTask, Validation, in_table_order

_CELLS_OF_A_SMALL_OUTAGE = 20
_OUTAGES_FOR_HALF_THE_CORRECTION = 400
# On a random walk, a blend beats the last value in validation by up to this much in log error, per unit of hindsight.
_GAIN_BY_HINDSIGHT = 3.0
_BLEND_FOLDS = 3
_CARRYING_THE_LAST_READING = "linear", "cubic"


@dataclass(frozen=True)
class SingleEstimate:
    """Stands in for a stacker where one expert needs none.

    Attributes:
        estimate: The name of the estimate to pass on.
        below, above: The names of the spreads that hold the typical error on each side of it.
    """

    estimate: str
    below: str
    above: str

    def predict(self, features: Features) -> Floats:
        spreads = features.spreads[self.below] / 2, features.spreads[self.above] / 2
        return np.array([features.estimates[self.estimate], *spreads], dtype=float)


@dataclass(frozen=True)
class Stacker:
    """All values are in transformed units.

    Attributes:
        simple_rule: The name of the task's simplest estimate.
        skill: From 0 to 1, how much weight the experts have kept against that estimate.
        cells: How many cells it was trained on.
        width: The columns of a cluster.
        longest: The longest gap in validation, in rows.
        long_range, anchor: The names of the estimates that ``EnsembleSettings`` describes, if there are such.
        hindsight: Each column's look-ahead bias per row of lead. It widens intervals at the ends of long records.
        skill_at_ends: Each column's skill in the gaps that open or close a record, which are forecasts.
        steadiness: From 0 to 1, how surely each column keeps to its level, if no networks tell the columns apart.
    """

    corrector: Corrector
    limits: Limits
    simple_rule: str
    skill: float
    cells: int
    width: int
    longest: int
    long_range: str | None
    anchor: str | None
    hindsight: Floats | None = None
    skill_at_ends: Floats | None = None
    steadiness: Floats | None = None

    @classmethod
    def fit(
        cls, validation: Validation, clusters: list[Cluster], task: EnsembleTask, rng: np.random.Generator
    ) -> tuple[Self, Indices, Floats]:
        """Return the stacker, some cells that it was not trained on, and its predictions of those."""
        features, truth, settings = validation.features, validation.truth, task.settings
        transform, width, rule = clusters[0].transform, clusters[0].sample.columns, task.query.simple_rule
        # Errors count in each column's own units, whatever root was taken of it.
        slope = transform.importance(np.mean(list(features.estimates.values()), axis=0), features.column)

        def blend_of(cells: Indices | slice) -> Blend:
            own = features[cells], truth[cells], (slope * validation.weight)[cells]
            blend = Blend.fit(*own, width if settings.blends_by_row else 1)
            # With more cells, the networks learn how the columns differ.
            if settings.prior and len(transform.unit) > 1 and len(truth) < FEWEST_CELLS_TO_TRAIN:
                blend = blend.with_column_weights(*own, len(transform.unit))
            return _shrunk_to_prior(blend, len(truth), settings)

        blend = blend_of(slice(None))
        skill = _skill(features, truth, blend, rule, slope, validation.hindsight)
        importance = slope * np.sqrt(validation.weight)
        if settings.discounts_outages:
            importance /= (1 + _cells_out_together(features, width) / _CELLS_OF_A_SMALL_OUTAGE) ** (2 / 3)
        corrector, held_out, predicted = Corrector.fit(
            blend.shrunk_towards(rule, skill), features, truth, importance, len(transform.unit), settings, skill, rng
        )
        if not corrector.networks:
            # On few cells a blend overfits, so each is estimated by one that was fitted without its stretch of time.
            order = np.argsort(features.row, kind="stable")
            for fold in np.array_split(order, _BLEND_FOLDS):
                predicted[0, fold] = (
                    blend_of(np.setdiff1d(order, fold)).shrunk_towards(rule, skill).estimate(features[fold])
                )

        def present(*names: str | None) -> tuple[str, ...]:
            return tuple(name for name in names if name in features.estimates)

        limits = Limits.of(clusters, present(*settings.range_guides), validation)
        long_range, anchor = (next(iter(present(*names)), None) for names in (settings.long_range, [settings.anchor]))
        longest = 2 ** int(features.gap_class.max() // 2)
        stacker = cls(corrector, limits, rule, skill, len(truth), width, longest, long_range, anchor)
        if "closes_group" not in features.context:
            return stacker, held_out, stacker._restrained(predicted, features[held_out])
        wanders = in_table_order(clusters, [wandering(each.sample) for each in clusters])
        stacker = stacker if corrector.networks else replace(stacker, steadiness=1 - beyond_chance(wanders))
        hindsight = wanders / clusters[0].sample.rows
        if len(at_ends := np.flatnonzero(_is_open(features))):
            ends = features[at_ends]
            deepest = float(np.quantile(hindsight[ends.column] / ends.context["nearness"], 0.9))
            # Only in a column that wanders is the last reading a guide to the far end of a gap.
            lost = 1 - _skill(ends, truth[at_ends], blend, rule, slope[at_ends], deepest)
            stacker = replace(stacker, skill_at_ends=1 - lost * beyond_chance(wanders))
        predicted = stacker._restrained(predicted, features[held_out])
        is_long = clusters[0].sample.sizes.max() > LEAST_CONTEXT
        return replace(stacker, hindsight=hindsight if is_long else None), held_out, predicted

    @property
    def blend(self) -> Blend:
        return self.corrector.encoder.blend

    def predict(self, features: Features) -> Floats:
        """(3, cell) the medians, and their spreads below and above."""
        predicted, context = self._restrained(self.corrector.predict(features), features), features.context
        if self.hindsight is not None:
            # A gap that opens or closes a record is a forecast, and its copies within the record were easier.
            factor = widening(self.hindsight[features.column] / context["nearness"])
            predicted[1:] *= np.where(_is_open(features), factor, 1)
        return predicted

    def _restrained(self, predicted: Floats, features: Features) -> Floats:
        """Shrink the corrected estimates towards simpler ones in gaps of a kind that validation seldom held."""
        estimate, spreads = predicted[0], predicted[1:]
        # Validation can have held only a few examples of a large outage.
        examples = self.cells / _cells_out_together(features, self.width)
        damping = _row_is_out(features) / (1 + examples / _OUTAGES_FOR_HALF_THE_CORRECTION)
        estimate = estimate + damping * (self.blend.estimate(features) - estimate)
        if self.long_range and self.steadiness is not None:
            # Other columns may have earned the last reading a weight. A steady one soon returns to its level.
            carried = self.blend.weights_at(features) @ np.isin(self.blend.names, _CARRYING_THE_LAST_READING)
            share = _is_open(features) * self.steadiness[features.column] * (1 - features.context["nearness"]) * carried
            estimate += share * (features.estimates[self.long_range] - features.estimates[self.simple_rule])
        if self.long_range:
            validated = np.minimum(self.longest / 2.0 ** (features.gap_class // 2), 1)
            estimate += (1 - validated) * (features.estimates[self.long_range] - estimate)
        if self.skill_at_ends is not None:
            lost = _is_open(features) * (1 - self.skill_at_ends[features.column])
            estimate += lost * (features.estimates[self.simple_rule] - estimate)
        estimate = self.limits.applied(estimate, features, self.simple_rule)
        if self.anchor:
            estimate = _near_anchor(estimate, spreads, features.estimates[self.anchor], features.spreads[self.anchor])
        return np.vstack([estimate, spreads])


def _skill(features: Features, truth: Floats, blend: Blend, rule: str, importance: Floats, hindsight: float) -> float:
    """Near 1 if the blend beats the simple rule by more than hindsight alone would, and near 0 if not."""
    if not hindsight:
        return 1.0
    estimates = features.estimates[rule], blend.estimate(features)
    simple, blended = (np.abs(truth - each) @ importance + 1e-9 for each in estimates)
    gain = max(float(np.log(simple / blended)), 1e-9)
    return 1 / (1 + (_GAIN_BY_HINDSIGHT * hindsight / gain) ** 4)


def _shrunk_to_prior(blend: Blend, cells: int, settings: EnsembleSettings) -> Blend:
    """Shrink the weights towards the prior estimate, as far as the cells of validation are too few to tell them."""
    prior = next((name for name in settings.prior if name in blend.names), None)
    return blend.shrunk_towards(prior, cells**2 / (cells**2 + settings.prior_cells**2)) if prior else blend


def _near_anchor(estimate: Floats, spreads: Floats, anchor: Floats, anchor_error: Floats) -> Floats:
    """Keep the estimates within about the anchor's recent error of it, since the stacker cannot see the data change.

    They may go further where the stacker expects to do much better, or sees trouble of which those errors show no sign.
    """
    ratio = (spreads.sum(axis=0) + 1e-12) / anchor_error
    slack = anchor_error * np.maximum(1 / ratio, ratio**3 / 20)
    return np.clip(estimate, anchor - slack, anchor + slack)


def _is_open(features: Features) -> Mask:
    """Whether each cell's gap opens or closes its group."""
    return features.context["opens_group"] + features.context["closes_group"] > 0


def _row_is_out(features: Features) -> Floats | float:
    """Near 1 where the rest of the row is missing too, and near 0 where most of it is there or it has no more."""
    return (1 - features.context.get("row seen", 1.0)) ** 3


def _cells_out_together(features: Features, width: int) -> Floats:
    """About how many cells go missing, and err, together with each cell."""
    return 2.0 ** (features.gap_class // 2) * (1 + (width - 1) * _row_is_out(features))
