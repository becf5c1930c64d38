"""Networks that predict the blend's error from the features, in units of how large that error is expected to be."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gapweave.core.panel import Floats, Indices, Mask
from gapweave.core.scaling import Scaler
from gapweave.core.sizes import fit_log_size, log_size
from gapweave.core.threads import in_threads
from gapweave.ensemble.blend import Blend
from gapweave.ensemble.features import UNFAMILIAR, Features
from gapweave.ensemble.network import Network, NetworkInputs, best_shrinkage
from gapweave.ensemble.settings import EnsembleSettings

_CELLS_TO_SCALE = 20_000
# Few enough to stay in the cache. A power of two would make the transposes many times slower.
_CELLS_AT_ONCE = 2500
FEWEST_CELLS_TO_TRAIN = 5000
_PRIOR_CELLS_OF_SIZE = 10
# Neighbouring cells err together, so only long stretches of time are really held out.
_STRETCHES = 20
_BLOCKS_TO_TEST = 16
# The networks share most of their training cells, so each further one counts as less than an independent one.
_INDEPENDENCE = 0.7
_NO_CORRECTION = np.array([[0], [0.5], [0.5]], np.float32)


@dataclass(frozen=True)
class Encoder:
    """Turns features into the inputs of a network.

    Attributes:
        names: The features that it reads, by kind. A saved encoder ignores any that an expert gains later.
        size_model: Coefficients that give the logarithm of the blend's expected error.
        usual_differences: The mean size of each candidate correction, in units of that error.
    """

    blend: Blend
    names: dict[str, tuple[str, ...]]
    size_model: Floats
    usual_differences: Floats
    scaler: Scaler

    @classmethod
    def fit(cls, blend: Blend, features: Features, truth: Floats) -> Self:
        estimate, differences, spreads, geometry = _described(blend, features)
        predictors = np.concatenate([spreads, geometry])
        # The prior is the typical error of this kind of gap.
        prior = np.eye(len(predictors))[0]
        size_model = fit_log_size(predictors, np.abs(truth - estimate), prior, _PRIOR_CELLS_OF_SIZE)
        size = np.exp(log_size(size_model, predictors))
        usual = (np.abs(differences / size).mean(axis=1) + 1e-9).astype(np.float32)
        encoder = cls(blend, features.names, size_model, usual, Scaler(np.zeros(1), np.ones(1)))
        inputs = encoder._unscaled(features)[0]
        return replace(encoder, scaler=Scaler(inputs.mean(axis=1), inputs.std(axis=1) + 1e-3))

    def encode(self, features: Features) -> tuple[NetworkInputs, Floats, Floats]:
        """Return the network's inputs, the blend's estimates and their expected errors."""
        inputs, candidates, estimate, size = self._unscaled(features)
        inputs = np.clip(self.scaler.apply(inputs.T), -6, 6).astype(np.float32, order="C")
        return NetworkInputs(inputs, np.ascontiguousarray(candidates.T), features.column), estimate, size

    def _unscaled(self, features: Features) -> tuple[Floats, Floats, Floats, Floats]:
        features = features.only(self.names)
        estimate, differences, spreads, geometry = _described(self.blend, features)
        logarithm = log_size(self.size_model, np.concatenate([spreads, geometry])).astype(np.float32)
        size = np.exp(logarithm)
        differences /= size
        differences /= self.usual_differences[:, None]
        squashed = differences / np.sqrt(1 + 0.5 * np.abs(differences))
        plain = np.array([*features.context.values(), logarithm, estimate], dtype=np.float32)
        candidates = np.concatenate([np.clip(differences, -8, 8), np.ones_like(differences[:1])])
        return np.concatenate([squashed, spreads - logarithm, plain]), candidates, estimate, size


def _described(blend: Blend, features: Features) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the blend, and as (feature, cell) arrays the differences from it, log spreads, and the gap's geometry."""
    estimate, typical = blend.estimate(features), blend.error(features).astype(np.float32)
    differences = np.array([*features.estimates.values(), *features.references.values(), *features.contrasts.values()])
    differences[: len(features.estimates) + len(features.references)] -= estimate.astype(np.float32)
    disagreement = np.abs(differences[: len(features.estimates)])
    weighted = blend.weights.mean(axis=0).astype(np.float32) @ disagreement + 0.1 * typical
    spreads = np.array([typical, disagreement.mean(axis=0), weighted, *features.spreads.values()], dtype=np.float32)
    names = [name for name in ("since", "until", "nearness", "partners seen") if name in features.context]
    geometry = np.array([*(features.context[name] for name in names), np.ones_like(typical)], dtype=np.float32)
    return estimate, differences, np.log(spreads + 0.01 * typical), geometry


