"""Scoring a method on readings that were hidden from it, and the patterns in which to hide them."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from gapweave.core.errors import GapweaveError
from gapweave.core.geometry import Runs
from gapweave.core.metrics import mae
from gapweave.core.panel import Floats, Mask, Panel
from gapweave.core.practice import practice_gaps
from gapweave.core.progress import track
from gapweave.core.scaling import Scaler
from gapweave.tables.kinds import Kind

PATTERNS = ("own", "points", "runs", "outages")

Attempt = Callable[[Mask, Mask], tuple[Floats, list[str]]]
"""Takes the cells to hide and those to estimate. Returns the panel's values with the estimates, and notes."""


@dataclass(frozen=True)
class Score:
    """A method's errors over all trials. ``scaled_mae`` has each column in units of its standard deviation."""

    scaled_mae: float = np.nan
    mae: float = np.nan
    rmse: float = np.nan
    mre: float = np.nan
    cells: int = 0
    seconds: float = np.nan
    failure: str = ""
    notes: tuple[str, ...] = ()


def score(
    name: str, attempt: Attempt, trials: Sequence[tuple[Mask, Mask]], panel: Panel, kinds: Sequence[Kind]
) -> Score:
    """Score on observed cells only. An angle's error is taken the shorter way round, and a wrong state counts 1."""
    found, notes, start = [], [], time.perf_counter()
    for unseen, wanted in track(f"Testing {name}", trials):
        try:
            values, said = attempt(unseen, wanted)
        except Exception as error:  # One method's failure must not cost the others' results.
            return Score(failure=str(error) if isinstance(error, GapweaveError) else repr(error))
        scored = wanted & panel.observed & ~np.isnan(values)
        found.append((values[scored], panel.values[scored], np.nonzero(scored)[1]))
        notes += said
    seconds = time.perf_counter() - start
    estimate, truth, column = map(np.concatenate, zip(*found, strict=True))
    if not len(truth):
        return Score(failure="No hidden reading could be estimated.")
    miss, turn = estimate - truth, np.array([kind.period for kind in kinds])[column]
    miss -= turn * np.round(np.divide(miss, turn, out=np.zeros_like(miss), where=turn > 0))
    is_state = np.array([kind.states is not None for kind in kinds])[column]
    miss, truth = np.where(is_state, miss != 0, miss), np.where(is_state, 1, truth)
    scored_columns, column = np.unique(column, return_inverse=True)
    scale, none = Scaler.standard(panel.values[:, scored_columns]).scale[column], np.zeros_like(miss)
    return Score(
        scaled_mae=mae(miss / np.where(is_state, 1, scale), none),
        mae=mae(miss, none),
        rmse=float(np.hypot.reduce(miss, initial=0) / np.sqrt(len(miss))),
        mre=mae(miss, none) / mae(truth, none) if truth.any() else np.nan,
        cells=len(miss),
        seconds=seconds,
        notes=tuple(dict.fromkeys(notes)),
    )


def like_own_gaps(panel: Panel, gaps: Mask, share: float, rng: np.random.Generator) -> Mask:
    """Choose about ``share`` of the readings of the columns that have ``gaps``, in the shapes of those gaps."""
    gappy = gaps.any(axis=0) if gaps.any() else panel.observed.any(axis=0)
    hidden = np.zeros_like(gaps)
    hidden[:, gappy] = practice_gaps(panel.with_values(panel.values[:, gappy]), rng, share, gaps[:, gappy])
    return hidden


def separate_runs(rows: int, columns: int, length: int, share: float, rng: np.random.Generator) -> Mask:
    """Place runs of ``length`` rows at random, so that they cover ``share`` of each column and never touch."""
    count = max(round(share * rows / length), 1)
    # Each run goes into a space of its own between the rows that stay.
    spaces = [np.sort(rng.choice(rows - count * length + 1, count, replace=False)) for _ in range(columns)]
    start = np.ravel(spaces + length * np.arange(count))
    runs = Runs(np.repeat(np.arange(columns), count), start, start + length)
    return runs.paint(np.ones_like(start), (rows, columns)) > 0
