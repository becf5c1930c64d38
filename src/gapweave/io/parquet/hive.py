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
from gapweave.tables.time.ticks import datetimes

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_PATTERNS = ("%Y", "%m", "%d", "%H", "%j", "%V", "%Y-%m", "%Y%m", "%Y-%m-%d", "%Y%m%d", "%Y-%m-%d-%H", "%Y%m%d%H")


def keys_of(path: PurePath) -> dict[str, str | None]:
    """Return the keys and values that the folders of a path name."""
    pairs = (name.split("=", 1) for name in path.parent.parts if "=" in name)
    return {unquote(key): None if value == _NO_VALUE else unquote(value) for key, value in pairs}


@dataclass(frozen=True)
class KeyFormat:
    """How a time is written as the value of a key, such as ``04`` or ``4`` for April."""

    pattern: str
    zone: str
    padded: bool

    def of(self, ticks: Floats) -> list[str]:
        texts = datetimes(ticks).tz_localize("UTC").tz_convert(self.zone).strftime(self.pattern)
        return [text if self.padded else text.lstrip("0") or "0" for text in texts]


@dataclass(frozen=True)
class DateKeys:
    """The keys that are parts of the date. A row inserted on the first of May does not belong under ``month=4``."""

    formats: Mapping[str, KeyFormat]

    @classmethod
    def of(cls, paths: Sequence[PurePath], spans: Floats, zone: str | None, by: Sequence[Hashable]) -> Self:
        """Find the keys that agree with the first and last tick of every file. Those in ``by`` are only labels."""
        keys = pd.DataFrame([keys_of(path) for path in paths], dtype=object).drop(columns=by, errors="ignore")
        formats = [
            KeyFormat(*each) for each in product(_PATTERNS, dict.fromkeys([zone or "UTC", "UTC"]), (True, False))
        ]

        def explains(form: KeyFormat, values: list[str]) -> bool:
            return form.of(spans[0, :1]) == values[:1] and all(form.of(ends) == values for ends in spans.T)

        found = {key: next((form for form in formats if explains(form, [*keys[key]])), None) for key in keys}
        return cls({key: form for key, form in found.items() if form})

    def folders(self, path: PurePath, ticks: Floats) -> np.ndarray:
        """Return the folder for a row at each of these times, with the other keys of the file at ``path``."""
        times, row = np.unique(ticks, return_inverse=True)
        levels = []
        for name in path.parent.parts:
            key = name.partition("=")[0]
            form = self.formats.get(unquote(key))
            levels.append([f"{key}={value}" for value in form.of(times)] if form else [name] * len(times))
        return np.array([str(PurePath(*names)) for names in zip(*levels, strict=True)])[row]
