"""The causal experts of one cluster of columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core.panel import Floats, Mask, Panel
from gapweave.core.seasons import harmonics
from gapweave.methods.causal.adaptive import adaptive_mix
from gapweave.methods.causal.filter import EM_ROUNDS, SURPRISE_SPANS, Tracked, Tracker
from gapweave.methods.causal.past import Past
from gapweave.methods.causal.related import Relations
from gapweave.methods.causal.seasonal import add_profiles, add_similar_seasons
from gapweave.methods.causal.sheet import Sheet
from gapweave.methods.causal.stream import Batch
from gapweave.methods.weave.evidence import Evidence

_KERNEL_SPANS = (3, 24, 100)
_LAGS = np.array([1, 2, 3, 4, 6])


@dataclass(frozen=True)
class CausalCommittee:
    """
    Attributes:
        regular: Whether rows are evenly spaced, so that a season is a number of them.
    """

    tracker: Tracker
    relations: Relations
    regular: bool

    @classmethod
    def fit(cls, panel: Panel, seasons: tuple[float, ...], regular: bool, rng: np.random.Generator) -> Self:
        tracker, departures = Tracker.fit(panel, seasons, EM_ROUNDS, rng)
        return cls(tracker, Relations.of(departures), regular)

    def evidence(self, batch: Batch, chosen: Mask) -> Evidence:
        past, seasons = Past(batch), self.tracker.baseline.seasons
        tracked = self.tracker.advance(past)
        sheet, (recent, level) = tracked.sheet(past), past.means("smooth", tracked.mean, (6, 24))
        _add_recent_rows(sheet, past, tracked)
        _add_gap_start(sheet, past, tracked, recent)
        for place, period in enumerate(seasons):
            for number, wave in enumerate(harmonics(past.panel.times, period, 1 if place else 2).T):
                sheet.context[f"season {place} wave {number}"] = wave
        if seasons and self.regular:
            add_profiles(sheet, past, level, seasons)
            add_similar_seasons(sheet, past, tracked.mean, seasons, self.relations.affinity)
        if past.panel.columns > 1:
            self.relations.add_crowds(sheet, past, tracked, level)
            self.relations.add_regressions(sheet, past, tracked.mean)
        _add_rules(sheet, past, tracked)
        return sheet.at(past, chosen)


def _add_recent_rows(sheet: Sheet, past: Past, tracked: Tracked) -> None:
    values = past.panel.values
    for span, mean in zip(_KERNEL_SPANS, past.means("kernels", values, _KERNEL_SPANS, doubt=1e-9), strict=True):
        sheet.experts[f"kernel {span}"] = mean
    sheet.hints["predicted"], earlier = tracked.predicted, past.earlier("guess", tracked.mean, _LAGS, initial=0.0)
    sheet.hints.update({f"{lag} before": earlier[:, place] for place, lag in enumerate(_LAGS)})
    sheet.spreads.update(filter=tracked.deviation, before=tracked.surprises[0], slow=tracked.surprises[1])
    biases = past.means("biases", values - tracked.predicted, SURPRISE_SPANS, doubt=0.1)
    sheet.contrasts["bias"], sheet.contrasts["slow bias"] = biases


def _add_gap_start(sheet: Sheet, past: Past, tracked: Tracked, recent: Floats) -> None:
    """How the column stood at its last reading."""
    befores = [tracked.predicted, recent, *(sheet.hints[f"{lag} before"] for lag in _LAGS[:3])]
    for number, before in enumerate(past.at_last_reading("gap start", befores)):
        sheet.contrasts[f"slope {number}"] = before - past.last
    sheet.context.update(since=np.log(past.since + 0.2), nearness=1 / (past.since + 0.2), opens_group=1 - past.seen)


def _add_rules(sheet: Sheet, past: Past, tracked: Tracked) -> None:
    """Each guide, followed from the last reading; their adaptive mix; and that mixed with the filter."""
    guides, flat = sheet.own_guides | sheet.shared_guides, np.zeros_like(past.since)
    offsets = past.at_last_reading("offsets", [past.panel.values - guide for guide in guides.values()])
    for (name, guide), offset in zip(guides.items(), offsets, strict=True):
        sheet.experts[f"following {name}"] = guide + offset
    support = np.asarray(sheet.context.get("partners seen", flat), float)
    mix = adaptive_mix(past, [flat, *sheet.own_guides.values()], [*sheet.shared_guides.values()], support)
    sheet.experts["adaptive"], sheet.spreads["adaptive"], sheet.spreads["adaptive dissent"] = mix
    share = tracked.error**3 / (tracked.error**3 + mix.error**3 + 1e-30)
    sheet.experts["adaptive gaussian"] = tracked.mean + share * (mix.estimate - tracked.mean)
