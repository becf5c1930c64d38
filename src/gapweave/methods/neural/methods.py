"""The four neural methods, as settings. Each network is imported, and torch with it, only when it is trained."""

import math
from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from gapweave.core.panel import Mask, Panel
from gapweave.core.practice import practice_gaps
from gapweave.core.settings import require, require_whole
from gapweave.methods.neural.base import NeuralMethod
from gapweave.methods.neural.windows import Exercise
from gapweave.methods.rbf.method import MimRbfnn, RbfModel

if TYPE_CHECKING:
    from gapweave.methods.neural.network import ImputationNetwork

_VARIANTS = ("held-out", "published")
_HELD_OUT_SHARE = 0.2
_ENOUGH_HELD_OUT_CELLS = 120_000


@dataclass(frozen=True, kw_only=True)
class Brits(NeuralMethod):
    """A forward and a backward LSTM that estimate each cell from history and from the rest of its row."""

    def network(self, panel: Panel, window: int) -> "ImputationNetwork":
        from gapweave.methods.neural.brits import BritsNetwork

        return BritsNetwork(panel.columns, self.hidden)


@dataclass(frozen=True, kw_only=True)
class MirnnCf(NeuralMethod):
    """A forward and a backward GRU that also read the continuous function of mim-rbfnn.

    Attributes:
        variant: "published" learns from the cells that it sees. "held-out" also learns from cells hidden from
            the network and from the continuous function alike.
        rounds: The most sets of cells that the held-out variant hides. Each costs one fit of the continuous function.
        rbf: The settings of the continuous function.
    """

    variant: str = "held-out"
    rounds: int = 4
    rbf: MimRbfnn = field(default_factory=MimRbfnn)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, "variant", str, " or ".join(map(repr, _VARIANTS)), _VARIANTS.__contains__)
        require_whole(self, "rounds")
        require(self, "rbf", MimRbfnn, "a MimRbfnn object")

    def network(self, panel: Panel, window: int) -> "ImputationNetwork":
        from gapweave.methods.neural.mirnn import HeldOutMirnn, PublishedMirnn

        return (PublishedMirnn if self.variant == "published" else HeldOutMirnn)(panel.columns, self.hidden)

    def continuous(self, panel: Panel, rng: np.random.Generator) -> RbfModel:
        return self.rbf.fit(panel, rng)

    def exercises(self, panel: Panel, real_gaps: Mask, rng: np.random.Generator) -> list[Exercise]:
        if self.variant == "published":
            return super().exercises(panel, real_gaps, rng)
        rounds = min(self.rounds, math.ceil(_ENOUGH_HELD_OUT_CELLS / (_HELD_OUT_SHARE * panel.observed.sum())))
        return [Exercise.of(panel, practice_gaps(panel, rng, _HELD_OUT_SHARE, real_gaps)) for _ in range(rounds)]


@dataclass(frozen=True, kw_only=True)
class MRnn(NeuralMethod):
    """Small GRUs that interpolate within each column, then a regression across the columns."""

    hidden: int = 10
    learning_rate: float = 0.02
    max_updates: int | None = 1000

    def network(self, panel: Panel, window: int) -> "ImputationNetwork":
        from gapweave.methods.neural.mrnn import MrnnNetwork

        lowest, highest = np.nanmin(panel.values, axis=0), np.nanmax(panel.values, axis=0)
        return MrnnNetwork(panel.columns, self.hidden, lowest, highest - lowest)


@dataclass(frozen=True, kw_only=True)
class Saits(NeuralMethod):
    """Two blocks of self-attention over a window, trained by hiding some of its cells.

    Attributes:
        hidden: The width of the model, which the heads share equally.
        layers: The encoder layers in each block.
        heads: The attention heads in each layer.
        feed_forward: The width of each layer's feed-forward part.
        dropout: The share of each layer's output that is dropped in training.
    """

    takes_irregular_time: ClassVar[bool] = False

    layers: int = 2
    heads: int = 4
    feed_forward: int = 128
    dropout: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole(self, "layers", "heads", "feed_forward")
        require(self, "hidden", object, f"a multiple of heads ({self.heads})", lambda size: size % self.heads == 0)
        require(self, "dropout", Real, "a number from 0 to below 1", lambda share: 0 <= share < 1)

    def network(self, panel: Panel, window: int) -> "ImputationNetwork":
        from gapweave.methods.neural.saits import SaitsNetwork

        return SaitsNetwork(
            panel.columns, self.hidden, window, self.layers, self.heads, self.feed_forward, self.dropout
        )
