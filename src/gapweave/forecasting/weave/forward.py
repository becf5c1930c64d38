"""The Gaussian expert, run forward from many origins at once."""

import numpy as np

from gapweave.core.panel import Floats
from gapweave.forecasting.weave.origins import Origins
from gapweave.methods.gaussian.memory import Recall
from gapweave.methods.gaussian.process import Process

_MOST_GROWTH = 3


def run_forward(process: Process, origins: Origins) -> Floats:
    """The expected path from each origin. Each step updates the summaries of the past with the step before."""
    dynamics, times, future = process.full, origins.panel.times, origins.future
    usual = process.baseline.values(times).astype(np.float32)
    forcing = (process.baseline.known(times) @ dynamics.forcing).astype(np.float32)
    recall = Recall(dynamics.memory, origins.panel)
    departures = origins.values - usual
    summaries = recall.summaries(departures)
    # Dynamics learned from few rows may be explosive.
    limit = _MOST_GROWTH * np.abs(departures[origins.ahead.room >= origins.horizon]).max(axis=0)
    coefficients = dynamics.coefficients.astype(np.float32)

    state = np.stack([summary[origins.row] for summary in summaries])
    seasonal = range(recall.lags + len(recall.trailing), len(state), 2)
    states, path = [], []
    for step in range(origins.horizon):
        path.append(np.clip((state @ coefficients).sum(axis=0) + forcing[future[:, step]], -limit, limit))
        states.append(state)
        if step + 1 == origins.horizon:
            break
        row, before, state = future[:, step + 1], state, np.empty_like(state)
        state[0], state[1 : recall.lags] = path[-1], before[: recall.lags - 1]
        for place, mean in enumerate(recall.trailing, recall.lags):
            state[place] = before[place] + mean.norm[row] * (path[-1] - before[place])
        for place, mean, reference in zip(seasonal, recall.seasonal, recall.references, strict=True):
            state[place + 1] = before[place]
            if (then := step + 1 - mean.stride) < 0:
                state[place] = summaries[place][row]
            else:
                departure = path[then] - states[then][recall.lags + reference]
                state[place] = states[then][place] + mean.norm[row] * (departure - states[then][place])
    return np.stack(path, axis=1) + usual[future]
