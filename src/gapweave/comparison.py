"""Comparing methods on a user's own data."""

from collections.abc import Iterable
from dataclasses import asdict
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from gapweave.core.errors import OptionError
from gapweave.evaluation.backtest import backtest, trials
from gapweave.forecasting.base import Forecaster
from gapweave.frames.future import grid_to_continue
from gapweave.frames.kinds import learn_kinds
from gapweave.frames.options import Options, as_list
from gapweave.frames.reading import read
from gapweave.frames.wording import counted, spelled
from gapweave.methods.registry import FORECASTERS
from gapweave.projection import forecast_blind


def compare(
    data: Any,
    methods: str | Forecaster | Iterable[str | Forecaster] = ("weave", "seasonal-naive"),
    *,
    horizon: int,
    origins: int = 5,
    **keywords: Any,
) -> pd.DataFrame:
    """Backtest forecast methods: fit each anew at several past origins, and score it on what was observed next.

    Args:
        data: As for ``reconstruct``, which also documents the other keywords.
        methods: Names, or configured objects from ``gapweave.methods``.
        horizon: How many rows to forecast from each origin.
        origins: How many origins to try, at most.

    Returns:
        A row for each method, the best first: ``scaled_mae`` (each column in units of its standard deviation),
        ``mae``, ``rmse``, the ``cells`` scored, the ``seconds`` taken, and why it failed, if it did (``failure``).
        Its ``attrs["notes"]`` say what was guessed, and where a method fell back on a simpler one.
    """
    options, forecasters = Options(**keywords), _labelled(as_list(methods))
    if not isinstance(origins, Integral) or origins < 1:
        raise OptionError(f"{spelled('origins')} must be a whole number from 1 up, not {origins!r}.")
    reading = read(data, options)
    grid_to_continue(reading, horizon)
    panel, asked, timeline = reading.panel, reading.asked, reading.timeline
    periods = np.array([kind.period for kind in learn_kinds(reading, options)[0]])
    on_grid = panel.hiding(~timeline.on_grid[:, None])
    tried = trials(on_grid, timeline.stretches, asked, horizon, origins, shared_time=reading.clock.kind == "date")
    scores = {
        name: backtest(name, partial(forecast_blind, reading, options, forecaster), on_grid, asked, periods, tried)
        for name, forecaster in forecasters.items()
    }
    table = pd.DataFrame(map(asdict, scores.values()), pd.Index(scores, name="method")).drop(columns="notes")
    table.attrs["notes"] = [
        f"Each method forecast {counted(horizon, 'row')} from {counted(len(tried), 'origin')}.",
        *reading.notes,
        *(f"{name}: {note}" for name, score in scores.items() for note in score.notes),
    ]
    return table.sort_values("scaled_mae", kind="stable")


def _labelled(methods: list[Any]) -> dict[str, Forecaster]:
    """By name; several settings of one method are numbered."""
    forecasters = [FORECASTERS.resolve(method) for method in methods]
    if not forecasters:
        raise OptionError(f"Name at least one method to compare: {', '.join(FORECASTERS.paths)}.")
    names = [FORECASTERS.name_of(forecaster) for forecaster in forecasters]
    return {
        f"{name} {names[: at + 1].count(name)}" if names.count(name) > 1 else name: forecaster
        for at, (name, forecaster) in enumerate(zip(names, forecasters, strict=True))
    }
