"""SAITS: two blocks of self-attention in which no row attends to itself. Tensors are (step, window, channel)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gapweave.methods.neural.network import (
    Arrays,
    ImputationNetwork,
    Weights,
    linear_map,
    masked_mean,
    tensor,
    uniform,
    values_and_mask,
)
from gapweave.methods.neural.windows import WindowBatch

_HIDDEN_SHARE = 0.2


@dataclass(frozen=True)
class SaitsNetwork(ImputationNetwork):
    window: int
    layers: int
    heads: int
    feed_forward: int
    dropout: float

    def initial_weights(self, rng: np.random.Generator) -> Arrays:
        columns, hidden = self.columns, self.hidden
        weights = {
            **linear_map("first.embed", (2 * columns, hidden), rng),
            **linear_map("first.out", (hidden, columns), rng),
            **linear_map("second.embed", (2 * columns, hidden), rng),
            **linear_map("second.reduce", (hidden, columns), rng),
            **linear_map("second.out", (columns, columns), rng),
            **linear_map("share", (columns + self.window, columns), rng),
        }
        for layer in [*self._layer_names("first"), *self._layer_names("second")]:
            for part in ("query", "key", "value", "merge"):
                weights[f"{layer}.{part}"] = uniform((hidden, hidden), hidden, rng)
            weights |= linear_map(f"{layer}.expand", (hidden, self.feed_forward), rng)
            weights |= linear_map(f"{layer}.contract", (self.feed_forward, hidden), rng)
            for norm in (f"{layer}.attention_norm", f"{layer}.feed_norm"):
                weights |= {norm: np.ones(hidden), f"{norm}_bias": np.zeros(hidden)}
        return weights

    def estimates(
        self, weights: Weights, values: Tensor, mask: Tensor, rng: np.random.Generator | None = None
    ) -> list[Tensor]:
        """Return the estimates of both blocks, and their weighted mean. Dropout applies if ``rng`` is given."""
        position = tensor(position_code(self.window, self.hidden), weights)[:, None]
        embedded = _map(weights, "first.embed", torch.cat([values, mask], -1)) + position
        encoded, _ = self._encode(weights, "first", self.dropped(embedded, rng), rng)
        first = _map(weights, "first.out", encoded)

        embedded = _map(weights, "second.embed", torch.cat([torch.lerp(first, values, mask), mask], -1)) + position
        encoded, attention = self._encode(weights, "second", embedded, rng)
        second = _map(weights, "second.out", _map(weights, "second.reduce", encoded).relu())

        share = _map(weights, "share", torch.cat([mask, attention.mean(1).transpose(0, 1)], -1)).sigmoid()
        return [first, second, torch.lerp(second, first, share)]

    def estimate(self, weights: Weights, batch: WindowBatch) -> Tensor:
        return self.estimates(weights, *values_and_mask(batch.values, weights))[-1]

    def loss(self, weights: Weights, batch: WindowBatch, rng: np.random.Generator) -> Tensor:
        values, observed = values_and_mask(batch.values, weights)
        hidden = observed * tensor(rng.random(values.shape, dtype=np.float32) < _HIDDEN_SHARE, weights)
        shown = observed - hidden
        errors = (torch.stack(self.estimates(weights, values * shown, shown, rng)) - values).abs()
        return masked_mean(errors.mean(0), shown) + masked_mean(errors[-1], hidden)

    def attend(self, weights: Weights, layer: str, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return the attention layer's output, and its (window, head, step, step) attention weights."""
        # With steps first, each window's heads are a view, and need no copy.
        query, key, value = (
            (rows @ weights[f"{layer}.{part}"]).view(self.window, -1, self.hidden // self.heads).transpose(0, 1)
            for part in ("query", "key", "value")
        )
        not_itself = -1e9 * torch.eye(self.window, dtype=rows.dtype, device=rows.device)
        attention = torch.baddbmm(not_itself, query, key.mT, alpha=query.shape[-1] ** -0.5).softmax(-1)
        mixed = torch.bmm(attention, value).transpose(0, 1).reshape(rows.shape)
        return mixed @ weights[f"{layer}.merge"], attention.unflatten(0, (-1, self.heads))

    def _encode(
        self, weights: Weights, block: str, rows: Tensor, rng: np.random.Generator | None
    ) -> tuple[Tensor, Tensor]:
        for layer in self._layer_names(block):
            attended, attention = self.attend(weights, layer, _normalised(weights, f"{layer}.attention_norm", rows))
            rows = rows + self.dropped(attended, rng)
            expanded = _map(weights, f"{layer}.expand", _normalised(weights, f"{layer}.feed_norm", rows))
            rows = rows + self.dropped(_map(weights, f"{layer}.contract", expanded.relu()), rng)
        return rows, attention

    def dropped(self, rows: Tensor, rng: np.random.Generator | None) -> Tensor:
        if rng is None or not self.dropout:
            return rows
        # Each raw draw decides four cells, which is several times as fast as drawing floats.
        draws = rng.integers(2**64, size=rows.numel() // 4 + 1, dtype=np.uint64).view(np.uint16)[: rows.numel()]
        kept = (draws >= int(self.dropout * 2**16)).astype(np.float32)
        kept *= 1 / (1 - self.dropout)
        return rows * torch.from_numpy(kept).to(rows).view(rows.shape)

    def _layer_names(self, block: str) -> list[str]:
        return [f"{block}.{layer}" for layer in range(self.layers)]


def position_code(steps: int, channels: int) -> np.ndarray:
    channel = np.arange(channels)
    angle = np.arange(steps)[:, None] / 10000 ** (channel // 2 * 2 / channels)
    return np.where(channel % 2, np.cos(angle), np.sin(angle))


def _map(weights: Weights, name: str, rows: Tensor) -> Tensor:
    return functional.linear(rows, weights[name].T, weights[f"{name}_bias"].squeeze(0))


def _normalised(weights: Weights, name: str, rows: Tensor) -> Tensor:
    return functional.layer_norm(rows, rows.shape[-1:], weights[name], weights[f"{name}_bias"], eps=1e-6)
