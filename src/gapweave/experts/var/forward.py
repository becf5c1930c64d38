"""The vector autoregression, run forward from many origins at once."""

import numpy as np

from gapweave.core.panel import Floats
from gapweave.ensemble.forecasting import ForecastQuery
from gapweave.experts.var.model import VectorAutoregression
from gapweave.experts.var.summaries import SummaryOperator

_MOST_GROWTH = 3


def run_forward(model: VectorAutoregression, query: ForecastQuery) -> Floats:
    """The expected path from each origin. Each step updates the summaries of the past with the step before."""
    dynamics, times, future = model.full, query.panel.times, query.future
    usual = model.baseline.values(times).astype(np.float32)
    forcing = (model.baseline.known(times) @ dynamics.forcing).astype(np.float32)
    operator = SummaryOperator(dynamics.summaries, query.panel)
    departures = query.guess - usual
    summaries = operator.apply(departures)
    # Dynamics learned from few rows may be explosive.
    limit = _MOST_GROWTH * np.abs(departures[query.ahead.room >= query.horizon]).max(axis=0)
    coefficients = dynamics.coefficients.astype(np.float32)

    state = np.stack([summary[query.origins] for summary in summaries])
    seasonal = range(operator.lags + len(operator.trailing), len(state), 2)
    states, path = [], []
    for step in range(query.horizon):
        path.append(np.clip((state @ coefficients).sum(axis=0) + forcing[future[:, step]], -limit, limit))
        states.append(state)
        if step + 1 == query.horizon:
            break
        row, before, state = future[:, step + 1], state, np.empty_like(state)
        state[0], state[1 : operator.lags] = path[-1], before[: operator.lags - 1]
        for place, mean in enumerate(operator.trailing, operator.lags):
            state[place] = before[place] + mean.norm[row] * (path[-1] - before[place])
        for place, mean, reference in zip(seasonal, operator.seasonal, operator.references, strict=True):
            state[place + 1] = before[place]
            if (then := step + 1 - mean.stride) < 0:
                state[place] = summaries[place][row]
            else:
                departure = path[then] - states[then][operator.lags + reference]
                state[place] = states[then][place] + mean.norm[row] * (departure - states[then][place])
    return np.stack(path, axis=1) + usual[future]