@dataclass(frozen=True)
class Corrector:
    """Networks that were each trained without different stretches of time.

    With too few validation cells there are none. The blend then stands, with its expected error as the spreads.

    Attributes:
        shrinkage: The share of their correction that is applied.
    """

    encoder: Encoder
    networks: tuple[Network, ...]
    shrinkage: float

    @classmethod
    def fit(
        cls,
        blend: Blend,
        features: Features,
        truth: Floats,
        importance: Floats,
        columns: int,
        settings: EnsembleSettings,
        skill: float,
        rng: np.random.Generator,
    ) -> tuple[Self, Indices, Floats]:
        """Return the corrector, the held-out cells, and the prediction of each by the network that never saw it."""
        some = slice(None, None, -(-len(truth) // _CELLS_TO_SCALE))
        encoder = Encoder.fit(blend, features[some], truth[some])
        if len(truth) < FEWEST_CELLS_TO_TRAIN:
            corrector = cls(encoder, (), 0.0)
            return corrector, np.arange(len(truth)), corrector.predict(features)
        inputs, estimate, size = _encode_all(encoder, features)
        target = ((truth - estimate) / size).astype(np.float32)
        weight = (size * importance) ** 0.75
        weight = np.minimum(weight / weight.mean(), 10).astype(np.float32)
        # Stretches hold equal numbers of cells. They count backwards, so that the latest is always held out.
        rank = len(truth) - np.cumsum(np.bincount(features.row))[features.row]
        many = len(truth) > settings.many_cells
        folds, held_out_folds = (10, (0, 5)) if many else (4, (0, 1, 2, 3))
        fold, each = rank * _STRETCHES // len(truth) % folds, settings.network if many else settings.small_network

        def train(job: tuple[Mask, np.random.Generator]) -> tuple[Network, Floats]:
            held_out, generator = job
            training = np.flatnonzero(~held_out)
            network = Network.fit(inputs, target, weight, training, columns, each, generator)
            network = network.in_double_precision() if settings.double_precision else network
            return network, network.predict(inputs[np.flatnonzero(held_out)])

        masks = [fold == number for number in held_out_folds]
        jobs = list(zip(masks, rng.spawn(len(masks)), strict=True))
        networks, corrections = zip(*in_threads("Learning", train, jobs), strict=True)
        held_out, correction = np.concatenate([np.flatnonzero(mask) for mask in masks]), np.hstack(corrections)
        shrinkage = best_shrinkage(correction[0], target[held_out], weight[held_out])
        gain = weight[held_out] * (np.abs(target[held_out]) - np.abs(target[held_out] - shrinkage * correction[0]))
        shrinkage *= skill * _significance(gain[np.argsort(features.row[held_out], kind="stable")])
        # By the Spearman-Brown formula, the mean of the networks is more reliable than each one.
        independent = len(networks) ** _INDEPENDENCE
        of_mean = independent * shrinkage / (1 + (independent - 1) * shrinkage)
        predicted = _corrected(features[held_out], estimate[held_out], size[held_out], correction, shrinkage)
        return cls(encoder, networks, of_mean), held_out, predicted

    def predict(self, features: Features) -> Floats:
        """(3, cell) the estimates, and their spreads below and above."""

        def predict_part(part: Features) -> Floats:
            inputs, estimate, size = self.encoder.encode(part)
            corrections = [network.predict(inputs) for network in self.networks] or [_NO_CORRECTION]
            return _corrected(part, estimate, size, np.mean(corrections, axis=0), self.shrinkage)

        # A stream's few cells do not wait for threads to start.
        if len(features) <= _CELLS_AT_ONCE:
            return predict_part(features)
        return np.hstack(in_threads("Correcting", predict_part, _parts(features)))


def _significance(gain: Floats) -> float:
    """Near 1 if a gain holds through the blocks of time, and near 0 if it may be luck. It is t² / (1 + t²)."""
    gains = np.array([block.mean() for block in np.array_split(gain, min(_BLOCKS_TO_TEST, len(gain)))])
    return float(gains.mean() ** 2 / (gains.mean() ** 2 + gains.var() / len(gains) + 1e-30))


def _corrected(features: Features, estimate: Floats, size: Floats, correction: Floats, shrinkage: float) -> Floats:
    correction = np.where(features.context.get(UNFAMILIAR, 0), _NO_CORRECTION, correction)
    return np.vstack([estimate + shrinkage * size * correction[0], size * correction[1:]])


def _encode_all(encoder: Encoder, features: Features) -> tuple[NetworkInputs, Floats, Floats]:
    parts, estimates, sizes = zip(*in_threads("Describing", encoder.encode, _parts(features)), strict=True)
    fields = zip(*((part.inputs, part.candidates, part.kind) for part in parts), strict=True)
    return NetworkInputs(*map(np.concatenate, fields)), np.concatenate(estimates), np.concatenate(sizes)


def _parts(features: Features) -> list[Features]:
    return [features[start : start + _CELLS_AT_ONCE] for start in range(0, len(features), _CELLS_AT_ONCE)]
