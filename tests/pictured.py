"""Small tables for the tests of the pictures."""

import numpy as np
import pandas as pd

NAMES = [
    "</script><script>window.hit=1</script>",
    '<img src=x onerror="window.hit=1">',
    "$\\nosuch{$ {{ 7*7 }}",
    "a\x1b[2J",
]


def hourly(rows=240, names=("warmth", "damp"), seed=0):
    """Daily waves. The first column lacks rows 100 to 111, and each lacks a few single ones."""
    rng = np.random.default_rng(seed)
    waves = 10 + 3 * np.sin(np.arange(rows) * np.pi / 12)[:, None] + rng.normal(0, 0.2, (rows, len(names)))
    table = pd.DataFrame(waves.round(2), pd.date_range("2025-03-01", periods=rows, freq="h"), list(names))
    table.iloc[100:112, 0] = table.iloc[[7, 30, 55]] = np.nan
    return table


def stations(labels, rows=60):
    parts = {label: hourly(rows, seed=seed) + 100 * seed for seed, label in enumerate(labels)}
    return pd.concat(parts, names=["station", "time"]).reset_index()


def gauges(count, rows=120):
    """Daily flows of very different sizes. The last gauge but one is noisy and lacks rows 40 to 69."""
    rng, parts = np.random.default_rng(0), {}
    for number in range(count):
        is_worst = number == count - 2
        flow = 3 + np.sin(np.arange(rows) / 9) + rng.normal(0, 0.5 if is_worst else 0.02, rows)
        flow[40 : 70 if is_worst else 41 + number % 3] = np.nan
        days = pd.date_range("2025-01-01", periods=rows, name="day")
        parts[f"gauge {number}"] = pd.DataFrame({"flow": flow * 10.0 ** (3 - number % 6)}, days)
    return pd.concat(parts, names=["gauge"]).reset_index()
