"""Write two months of a made-up weather station, with the kinds of outage that real ones have.

Usage: python examples/weather_station.py station.csv
"""

import sys

import numpy as np
import pandas as pd
from scipy.signal import lfilter

DAYS = 60


def weather(seed: int = 7) -> pd.DataFrame:
    """The complete record, hour by hour."""
    rng = np.random.default_rng(seed)
    time = pd.date_range("2025-04-01", periods=24 * DAYS, freq="h", name="time")

    def wandering(hours: float) -> np.ndarray:
        keep = np.exp(-1 / hours)
        path = lfilter([1], np.convolve([1, -keep], [1, -0.7]), rng.standard_normal(len(time) + 500))[500:]
        return path / path.std()

    fronts = wandering(70)
    clear = 1 / (1 + np.exp(-0.6 - 1.2 * fronts - 0.9 * wandering(5)))
    sun = 900 * np.maximum(np.cos(2 * np.pi * (time.hour.to_numpy() - 12) / 24) + 0.2, 0) / 1.2 * (0.15 + 0.85 * clear)
    warmth = lfilter([0.22], [1, -0.78], sun) / 55
    air_mass = 6 + np.linspace(0, 6, len(time)) + 2 * wandering(60)
    temperature = air_mass + warmth + 0.3 * wandering(2)
    dew_point = np.minimum(air_mass - 0.8 - 2.5 * clear + 0.6 * wandering(12), temperature)
    humidity = 100 * np.exp(17.6 * (dew_point / (243 + dew_point) - temperature / (243 + temperature)))
    columns = {
        "temperature_c": temperature.round(1),
        "humidity_pct": humidity.round(1),
        "pressure_hpa": (1014 + 7 * fronts).round(1),
        "solar_w_m2": sun.round(1),
        "wind_m_s": np.exp(0.8 - 0.25 * fronts + 0.05 * warmth + 0.3 * wandering(4)).round(1),
    }
    return pd.DataFrame(columns, index=time)


def with_outages(complete: pd.DataFrame, seed: int = 7) -> pd.DataFrame:
    """Dropped readings, sensors that fail for a day or two, and power cuts."""
    rng = np.random.default_rng(seed)
    missing = rng.random(complete.shape) < 0.03
    for column in range(complete.shape[1]):
        for start in rng.integers(100, len(complete) - 100, size=2):
            missing[start : start + rng.integers(24, 60), column] = True
    for start in rng.integers(len(complete), size=4):
        missing[start : start + rng.integers(3, 12)] = True
    return complete.mask(missing)


if __name__ == "__main__":
    with_outages(weather()).to_csv(sys.argv[1])
