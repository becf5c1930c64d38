"""The rows of the tables: a method with its settings, and what the paper reports for it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from gapweave.methods.base import Method
from gapweave.methods.rbf.method import MimRbfnn
from gapweave.methods.rbf.settings import REFERENCE
from gapweave.methods.registry import FILLERS

_PAPER_CASES = ("air-quality", "activity-30", "activity-50", "activity-80", "ett-random", "ett-long", "lorenz96")


@dataclass(frozen=True)
class Entry:
    """One row of a table.

    Attributes:
        variant: The words that follow the method's name in the row's label.
        paper: The paper's "MAE (MRE)" for each of ``_PAPER_CASES``, separated by "|".
        full: For a network, the settings with which its authors trained it.
        note: A sentence for the foot of the table, on how the row's settings relate to the paper's.
    """

    method: str
    variant: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)
    paper: str = ""
    full: Mapping[str, Any] = field(default_factory=dict)
    note: str = ""

    @property
    def label(self) -> str:
        return f"`{self.method}`, {self.variant}" if self.variant else f"`{self.method}`"

    def published(self, case: str) -> str:
        return dict(zip(_PAPER_CASES, self.paper.split("|"), strict=False)).get(case, "")

    def build(self, window: int, full: bool) -> Method:
        training = {**self.full, "window": window} if full and self.full else {}
        return FILLERS.method_class(self.method)(**self.settings, **training)


_PLAIN = {"max_updates": None, "anneal": False, "patience": None, "learning_rate": 1e-3}
_RECURRENT = _PLAIN | {"epochs": 1000, "batch": 64, "hidden": 64}

_TUNED = (
    '"Tuned" rows use the defaults of gapweave, which we developed on these same data sets. They are not the '
    "paper's method as published, and the comparison with its figures favours them."
)
_REFERENCE = "\"Reference\" rows are untuned: the paper's algorithm, with the settings of its authors' code."
_SLOW_CENTRES = '"Slow centres" divides the learning rate of the centres by the number of readings, as that code does.'

MEAN = Entry("mean", paper="55.5 (0.779)|0.453 (0.274)|0.453 (0.274)|0.454 (0.275)")
KNN = Entry("knn", paper="29.4 (0.413)|0.497 (0.301)|0.709 (0.429)|1.208 (0.730)")
MF = Entry("mf", paper="38.2 (0.536)|0.465 (0.282)|0.478 (0.290)|0.482 (0.291)")
MICE = Entry("mice")

_M_RNN_PAPER = "20.5 (0.299)|0.363 (0.213)|0.433 (0.263)|0.441 (0.266)"
_M_RNN_FULL = _PLAIN | {"epochs": 2000, "max_updates": 2000, "learning_rate": 0.01, "batch": 128, "hidden": 10}
M_RNN_NO_HELD_OUT = Entry("m-rnn", "no held-out cells", {"held_out": 0}, _M_RNN_PAPER, _M_RNN_FULL)
M_RNN = Entry("m-rnn", "tuned", {}, _M_RNN_PAPER, _M_RNN_FULL, _TUNED)
SAITS = Entry(
    "saits",
    paper="19.3 (0.281)|0.343 (0.208)|0.372 (0.221)|0.423 (0.258)",
    full=_PLAIN | {"epochs": 300, "patience": 30, "batch": 128, "hidden": 256, "dropout": 0.1},
)
BRITS = Entry("brits", paper="13.1 (0.186)|0.171 (0.103)|0.287 (0.174)|0.310 (0.188)", full=_RECURRENT)

_MIRNN_PAPER = "12.3 (0.172)|0.101 (0.061)|0.138 (0.084)|0.224 (0.136)||0.563 (0.098)"
MIRNN = Entry("mirnn-cf", "tuned", {}, _MIRNN_PAPER, _RECURRENT, _TUNED)
MIRNN_PUBLISHED = Entry(
    "mirnn-cf",
    "published",
    {"variant": "published", "rbf": MimRbfnn.reference()},
    _MIRNN_PAPER,
    _RECURRENT,
    'The "published" row is the paper\'s network, reading the reference `mim-rbfnn`.',
)

# At 80% the paper's Tables 3, 5 and 7 repeat MIRNN-CF's figure digit for digit, so this is the one from its Table 1.
_MIM_PAPER = "22.1 (0.310)|0.150 (0.091)|0.163 (0.098)|0.265 (0.161)|0.735 (0.129)|1.298 (0.226)|1.706 (0.418)"
_MIM_RANDOM_PAPER = "25.9 (0.363)|0.216 (0.131)|0.276 (0.167)|0.886 (0.536)|0.836 (0.147)|1.470 (0.256)|2.141 (0.525)"
_MIS_PAPER = "26.8 (0.377)|0.182 (0.110)|0.203 (0.123)|0.286 (0.173)|0.751 (0.132)|1.507 (0.262)"
_MIS_RANDOM_PAPER = "32.5 (0.457)|0.359 (0.217)|0.577 (0.349)|1.295 (0.783)|0.947 (0.167)|1.682 (0.293)"


def _reference(method: str, paper: str, variant: str = "", note: str = _REFERENCE, **changes: Any) -> Entry:
    return Entry(method, f"reference, {variant}" if variant else "reference", REFERENCE | changes, paper, note=note)


MIM_REFERENCE = _reference("mim-rbfnn", _MIM_PAPER)
MIM_REFERENCE_EQ1 = _reference("mim-rbfnn", _MIM_PAPER, "Eq. 1 widths", widths="eq1")
MIM_REFERENCE_RANDOM = _reference("mim-rbfnn", _MIM_RANDOM_PAPER, "random widths", widths="random")
MIM_SLOW = _reference("mim-rbfnn", _MIM_PAPER, "slow centres", _SLOW_CENTRES, slow_centres=True)
MIM_SLOW_RANDOM = _reference(
    "mim-rbfnn", _MIM_RANDOM_PAPER, "slow centres, random widths", _SLOW_CENTRES, slow_centres=True, widths="random"
)
MIS_REFERENCE = _reference("mis-rbfnn", _MIS_PAPER)
MIS_REFERENCE_RANDOM = _reference("mis-rbfnn", _MIS_RANDOM_PAPER, "random widths", widths="random")

MIM = Entry("mim-rbfnn", "tuned", {}, _MIM_PAPER, note=_TUNED)
MIM_RANDOM = Entry("mim-rbfnn", "tuned, random widths", {"widths": "random"}, _MIM_RANDOM_PAPER, note=_TUNED)
MIS = Entry("mis-rbfnn", "tuned", {}, _MIS_PAPER, note=_TUNED)
MIS_RANDOM = Entry("mis-rbfnn", "tuned, random widths", {"widths": "random"}, _MIS_RANDOM_PAPER, note=_TUNED)

LINEAR = Entry("linear")
WEAVE = Entry("weave", note="The paper has neither `linear` nor `weave`.")
