"""Run a method on a table's panel. All that every method would otherwise have to settle is settled here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, Self, TypeVar

import numpy as np

from gapweave.core import interpolation
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.progress import track
from gapweave.forecasting.base import ForecastModel
from gapweave.frames import grouping, kinds
from gapweave.frames.grouping import LINKED, Arrangement, Part, Series
from gapweave.frames.kinds import Kind
from gapweave.frames.reading import Reading
from gapweave.frames.wording import listed, spelled
from gapweave.methods.base import Assessment, Model

Learned = TypeVar("Learned", Model, ForecastModel)
Completer = Callable[[Panel, Mask, np.random.Generator], tuple[Learned, Assessment]]
"""From a clean panel and its wanted cells, a model, and its values for those cells."""
Assessor = Callable[[int, Model, Panel, Mask], Assessment]
"""From a part's key, its model, its panel and the wanted cells, the fills."""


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
        decoded: From such an encoded panel and the columns' kinds, possible values of the table's own columns.
        as_rates: The registers of which the models saw the rates, so that their errors are not those of the fills.
    """

    values: Floats
    fits: list[Fit[Learned]]
    notes: list[str]
    rearranged: Callable[[Sequence[Floats]], Floats]
    decoded: Callable[[Floats, Sequence[Kind]], Floats]
    as_rates: tuple[int, ...] = ()


@dataclass(frozen=True)
class Columns:
    """The columns of a part, as its model was fitted to them.

    Attributes:
        varying: Those that the model sees.
        constants: The one value of each of the others, or NaN if it had none.
    """

    varying: Mask
    constants: Floats

    @classmethod
    def of(cls, panel: Panel) -> Self:
        least, greatest = np.fmin.reduce(panel.values), np.fmax.reduce(panel.values)
        return cls(greatest > least, np.where(greatest > least, np.nan, least))

    def seen(self, panel: Panel) -> Panel:
        return panel if self.varying.all() else panel.with_values(np.ascontiguousarray(panel.values[:, self.varying]))


@dataclass(frozen=True)
class Job(Generic[Learned]):
    """Deals the rows of an encoded panel to models, and gathers their fills.

    Attributes:
        columns: Of each part, by its key. Those of a part that is not yet there are taken from the panel at hand.
        complete: From a part's key, its varying columns and their wanted cells, the model and its values.
        streams: Whether the models must see all their rows, also those with nothing to fill.
    """

    arrangement: Arrangement
    columns: dict[int, Columns]
    complete: Callable[[int, Panel, Mask], tuple[Learned, Assessment]]
    streams: bool = False
    fits: list[Fit[Learned]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    surprising: set[int] = field(default_factory=set)
    """The columns that were filled without a model, although they are no longer constant or empty."""

    def run(self, series: Series, wanted: Mask, plainly: Callable[[Indices], Floats]) -> Floats:
        """``plainly`` fills some columns from their own readings in each group, which serves where no model does."""
        panel, static = series.panel, np.flatnonzero(self.arrangement.static)
        settled = plainly(static) if len(static) else panel.values[:, static]
        wanted = wanted.copy()
        wanted[:, static] &= np.isnan(settled)

        values, unmodelled = self._fill_parts(series, wanted)
        if len(plain := np.flatnonzero(unmodelled.any(axis=0))):
            own = plainly(plain)
            usable = unmodelled[:, plain] & ~np.isnan(own)
            self.surprising.update(plain[(usable & wanted[:, plain] & (own != values[:, plain])).any(axis=0)].tolist())
            values[:, plain] = np.where(usable, own, values[:, plain])
        values[:, static] = np.where(np.isnan(settled), values[:, static], settled)
        return values

    def replaying(self, others: Sequence[Floats]) -> "Job[Learned]":
        """The job anew, with these values in place of those that the models gave."""
        replies = iter([(fit.model, Assessment(values)) for fit, values in zip(self.fits, others, strict=True)])
        return Job(self.arrangement, self.columns, lambda *_: next(replies), self.streams)

    def _fill_parts(self, series: Series, wanted: Mask) -> tuple[Floats, Mask]:
        """The values, and the cells that no model reaches."""
        panel, parts = series.panel, self.arrangement.own_parts(series)
        if not parts:
            return self._fill_part(grouping.pooled_part(series), panel, wanted)
        values, unmodelled = panel.values.copy(), np.ones(wanted.shape, dtype=bool)
        for part in track("Filling groups", parts) if len(parts) > 1 else parts:
            values[part.rows], unmodelled[part.rows] = self._fill_part(part, panel, wanted)

        rest = self._left_to_pool(series)[panel.group_of_row]
        if (rest if self.streams else rest & wanted).any():
            pooled, beyond = self._fill_part(grouping.pooled_part(series), panel, wanted & rest)
            values[rest], unmodelled[rest] = pooled[rest], beyond[rest]
            if (rest & wanted & ~np.isnan(values)).any():
                self.notes.append(
                    "Where a group was new to the model or lacked a column, a model pooled over all groups filled it."
                )
        return values, unmodelled

    def _left_to_pool(self, series: Series) -> Mask:
        """(group, column): the groups that are unknown, and what linked ones lacked and others had."""
        number, width = self.arrangement.numbers(series.labels), series.panel.columns
        rest = np.repeat(number[:, None] < 0, width, axis=1)
        if self.arrangement.grouping == "linked":
            lacking = (np.isnan(self.columns[LINKED].constants) & ~self.columns[LINKED].varying).reshape(-1, width)
            rest |= (lacking & ~lacking.all(axis=0))[number]
        return rest

    def _fill_part(self, part: Part, whole: Panel, wanted: Mask) -> tuple[Floats, Mask]:
        """Constant columns get their constant, empty ones stay empty, and the model sees only the others."""
        panel, wanted = part.panel_of(whole), part.arranged(wanted)
        if self.streams and part.key == LINKED:
            panel = replace(panel, offsets=np.array([0, panel.rows]))
        if part.key not in self.columns:
            self.columns[part.key] = Columns.of(panel)
        varying, constants = self.columns[part.key].varying, self.columns[part.key].constants
        seen = self.columns[part.key].seen(panel)
        fills = seen.values.copy()
        if varying.any() if self.streams else wanted[:, varying].any():
            model, assessment = self.complete(part.key, seen, wanted[:, varying])
            np.copyto(fills, assessment.values, where=np.isnan(fills))
            self.fits.append(Fit(model, seen, assessment, wanted[:, varying], np.flatnonzero(varying) % whole.columns))
            self.notes.extend(note for note in model.notes if note not in self.notes)
        if not varying.all():
            fills, modelled = np.tile(constants, (panel.rows, 1)), fills
            fills[:, varying] = modelled
        return part.restored(fills), part.restored(np.tile(~varying, (panel.rows, 1)))


def series_of(reading: Reading, encoded: Panel) -> Series:
    """The rows that a model sees: those on the grid."""
    return Series(encoded, reading.timeline.stretches, reading.labels).only(reading.timeline.on_grid)


def grouping_notes(arrangement: Arrangement, groups: int, stated: str | None) -> list[str]:
    explanation = grouping.EXPLANATIONS[arrangement.grouping]
    return [f"The {groups:,} groups are {explanation}. See {spelled('groups')}."] if groups > 1 and not stated else []


def surprise_notes(job: Job, reading: Reading, column_kinds: Sequence[Kind], how: str) -> list[str]:
    origins = kinds.origins(column_kinds)
    named = listed(map(reading.label, sorted({origins[column] for column in job.surprising})))
    return [f"Constant or empty when the model was fitted, and so filled by {how}: {named}."] if named else []


def complete_panel(
    reading: Reading,
    column_kinds: Sequence[Kind],
    wanted: Mask,
    complete: Completer[Learned],
    groups: str | None,
    seed: int,
    may_link: bool,
) -> Filling[Learned]:
    """Learn and complete in one go, and keep nothing for other tables."""
    series, rng = series_of(reading, kinds.encoded(reading.panel, column_kinds)), np.random.default_rng(seed)
    arrangement = Arrangement.of(series, groups, dated=may_link and reading.clock.kind == "date")
    job = Job(arrangement, {}, lambda _, panel, cells: complete(panel, cells, rng))
    job.notes.extend(grouping_notes(arrangement, len(series.labels), groups))
    return run_job(job, reading, column_kinds, wanted)


def run_job(job: Job[Learned], reading: Reading, column_kinds: Sequence[Kind], wanted: Mask) -> Filling[Learned]:
    """Fill from both sides of each gap."""
    whole, on_grid = kinds.encoded(reading.panel, column_kinds), reading.timeline.on_grid
    series, wanted = series_of(reading, whole), wanted[:, kinds.origins(column_kinds)]
    if not on_grid.all():
        # A gap off the grid is read from its neighbours on it, and shares their error.
        wanted = (wanted | (np.isnan(whole.values) & wanted[~on_grid].any(axis=0)))[on_grid]

    def plainly(columns: Indices) -> Floats:
        return interpolation.linear(series.panel.with_values(series.panel.values[:, columns]), np.nan)

    def encoded(job: Job[Learned]) -> Floats:
        values = job.run(series, wanted, plainly)
        if on_grid.all():
            return values
        with_events = whole.values.copy()
        with_events[on_grid] = values
        return interpolation.linear(whole.with_values(with_events), np.nan)

    def decoded(values: Floats, column_kinds: Sequence[Kind]) -> Floats:
        return kinds.decoded(values, reading.panel, column_kinds)

    values = decoded(encoded(job), column_kinds)
    notes = job.notes + surprise_notes(job, reading, column_kinds, "linear interpolation")
    return Filling(values, job.fits, notes, lambda others: encoded(job.replaying(others)), decoded)
