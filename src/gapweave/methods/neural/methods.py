"""The four neural methods, as settings. Each network is imported, and torch with it, only when it is trained."""

from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from gapweave.core.panel import Floats, Mask, Panel
from gapweave.core.practice import practice_gaps
from gapweave.core.scaling import Scaler
from gapweave.methods.neural.base import NeuralMethod
from gapweave.methods.neural.windows import Exercise
from gapweave.methods.rbf.method import MimRbfnn, RbfModel

if TYPE_CHECKING:
    from gapweave.methods.neural.network import Network

_VARIANTS = ("held-out", "published")
_HELD_OUT_SHARE = 0.2


@dataclass(frozen=True, kw_only=True)
class Brits(NeuralMethod):
    """A forward and a backward LSTM that estimate each cell from history and from the rest of its row."""

    def network(self, columns: int, window: int) -> "Network":
        from gapweave.methods.neural.recurrent import BritsNetwork

        return BritsNetwork(columns, self.hidden)


@dataclass(frozen=True, kw_only=True)
class MirnnCf(NeuralMethod):
    """A forward and a backward GRU that also read the continuous function of mim-rbfnn.

    Attributes:
        variant: "published" learns from the cells that it sees. "held-out" learns from cells that are hidden from
            the network and from the continuous function alike.
        rounds: How many sets of cells the held-out variant hides. Each costs one fit of the continuous function.
        rbf: The settings of the continuous function.
    """

    variant: str = "held-out"
    rounds: int = 6
    rbf: MimRbfnn = field(default_factory=MimRbfnn)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("variant", str, " or ".join(map(repr, _VARIANTS)), _VARIANTS.__contains__)
        self._require_whole("rounds")
        self._require("rbf", MimRbfnn, "a MimRbfnn object")

    def network(self, columns: int, window: int) -> "Network":
        from gapweave.methods.neural.recurrent import MirnnNetwork

        return MirnnNetwork(columns, self.hidden, held_out=self.variant == "held-out")

    def continuous(self, panel: Panel, rng: np.random.Generator) -> RbfModel:
        return self.rbf.fit(panel, rng)

    def exercises(self, panel: Panel, real_gaps: Mask, rng: np.random.Generator) -> list[Exercise]:
        if self.variant == "published":
            return super().exercises(panel, real_gaps, rng)
        return [Exercise.of(panel, practice_gaps(panel, rng, _HELD_OUT_SHARE, real_gaps)) for _ in range(self.rounds)]


@dataclass(frozen=True, kw_only=True)
class MRnn(NeuralMethod):
    """Small GRUs that interpolate within each column, then a regression across the columns."""

    hidden: int = 10
    learning_rate: float = 0.03
    max_updates: int | None = 1000

    def network(self, columns: int, window: int) -> "Network":
        from gapweave.methods.neural.mrnn import MrnnNetwork

        return MrnnNetwork(columns, self.hidden)

    def scaler(self, values: Floats) -> Scaler:
        lowest = np.nanmin(values, axis=0)
        return Scaler(lowest, np.nanmax(values, axis=0) - lowest)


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
        self._require_whole("layers", "heads", "feed_forward")
        self._require("hidden", object, f"a multiple of heads ({self.heads})", lambda size: size % self.heads == 0)
        self._require("dropout", Real, "a number from 0 to below 1", lambda share: 0 <= share < 1)

    def network(self, columns: int, window: int) -> "Network":
        from gapweave.methods.neural.saits import SaitsNetwork

        return SaitsNetwork(columns, self.hidden, window, self.layers, self.heads, self.feed_forward, self.dropout)
