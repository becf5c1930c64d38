"""Adapt a fitted model to another table.

Rows without times are placed in the fitted season (``phases``), and readings far from the fitted level are moved to
it (``levels``). A cheap check then asks whether the columns move as they did at the fit (``behaviour``). Only if they
do not is the model tested on the table's own readings (``testing``, and for a stream ``track_record``). It may then be
given the table in its own units and times (``conversion``), make way for a simpler method, or be calibrated anew.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from gapweave.core import blocks
from gapweave.core.panel import Mask, Panel
from gapweave.core.past import Past
from gapweave.methods.base import Estimates, Model
from gapweave.pipeline.adaptation.behaviour import Behaviour, Sizes
from gapweave.pipeline.adaptation.conversion import EVIDENT_AMOUNT_RATIO, Conversion, beyond
from gapweave.pipeline.adaptation.levels import Levels, moved
from gapweave.pipeline.adaptation.outcome import AdaptedEstimates, Finding
from gapweave.pipeline.adaptation.phases import PhaseAlignment
from gapweave.pipeline.adaptation.testing import ModelTest, with_fills
from gapweave.pipeline.adaptation.track_record import unreliable_fills

_TEST_CELLS, _FEWEST_TEST_ROWS, _MOST_TEST_ROWS = 40_000, 400, 4000
# A table is tested if so large a share of a column's readings move by this much more than any did at the fit.
_UNLIKE_SHARE, _MARGIN = 0.1, 1.3
# A stream acts on the check without a test, so it needs more.
_MARGIN_OF_A_STREAM = 2.0
_CARRIED = "The model may no longer fit {}, so the last reading was carried forward wherever that was doing better."


@dataclass(frozen=True)
class Adaptation:
    """What is kept of a fitted panel so that its model can serve other tables. With none of it, nothing is adapted.

    Attributes:
        phases: For data in row order.
        levels, behaviour: For a model that is tied to the fitted level.
    """

    phases: PhaseAlignment | None = None
    levels: Levels | None = None
    behaviour: Behaviour | None = None

    @classmethod
    def of(cls, panel: Panel, in_phase: bool, in_level: bool) -> Self:
        phases = PhaseAlignment.of(panel) if in_phase else None
        return cls(phases, Levels.of(panel), Behaviour.of(panel)) if in_level else cls(phases)

    def fill(self, model: Model, panel: Panel, wanted: Mask, seed: int) -> Estimates:
        """Predict the panel from both sides of its gaps."""

        def predict(panel: Panel, wanted: Mask | None = None) -> Estimates:
            moves = self.levels.moves(panel, ~panel.observed if wanted is None else wanted) if self.levels else None
            if moves is None or not moves.any():
                return model.assess(panel)
            # Each column moves by itself, so exact relations between them hold only before the move.
            return moved(model.assess, model.worked_out(panel), moves)

        panel, predict_wanted = self._aligned(panel), partial(predict, wanted=wanted)
        if not (checked := self._checked(panel)):
            return predict_wanted(panel)
        rng = np.random.default_rng([seed, 6])
        test, conversion = ModelTest.of(checked[1], rng), Conversion.of(*checked, only_evident=True)
        tried = conversion.predict(predict, test.gappy) if conversion else AdaptedEstimates.of(predict(test.gappy))
        if (possible := Conversion.of(*checked, only_evident=False)) and possible.goes_beyond(conversion):
            converted = possible.predict(predict, test.gappy)
            if test.prefers(converted, tried):
                conversion, tried = possible, converted
        fallbacks = test.fallbacks(tried, test.expected(model.calibration, tried), rng)
        final = conversion.predict(predict_wanted, panel) if conversion else predict_wanted(panel)
        final, tried = fallbacks.applied(final, panel), fallbacks.applied(tried, test.gappy)
        return test.recalibrated(model.calibration, final, tried, fallbacks.by_line | fallbacks.by_refit)

    def forecast(self, predict: Callable[[Panel], Estimates], panel: Panel, wanted: Mask) -> Estimates:
        """Predict the panel's future. With nothing to test on, only an evident change of unit or clock is undone."""

        def at_fitted_level(panel: Panel) -> Estimates:
            return moved(predict, panel, self.levels.moves(panel, wanted)) if self.levels else predict(panel)

        panel = self._aligned(panel)
        if (checked := self._checked(panel)) and (conversion := Conversion.of(*checked, only_evident=True)):
            return conversion.predict(at_fitted_level, panel)
        return at_fitted_level(panel)

    def advance(
        self, model: Model, predict: Callable[[Panel], Estimates], panel: Panel, past: Past
    ) -> tuple[Estimates, Mask, Sizes | None]:
        """Predict the next rows of a stream. Also return the cells that are far from the fit, and the running sizes."""
        if not self.levels:
            return predict(panel), np.zeros(panel.values.shape, dtype=bool), None
        moves, solved = self.levels.causal_moves(panel, past), model.worked_out(panel)
        # As in ``fill``, exact relations hold only before a move.
        shown = panel if solved is panel else solved.hiding(~panel.observed & ~moves.any(axis=1, keepdims=True))
        found = moved(predict, shown, moves)
        if not self.behaviour:
            return found, moves != 0, None
        sizes = self.behaviour.running_sizes(panel, past)
        # Larger moves alone, as in a stormy season, make the last reading as much worse as they make the model.
        departed = (moves != 0) | self.behaviour.unlike(sizes, _MARGIN_OF_A_STREAM, beyond_own_growth=True)
        unreliable, last = unreliable_fills(panel, found.values, departed, sizes, self.behaviour.scaler.scale, past)
        if (unreliable := unreliable & ~solved.observed).any():
            carried = Finding(np.any(unreliable, axis=0), _CARRIED)
            found = AdaptedEstimates.of(with_fills(found, last, unreliable), carried)
        return found, departed, sizes

    def fill_causally(self, model: Model, panel: Panel, past: Past, seed: int) -> Estimates:
        """Predict a table that stands alone as a stream would, with a calibration that holds for it."""
        final, departed, sizes = self.advance(model, model.assess, panel, past)
        if not (self.behaviour and sizes and _often(departed | self.behaviour.unlike(sizes, _MARGIN), panel).any()):
            return final
        test = ModelTest.of(_sample(panel), np.random.default_rng([seed, 6]))
        tried = AdaptedEstimates.of(self.advance(model, model.assess, test.gappy, Past.fresh(test.gappy))[0])
        # The model's own spreads say nothing of the errors of a reading that is carried forward.
        is_replaced = any(each.sentence == _CARRIED and each.columns.all() for each in tried.findings)
        calibration = None if is_replaced else model.calibration
        return test.recalibrated(calibration, AdaptedEstimates.of(final), tried, np.zeros(panel.columns, dtype=bool))

    def _aligned(self, panel: Panel) -> Panel:
        return self.phases.aligned(panel) if self.phases else panel

    def _checked(self, panel: Panel) -> tuple[Behaviour, Panel, Sizes, Mask] | None:
        """Return None if the columns move as at the fit, and otherwise a sample with what the check found in it."""
        if not self.behaviour:
            return None
        sample = _sample(panel)
        sizes = self.behaviour.running_sizes(sample, Past.fresh(sample))
        unlike = _often(self.behaviour.unlike(sizes, _MARGIN), sample)
        unlike |= beyond(self.behaviour.amount_ratios(sample), EVIDENT_AMOUNT_RATIO)
        return (self.behaviour, sample, sizes, unlike) if unlike.any() else None


def _sample(panel: Panel) -> Panel:
    return blocks.sample(panel, int(np.clip(_TEST_CELLS // panel.columns, _FEWEST_TEST_ROWS, _MOST_TEST_ROWS)))


def _often(cells: Mask, panel: Panel) -> Mask:
    return (cells & panel.observed).sum(axis=0) > _UNLIKE_SHARE * panel.observed.sum(axis=0)
