"""Predicting the blend's error from the evidence, in units of how large that error is expected to be."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gapweave.core.panel import Floats, Indices, Mask
from gapweave.core.scaling import Scaler
from gapweave.core.sizes import fit_log_size, log_size
from gapweave.core.threads import in_threads
from gapweave.methods.weave.blend import Blend
from gapweave.methods.weave.evidence import UNFAMILIAR, Evidence
from gapweave.methods.weave.network import Cases, Network, Regimen, trusted_share

REGIMEN = Regimen(
    sizes=(96, 64),
    largest_batch=1024,
    most_cases=450_000,
    most_epochs=8,
    gate_rate=2e-3,
    weight_decay=0.42,
    hidden_rate=0.05,
)
_CELLS_TO_SCALE = 20_000
_CELLS_AT_ONCE = 16_384
_FEWEST_CELLS_TO_TRAIN = 5000
_SIZE_FIRMNESS = 10
_STRETCHES, _FOLDS = 20, 10
_HELD_OUT_FOLDS = (0, 5)
_NO_CORRECTION = np.array([[0], [0.5], [0.5]], np.float32)


@dataclass(frozen=True)
class Encoder:
    """Turns evidence into the network's cases.

    Attributes:
        features: The names of the evidence that it reads, so that a saved one outlives additions to the evidence.
        size_model: Coefficients that give the logarithm of the blend's expected error.
        usual_differences: The mean size of each candidate, in units of that error.
    """

    blend: Blend
    features: dict[str, tuple[str, ...]]
    size_model: Floats
    usual_differences: Floats
    scaler: Scaler

    @classmethod
    def fit(cls, blend: Blend, evidence: Evidence, truth: Floats) -> Self:
        estimate, differences, spreads, geometry = _describe(blend, evidence)
        features = np.concatenate([spreads, geometry])
        # The prior is the typical error of this kind of gap.
        size_model = fit_log_size(features, np.abs(truth - estimate), np.eye(len(features))[0], _SIZE_FIRMNESS)
        unscaled = np.ones(len(differences), np.float32), Scaler(np.zeros(1), np.ones(1))
        encoder = cls(blend, evidence.names, size_model, *unscaled)
        usual = np.abs(differences / encoder.encode(evidence)[2]).mean(axis=1) + 1e-9
        encoder = replace(encoder, usual_differences=usual)
        inputs = encoder._unscaled(evidence)[0]
        return replace(encoder, scaler=Scaler(inputs.mean(axis=1), inputs.std(axis=1) + 1e-3))

    def encode(self, evidence: Evidence) -> tuple[Cases, Floats, Floats]:
        """The cases, the blend's estimates and their expected errors."""
        inputs, candidates, estimate, size = self._unscaled(evidence)
        inputs = np.clip(self.scaler.apply(inputs.T), -6, 6).astype(np.float32, order="C")
        return Cases(inputs, np.ascontiguousarray(candidates.T), evidence.column), estimate, size

    def _unscaled(self, evidence: Evidence) -> tuple[Floats, Floats, Floats, Floats]:
        evidence = evidence.only(self.features)
        estimate, differences, spreads, geometry = _describe(self.blend, evidence)
        logarithm = log_size(self.size_model, np.concatenate([spreads, geometry])).astype(np.float32)
        size = np.exp(logarithm)
        differences /= size
        differences /= self.usual_differences[:, None]
        squashed = differences / np.sqrt(1 + 0.5 * np.abs(differences))
        plain = np.stack([*evidence.context.values(), logarithm, estimate], dtype=np.float32)
        candidates = np.concatenate([np.clip(differences, -8, 8), np.ones_like(differences[:1])])
        return np.concatenate([squashed, spreads - logarithm, plain]), candidates, estimate, size


def _describe(blend: Blend, evidence: Evidence) -> tuple[Floats, Floats, Floats, Floats]:
    """The estimate, and as (feature, cell) arrays: differences from it, log spreads, and the gap's geometry."""
    estimate, typical = blend.estimate(evidence), blend.error(evidence).astype(np.float32)
    differences = np.stack([*evidence.experts.values(), *evidence.hints.values(), *evidence.contrasts.values()])
    differences[: len(evidence.experts) + len(evidence.hints)] -= estimate.astype(np.float32)
    dissent = np.abs(differences[: len(evidence.experts)])
    trusted_dissent = blend.weights.mean(axis=0).astype(np.float32) @ dissent + 0.1 * typical
    spreads = np.stack([typical, dissent.mean(axis=0), trusted_dissent, *evidence.spreads.values()], dtype=np.float32)
    geometry = [
        evidence.context[name] for name in ("since", "until", "nearness", "partners seen") if name in evidence.context
    ]
    return (
        estimate,
        differences,
        np.log(spreads + 0.01 * typical),
        np.stack([*geometry, np.ones_like(typical)], dtype=np.float32),
    )


