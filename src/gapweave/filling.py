"""Run a method on a table's panel. All that every method would otherwise have to settle is settled here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Generic, TypeVar

import numpy as np

from gapweave.core import interpolation
from gapweave.core.errors import DataError
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.progress import track
from gapweave.evaluation.estimates import estimating
from gapweave.forecasting.base import ForecastModel
from gapweave.frames import grouping, kinds
from gapweave.frames.kinds import Kind
from gapweave.frames.reading import Reading
from gapweave.frames.wording import spelled
from gapweave.methods.base import Assessment, Method, Model
from gapweave.methods.registry import FILLERS

Learned = TypeVar("Learned", Model, ForecastModel)
Completer = Callable[[Panel, Mask, np.random.Generator], tuple[Learned, Assessment]]
"""From a clean panel and its wanted cells, a model, and its values for those cells."""


@dataclass(frozen=True)
class Fit(Generic[Learned]):
    """A model, and what it was used for.

    Attributes:
        wanted: The cells of ``panel`` whose fills go to the user.
        origin: For each column of ``panel``, the encoded column that it comes from.
    """

    model: Learned
    panel: Panel
    assessment: Assessment
    wanted: Mask
    origin: Indices


@dataclass(frozen=True)
class Filling(Generic[Learned]):
    """The values of a table's panel, with a fill in every wanted cell that can have one, and how they came about.

    Attributes:
        rearranged: From other values for the panel of each fit, the table's encoded panel with those in its gaps.
    """

    values: Floats
    fits: list[Fit[Learned]]
    notes: list[str]
    rearranged: Callable[[Sequence[Floats]], Floats]


def fill_panel(
    reading: Reading,
    column_kinds: Sequence[Kind],
    wanted: Mask,
    method: Method,
    groups: str | None,
    seed: int,
    estimate: str = "median",
) -> Filling[Model]:
    if reading.timeline.grid is None and not method.takes_irregular_time:
        raise DataError(
            f"The method {FILLERS.name_of(method)} counts rows and needs a regular grid, but the times in "
            f"{reading.clock.source} are irregular. Use weave or linear, which go by real time, or take the rows as "
            f"evenly spaced with {spelled('time', 'none')}."
        )
    return complete_panel(reading, column_kinds, wanted, partial(_fill, method, estimate), groups, seed, may_link=True)


def _fill(
    method: Method, estimate: str, panel: Panel, wanted: Mask, rng: np.random.Generator
) -> tuple[Model, Assessment]:
    model = estimating(method, estimate).fit(panel, rng)
    assessment = model.assess(panel)
    if not np.isfinite(assessment.values[wanted]).all():
        raise DataError(f"The method {FILLERS.name_of(method)} found no finite fill for this data. Try another method.")
    return model, assessment


def complete_panel(
    reading: Reading,
    column_kinds: Sequence[Kind],
    wanted: Mask,
    complete: Completer[Learned],
    groups: str | None,
    seed: int,
    may_link: bool,
) -> Filling[Learned]:
    run = partial(_complete_encoded, reading, column_kinds, wanted.copy(), groups=groups, seed=seed, may_link=may_link)
    values, job = run(complete)

    def rearranged(others: Sequence[Floats]) -> Floats:
        replies = iter(zip(job.fits, others, strict=True))
        return run(lambda *_: ((reply := next(replies))[0].model, Assessment(reply[1])))[0]

    return Filling(kinds.decoded(values, reading.panel, column_kinds), job.fits, job.notes, rearranged)


def _complete_encoded(
    reading: Reading,
    column_kinds: Sequence[Kind],
    wanted: Mask,
    complete: Completer[Learned],
    groups: str | None,
    seed: int,
    may_link: bool,
) -> tuple[Floats, "_Job[Learned]"]:
    timeline, whole = reading.timeline, kinds.encoded(reading.panel, column_kinds)
    panel, stretches, wanted = whole, timeline.stretches, wanted[:, kinds.origins(column_kinds)]
    on_grid = timeline.on_grid
    if not on_grid.all():
        count = np.append(0, np.cumsum(on_grid))
        panel = Panel(whole.values[on_grid], whole.times[on_grid], np.unique(count[whole.offsets]), whole.calendar)
        stretches = np.unique(count[stretches])
        # A gap off the grid is read from its neighbours on it, and shares their error.
        wanted = (wanted | (np.isnan(whole.values) & wanted[~on_grid].any(axis=0)))[on_grid]

    job = _Job(complete, np.random.default_rng(seed), stretches)
    values = job.fill_groups(panel, wanted, groups, dated=may_link and reading.clock.kind == "date")
    if not on_grid.all():
        with_events = whole.values.copy()
        with_events[on_grid] = values
        values = interpolation.linear(whole.with_values(with_events), np.nan)
    return values, job


@dataclass(frozen=True)
class _Job(Generic[Learned]):
    complete: Completer[Learned]
    rng: np.random.Generator
    stretches: Indices
    fits: list[Fit[Learned]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def fill_groups(self, panel: Panel, wanted: Mask, stated: str | None, dated: bool) -> Floats:
        if (groups := len(panel.sizes)) == 1:
            return self._fill_parts(panel, wanted, "pooled")
        chosen = stated or grouping.choose_grouping(panel, dated)
        if stated is None and wanted.any():
            self.notes.append(f"The {groups:,} groups are {grouping.EXPLANATIONS[chosen]}. See {spelled('groups')}.")

        group, least = panel.group_of_row, grouping.extremes(panel)[0]
        known = grouping.static_columns(panel) & ~np.isnan(least)
        wanted = wanted & ~known[group]
        values = self._fill_parts(panel, wanted, chosen)
        for column in np.flatnonzero(known.any(axis=0)):
            values[:, column] = np.where(known[group, column], least[group, column], values[:, column])

        lacking = np.isnan(least) & ~np.isnan(least).all(axis=0)
        if chosen == "linked" and (rest := wanted & lacking[group]).any():
            values[rest] = self._fill_parts(panel, rest, "pooled")[rest]
            self.notes.append("Where a group lacks a column altogether, a model pooled over all groups filled it.")
        return values

    def _fill_parts(self, panel: Panel, wanted: Mask, chosen: str) -> Floats:
        parts = grouping.parts_of(panel, self.stretches, chosen)
        fills = []
        for part in track("Filling groups", parts) if len(parts) > 1 else parts:
            arranged = replace(panel, values=part.arranged(panel.values), times=part.times, offsets=part.offsets)
            values = self._fill_columns(arranged, part.arranged(wanted), panel.columns)
            fills.append(part.restored(values, panel.columns))
        return fills[0] if len(fills) == 1 else np.concatenate(fills)

    def _fill_columns(self, panel: Panel, wanted: Mask, origins: int) -> Floats:
        """Constant columns get their constant, empty ones stay empty, and the method sees only the others."""
        least, greatest = np.fmin.reduce(panel.values), np.fmax.reduce(panel.values)
        varies = greatest > least
        if not wanted[:, varies].any():
            return np.where(panel.observed | varies, panel.values, least)
        seen = panel if varies.all() else panel.with_values(np.ascontiguousarray(panel.values[:, varies]))
        model, assessment = self.complete(seen, wanted[:, varies], self.rng)
        fills = np.where(seen.observed, seen.values, assessment.values)
        self.fits.append(Fit(model, seen, assessment, wanted[:, varies], np.flatnonzero(varies) % origins))
        self.notes.extend(note for note in model.notes if note not in self.notes)
        if varies.all():
            return fills
        values = np.tile(least, (panel.rows, 1))
        values[:, varies] = fills
        return values
