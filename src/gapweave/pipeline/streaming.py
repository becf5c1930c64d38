"""The task of filling causally. Every step looks only back, and carries what it needs from one batch to the next."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from gapweave.core.calibration import PredictiveDistribution
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.past import Past
from gapweave.core.stream import Stream
from gapweave.methods.base import Estimates, Method
from gapweave.pipeline import filling
from gapweave.pipeline.adaptation.phases import FittedSpan
from gapweave.pipeline.constraints import constrained_causally
from gapweave.pipeline.fitted import Fitted
from gapweave.pipeline.grouping import POOLED, Series
from gapweave.pipeline.models import PartModel, unit_learner
from gapweave.pipeline.prediction import PartPrediction, Prediction, Task
from gapweave.pipeline.problem import Problem, rows_on_grid
from gapweave.pipeline.screening.causal import StreamLimits
from gapweave.pipeline.screening.step import screened_causally
from gapweave.pipeline.stream_state import StreamState
from gapweave.tables.options import Options, gap_limit
from gapweave.tables.parsing import ParsedTable
from gapweave.tables.wanted import missing_cells, skipped_gaps, step_size, without_skipped

# Rows that share a slot are this many steps apart. A power of two adds up exactly, however the rows are batched.
_NUDGE = 2.0**-10


@dataclass(frozen=True)
class CausalFill(Task):
    """Fill each cell from its own and earlier rows.

    Attributes:
        state: The stream that the rows continue, which is updated in place. Without one the table stands alone.
        allow_jump: Whether the rows may lie far ahead of the stream.
    """

    state: StreamState | None = None
    allow_jump: bool = False

    def fit(self, fitted: Fitted, parsed: ParsedTable, complete: bool) -> Fitted:
        method, panel, transforms = _causal_method(fitted), parsed.panel, fitted.causal_transforms
        filling.refuse_if_irregular(fitted.method, parsed)
        series = rows_on_grid(parsed, transforms.forward(panel, Past.fresh(panel)), transforms)
        fitted = filling.with_arrangement(fitted, parsed, series)
        assert fitted.fills
        # Any row may be needed by a later one, so a stream always has all its models.
        learn = partial(filling.fit_part, method, fitted.options.seed)
        models = fitted.fills.fitted_to(
            series, ~series.panel.observed, learn, unit_learner(transforms, fitted.method), complete=True
        )
        has_span = fitted.schema.time_kind == "row" and not parsed.by
        span = FittedSpan(panel.values[0].copy(), panel.rows) if has_span else None
        return replace(
            fitted,
            fills=models.adaptable(series, False, fitted.method.follows_level),
            span=span,
            stream_limits=StreamLimits.fit(parsed, fitted.kinds),
        )

    def predict(self, fitted: Fitted, parsed: ParsedTable) -> Prediction:
        assert fitted.fills
        state = self.state or StreamState()
        # Whatever can be refused is, before the state changes.
        filling.refuse_if_irregular(fitted.method, parsed)
        if limit := gap_limit(fitted.options.max_gap):
            step_size(parsed, limit)
        if fitted.span:
            parsed = _following(fitted.span, parsed, state)
        state.refuse_if_not_later(parsed, fitted.fills.arrangement)
        if self.state and not self.allow_jump:
            state.refuse_if_far_ahead(parsed)

        slots = state.admit(parsed)
        if self.state and fitted.screens and fitted.stream_limits:
            past = Past(parsed.panel.offsets, state.table, slots)
            parsed = screened_causally(parsed, fitted.options, fitted.stream_limits, past)
        problem, past = _problem(fitted, parsed, state, slots)
        estimates, parts, notes = fitted.fills.predict(
            problem, partial(self._predict_part, state, slots, fitted.options.seed), past
        )
        filling.refuse_if_not_finite(fitted.method, parts)
        values = problem.decoded(problem.on_timeline(estimates), past=past)
        return Prediction(self, problem, estimates, values, parts, notes)

    def distributions(self, fitted: Fitted, parts: Sequence[PartPrediction]) -> list[PredictiveDistribution]:
        return filling.fill_distributions(_causal_method(fitted), fitted, parts)

    def _predict_part(
        self, state: StreamState, slots: Indices, seed: int, key: int, part: PartModel, panel: Panel, wanted: Mask
    ) -> Estimates:
        past = Past(panel.offsets, state.models.setdefault(key, Stream()), slots if key == POOLED else np.zeros(1, int))
        if not self.state:
            return part.adaptation.fill_causally(part.model, panel, past, seed)
        model = part.model
        return part.adaptation.advance(model, lambda rows: Estimates(model.advance(rows, past)), panel, past)[0]


@dataclass(frozen=True)
class CausalProblem(Problem):
    """A problem whose models see the rows of the output, on the grid or not.

    Attributes:
        readings: Those rows before they were transformed.
        carried: The series with each last reading carried forward, also from earlier batches.
    """

    readings: Panel
    carried: Floats

    @property
    def baseline_name(self) -> str:
        return "carrying the last reading forward"

    @property
    def decoded_rows(self) -> tuple[Panel, Indices]:
        return self.readings, np.flatnonzero(self.rows)

    def baseline(self, columns: Indices) -> Floats:
        return self.carried[:, columns]

    def on_timeline(self, estimates: Floats) -> Floats:
        return _spread(estimates, self.rows)

    def decoded(self, estimates: Floats, keep_totals: bool = True, past: Past | None = None) -> Floats:
        past = past or Past.fresh(self.readings)
        values = self.transforms.inverse(estimates[self.rows], self.readings, past)
        kinds, limits = self.constraints(keep_totals), self.transforms.limits
        return self.on_timeline(constrained_causally(values, self.readings, kinds, limits, past))


def _problem(fitted: Fitted, parsed: ParsedTable, state: StreamState, slots: Indices) -> tuple[CausalProblem, Past]:
    shown, transforms = filling.shown_rows(parsed, fitted.options.insert_rows), fitted.causal_transforms
    series = Series(parsed.panel, parsed.panel.offsets, parsed.labels).only(shown)
    past = Past(series.panel.offsets, state.table, slots)
    panel = replace(series.panel, times=_increasing(series.panel, past)) if parsed.timeline.grid else series.panel
    missing = missing_cells(parsed)[shown]
    skipped = _skipped_cells(parsed, missing, panel.times, fitted.options, past)
    wanted, encoded = without_skipped(missing, skipped), transforms.forward(panel, past)
    problem = CausalProblem(
        parsed=parsed,
        transforms=transforms,
        wanted=_spread(wanted, shown),
        skipped={reason: _spread(cells, shown) for reason, cells in skipped.items()},
        encoded=encoded,
        rows=shown,
        series=replace(series, panel=encoded, shared=np.flatnonzero(parsed.is_shared[transforms.origins]).tolist()),
        needed=transforms.needed(wanted),
        readings=panel,
        carried=past.latest("carried", encoded.values),
    )
    return problem, past


def _causal_method(fitted: Fitted) -> Method:
    return fitted.method.causal_form(fitted.options.estimate)


def _spread(cells: np.ndarray, rows: Mask) -> np.ndarray:
    """Place values or a mask in these rows of the timeline. The other rows are NaN or False."""
    if len(cells) == len(rows):
        return cells
    every = np.full((len(rows), cells.shape[1]), False if cells.dtype == bool else np.nan)
    every[rows] = cells
    return every


def _skipped_cells(parsed: ParsedTable, missing: Mask, times: Floats, options: Options, past: Past) -> dict[str, Mask]:
    """Return by reason the cells to leave: those before a first reading, and those too far into their gap."""
    limit, times = gap_limit(options.max_gap), times[:, None]
    if options.edges and not limit:
        return {}
    # Each row has two clocks: its time, and its count, which on a grid includes the absent rows.
    counts = past.total("rows", np.ones_like(times)) if parsed.timeline.grid is None else times
    clocks = np.stack([times, counts], axis=2)
    first = past.latest("first", np.where(np.isnan(past.latest("began", times, True)), clocks[:, 0], np.nan))
    seen = past.latest("seen", np.where(missing[..., None], np.nan, clocks).reshape(len(times), -1))
    seen, sizes = seen.reshape(len(times), -1, 2), None
    if limit:
        depth = (clocks - np.where(np.isnan(seen), first[:, None] - 1, seen))[..., 0 if limit.is_duration else 1]
        sizes = (depth if parsed.timeline.grid is None else np.maximum(np.rint(depth), 1)) * step_size(parsed, limit)
    return {reason: missing & cells for reason, cells in skipped_gaps(options, np.isnan(seen[..., 0]), sizes).items()}


def _following(span: FittedSpan, parsed: ParsedTable, state: StreamState) -> ParsedTable:
    """Count the rows from the start of the fitted series. A stream's first row settles where they stand."""
    before = state.table.part("rows before", 1, (), np.nan)
    if np.isnan(before[0]):
        before[0] = span.rows_before(parsed.panel.values[0])
    return replace(parsed, panel=replace(parsed.panel, times=parsed.panel.times + before[0]))


def _increasing(panel: Panel, past: Past) -> Floats:
    """Return the slots as times. A row that finds its slot taken comes just after the one before it."""
    held, times = past.remembered("time", initial=-np.inf), panel.times.copy()
    previous, first = past.previous(held, times), panel.offsets[:-1]
    if (times <= previous).any():
        times[first] = np.maximum(times[first], previous[first] + _NUDGE)
        lead = np.arange(panel.rows) * _NUDGE
        times = pd.Series(times - lead).groupby(panel.group_of_row).cummax().to_numpy() + lead
    past.hold_last(held, times)
    return times
