"""The settings of the four neural methods. Each network is imported, and torch with it, only when it is trained."""

import math
from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from gapweave.core.panel import Mask, Panel
from gapweave.core.practice import practice_gaps
from gapweave.core.scaling import Scaler
from gapweave.core.settings import require, require_between, require_whole
from gapweave.methods.neural.base import NeuralMethod
from gapweave.methods.neural.windows import Examples
from gapweave.methods.rbf.method import MimRbfnn, RbfModel

if TYPE_CHECKING:
    from gapweave.methods.neural.network import ImputationNetwork

_VARIANTS = ("held-out", "published")
_HELD_OUT_SHARE = 0.2
_ENOUGH_HELD_OUT_CELLS = 120_000
_MRNN_MASKS = 4


@dataclass(frozen=True, kw_only=True)
class Brits(NeuralMethod):
    """A forward and a backward LSTM that estimate each cell from history and from the rest of its row.

    This is BRITS (Cao et al., 2018), without its classification head. It needs the extra ``neural``.

    Parameters
    ----------
    window : int, default 36
        The number of rows that the network reads at once. It is shortened to the longest group.
    hidden : int, default 64
        The size of the hidden state.
    epochs : int, default 300
        The maximum number of passes over the data.
    max_updates : int or None, default 1500
        The maximum number of weight updates, whatever the size of the data. None sets no limit.
    patience : int or None, default 10
        Training stops after this many checks, 50 updates apart, find no lower error on the validation cells. With None,
        no cells are set aside and training runs to its end.
    batch : int, default 32
        The number of windows in one update.
    learning_rate : float, default 0.005
        Adam's learning rate, or its peak if it is annealed.
    anneal : bool, default True
        Whether to raise the learning rate over the first 3% of the updates and then lower it linearly to zero.
    device : str, default "cpu"
        The PyTorch device to train on, such as "cuda". Fills always run on the CPU.
    """

    def network(self, panel: Panel, window: int) -> "ImputationNetwork":
        from gapweave.methods.neural.brits import BritsNetwork

        return BritsNetwork(panel.columns, self.hidden)


@dataclass(frozen=True, kw_only=True)
class MirnnCf(NeuralMethod):
    """A forward and a backward GRU that also read the continuous function of mim-rbfnn.

    The RBF paper's MIRNN-CF is ``MirnnCf(variant="published", rbf=MimRbfnn.reference())``. The default is our own
    variant of it. Both need the extra ``neural``.

    Parameters
    ----------
    variant : {"held-out", "published"}, default "held-out"
        The published network is trained to reconstruct the cells that it is given. The held-out one is also trained on
        cells that are hidden from both the network and the continuous function.
    rounds : int, default 4
        The maximum number of sets of cells that the held-out variant hides. Each costs one fit of the function.
    rbf : MimRbfnn, default MimRbfnn()
        The settings of the continuous function.
    window, hidden, epochs, max_updates, patience, batch, learning_rate, anneal, device
        These control the training, with the same meanings and defaults as in ``Brits``.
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

    def continuous(self, panel: Panel, scaler: Scaler, rng: np.random.Generator) -> RbfModel:
        if self.rbf.standardise:
            return self.rbf.fit(panel, rng)
        # These settings ask for a fit to the raw values, so the network's standardisation is undone for it.
        to_raw = Scaler(scaler.apply(np.zeros(panel.columns)), 1 / scaler.scale)
        return self.rbf.fit_with(panel, to_raw, int(rng.integers(2**32)))

    def training_sets(self, panel: Panel, real_gaps: Mask, rng: np.random.Generator) -> list[Examples]:
        if self.variant == "published":
            return super().training_sets(panel, real_gaps, rng)
        rounds = min(self.rounds, math.ceil(_ENOUGH_HELD_OUT_CELLS / (_HELD_OUT_SHARE * panel.observed.sum())))
        return [Examples.of(panel, practice_gaps(panel, rng, _HELD_OUT_SHARE, real_gaps)) for _ in range(rounds)]


@dataclass(frozen=True, kw_only=True)
class MRnn(NeuralMethod):
    """Small GRUs that interpolate within each column, then a regression across the columns.

    This is M-RNN (Yoon, Zame and van der Schaar, 2018). It needs the extra ``neural``.

    Parameters
    ----------
    held_out : float, default 0.2
        The fraction of the observed cells that is hidden from the inputs during training, in gaps shaped like the real
        ones. The authors hide none, so their network is never scored on a cell inside a gap.
    hidden : int, default 10
        The size of each GRU's hidden state.
    learning_rate : float, default 0.02
        Adam's learning rate, or its peak if it is annealed.
    max_updates : int or None, default 1000
        The maximum number of weight updates. None sets no limit.
    window, epochs, patience, batch, anneal, device
        These control the training, with the same meanings and defaults as in ``Brits``.
    """

    hidden: int = 10
    learning_rate: float = 0.02
    max_updates: int | None = 1000
    held_out: float = _HELD_OUT_SHARE

    def __post_init__(self) -> None:
        super().__post_init__()
        require_between(self, "held_out", 0, 0.5)

    def training_sets(self, panel: Panel, real_gaps: Mask, rng: np.random.Generator) -> list[Examples]:
        if not self.held_out:
            return super().training_sets(panel, real_gaps, rng)
        masks = [practice_gaps(panel, rng, self.held_out, real_gaps) for _ in range(_MRNN_MASKS)]
        return [Examples(panel.hiding(mask), targets=panel.values) for mask in masks]

    def network(self, panel: Panel, window: int) -> "ImputationNetwork":
        from gapweave.methods.neural.mrnn import MrnnNetwork

        lowest, highest = np.nanmin(panel.values, axis=0), np.nanmax(panel.values, axis=0)
        return MrnnNetwork(panel.columns, self.hidden, lowest, highest - lowest)


@dataclass(frozen=True, kw_only=True)
class Saits(NeuralMethod):
    """Two blocks of self-attention over a window, trained by hiding some of its cells.

    This is SAITS (Du, Côté and Liu, 2023). It needs the extra ``neural``, and rows at regular times.

    Parameters
    ----------
    hidden : int, default 64
        The width of the model. It must be a multiple of ``heads``.
    layers : int, default 2
        The number of encoder layers in each block.
    heads : int, default 4
        The number of attention heads in each layer.
    feed_forward : int, default 128
        The width of each layer's feed-forward part.
    dropout : float, default 0
        The fraction of each layer's output that is dropped in training.
    window, epochs, max_updates, patience, batch, learning_rate, anneal, device
        These control the training, with the same meanings and defaults as in ``Brits``.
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
