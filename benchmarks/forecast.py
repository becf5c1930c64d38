"""The accuracy, intervals and time of the default forecaster, beside seasonal-naive and Chronos-2.

    python benchmarks/forecast.py [--data FOLDER] [--origins N]

Chronos-2 needs the extra ``bench`` and downloads its weights on first use. Without it, the others still run.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gapweave.api import forecast_rows
from gapweave.experiments import datasets
from gapweave.tables.options import Options

HORIZON, LEVEL = 24, 0.9
CHRONOS_CONTEXT = 1024
HEADINGS = "Scaled MAE", "Coverage", "Interval score", "Seconds a call", "Seconds for the interval"

Outcome = tuple[ArrayLike, Callable[[], Sequence[ArrayLike]]]
"""A forecast, and a function that gives the ends of its interval."""
Forecast = Callable[[pd.DataFrame], Outcome]


def own(method: str, past: pd.DataFrame) -> Outcome:
    rows = forecast_rows(past, HORIZON, method, Options())
    return rows.data, partial(rows.interval, LEVEL)


def chronos() -> dict[str, Forecast]:
    try:
        from chronos import Chronos2Pipeline

        pipeline = Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")
    except (ImportError, OSError) as error:
        print(f"Chronos-2 is left out: {error}\n")
        return {}

    def forecast(past: pd.DataFrame) -> Outcome:
        context = past.to_numpy(np.float32)[-CHRONOS_CONTEXT:].T
        levels = [round((1 + side * LEVEL) / 2, 6) for side in (-1, 0, 1)]
        quantiles, _ = pipeline.predict_quantiles([context], prediction_length=HORIZON, quantile_levels=levels)
        lower, median, upper = quantiles[0].numpy().T
        return median, lambda: (lower, upper)

    return {"chronos-2": forecast}


def with_long_gaps(truth: pd.DataFrame) -> pd.DataFrame:
    """A fifth of each column hidden, in runs of 50 to 80 rows."""
    rng, hidden = np.random.default_rng(0), np.zeros(truth.shape, dtype=bool)
    for column in hidden.T:
        while column.mean() < 0.2:
            start = rng.integers(len(column))
            column[start : start + rng.integers(50, 81)] = True
    return truth.mask(hidden)


def measure(forecast: Forecast, gappy: pd.DataFrame, truth: pd.DataFrame, origins: int) -> list[float]:
    """The figures of ``HEADINGS``. Errors and interval scores are in standard deviations, and times are medians."""
    scores, seconds, scale = [], [], truth.std().to_numpy()
    for origin in np.linspace(0.8 * len(truth), len(truth) - HORIZON, origins).astype(int):
        start = time.perf_counter()
        predicted, interval = forecast(gappy.iloc[:origin])
        middle = time.perf_counter()
        lower, upper = map(np.asarray, interval())
        seconds.append((middle - start, time.perf_counter() - middle))
        actual = truth.to_numpy()[origin : origin + HORIZON]
        outside = np.maximum(lower - actual, 0) + np.maximum(actual - upper, 0)
        interval_score = (upper - lower + 2 / (1 - LEVEL) * outside) / scale
        error = np.abs(actual - np.asarray(predicted)) / scale
        scores.append(np.stack([error, outside == 0, interval_score])[:, ~np.isnan(actual)])
    return [*np.hstack(scores).mean(axis=1), *np.median(seconds, axis=0)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder that holds the data sets; else they are downloaded")
    parser.add_argument("--origins", type=int, default=6)
    arguments = parser.parse_args()
    ett = datasets.ett(arguments.data)
    cases = {"ETT, long gaps": (with_long_gaps(ett), ett), "Air quality": datasets.air_quality(arguments.data)}
    methods: dict[str, Forecast] = {name: partial(own, name) for name in ("weave", "seasonal-naive")}
    methods |= chronos()
    print("| Data | Method |", " | ".join(HEADINGS), "|\n" + "|---" * (2 + len(HEADINGS)) + "|")
    for case, (gappy, truth) in cases.items():
        for name, forecast in methods.items():
            figures = measure(forecast, gappy, truth, arguments.origins)
            print(f"| {case} | {name} |", " | ".join(f"{figure:.3f}" for figure in figures), "|", flush=True)


if __name__ == "__main__":
    main()
