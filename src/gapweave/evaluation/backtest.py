"""Rolling-origin backtests: forecast from moments in the past, and score against what was observed next."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from gapweave.core.errors import DataError, GapweaveError
from gapweave.core.metrics import mae
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.progress import track
from gapweave.core.scaling import Scaler

_SHARE_TESTED = 0.2

Forecast = Callable[[Mask, Mask], tuple[Floats, list[str]]]
"""From the rows that must not be seen and the cells to forecast, the panel's values with those, and notes."""


@dataclass(frozen=True)
class Trial:
    """One origin.

    Attributes:
        unseen: The rows from the origin on.
        window: Those of them that are forecast.
    """

    unseen: Mask
    window: Mask


@dataclass(frozen=True)
class Score:
    """A method's errors over all trials. ``scaled_mae`` has each column in units of its standard deviation."""

    scaled_mae: float = np.nan
    mae: float = np.nan
    rmse: float = np.nan
    cells: int = 0
    seconds: float = np.nan
    failure: str = ""
    notes: tuple[str, ...] = ()


def trials(panel: Panel, stretches: Indices, asked: Mask, horizon: int, count: int, shared_time: bool) -> list[Trial]:
    """Up to ``count`` origins in the last fifth, or as far back as the last half if their windows need the room.

    Groups on a shared time have their origins at the same moments, since one group's future tells of another's.
    """
    group, observed = panel.group_of_row, panel.observed[:, asked].any(axis=1)
    ends = np.maximum.reduceat(np.where(observed, panel.times, -np.inf), panel.offsets[:-1])
    age = (ends.max() if shared_time else ends[group]) - panel.times
    span = age[observed].max(initial=0) + 1
    reach = max(horizon, min(max(_SHARE_TESTED * span, count * horizon), span / 2))
    first_of_stretch = np.repeat(stretches[:-1], np.diff(stretches))
    found = []
    for back in np.unique(np.linspace(horizon, reach, min(count, int(reach))).astype(int))[::-1]:
        unseen = age < back
        has_past = np.logical_or.reduceat(observed & ~unseen, panel.offsets[:-1])[group] & ~unseen[first_of_stretch]
        window = unseen & (age >= back - horizon) & has_past
        if (window & observed).any():
            found.append(Trial(unseen, window))
    if not found:
        raise DataError(
            f"The data is too short to test a horizon of {horizon:,}: no origin has observations both before and "
            "after it. Try a shorter horizon."
        )
    return found


def backtest(
    name: str, forecast: Forecast, panel: Panel, asked: Mask, periods: Floats, tried: Sequence[Trial]
) -> Score:
    """Score on observed cells only. An error in a column with a period is taken the shorter way round."""
    errors, columns, notes, start = [], [], [], time.perf_counter()
    for trial in track(f"Testing {name}", tried):
        wanted = trial.window[:, None] & asked
        try:
            values, said = forecast(trial.unseen, wanted)
        except Exception as error:  # One method's failure must not cost the others' results.
            return Score(failure=str(error) if isinstance(error, GapweaveError) else repr(error))
        scored = wanted & panel.observed & ~np.isnan(values)
        errors.append((values - panel.values)[scored])
        columns.append(np.nonzero(scored)[1])
        notes += said
    seconds = time.perf_counter() - start
    miss, column = np.concatenate(errors), np.concatenate(columns)
    if not len(miss):
        return Score(failure="No cell that was observed could be forecast.")
    turn = periods[column]
    miss -= turn * np.round(np.divide(miss, turn, out=np.zeros_like(miss), where=turn > 0))
    scored_columns, column = np.unique(column, return_inverse=True)
    scale, none = Scaler.standard(panel.values[:, scored_columns]).scale[column], np.zeros_like(miss)
    rmse = float(np.hypot.reduce(miss, initial=0) / np.sqrt(len(miss)))
    return Score(mae(miss / scale, none), mae(miss, none), rmse, len(miss), seconds, notes=tuple(dict.fromkeys(notes)))