@dataclass(frozen=True)
class Corrector:
    """Networks, each trained without different stretches of time, and how far those stretches bore them out.

    With too little practice there are none, and the blend stands, with the encoder's expected error as its spreads.
    """

    encoder: Encoder
    networks: tuple[Network, ...]
    trust: float

    @classmethod
    def fit(
        cls,
        blend: Blend,
        evidence: Evidence,
        truth: Floats,
        importance: Floats,
        columns: int,
        rng: np.random.Generator,
        regimen: Regimen = REGIMEN,
        stretches: int = _STRETCHES,
    ) -> tuple[Self, Indices, Floats]:
        """The corrector; the held-out cells; and its assessment of them, each by the network that never saw it."""
        some = slice(None, None, -(-len(truth) // _CELLS_TO_SCALE))
        encoder = Encoder.fit(blend, evidence[some], truth[some])
        if len(truth) < _FEWEST_CELLS_TO_TRAIN:
            corrector = cls(encoder, (), 0.0)
            return corrector, np.arange(len(truth)), corrector.assess(evidence)
        cases, estimate, size = _encode_all(encoder, evidence)
        target = ((truth - estimate) / size).astype(np.float32)
        weight = (size * importance) ** 0.75
        weight = np.minimum(weight / weight.mean(), 10).astype(np.float32)
        # Stretches hold equal numbers of cells, so that none is empty wherever the observations lie.
        rank = np.cumsum(np.bincount(evidence.row))[evidence.row]
        fold = rank * stretches // (len(truth) + 1) % _FOLDS

        def train(job: tuple[Mask, np.random.Generator]) -> tuple[Network, Floats]:
            held_out, generator = job
            training = np.flatnonzero(~held_out)
            network = Network.fit(cases, target, weight, training, columns, regimen, generator)
            return network, network.predict(cases[np.flatnonzero(held_out)])

        masks = [fold == number for number in _HELD_OUT_FOLDS]
        networks, corrections = zip(
            *in_threads("Learning", train, list(zip(masks, rng.spawn(len(masks)), strict=True))), strict=True
        )
        unseen, correction = np.concatenate([np.flatnonzero(mask) for mask in masks]), np.hstack(corrections)
        trust = trusted_share(correction[0], target[unseen], weight[unseen])
        # The mean of the networks is less noisy than each one, and so bears more trust.
        corrector = cls(encoder, networks, 1.6 * trust / (1 + 0.6 * trust))
        return corrector, unseen, _corrected(evidence[unseen], estimate[unseen], size[unseen], correction, trust)

    def assess(self, evidence: Evidence) -> Floats:
        """(3, cell) the estimates, and their spreads below and above."""
        parts = []
        for part in _parts(evidence):
            cases, estimate, size = self.encoder.encode(part)
            corrections = [network.predict(cases) for network in self.networks] or [_NO_CORRECTION]
            parts.append(_corrected(part, estimate, size, np.mean(corrections, axis=0), self.trust))
        return np.hstack(parts)


def _corrected(evidence: Evidence, estimate: Floats, size: Floats, correction: Floats, trust: float) -> Floats:
    correction = np.where(evidence.context.get(UNFAMILIAR, 0), _NO_CORRECTION, correction)
    return np.vstack([estimate + trust * size * correction[0], size * correction[1:]])


def _encode_all(encoder: Encoder, evidence: Evidence) -> tuple[Cases, Floats, Floats]:
    cases, estimates, sizes = zip(*in_threads("Describing", encoder.encode, _parts(evidence)), strict=True)
    fields = zip(*((part.inputs, part.candidates, part.kind) for part in cases), strict=True)
    return Cases(*map(np.concatenate, fields)), np.concatenate(estimates), np.concatenate(sizes)


def _parts(evidence: Evidence) -> list[Evidence]:
    return [evidence[start : start + _CELLS_AT_ONCE] for start in range(0, len(evidence.row), _CELLS_AT_ONCE)]
