"""A method fitted to a table: all that one fill learns, frozen so that it can fill other tables alike."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np

from gapweave import streaming
from gapweave.core.errors import DataError, OptionError
from gapweave.core.panel import Mask, Panel
from gapweave.core.progress import track
from gapweave.evaluation.estimates import estimating
from gapweave.filling import Assessor, Columns, Filling, Job, grouping_notes, run_job, series_of
from gapweave.frames import causal_kinds, grouping, kinds, writing
from gapweave.frames.grouping import Arrangement, Series
from gapweave.frames.kinds import Kind
from gapweave.frames.options import Options, as_list, is_array
from gapweave.frames.past import Past
from gapweave.frames.reading import Reading, read
from gapweave.frames.schema import Schema
from gapweave.frames.wanted import wanted_cells
from gapweave.frames.wording import spelled
from gapweave.levels import Levels, moved
from gapweave.methods.base import Assessment, Method, Model
from gapweave.methods.registry import FILLERS
from gapweave.phases import Almanac, Prequel
from gapweave.streaming import Flow

Wanted = tuple[Mask, dict[str, Mask]]
"""The cells of a reading's panel to fill, and by reason those to leave."""


@dataclass(frozen=True)
class Applied:
    """The fill of one table.

    Attributes:
        kinds: Those that it kept to.
        filled: The cells of the reading's panel that got a fill.
        spared: By reason, those that were to be left.
    """

    reading: Reading
    rows: writing.Rows
    kinds: Sequence[Kind]
    filling: Filling[Model]
    filled: Mask
    spared: dict[str, Mask]

    @property
    def data(self) -> Any:
        return self.written[0]

    @property
    def was_filled(self) -> Any:
        return writing.as_mask(self.reading, self.data, self.rows, self.written[1])

    @cached_property
    def written(self) -> tuple[Any, list[Mask]]:
        return writing.written(self.reading, self.rows, self.filling.values, self.filled)


