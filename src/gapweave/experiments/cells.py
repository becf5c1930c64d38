"""One method on one case, computed once and kept in a folder."""

import os
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gapweave.core.errors import MissingExtraError
from gapweave.core.panel import Floats
from gapweave.experiments.cases import CASES, Case
from gapweave.experiments.entries import Entry

SEED = 0


@dataclass
class TableCells:
    """The cells of all experiments. Each is a file that appears whole, so runs can be stopped, or share a folder.

    Attributes:
        results: The folder of finished cells.
        data: The folder of data sets; None to download them.
        methods: Compute only the cells of these methods, and take the others as far as they are finished.
        full: Train the networks as their authors did.
        again: Compute cells even if they are finished.
        tell: Called with a line of news.
    """

    results: Path
    data: Path | None = None
    methods: Collection[str] = ()
    full: bool = False
    again: bool = False
    tell: Callable[[str], None] = lambda _: None
    _cases: dict[str, Case] = field(default_factory=dict, init=False)
    _attempted: set[Path] = field(default_factory=set, init=False)

    def case(self, name: str) -> Case:
        if name not in self._cases:
            self._cases[name] = CASES[name][1](self.data)
        return self._cases[name]

    def fills(self, entry: Entry, case_name: str) -> Floats | None:
        """The entry's values for the case's scored cells; None if they are neither finished nor to be computed."""
        case = self.case(case_name)
        method = entry.build(case.window, self.full)
        words = re.findall(r"\w+", entry.label.lower()) + ["full"] * bool(self.full and entry.full)
        return self.kept(
            entry.method,
            Path(case_name, "-".join(words)),
            f"{method!r} on {case.digest}",
            lambda: method.fit(case.panel, np.random.default_rng(SEED)).fill(case.panel)[case.scored],
        )

    def kept(self, method: str, name: Path, recipe: str, compute: Callable[[], Floats]) -> Floats | None:
        """The cell ``case/row`` that follows this recipe; None if it is neither finished nor to be computed."""
        path = self.results / "cells" / f"{name}.npz"
        due = (not self.methods or method in self.methods) and path not in self._attempted
        self._attempted.add(path)
        values = None if due and self.again else _load(path, recipe)
        if values is not None or not due:
            return values
        self.tell(f"Running {name.name} on {name.parent.as_posix()}")
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            values = compute()
        except MissingExtraError as error:
            if self.methods:
                raise
            self.tell(f"Skipped. {error}")
            return None
        _save(path, recipe, values)
        return values


def _load(path: Path, recipe: str) -> Floats | None:
    """A cell that was made with other settings or other data is not this cell."""
    if not path.exists():
        return None
    with np.load(path) as cell:
        return cell["fills"] if cell["recipe"] == recipe else None


def _save(path: Path, recipe: str, fills: Floats) -> None:
    partial = path.with_suffix(f".{os.getpid()}.part")
    with partial.open("wb") as file:
        np.savez(file, recipe=recipe, fills=fills)
    partial.replace(path)
