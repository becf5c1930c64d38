"""Where a stream of rows stands, and which rows may follow."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gapweave.core.errors import DataError
from gapweave.core.panel import Floats, Indices
from gapweave.core.stream import Stream
from gapweave.pipeline.grouping import LINKED, Arrangement
from gapweave.tables.group_keys import Label
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.time.ticks import DAY

# A mistyped year is at least a year off, and a real silence is seldom nearly as long.
_LONGEST_SILENCE = 300 * DAY
# In steps, for coarse data such as yearly figures, and for times that are not dates.
_SILENT_STEPS_ON_GRID, _SILENT_STEPS_IRREGULAR, _SILENT_STEPS_UNDATED = 8, 50, 5000
_MOST_STRAY_ROWS = 3


@dataclass(frozen=True)
class StreamState:
    """What is remembered between batches. It is changed in place, and its size depends only on the groups.

    Attributes:
        slots: The number of each group in the arrays of the streams.
        table: What is remembered of the table's own columns.
        models: What each model remembers, by the key of its part.
    """

    slots: dict[Label, int] = field(default_factory=dict)
    table: Stream = field(default_factory=Stream)
    models: dict[int, Stream] = field(default_factory=dict)

    def last_ticks(self, labels: Sequence[Label]) -> Floats:
        """Return the time of each group's last row, or NaN."""
        ticks = self._ticks
        return np.array([ticks[self.slots[label]] if label in self.slots else np.nan for label in labels])

    def admit(self, parsed: ParsedTable) -> Indices:
        """Remember where each of the batch's groups ends, and return their slots."""
        slots = np.array([self.slots.setdefault(label, len(self.slots)) for label in parsed.labels])
        self._ticks[slots] = parsed.clock.ticks[parsed.timeline.source[parsed.panel.offsets[1:] - 1]]
        return slots

    def refuse_if_not_later(self, parsed: ParsedTable, arrangement: Arrangement) -> None:
        labels, first = parsed.labels, parsed.first_rows
        late = parsed.clock.ticks[first] <= self.last_ticks(labels)
        rule = "its group's last one" if parsed.by else "the last one"
        if not late.any() and LINKED in self.models:
            latest = self.models[LINKED].part("time", 1, (), np.nan)[0]
            late = (parsed.panel.times[parsed.panel.offsets[:-1]] <= latest) & (arrangement.numbers(labels) >= 0)
            rule = "the last step of all the linked groups, which must come in one batch"
        if late.any():
            row = int(first[late.argmax()])
            raise DataError(
                f"Row {row + 1:,}, at {parsed.clock.text(row)}, is not later than {rule}. Nothing was changed. Pass "
                "only new rows to update, or call reset to begin another stream."
            )

    def refuse_if_far_ahead(self, parsed: ParsedTable) -> None:
        """Refuse a row long after all others of any group, since every right row would then be too early."""
        clock, timeline = parsed.clock, parsed.timeline
        if clock.kind == "row":
            return
        last_ticks, longest = self.last_ticks(parsed.labels), _longest_silence(parsed)
        if np.fmax.reduce(clock.ticks) - last_ticks.min() <= longest:
            return
        present = timeline.source >= 0
        rows, group = timeline.source[present], timeline.group[present]
        ticks = clock.ticks[rows]
        known = np.unique(np.append(ticks, self._ticks))
        previous = known[np.maximum(known.searchsorted(ticks) - 1, 0)]
        # A new group may begin at any time, and the history that it brings along may have long silences.
        is_new = np.isnan(last_ticks)[group] & (LINKED not in self.models)
        place, start, stop = np.arange(len(rows)), group.searchsorted(group), group.searchsorted(group, "right")
        is_stray = (place > start) & (stop - place <= _MOST_STRAY_ROWS)
        far = (ticks - previous > longest) & (~is_new | is_stray)
        if far.any():
            row, last = int(rows[far.argmax()]), previous[far.argmax()]
            shifted = replace(clock, wall=clock.wall + (last - clock.ticks))
            raise DataError(
                f"Row {row + 1:,}, at {clock.text(row)}, is far ahead of the last time before it, {shifted.text(row)}. "
                "Nothing was changed. Correct its time or, if the stream really was silent for so long, pass the rows "
                "again with allow_jump=True. No earlier row can follow them."
            )

    @property
    def _ticks(self) -> Floats:
        return self.table.part("ticks", len(self.slots), (), np.nan)


def _longest_silence(parsed: ParsedTable) -> float:
    """Return the most ticks that may pass without a row before a time is doubted."""
    timeline = parsed.timeline
    if parsed.clock.kind != "date":
        return _SILENT_STEPS_UNDATED * timeline.step
    return max(_LONGEST_SILENCE, timeline.step * (_SILENT_STEPS_ON_GRID if timeline.grid else _SILENT_STEPS_IRREGULAR))
