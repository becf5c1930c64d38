"""Small tables for the tests of fitted models."""

from dataclasses import fields

import numpy as np
import pandas as pd
import pytest

import gapweave as gw
from gapweave.methods.registry import FILLERS


def sensors(rows=240, seed=0, missing=0.1, start="2024-05-01"):
    """Three hourly columns that share a daily wave and a slow drift."""
    rng = np.random.default_rng(seed)
    index = pd.date_range(start, periods=rows, freq="h", name="time")
    shared = np.sin(2 * np.pi * index.hour.to_numpy() / 24) + np.sin(np.arange(rows) / 9 + seed) / 2
    values = np.array([0, 40, 10]) + shared[:, None] * [3, -5, 2] + rng.normal(0, 0.2, (rows, 3))
    return pd.DataFrame(values, index, ["a", "b", "c"]).mask(rng.random((rows, 3)) < missing)


def stations(names, rows=240, seed=0, **keywords):
    """A long table with the columns time and id. Each station has a level of its own."""
    parts = (sensors(rows, seed + ord(name), **keywords) + 3 * (ord(name) % 8) for name in names)
    return pd.concat(parts, keys=list(names), names=["id"]).reset_index()


def quick(name):
    """The method, with a network that is tiny and hardly trained."""
    kind = FILLERS.method_class(name)
    if "epochs" not in {field.name for field in fields(kind)}:
        return kind()
    pytest.importorskip("torch")
    return kind(epochs=1, hidden=4, window=6)


def reloaded(imputer, folder):
    imputer.save(folder / "model.gapweave")
    return gw.Imputer.load(folder / "model.gapweave")
