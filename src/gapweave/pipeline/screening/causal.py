"""Screening that looks only back. It judges each new reading by the last good one, and by limits from the fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core.panel import Floats, Indices, Panel
from gapweave.core.past import Past
from gapweave.pipeline.screening.flat_runs import longest_natural_run
from gapweave.pipeline.screening.readings import FEWEST_READINGS, Readings, quantile, runs_of
from gapweave.tables.group_keys import Label
from gapweave.tables.kinds import Kind
from gapweave.tables.parsing import ParsedTable

_MOST_GROUPS = 200
# A quantity may saturate or run dry at the very ends of its range.
_EXTREME_SHARE = 0.002
_NO_LIMITS = -np.inf, np.inf, np.inf, 1.0, np.inf


@dataclass(frozen=True)
class StreamLimits:
    """What the fitted readings of each column did, beyond which a later reading is suspect.

    Attributes:
        labels: The groups that have limits of their own. The others share the last limits, those of all groups.
        limits: (group, 5, column) the two ends of the range within which a column does not rest, the largest step to
            believe, the usual time between readings, and the most repeats of a value to believe.
    """

    labels: tuple[Label, ...]
    limits: Floats

    @classmethod
    def fit(cls, parsed: ParsedTable, kinds: Sequence[Kind]) -> Self:
        panel = parsed.panel
        tested = [not (kind.period or kind.cumulative or kind.states) for kind in kinds]
        spans = list(panel.spans()) if 1 < len(panel.sizes) <= _MOST_GROUPS else []
        own = {label: panel.stretch(rows) for label, rows in zip(parsed.labels, spans, strict=False)}
        own = {label: part for label, part in own.items() if part.rows >= FEWEST_READINGS}
        limits = [
            [_limits(Readings.of(part, column)) if tested[column] else _NO_LIMITS for column in range(panel.columns)]
            for part in [*own.values(), panel]
        ]
        return cls(tuple(own), np.transpose(limits, (0, 2, 1)).copy())

    def faults(self, panel: Panel, labels: Sequence[Label], past: Past) -> tuple[Indices, Floats]:
        """Return the reason of each cell or 0, and the last good reading before it. The stream is updated."""
        from gapweave.pipeline.screening.recurrence import causal_faults

        place = {label: at for at, label in enumerate(self.labels)}
        which = np.array([place.get(label, len(place)) for label in labels])
        latest = past.remembered("screening latest", 3, panel.columns, initial=np.nan)
        counts = past.remembered("screening counts", 3, panel.columns)
        values, limits = np.ascontiguousarray(panel.values), np.array(self.limits)
        return causal_faults(latest, counts, values, panel.times, limits, which, past.offsets, past.slots)


def _limits(readings: Readings) -> tuple[float, float, float, float, float]:
    sizes, repeats = np.abs(readings.steps), readings.steps == 0
    if len(sizes := sizes[sizes > 0]) < FEWEST_READINGS // 2:
        return _NO_LIMITS
    # The tail of the steps is extrapolated as a power law, since a stream will see rarer ones than the fit did.
    large, largest = quantile(sizes, 0.9), quantile(sizes, 0.999)
    leap = largest * max(largest / large, 2)
    low, high = quantile(readings.values, _EXTREME_SHARE), -quantile(-readings.values, _EXTREME_SHARE)
    start, stop = runs_of(repeats & (readings.values > low) & (readings.values < high))
    longest = max(longest_natural_run(repeats), 1.5 * (stop - start).max(initial=0))
    return low, high, leap, readings.usual_interval, longest
