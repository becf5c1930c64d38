"""The tuned constants of the ensemble, each with its reason. Those of a single expert stand in its own file."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class NetworkSettings:
    """The size of a correcting network, and how it is trained."""

    sizes: tuple[int, int] = (64, 48)
    """The units of the two hidden layers. Larger ones lower the error by about 0.2%."""

    largest_batch: int = 1024
    fewest_batches: int = 50
    """How many steps an epoch has at least, which makes the batches of a small validation set smaller."""

    most_cases: int = 400_000
    """How many cases it sees over all epochs, which bounds the time."""

    most_epochs: int = 8
    """More passes over a small validation set learn its noise."""

    gate_rate: float = 2e-3
    hidden_rate: float = 0.05
    weight_decay: float = 0.42


@dataclass(frozen=True, kw_only=True)
class EnsembleSettings:
    """How an ensemble is validated and stacked. The defaults are those for filling from both sides."""

    em_rounds: int = 8
    """The most rounds of EM for the vector autoregression, which stops earlier once it has settled."""

    em_cells: int = 1_300_000
    """The most cells that those rounds may visit in all."""

    share_hidden: float = 0.15
    """The share of the readings that a round hides. More would leave the table much sparser than it really is."""

    validation_cells: int = 160_000
    """How many hidden cells are enough to train the stacker."""

    validation_work: int = 2_500_000
    """The most cells that all rounds may visit. A round costs time for every cell, whether hidden or not."""

    most_rounds: int = 20
    """Over all clusters. A small table has few readings to hide, and hiding them yet again teaches little."""

    trial_cells: int = 40_000
    """The size of the stretch on which the optional experts are tried."""

    least_gain: float = 0.015
    """The share of the error that an optional expert must save. Smaller gains are within the noise of one trial."""

    many_cells: int = 70_000
    """Above it, two networks each hold out a tenth. Below, calibration needs all cells, so four hold out a quarter."""

    network: NetworkSettings = NetworkSettings()
    small_network: NetworkSettings = NetworkSettings(
        sizes=(48, 32), fewest_batches=30, most_cases=225_000, most_epochs=6
    )
    """The network for few cells, on which a larger one gains nothing."""

    discounts_outages: bool = True
    """Whether the cells of one outage, which err together, count as little more than one example."""

    blends_by_row: bool = False
    """Whether a row that is out counts as one example for the weights of the blend, however many cells it has."""

    prior: tuple[str, ...] = ("structural", "regression")
    """Estimates that need no validation to be sound. The blend is shrunk towards the first that exists."""

    prior_cells: int = 150
    """With so many cells of validation, fitted weights and the prior count alike. A trial on fewer cannot drop it."""

    long_range: tuple[str, ...] = ("calendar", "gaussian", "regression")
    """Estimates that hold at any distance from a reading. The first that exists takes over in unvalidated gaps."""

    range_guides: tuple[str, ...] = ("linear", "regression", "calendar")
    """Estimates that may lead a fill beyond the record's range, since they follow its trend and the other columns."""

    anchor: str | None = None
    """An estimate that keeps learning after the fit, and that the stacker may not stray far from."""

    double_precision: bool = False
    """In single precision, a network's output visibly depends on how many cells it reads at once."""


FILL = EnsembleSettings()

CAUSAL_FILL = EnsembleSettings(
    # A closer fit to the sample, by either the autoregression or the network, does no better on later rows.
    em_rounds=2,
    network=NetworkSettings(sizes=(96, 64), most_cases=200_000),
    small_network=NetworkSettings(sizes=(48, 32), fewest_batches=30, most_cases=100_000, most_epochs=6),
    validation_cells=100_000,
    validation_work=1_500_000,
    # Later rows may leave the fitted range and outlast any gap, and the anchor looks after both.
    prior=(),
    long_range=(),
    range_guides=(),
    anchor="adaptive",
    # With no reading beyond an outage, all its columns miss the same turn of events.
    blends_by_row=True,
    double_precision=True,
)

FORECAST = EnsembleSettings(
    # Smooth, closely tied columns take the most rounds to settle, and gain the most from them.
    em_rounds=4,
    em_cells=280_000,
    # Neighbouring origins share most of their future, so there are few independent cases to learn from.
    validation_cells=36_000,
    small_network=NetworkSettings(
        sizes=(48, 32),
        largest_batch=512,
        most_cases=40_000,
        most_epochs=4,
        gate_rate=1.5e-3,
        hidden_rate=0.03,
        weight_decay=0.5,
    ),
    # Every forecast is an outage of the whole row, and the future may set a record.
    discounts_outages=False,
    prior=(),
    long_range=(),
    range_guides=(),
)
