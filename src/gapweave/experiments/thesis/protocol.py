"""One run: hide values at random, fill them, and forecast the last fifth of the series one step ahead."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from gapweave.core.errors import DataError, OptionError
from gapweave.core.metrics import mae
from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.settings import require_whole
from gapweave.experiments.cases import Case, hiding
from gapweave.experiments.cells import SEED, TableCells
from gapweave.experiments.thesis.series import Study
from gapweave.methods.forecasters.fi_gem import CHAPTER_MEMBERS, FiGem
from gapweave.methods.registry import FILLERS

EIGHT = (*CHAPTER_MEMBERS, "ocsfcm", "wdc")
COMPARED = (*EIGHT, "linear", "weave")
_TESTED_SHARE = 0.2
_ENSEMBLE = FiGem()


@dataclass(frozen=True)
class Outcome:
    """The errors of one fill method, and of the network that reads its fills, in one run.

    Attributes:
        validation: The network's errors on the validation rows, from which the ensemble's weights are estimated.
        tested: The network's errors on the test rows, in the last fifth of the series.
    """

    fill_error: float
    validation: Floats
    tested: Floats


@dataclass(frozen=True)
class Run:
    """One series with one random set of its values hidden."""

    name: Path
    complete: Panel
    case: Case
    tested_rows: Indices

    @cached_property
    def split(self) -> tuple[Panel, Indices]:
        """The networks' training panel and the validation rows, both of which lie before the last fifth."""
        return _ENSEMBLE.split(self.case.panel.stretch(slice(_first_tested(self.complete))))

    def outcome(self, filler: str, cells: TableCells) -> Outcome | None:
        """Return the errors for this fill method, or None if they are neither cached nor to be computed."""
        method, gappy, (training, validation) = FILLERS.resolve(filler), self.case.panel, self.split
        rows = np.append(validation if filler in EIGHT else validation[:0], self.tested_rows)

        def compute() -> Floats:
            rng = np.random.default_rng([SEED, COMPARED.index(filler)])
            forecasts = _ENSEMBLE.train(method, training, rng).one_step(gappy, rows)
            return np.append(method.fit(gappy, rng).fill(gappy)[self.case.scored], forecasts)

        key = f"{method!r} for {_ENSEMBLE!r} at {len(self.tested_rows)} origins on {self.case.digest}"
        if (values := cells.cached(filler, self.name / filler, key, compute)) is None:
            return None
        errors, tested = self.complete.values[rows, 0] - values[-len(rows) :], len(self.tested_rows)
        return Outcome(mae(values[: -len(rows)], self.case.truth), errors[:-tested], errors[-tested:])


@dataclass(frozen=True)
class Protocol:
    """The size of the experiment.

    Attributes:
        files: The user's own series, to study in place of ours.
        percentages: The percentages of the values to hide.
        masks: The number of runs for each percentage.
        origins: The maximum number of forecasts to score in a run.
    """

    files: tuple[Path, ...] = ()
    percentages: tuple[int, ...] = (5, 20, 50)
    masks: int = 4
    origins: int = 200

    def __post_init__(self) -> None:
        require_whole(self, "masks", "origins")
        for percentage in self.percentages:
            if not 1 <= percentage <= 90:
                raise OptionError(f"--hide takes a percentage from 1 to 90, not {percentage}.")

    def runs(self, study: Study, percentage: int) -> Iterator[Run]:
        series = study.series
        known, late = series.observed[:, 0], np.arange(series.rows) >= _first_tested(series)
        for mask in range(self.masks):
            rng, hidden = np.random.default_rng([SEED, percentage, mask]), np.zeros_like(series.observed)
            hidden[rng.choice(np.flatnonzero(known), known.sum() * percentage // 100, replace=False)] = True
            case = hiding(series, hidden)
            early = case.panel.values[~late & case.panel.observed[:, 0]]
            if len(np.unique(early)) < 2 or not (known & late).any():
                raise DataError(f"{study.title} needs values that vary before its last fifth, and some values in it.")
            name = Path("thesis", f"{percentage}-percent-{case.digest[:12]}")
            yield Run(name, series, case, rng.permutation(np.flatnonzero(known & late))[: self.origins])


def _first_tested(series: Panel) -> int:
    return series.rows - int(series.rows * _TESTED_SHARE)
