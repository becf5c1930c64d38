"""The upgrade steps for the methods and their models, by tag. ``upgrades.py`` says what a step is."""

from collections.abc import Callable
from typing import Any

from gapweave.storage.encoding import Record

FROM_FORMAT_1: dict[str, Callable[[Record], Any]] = {}