@dataclass(frozen=True)
class Fitted:
    """What was settled about a table, and the models that fill it.

    Attributes:
        columns, models: Of each part of the table, by its key. A part in which nothing varies has no model.
        notes: What was guessed about the kinds of the columns and about the groups.
        almanacs, prequel: For data in row order, what places other rows in time: of each part, or if causal.
        levels: Of each part, if its model would pull far-off readings' fills back to them.
        source: The table's own reading, as long as some models are still to be fitted to it.
    """

    CHANGEABLE: ClassVar = ("max_gap", "edges", "insert_rows", "mask", "na", "time", "time_format", "timezone", "seed")

    method: Method
    options: Options
    schema: Schema
    kinds: tuple[Kind, ...]
    arrangement: Arrangement
    columns: dict[int, Columns]
    models: dict[int, Model]
    notes: tuple[str, ...]
    almanacs: dict[int, Almanac | None] = field(default_factory=dict)
    prequel: Prequel | None = None
    levels: dict[int, Levels] = field(default_factory=dict)
    source: Reading | None = field(default=None, metadata={"saved": False})

    @classmethod
    def of(cls, data: Any, method: str | Method, options: Options, causal: bool = False) -> Self:
        """Fit to the data, for any gaps in any of its columns and for groups that it lacks."""
        return cls.begun(read(data, options), FILLERS.resolve(method), options, causal).completed()

    @classmethod
    def of_reading(
        cls, reading: Reading, method: Method, options: Options, schema: Schema, kinds: Sequence[Kind]
    ) -> Self:
        """Fit to a sample of a table, whose ``schema`` and ``kinds`` were learned from more of it."""
        return cls.begun(reading, method, options, settled=(schema, kinds)).completed()

    @classmethod
    def begun(
        cls,
        reading: Reading,
        method: Method,
        options: Options,
        causal: bool = False,
        settled: tuple[Schema, Sequence[Kind]] | None = None,
    ) -> Self:
        """Fit no model yet. Applied to this reading it fits those that its gaps need, and ``completed`` the others."""
        _refuse_if_unfit(method, reading, causal)
        column_kinds, notes = (list(settled[1]), []) if settled else kinds.learn_kinds(reading, options)
        schema = settled[0] if settled else Schema.of(reading, column_kinds, causal)
        if causal and method.repeats_readings:
            # It repeats a register's reading, not its rate.
            column_kinds, notes = kinds.learn_kinds(reading, replace(options, cumulative="none"))
        series = _lesson(reading, column_kinds, causal)
        # Linked groups inform each other within a time step, whose rows may not all have arrived.
        arrangement = Arrangement.of(series, options.groups, dated=reading.clock.kind == "date" and not causal)
        if np.isnan(reading.panel.values[:, reading.asked]).any():
            notes += grouping_notes(arrangement, len(series.labels), options.groups)
        return cls(method, options, schema, tuple(column_kinds), arrangement, {}, {}, tuple(notes), source=reading)

    def completed(self) -> Self:
        """With every model fitted, and without the table."""
        if self.source is None:
            return self
        series = _lesson(self.source, self.kinds, self.causal)
        parts = [*self.arrangement.own_parts(series), grouping.pooled_part(series)]
        by_rows, almanacs, levels = self.schema.time_kind == "row", {}, {}
        for part in track("Fitting groups", parts) if len(parts) > 1 else parts:
            panel = part.panel_of(series.panel)
            columns = self.columns.setdefault(part.key, Columns.of(panel))
            if columns.varying.any():
                self._model(part.key, panel := columns.seen(panel))
                almanacs[part.key] = Almanac.of(panel) if by_rows and not self.causal else None
                if self.method.follows_level:
                    levels[part.key] = Levels.of(panel)
        whole = self.source.panel
        prequel = (
            Prequel(whole.values[0].copy(), whole.rows) if by_rows and self.causal and not self.source.by else None
        )
        shown = map(self.source.decimals_shown, self.source.measures)
        return replace(
            self,
            options=self.options.portable(),
            kinds=tuple(replace(kind, fitted_decimals=each) for kind, each in zip(self.kinds, shown, strict=True)),
            almanacs=almanacs,
            prequel=prequel,
            levels=levels,
            source=None,
        )

    @property
    def causal(self) -> bool:
        return self.schema.causal

    @property
    def grouping(self) -> str:
        return self.arrangement.grouping

    @property
    def learner(self) -> Method:
        """The form of the method that made the models."""
        estimate = self.options.estimate
        return self.method.causal_form(estimate) if self.causal else estimating(self.method, estimate)

    @property
    def reach(self) -> int:
        """The most rows that a model is known to look at on each side of a gap."""
        return max((model.context for model in self.models.values()), default=0)

    def changed(self, **changes: Any) -> Self:
        """The same models under other options, as far as those do not bear on what was learned."""
        options = replace(self.options, **changes)
        now, then = vars(options.portable()), vars(self.options)
        differing = {name for name in changes if as_list(now[name]) != as_list(then[name])}
        if fixed := sorted(differing - {*self.CHANGEABLE, *["groups"] * (options.groups == self.grouping)}):
            raise OptionError(
                f"{spelled(fixed[0])} was settled when the model was fitted. Leave it out, or fit a new model."
            )
        finds_time = is_array(options.time) or differing & {"time", "time_format", "timezone"}
        return replace(self, options=options, schema=replace(self.schema, hands=None) if finds_time else self.schema)

    def read(self, data: Any, flow: Flow | None = None) -> Reading:
        return self.schema.read(data, self.options, flow.last_ticks if flow else None)

    def kinds_in(self, reading: Reading) -> Sequence[Kind]:
        """The kinds, less the guesses that the reading refutes."""
        return self.kinds if self.source else kinds.revised(self.kinds, reading.panel)

    def fill(self, data: Any) -> Any:
        """The data with its gaps filled."""
        return self.apply(self.read(data)).data

    def apply(self, reading: Reading, wanted: Wanted | None = None, flow: Flow | None = None) -> Applied:
        """Fill a reading: by default the cells that the options ask for. A causal fill may continue a ``flow``."""
        assert self.source is None or reading is self.source
        _refuse_if_unfit(self.method, reading, self.causal)
        rows = writing.Rows.of(reading, self.options.insert_rows)
        shown = np.zeros(reading.panel.rows + 1, dtype=bool)
        shown[rows.place] = True
        shown, column_kinds = shown[:-1], self.kinds if self.causal else self.kinds_in(reading)
        if self.causal:
            if self.prequel:
                reading = streaming.following(self.prequel, reading, flow)
            floors = np.array([template.precedent.least for template in self.schema.templates])
            filling, cells, spared = streaming.fill_causally(
                reading, shown, self.kinds, floors, self.levels, self._job, self.options, flow
            )
        else:
            cells, spared = wanted or wanted_cells(reading, self.options)
            cells = cells & shown[:, None]
            filling = run_job(self._job(self._assess), reading, column_kinds, cells)
        return Applied(reading, rows, column_kinds, filling, cells & ~np.isnan(filling.values), spared)

    def _assess(self, key: int, model: Model, panel: Panel, wanted: Mask) -> Assessment:
        if almanac := self.almanacs.get(key):
            panel = almanac.aligned(panel)
        levels = self.levels.get(key)
        if not levels or not (moves := levels.moves(panel, wanted)).any():
            return model.assess(panel)
        # Each column moves by itself, so exact relations between them hold only before the move.
        return moved(model.assess, model.worked_out(panel), moves)

    def _job(self, assess: Assessor) -> Job[Model]:
        return Job(self.arrangement, self.columns, partial(self._complete, assess), streams=self.causal)

    def _complete(self, assess: Assessor, key: int, panel: Panel, wanted: Mask) -> tuple[Model, Assessment]:
        model = self._model(key, panel)
        assessment = assess(key, model, panel, wanted)
        if not np.isfinite(assessment.values[wanted]).all():
            name = FILLERS.name_of(self.method)
            raise DataError(f"The method {name} found no finite fill for this data. Try another method.")
        return model, assessment

    def _model(self, key: int, panel: Panel) -> Model:
        if key not in self.models:
            # Each part draws by itself, so its model is the same whichever others were needed.
            seed = self.options.seed
            self.models[key] = self.learner.fit(panel, np.random.default_rng(seed if key < 0 else [seed, 3, key]))
        return self.models[key]


def _lesson(reading: Reading, column_kinds: Sequence[Kind], causal: bool) -> Series:
    """What the models learn from."""
    panel = reading.panel
    if causal:
        return series_of(reading, causal_kinds.encoded(panel, column_kinds, Past.fresh(panel)))
    return series_of(reading, kinds.encoded(panel, column_kinds))


def _refuse_if_unfit(method: Method, reading: Reading, causal: bool) -> None:
    if causal:
        method.causal_form()
    if reading.timeline.grid is None and not method.takes_irregular_time:
        raise DataError(
            f"The method {FILLERS.name_of(method)} counts rows and needs a regular grid, but the times in "
            f"{reading.clock.source} are irregular. Use weave or linear, which go by real time, or take the rows as "
            f"evenly spaced with {spelled('time', 'none')}."
        )
