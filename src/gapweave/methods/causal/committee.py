"""The causal experts of one cluster of columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapweave.core.panel import Floats, Mask, Panel
from gapweave.core.practice import class_of_gap
from gapweave.core.seasons import harmonics
from gapweave.methods.causal.adaptive import adaptive_mix
from gapweave.methods.causal.filter import EM_ROUNDS, Tracked, Tracker
from gapweave.methods.causal.past import Past
from gapweave.methods.causal.related import Relations
from gapweave.methods.causal.seasonal import add_profiles, add_similar_seasons
from gapweave.methods.causal.sheet import Sheet
from gapweave.methods.causal.stream import Batch
from gapweave.methods.weave.evidence import Evidence

_KERNEL_SPANS = (3, 24, 100)
_LAGS = np.array([1, 2, 3, 4, 6])
_ERROR_SPANS = (4, 50)
# Before its first reading, a column counts as being this far into a gap.
_NEVER_SEEN = 1000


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
        """Move the stream on over the batch, and give all that its past says about the chosen missing cells."""
        past, sheet, seasons = Past(batch), Sheet(), self.tracker.baseline.seasons
        tracked = self.tracker.advance(past)
        recent, level = past.means("smooth", tracked.mean, (6, 24))
        _add_filters(sheet, past, tracked)
        since = _add_gap_start(sheet, past, tracked, recent)
        for place, period in enumerate(seasons):
            for number, wave in enumerate(harmonics(past.panel.times, period, 1 if place else 2).T):
                sheet.context[f"season {place} wave {number}"] = wave
        if seasons and self.regular:
            add_profiles(sheet, past, level, seasons)
            add_similar_seasons(sheet, past, tracked.mean, seasons, self.relations.affinity)
        if past.panel.columns > 1:
            self.relations.add_crowds(sheet, past, tracked, level)
            self.relations.add_regressions(sheet, past, tracked.mean)
        self._add_rules(sheet, past, since)
        row, column = np.nonzero(chosen)
        return sheet.at(row, column, class_of_gap(np.rint(since[chosen]), ~past.observed.any(axis=1)[row]))

    def _add_rules(self, sheet: Sheet, past: Past, since: Floats) -> None:
        """Each guide, followed from the last reading; their adaptive mix; and that mixed with the filter."""
        experts, spreads, guides = sheet.experts, sheet.spreads, sheet.own_guides | sheet.shared_guides
        offsets = past.at_last_reading("offsets", [past.panel.values - guide for guide in guides.values()])
        for (name, guide), offset in zip(guides.items(), offsets, strict=True):
            experts[f"following {name}"] = guide + offset
        flat = np.zeros_like(since)
        support = np.asarray(sheet.context.get("partners seen", flat), float)
        mix = adaptive_mix(past, [flat, *sheet.own_guides.values()], [*sheet.shared_guides.values()], support, since)
        experts["adaptive"], spreads["adaptive"], spreads["adaptive dissent"] = mix
        # The filter's spread, in proportion to its recent errors and not to those of the fit.
        error = spreads["slow"] * spreads["filter"] / np.sqrt(np.diag(self.tracker.full.dynamics.covariance))
        share = error**3 / (error**3 + mix.error**3 + 1e-30)
        experts["adaptive gaussian"] = experts["gaussian"] + share * (mix.estimate - experts["gaussian"])
        spreads["filter lately"] = error


def _add_filters(sheet: Sheet, past: Past, tracked: Tracked) -> None:
    values, innovation = past.panel.values, past.panel.values - tracked.predicted
    sheet.experts.update(regression=tracked.lagged, gaussian=tracked.mean)
    for span, mean in zip(_KERNEL_SPANS, past.means("kernels", values, _KERNEL_SPANS, doubt=1e-9), strict=True):
        sheet.experts[f"kernel {span}"] = mean
    sheet.hints["predicted"], earlier = tracked.predicted, past.earlier("guess", tracked.mean, _LAGS, initial=0.0)
    sheet.hints.update({f"{lag} before": earlier[:, place] for place, lag in enumerate(_LAGS)})
    sheet.spreads["filter"] = np.sqrt(tracked.variance)
    sheet.spreads["before"], sheet.spreads["slow"] = past.means("errors", abs(innovation), _ERROR_SPANS, doubt=1e-9)
    sheet.contrasts["bias"], sheet.contrasts["slow bias"] = past.means("biases", innovation, _ERROR_SPANS, doubt=0.1)


def _add_gap_start(sheet: Sheet, past: Past, tracked: Tracked, recent: Floats) -> Floats:
    """How the column stood at its last reading. Return the time since then."""
    values, times = past.panel.values, past.panel.times[:, None]
    befores = [recent, *(sheet.hints[f"{lag} before"] for lag in _LAGS[:3])]
    last, surprise, seen, then, *befores = past.at_last_reading(
        "gap start", [values, values - tracked.predicted, past.observed, times + np.zeros_like(values), *befores]
    )
    since = np.where(seen, times - then, _NEVER_SEEN)
    # With nothing after a gap, linear interpolation carries the last reading forward.
    sheet.experts["linear"], sheet.contrasts["surprise before"] = last, surprise
    sheet.contrasts.update({f"slope {number}": before - last for number, before in enumerate(befores)})
    sheet.context.update(since=np.log(since + 0.2), nearness=1 / (since + 0.2), opens_group=1 - seen)
    return since
