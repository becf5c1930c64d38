"""The linear summaries of earlier rows on which the autoregression regresses each row."""

from dataclasses import dataclass

import numpy as np

from gapweave.core.filters import Direction
from gapweave.core.panel import Floats, Panel

SEASONAL_DECAY = 0.8


@dataclass(frozen=True)
class PastSummaries:
    """Which summaries of the past a model reads.

    Attributes:
        lags: How many of the latest rows.
        spans: The lengths of exponential trailing means, rising.
        seasons: Periods. Each adds two summaries: the departure from a trailing mean, averaged over the same phase
            of earlier seasons, and that average a step earlier.
    """

    lags: int
    spans: tuple[int, ...] = ()
    seasons: tuple[int, ...] = ()

    @property
    def size(self) -> int:
        return self.lags + len(self.spans) + 2 * len(self.seasons)

    @property
    def references(self) -> list[int]:
        """For each season, which trailing mean its departures are taken from."""
        return [int(np.abs(np.log(np.divide(self.spans, period))).argmin()) for period in self.seasons]

    def contrasts(self) -> Floats:
        """(contrast, summary) differences of the summaries that are nearly uncorrelated, and so shrink well."""
        contrasts = np.eye(self.size)
        lags, seasonal = np.arange(self.lags), np.arange(self.lags + len(self.spans), self.size, 2)
        slower = [0, *range(self.lags, self.lags + len(self.spans))]
        contrasts[slower[:-1], slower[1:]] = -1
        contrasts[lags[1:], lags[:-1]] = -1
        contrasts[seasonal, seasonal + 1] = -1
        return contrasts


class SummaryOperator:
    """Computes those summaries for the rows of one panel."""

    def __init__(self, summaries: PastSummaries, panel: Panel) -> None:
        self.lags = summaries.lags
        self.back, self.ahead = Direction.both(panel)
        self.trailing = [_ExponentialMean(self.back, self.ahead, 1 - 1 / span, 1) for span in summaries.spans]
        self.seasonal = [
            _ExponentialMean(self.back, self.ahead, SEASONAL_DECAY, period) for period in summaries.seasons
        ]
        self.references = summaries.references

    def apply(self, values: Floats) -> list[Floats]:
        """Each summary of the past, shaped like the values."""
        trailing = [mean.of(values) for mean in self.trailing]
        parts = [self.back.shifted(values, lag + 1) for lag in range(self.lags)] + trailing
        for mean, reference in zip(self.seasonal, self.references, strict=True):
            departure = mean.of(values - trailing[reference])
            parts += [departure, self.back.shifted(departure, 1)]
        return parts

    def transposed(self, parts: list[Floats]) -> Floats:
        """The transpose of ``apply``. It overwrites the parts."""
        total = self.ahead.shifted(parts[0], 1)
        for lag in range(1, self.lags):
            total += self.ahead.shifted(parts[lag], lag + 1)
        trailing, seasonal = parts[self.lags : self.lags + len(self.trailing)], parts[self.lags + len(self.trailing) :]
        for mean, reference, now, earlier in zip(
            self.seasonal, self.references, seasonal[::2], seasonal[1::2], strict=True
        ):
            departure = mean.transposed(now + self.ahead.shifted(earlier, 1))
            total += departure
            trailing[reference] -= departure
        for mean, part in zip(self.trailing, trailing, strict=True):
            total += mean.transposed(part)
        return total


class _ExponentialMean:
    """An exponential mean of earlier rows. Near a group's start it is divided by the weight that it really has."""

    def __init__(self, back: Direction, ahead: Direction, decay: float, stride: int) -> None:
        self.back, self.ahead, self.decay, self.stride = back, ahead, decay, stride
        self.norm = 1 / np.maximum(back.sum_beyond(np.ones((len(back.room), 1), np.float32), decay, stride), 1)

    def of(self, values: Floats) -> Floats:
        total = self.back.sum_beyond(values, self.decay, self.stride)
        total *= self.norm
        return total

    def transposed(self, values: Floats) -> Floats:
        return self.ahead.sum_beyond(values * self.norm, self.decay, self.stride)
