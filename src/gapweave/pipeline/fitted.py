"""Everything that was learned from one table, as plain data that can be saved and can serve other tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from gapweave.core.errors import OptionError
from gapweave.core.panel import Mask
from gapweave.core.past import Past
from gapweave.methods.base import Method
from gapweave.methods.forecasters.base import Forecaster
from gapweave.pipeline.adaptation.phases import FittedSpan
from gapweave.pipeline.grouping import digest, has_readings
from gapweave.pipeline.models import GroupModels
from gapweave.pipeline.prediction import Prediction, Task
from gapweave.pipeline.screening.causal import StreamLimits
from gapweave.pipeline.screening.step import screened, screened_causally, screens
from gapweave.pipeline.transforms import Transforms
from gapweave.pipeline.unread_registers import RegisterEnds
from gapweave.tables.group_keys import label_text
from gapweave.tables.kinds import Kind, revised
from gapweave.tables.options import Options, as_list, is_array, is_table_of_totals
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.schema import Schema
from gapweave.tables.wording import listed, spelled

if TYPE_CHECKING:
    from gapweave.pipeline.stream_state import StreamState


@dataclass(frozen=True)
class Fitted:
    """How a table was understood, and the models that were fitted to it.

    Attributes:
        notes: What was guessed about the kinds of the columns and about the groups.
        fills, forecasts: The models of each task.
        horizon: The most rows that can be forecast. It is None, like the ``forecaster``, if none were asked for.
        span: For causal fills of a single series in row order, where later rows stand.
        at_step: With ``step`` and a horizon, the models of the table at that step, which make the forecasts.
        known_groups: Digests of those that had readings. None, for an older model, stands for any group.
        complete: Whether it serves any table. If not, it holds only what some tasks need on the fitted table.
        stream_limits: For causal fills, what screening compares new readings with.
        register_ends: The readings from which a register is counted on, in a table in which it has none.
    """

    CHANGEABLE: ClassVar = (
        "using",
        "max_gap",
        "edges",
        "insert_rows",
        "mask",
        "na",
        "screen",
        "time",
        "time_format",
        "timezone",
        "seed",
        "until",
        "duplicates",
    )

    method: Method
    options: Options
    schema: Schema
    kinds: tuple[Kind, ...]
    notes: tuple[str, ...]
    fills: GroupModels | None = None
    forecasts: GroupModels | None = None
    forecaster: Forecaster | None = None
    horizon: int | None = None
    span: FittedSpan | None = None
    complete: bool = False
    at_step: "Fitted | None" = None
    known_groups: tuple[str, ...] | None = None
    stream_limits: StreamLimits | None = None
    register_ends: tuple[RegisterEnds, ...] = ()

    def read(self, data: Any, state: "StreamState | None" = None) -> ParsedTable:
        """Parse and screen other data like the fitted table. Its times may run on from the ``state`` of a stream."""
        parsed = self.schema.read(data, self.options, state.last_ticks if state else None)
        # A stream's next rows are screened by ``CausalFill``, once it is sure that they will not be refused.
        if self.screens and self.stream_limits and not state:
            parsed = screened_causally(parsed, self.options, self.stream_limits, Past.fresh(parsed.panel))
        elif self.screens and not self.causal:
            ranges = [(each.least, each.greatest) for each in self.schema.fitted_ranges]
            parsed = screened(parsed, self.options, self.kinds, np.transpose(ranges))
        return replace(parsed, notes=[*parsed.notes, *notes]) if (notes := self._absence_notes(parsed)) else parsed

    def _absence_notes(self, parsed: ParsedTable) -> list[str]:
        """Name the linked or separate groups that a table lacks. A pooled model keeps no names."""
        models = self.fills or self.forecasts
        if not (models and self.schema.by) or self.schema.wide_names or parsed.table.excerpt:
            return []
        present = set(parsed.labels)
        named = listed(label_text(label) for label in models.arrangement.labels if label not in present)
        return [f"Known to the model, but with no row in this data, and so not filled: {named}."] if named else []

    def predict(self, parsed: ParsedTable, task: Task) -> Prediction:
        """Carry out the task on a parsed table. The fitted models stay as they are."""
        return task.predict(self, parsed)

    def changed(self, **changes: Any) -> Self:
        """Return the same models under other options. Those that bear on what was learned are refused."""
        options = replace(self.options, **changes)
        now, then = vars(options.portable()), vars(self.options)
        differing = {name for name in changes if as_list(now[name]) != as_list(then[name])}
        if "totals" in changes and is_table_of_totals(options.totals) and not self.causal:
            # Other periods' bills change nothing that was learned.
            differing.discard("totals")
        if fixed := sorted(differing - {*self.CHANGEABLE, *["groups"] * (options.groups == self.grouping)}):
            raise OptionError(
                f"{spelled(fixed[0])} was settled when the model was fitted. Leave it out, or fit a new model."
            )
        finds_time = is_array(options.time) or differing & {"time", "time_format", "timezone"}
        return replace(
            self, options=options, schema=replace(self.schema, time_fields=None) if finds_time else self.schema
        )

    def unread_rows(self, parsed: ParsedTable) -> Mask:
        """Mark the rows of the groups of which nothing is known: they have no reading here, and had none at the fit."""
        excerpt = parsed.table.excerpt
        if self.known_groups is None or not parsed.by or (excerpt and not excerpt.whole_groups):
            return np.zeros(parsed.panel.rows, dtype=bool)
        if (unread := ~has_readings(parsed)).any():
            known = set(self.known_groups)
            is_known = np.array([digest(label) in known for label in parsed.labels])
            # The groups of an array of another length have no names by which to tell that they are new.
            unread &= ~is_known & (is_known.any() or not self.schema.is_array)
        return unread[parsed.panel.group_of_row]

    def kinds_in(self, parsed: ParsedTable) -> Sequence[Kind]:
        """Return the kinds of the columns without the guesses that another table's readings refute."""
        return revised(self.kinds, parsed.panel) if self.complete else self.kinds

    @property
    def causal(self) -> bool:
        return self.schema.causal

    @cached_property
    def causal_transforms(self) -> Transforms:
        """Those of a causal fill, which no table revises. They are kept, since a stream needs them for every row."""
        return Transforms.of(self.kinds, [each.least for each in self.schema.fitted_ranges])

    @property
    def screens(self) -> bool:
        """Whether suspect readings are hidden from the models."""
        return screens(self.options, self.method, self.forecaster)

    @property
    def grouping(self) -> str:
        """How the fill models share the groups: linked, pooled or separate."""
        assert self.fills
        return self.fills.arrangement.grouping

    @property
    def reach(self) -> int:
        """The most rows that a fill model is known to look at on each side of a gap."""
        assert self.fills
        return max((model.context for model in self.fills.models), default=0)
