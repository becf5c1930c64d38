"""The cache of results. A cell of a table is one method's result on one case, and is computed only once."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gapweave.core.atomic import writing_whole
from gapweave.core.errors import MissingExtraError
from gapweave.core.panel import Floats
from gapweave.experiments.cases import CASES, Case
from gapweave.experiments.entries import Entry

SEED = 0


@dataclass
class TableCells:
    """The cells of all experiments. Each file is written atomically, so runs can be interrupted or share a folder.

    Attributes:
        results: The folder of finished cells.
        data: The folder of data sets; None to download them.
        methods: Compute only the cells of these methods, and take the others as far as they are finished.
        full: Train the networks as their authors did.
        again: Compute cells even if they are finished.
        tell: The function that receives progress messages.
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
        """Return the entry's fills of the case's scored values, or None if they are neither cached nor to be run."""
        case = self.case(case_name)
        method = entry.build(case.window, self.full)
        words = re.findall(r"\w+", entry.label.lower()) + ["full"] * bool(self.full and entry.full)
        return self.cached(
            entry.method,
            Path(case_name, "-".join(words)),
            f"{method!r} on {case.digest}",
            lambda: method.fit(case.panel, np.random.default_rng(SEED)).fill(case.panel)[case.scored],
        )

    def cached(self, method: str, name: Path, key: str, compute: Callable[[], Floats]) -> Floats | None:
        """Load the cell of this name, or compute and save it. Return None if it is neither cached nor to be run.

        The key describes the settings and the data. A saved cell is reused only if its key is the same.
        """
        path = self.results / "cells" / f"{name}.npz"
        due = (not self.methods or method in self.methods) and path not in self._attempted
        self._attempted.add(path)
        values = None if due and self.again else _load(path, key)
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
        with writing_whole(path) as stream:
            np.savez(stream, key=key, fills=values)
        return values


def _load(path: Path, key: str) -> Floats | None:
    """Return the saved values, or None if there are none for this key."""
    if not path.exists():
        return None
    with np.load(path) as cell:
        return cell["fills"] if cell.get("key") == key else None
