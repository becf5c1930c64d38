"""Folders named like ``station=north/year=2024``, whose names stand for columns."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import PurePath
from typing import Self
from urllib.parse import unquote

import numpy as np
import pandas as pd

from gapweave.core.panel import Floats
from gapweave.frames.time.ticks import datetimes

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_FORMS = ("%Y", "%m", "%d", "%H", "%j", "%V", "%Y-%m", "%Y%m", "%Y-%m-%d", "%Y%m%d", "%Y-%m-%d-%H", "%Y%m%d%H")


def keys_of(path: PurePath) -> dict[str, str | None]:
    pairs = (name.split("=", 1) for name in path.parent.parts if "=" in name)
    return {unquote(key): None if value == _NO_VALUE else unquote(value) for key, value in pairs}


@dataclass(frozen=True)
class Stamp:
    """How a key's value follows from a time."""

    form: str
    zone: str
    padded: bool

    def of(self, ticks: Floats) -> list[str]:
        texts = datetimes(ticks).tz_localize("UTC").tz_convert(self.zone).strftime(self.form)
        return [text if self.padded else text.lstrip("0") or "0" for text in texts]


@dataclass(frozen=True)
class Calendar:
    """The keys that are parts of the date. A row inserted on the first of May does not belong under ``month=4``."""

    stamps: Mapping[str, Stamp]

    @classmethod
    def of(cls, paths: Sequence[PurePath], spans: Floats, zone: str | None, by: Sequence[Hashable]) -> Self:
        """From the files, and the first and last tick of each. The keys in ``by`` are only labels."""
        keys = pd.DataFrame([keys_of(path) for path in paths], dtype=object).drop(columns=by, errors="ignore")
        stamps = [Stamp(*each) for each in product(_FORMS, dict.fromkeys([zone or "UTC", "UTC"]), (True, False))]

        def explains(stamp: Stamp, values: list[str]) -> bool:
            return stamp.of(spans[0, :1]) == values[:1] and all(stamp.of(ends) == values for ends in spans.T)

        found = {key: next((stamp for stamp in stamps if explains(stamp, [*keys[key]])), None) for key in keys}
        return cls({key: stamp for key, stamp in found.items() if stamp})

    def folders(self, path: PurePath, ticks: Floats) -> np.ndarray:
        """Where rows of these times belong, that are otherwise like those of this file."""
        times, row = np.unique(ticks, return_inverse=True)
        levels = []
        for name in path.parent.parts:
            key = name.partition("=")[0]
            stamp = self.stamps.get(unquote(key))
            levels.append([f"{key}={value}" for value in stamp.of(times)] if stamp else [name] * len(times))
        return np.array([str(PurePath(*names)) for names in zip(*levels, strict=True)])[row]
