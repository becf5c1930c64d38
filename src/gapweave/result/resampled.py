"""A filled table at another time step."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd

from gapweave.core.errors import OptionError
from gapweave.pipeline.resampling.output import ResampledOutput
from gapweave.pipeline.uncertainty import (
    check_count,
)
from gapweave.result.filled_rows import FilledRows
from gapweave.result.reconstruction import Reconstruction
from gapweave.tables.wording import spelled


@dataclass(frozen=True, eq=False, repr=False)
class Resampled(Reconstruction):
    """A table at the step that ``step=`` names.

    Its data, intervals and draws have the new rows. Its errors and pictures describe the fill that came first, at the
    spacing of the readings.
    """

    _resampled: ResampledOutput = field(kw_only=True)

    @classmethod
    def at_step(cls, output: ResampledOutput) -> Self:
        fill, rows, forecast = Reconstruction.of(output.fill), output.rows, output.forecast
        data, table = rows.table_of(output.values), rows.parsed.table
        notes = [note for note in fill.notes if not note.startswith(("The time grid has", "More fills than"))]
        notes += [*output.resampling.notes(), *(FilledRows.of(forecast).notes if forecast else ())]
        own = {
            "data": data,
            "was_filled": rows.marks_like(data, output.filled),
            "notes": list(dict.fromkeys(notes)),
            "source_rows": table.output_rows(np.full(len(rows.group), -1)),
            "time_axis": (rows.parsed.unsnapped or rows.parsed).time_axis,
            "is_future": table.future_marks(data, output.is_future),
            "forecast_models": [part.model.inner for part in forecast.forecast.parts]
            if forecast and forecast.forecast
            else [],
        }
        return cls(**{each.name: getattr(fill, each.name) for each in fields(fill)} | own, _resampled=output)

    @cached_property
    def suspect(self) -> Any:
        return self._resampled.rows.marks_like(self.data, self._resampled.holds_suspects())

    @cached_property
    def quality(self) -> Any:
        return self._resampled.rows.marks_like(self.data, self._resampled.grades())

    def interval(self, level: float = 0.9) -> tuple[Any, Any]:
        lower, upper = map(self._resampled.rows.table_of, self._resampled.band(level))
        return lower, upper

    def draws(self, n: int) -> list[Any]:
        check_count(n)
        return list(map(self._resampled.rows.table_of, islice(self._resampled.draws(), n)))

    def aggregate(self, period: Any = None, how: str = "sum", level: float = 0.9) -> pd.DataFrame:
        raise OptionError(
            f"A result at another step has no sums by period. Give that period as {spelled('step')}, with the amounts "
            f"in {spelled('sums')}, or aggregate a result without a step."
        )
