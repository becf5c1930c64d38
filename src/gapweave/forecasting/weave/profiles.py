"""What the same phase of earlier seasons looked like."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core.panel import Floats
from gapweave.forecasting.weave.origins import Origins

_WEIGHT_OF_A_FILL = 0.15
_SEASONS_RANKED = 7


@dataclass(frozen=True)
class Profile:
    """A weighted mean over earlier seasons. Until a season has passed, it is the last value.

    Attributes:
        path: The mean for the rows to forecast, from seasons before the origin.
        departure: (row, column) how far each row stood from its own mean.
        spread: The usual size of that departure at the phases to forecast.
    """

    path: Floats
    departure: Floats
    spread: Floats

    @classmethod
    def of(cls, origins: Origins, period: float, decay: float) -> Self:
        """``decay`` is the weight of each season beside the one after it."""
        stride, values, back = round(period), origins.values, origins.back
        weight = np.where(origins.panel.observed, 1, _WEIGHT_OF_A_FILL).astype(np.float32)
        count = back.sum_beyond(weight, decay, stride) + 1e-9
        profile = back.sum_beyond(weight * values, decay, stride) / count
        departure = np.where(back.room[:, None] >= stride, values - profile, 0)
        spread = back.sum_beyond(weight * np.abs(departure), decay, stride) / count
        rows = origins.row[:, None] + np.arange(origins.horizon) % stride
        seen = (back.room[rows] >= stride)[..., None]
        return cls(np.where(seen, profile[rows], origins.last), departure, spread[rows])


def middle_season(origins: Origins, period: float) -> Floats:
    """The mean of the middle values at each phase of the latest seasons, which a holiday or a spike does not move."""
    stride = round(period)
    lags = stride * np.arange(1, _SEASONS_RANKED + 1) - np.arange(origins.horizon)[:, None] % stride
    rows = origins.earlier(lags.ravel()).reshape(-1, *lags.shape)
    return np.sort(origins.values[rows].swapaxes(2, 3))[..., 2:-2].mean(axis=3)
