"""The accuracy and time of the default forecaster, beside seasonal-naive and Chronos-2.

    python benchmarks/forecast.py [--data FOLDER] [--origins N]

Chronos-2 needs the extra ``bench`` and downloads its weights on first use. Without it, the others still run.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import gapweave as gw
from gapweave.experiments import datasets

HORIZON = 24
CHRONOS_CONTEXT = 1024

Forecast = Callable[[pd.DataFrame], np.ndarray]


def chronos() -> dict[str, Forecast]:
    try:
        from chronos import Chronos2Pipeline

        pipeline = Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")
    except (ImportError, OSError) as error:
        print(f"Chronos-2 is left out: {error}\n")
        return {}

    def forecast(past: pd.DataFrame) -> np.ndarray:
        context = past.to_numpy(np.float32)[-CHRONOS_CONTEXT:].T
        quantiles, _ = pipeline.predict_quantiles([context], prediction_length=HORIZON, quantile_levels=[0.5])
        return quantiles[0][..., 0].numpy().T

    return {"chronos-2": forecast}


def with_long_gaps(truth: pd.DataFrame) -> pd.DataFrame:
    """A fifth of each column hidden, in runs of 50 to 80 rows."""
    rng, hidden = np.random.default_rng(0), np.zeros(truth.shape, dtype=bool)
    for column in hidden.T:
        while column.mean() < 0.2:
            start = rng.integers(len(column))
            column[start : start + rng.integers(50, 81)] = True
    return truth.mask(hidden)


def measure(forecast: Forecast, gappy: pd.DataFrame, truth: pd.DataFrame, origins: int) -> tuple[float, float]:
    """The mean absolute error in standard deviations, and the median seconds a call."""
    errors, seconds = [], []
    for origin in np.linspace(0.8 * len(truth), len(truth) - HORIZON, origins).astype(int):
        start = time.perf_counter()
        predicted = np.asarray(forecast(gappy.iloc[:origin]))
        seconds.append(time.perf_counter() - start)
        errors.append((truth.iloc[origin : origin + HORIZON] - predicted).abs() / truth.std())
    return float(np.nanmean(errors)), float(np.median(seconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder that holds the data sets; else they are downloaded")
    parser.add_argument("--origins", type=int, default=6)
    arguments = parser.parse_args()
    ett = datasets.ett(arguments.data)
    cases = {"ETT, long gaps": (with_long_gaps(ett), ett), "Air quality": datasets.air_quality(arguments.data)}
    methods = {name: partial(gw.forecast, horizon=HORIZON, method=name) for name in ("weave", "seasonal-naive")}
    methods |= chronos()
    print("| Data | Method | Scaled MAE | Seconds a call |\n|---|---|---|---|")
    for case, (gappy, truth) in cases.items():
        for name, forecast in methods.items():
            error, seconds = measure(forecast, gappy, truth, arguments.origins)
            print(f"| {case} | {name} | {error:.3f} | {seconds:.2f} |", flush=True)


if __name__ == "__main__":
    main()
