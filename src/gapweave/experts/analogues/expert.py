"""Analogues as an expert for fills and forecasts."""

from dataclasses import dataclass
from typing import Self

from gapweave.ensemble.expert import Expert, Training
from gapweave.ensemble.filling import FillQuery
from gapweave.ensemble.forecasting import ForecastQuery
from gapweave.experts.analogues.in_future import analogue_paths
from gapweave.experts.analogues.in_gaps import analogue_fills

# Where one search saves this share of the error, the series is so predictable that better donors pay for more.
_GAIN_TO_REPEAT, _REPEATED_PASSES = 0.15, 3
# On a larger table, three searches would take most of the time.
_MOST_CELLS_TO_REPEAT = 1_000_000


@dataclass(frozen=True)
class Analogues(Expert):
    """Nearest-neighbour estimates from similar stretches of the panel itself. A fill searches ``passes`` times."""

    optional_in = ("fill",)

    passes: int = 1
    may_repeat: bool = True

    @classmethod
    def fit(cls, training: Training) -> Self | None:
        return cls(may_repeat=training.table.values.size <= _MOST_CELLS_TO_REPEAT) if training.table.regular else None

    def selected(self, gain: float) -> Self:
        return type(self)(_REPEATED_PASSES) if self.may_repeat and gain > _GAIN_TO_REPEAT else self

    @property
    def slowdown(self) -> float:
        return (1 + self.passes) / 2

    def fill(self, query: FillQuery) -> None:
        filled, mismatch = analogue_fills(query.panel, query.guess, query.cells, self.passes)
        query.estimates["analogues"], query.spreads["analogues"] = query.at(filled), query.at(mismatch)

    def forecast(self, query: ForecastQuery) -> None:
        mixed, typical, query.spreads["analogues"] = analogue_paths(query)
        query.estimates.update({"analogues": mixed, "typical analogue": typical})
